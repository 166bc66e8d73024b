"""How good forecasts are: rivals, statistical tests, backtests and sweeps."""
