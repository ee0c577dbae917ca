"""Whatever an agent returned or logged becomes one `AgentTrace`."""

from pytest_uaef.adapters.files import load_trace, load_traces
from pytest_uaef.adapters.registry import (
    Adapter,
    AdapterSpec,
    register_adapter,
    resolve_adapter,
    to_trace,
)
from pytest_uaef.adapters.usage import estimate_cost

__all__ = [
    "Adapter",
    "AdapterSpec",
    "estimate_cost",
    "load_trace",
    "load_traces",
    "register_adapter",
    "resolve_adapter",
    "to_trace",
]
