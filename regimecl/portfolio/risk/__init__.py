"""A book's risk: joint scenarios of its factors, and what is read from them."""
