"""What a desk would run instead: GJR-GARCH, HAR, EWMA and historical simulation."""
