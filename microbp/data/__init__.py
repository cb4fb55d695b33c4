"""Data to train on: the built-in problems, and users' tables."""
