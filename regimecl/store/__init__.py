"""The nightly job, and the folder that keeps its ledger, versions and data."""
