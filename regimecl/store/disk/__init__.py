"""The store as a folder: its lock and model files, finding damage, and backups."""
