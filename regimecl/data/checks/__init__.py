"""What is wrong or doubtful in an asset's prices, and what is done about it."""
