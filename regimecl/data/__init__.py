"""Prices: reading them, checking them, and the panel of returns that every model works on."""
