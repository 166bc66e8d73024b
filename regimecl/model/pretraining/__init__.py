"""Learning a base model from a corpus, vintage by vintage."""
