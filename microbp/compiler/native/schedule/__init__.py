"""Stage 3: turn the scalar program into vector instructions, with a place for each number."""
