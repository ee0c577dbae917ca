"""What surrounds a live agent: the user that it talks to, and the state that it leaves."""
