"""The verdict, and the tests behind it."""
