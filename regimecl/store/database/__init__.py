"""The SQLite database: transactions, checksums, and the Parquet mirror of its long tables."""
