"""Comparing runs, and deciding the gate."""
