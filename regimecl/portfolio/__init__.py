"""From forecasts to decisions: portfolio risk, trading rules and allocation."""
