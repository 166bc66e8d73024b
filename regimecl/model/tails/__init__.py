"""From a forecast's location and scale to VaR and ES, alike for the net and its challengers."""
