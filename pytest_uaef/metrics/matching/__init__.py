"""Matching the calls that were made with those that were expected."""
