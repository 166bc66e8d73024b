"""Positions valued at the market's prices, in the reporting currency."""
