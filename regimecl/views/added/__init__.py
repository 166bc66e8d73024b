"""Results that can be added to a run: a book, strategies, scenarios, a federation and a sweep."""
