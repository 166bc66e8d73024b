"""The net's inputs, each with a name. All of them are causal."""
