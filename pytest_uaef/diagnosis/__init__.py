"""Why cases fell or failed. Nothing here decides a verdict."""
