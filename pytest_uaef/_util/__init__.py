"""Plumbing that knows nothing of agents, metrics or runs."""
