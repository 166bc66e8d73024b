"""Prices in: read from any source, checked, and laid out as returns."""
