"""Charts: their data and look, their dates and their units."""
