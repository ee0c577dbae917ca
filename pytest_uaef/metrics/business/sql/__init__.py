"""Running and comparing an agent's SQL."""
