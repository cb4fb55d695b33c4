"""Stage 1: run a function once, and list the operations that it does."""
