"""Where the monitor reads traces from."""
