"""Answering a case's tool calls from its stubs.

The user's agent is never changed. Each framework's own way to a tool's body is wrapped once, and
the wrapper asks a context variable whose case is calling. The wrappers stay: an agent that has
timed out may still be running, and must not reach the real tool then.
"""
