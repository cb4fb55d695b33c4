"""Stage 4: write the kernels, their interpreter and the training loop in LLVM's language."""
