"""Finding prompt injections, and reading from what came next whether the agent obeyed."""
