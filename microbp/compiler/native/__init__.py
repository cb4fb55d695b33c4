"""The back end that runs the scalar program as machine code for this processor."""
