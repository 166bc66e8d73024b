"""Trading rules and the learnt allocator, with their accounts."""
