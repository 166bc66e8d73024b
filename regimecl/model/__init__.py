"""The forecaster: its inputs, its regimes, its base, its walk and its tails."""
