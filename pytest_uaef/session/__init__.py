"""One session behind every entry point: score, record, add, finish."""
