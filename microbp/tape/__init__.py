"""The compiled path: trace a scalar function once, then replay it in vector kernels.

trace     run the function on `Value`s whose numbers are hidden, and list its nodes
sums      find the weighted sums that were written out term by term
scalars   spell out the forward and backward pass in primitives, with like ones grouped
weights   lay the weights out as matrices
schedule  turn each group into an instruction (dense.py: each dense block), and assign memory
kernels   what the instructions do, in the notation of simd.py and with vector_math.py
driver    the loop over epochs, batches and threads, in numba
specialise  machine code for a small program that runs for long
machine   memory and threads for one running program
"""
