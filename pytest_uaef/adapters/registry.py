"""Choosing an adapter and running it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pydantic import ValidationError

from pytest_uaef import hooks
from pytest_uaef.adapters import formats
from pytest_uaef.adapters.bodies import is_event_stream, read_body
from pytest_uaef.adapters.mapping import PathMapping
from pytest_uaef.adapters.objects import to_builtin, too_deep
from pytest_uaef.adapters.values import describe
from pytest_uaef.errors import ConfigError, TraceError, UaefError, first_problem, suggest
from pytest_uaef.models import AgentTrace


@dataclass(frozen=True)
class Adapter:
    """Reads one format. `matches` sees every kind of data, and says whether `read` takes it."""

    name: str
    matches: Callable[[Any], bool]
    read: Callable[[Any], AgentTrace]


AdapterSpec = Adapter | str | Mapping[str, Any] | Callable[[Any], Any] | None

_MESSAGES = ("messages", "a message", "a record", "a list of records", "a model's stream")
# The formats that each name accepts. None stands for all.
_ACCEPTED: dict[str, tuple[str, ...] | None] = {
    "generic": None,
    "agentcore": None,
    "text": ("text", "a text stream"),
    "trace": ("a record",),
    "openai": _MESSAGES,
    "openai_agents": _MESSAGES,
    "anthropic": _MESSAGES,
    "converse": (*_MESSAGES, "a Strands stream"),
    "pydantic_ai": (*_MESSAGES, "a Pydantic AI stream", "spans"),
    "langchain": (*_MESSAGES, "a LangGraph stream", "spans"),
    "langgraph": (*_MESSAGES, "a LangGraph stream", "spans"),
    "strands": (*_MESSAGES, "a Strands result", "a Strands stream", "spans"),
    "bedrock": (*_MESSAGES, "a Bedrock Agents stream", "a Strands stream"),
    "langfuse": ("spans", "a record"),
    "otel": ("spans",),
    "openinference": ("spans",),
}
_registered: dict[str, Adapter] = {}


@contextmanager
def translate_errors(data: Any) -> Iterator[None]:
    """Turn whatever malformed data trips a reader with into a message that quotes none of it."""
    try:
        yield
    except UaefError:
        raise
    except ValidationError as error:
        raise TraceError(f"The trace is not valid: {first_problem(error)}.") from None
    except RecursionError:
        raise too_deep() from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        key = error.args[0] if isinstance(error, KeyError) and error.args else None
        missing = isinstance(key, str) and key.isidentifier()
        problem = f"lacks the key {key!r}" if missing else "is of the wrong type"
        raise TraceError(
            f"Cannot read {describe(data)}: a part of it {problem}. Check that it is whole and "
            "unedited, or pass adapter= a function that returns an AgentTrace."
        ) from None


def read_built_in(data: Any, name: str | None = None) -> AgentTrace:
    """Read plain data. A name limits the formats, and makes a text a body to be parsed."""
    with translate_errors(data):
        is_body = isinstance(data, str) and name != "text"
        is_body = is_body and (name is not None or (is_event_stream(data) and "\n\n" in data))
        if is_body or isinstance(data, bytes):
            data = to_builtin(read_body(data))
        if name and (accepted := _ACCEPTED[name]):
            found = formats.format_of(data)
            if found and found.name not in accepted:
                raise TraceError(
                    f"The adapter {name!r} was named, but the data is {found.name}. "
                    "Leave the adapter out, and it is chosen from the data."
                )
        trace = formats.read_trace(data)
    if trace.framework is None and name not in (None, "generic", "text", "trace"):
        trace.framework = name
    return trace


def _read_named(name: str, native: Any) -> AgentTrace:
    return read_built_in(to_builtin(native), name)


def _read_mapped(mapping: PathMapping, native: Any) -> AgentTrace:
    data = to_builtin(native)
    with translate_errors(data):
        return mapping.read(read_body(data) if isinstance(data, str | bytes) else data)


def _anything(_: Any) -> bool:
    return True


BUILT_IN = {name: Adapter(name, _anything, partial(_read_named, name)) for name in _ACCEPTED}


def is_custom(adapter: Adapter | None) -> bool:
    return adapter is not None and BUILT_IN.get(adapter.name) is not adapter


def register_adapter(adapter: Adapter) -> None:
    """Offer an adapter by name and by shape, ahead of the built-in ones and of its namesake."""
    if not isinstance(adapter, Adapter):
        raise ConfigError(f"Expected Adapter(name, matches, read), not {describe(adapter)}.")
    _registered[adapter.name] = adapter


@cache
def _installed() -> list[Adapter]:
    return [adapter for offer in hooks.installed().pytest_uaef_adapters() for adapter in offer]


def added_adapter_for(native: Any) -> Adapter | None:
    """The first registered or installed adapter that takes this data."""
    for adapter in (*_registered.values(), *_installed()):
        try:
            if adapter.matches(native):
                return adapter
        except (LookupError, TypeError, AttributeError):
            continue  # It looked for a part that data of another shape does not have.
    return None


def resolve_adapter(adapter: AdapterSpec) -> Adapter | None:
    """The adapter that `adapter=` stands for. None leaves the choice to the data's shape."""
    if adapter is None or isinstance(adapter, Adapter):
        return adapter
    if isinstance(adapter, Mapping):
        return Adapter("mapping", _anything, partial(_read_mapped, PathMapping(adapter)))
    if callable(adapter):
        return Adapter(getattr(adapter, "__name__", "function"), _anything, adapter)
    if not isinstance(adapter, str):
        raise ConfigError(
            f"An adapter is a name, a mapping, a function or an Adapter, not {describe(adapter)}."
        )
    known = BUILT_IN | {each.name: each for each in _installed()} | _registered
    if found := known.get(adapter) or known.get(adapter.lower().replace("-", "_")):
        return found
    raise ConfigError(f"Unknown adapter {adapter!r}. {suggest(adapter, known)}")


def to_trace(native: Any, adapter: AdapterSpec = None) -> AgentTrace:
    """Turn what an agent returned into a trace, by its shape unless an adapter is given.

    An `AgentTrace` passes through. The input is not changed, but a stream is read to its end.
    A function may return a trace, or data that a built-in adapter reads.
    """
    chosen = resolve_adapter(adapter)
    if isinstance(native, AgentTrace):
        return native
    if inspect.iscoroutine(native):
        raise TraceError("The agent's result is a coroutine that has not run. Await it first.")
    if chosen := chosen or added_adapter_for(native):
        try:
            native = chosen.read(native)
        except ValidationError as error:
            problem = first_problem(error)
            raise TraceError(
                f"The adapter {chosen.name!r} made no valid trace: {problem}."
            ) from None
    return native if isinstance(native, AgentTrace) else read_built_in(to_builtin(native))
