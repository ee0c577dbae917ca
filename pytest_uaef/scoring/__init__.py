"""A trace becomes a result, and results are held to floors."""
