"""A book's risk."""
