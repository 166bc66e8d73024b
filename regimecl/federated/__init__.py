"""Desks that cannot share prices train one forecaster, in one process or on Flower."""
