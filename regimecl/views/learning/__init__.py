"""What was learnt and what was kept: regimes, forgetting and the crisis memory."""
