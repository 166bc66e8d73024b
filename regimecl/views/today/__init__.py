"""The last day of a run or a store, and how far it can be trusted."""
