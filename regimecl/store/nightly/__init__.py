"""The nightly job: read, check, walk and publish. A reproduction or a rollback takes the same nights again."""
