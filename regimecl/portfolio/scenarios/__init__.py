"""Stress scenarios: multi-asset paths from a generator that learnt history regime by regime."""
