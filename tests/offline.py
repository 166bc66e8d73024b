"""Keeps every test off the network."""
