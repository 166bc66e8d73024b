"""Causal segmentation of history, and named crises."""
