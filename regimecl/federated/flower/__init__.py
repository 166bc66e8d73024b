"""A federated fit on Flower. Needs the extra `federated`."""
