"""The walk over history, the run folder, and its verdict."""
