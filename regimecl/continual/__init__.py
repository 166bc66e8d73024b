"""Continual-learning methods on a stack of small nets. Nothing here knows finance."""
