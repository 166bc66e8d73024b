"""Prices once they are read: their checks, and the panel of returns that every model works on."""
