"""Derivatives as formulas, for the `symbols` and `matrices` views."""
