"""Which conversations are scored."""

from pytest_uaef.models import AgentTrace, digest


def conversation_of(trace: AgentTrace) -> str | None:
    return trace.session_id or trace.trace_id


def is_sampled(conversation: str, rate: float) -> bool:
    """The same in every process. A higher rate keeps all that a lower one chose."""
    return int(digest(["sample", conversation], length=13), 16) < rate * 16**13
