"""Explanations of a backward pass: its steps, its paths, and what went wrong in it."""
