"""How a store stands: its status, stale forecasts, metrics and alerts."""
