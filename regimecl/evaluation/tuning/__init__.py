"""Sweeps over learning settings, scored by walking forward."""
