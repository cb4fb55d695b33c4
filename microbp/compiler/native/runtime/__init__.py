"""Stage 5: load the machine code, and give it memory and threads."""
