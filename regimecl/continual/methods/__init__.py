"""One small file per part of a method. Each is found by its `name`."""
