"""Losses and statistical tests, on arrays."""
