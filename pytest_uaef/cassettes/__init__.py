"""Recording an agent's model calls and playing them back."""
