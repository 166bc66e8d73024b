"""The meeting on Flower. Needs the extra `federated`."""
