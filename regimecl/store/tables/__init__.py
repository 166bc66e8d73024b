"""What a store keeps, one file to a subject: prices, forecasts, events, settings and the book."""
