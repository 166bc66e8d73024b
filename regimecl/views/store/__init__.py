"""What only a store has: its nightly job, its nights and its versions."""
