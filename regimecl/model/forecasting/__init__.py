"""The forecaster: inputs, loss, and the walk that learns regime by regime."""
