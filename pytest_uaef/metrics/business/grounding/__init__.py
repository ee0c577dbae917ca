"""Checking the numbers in an answer against their sources."""
