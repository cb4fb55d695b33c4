"""Training and prediction on the compiled path."""
