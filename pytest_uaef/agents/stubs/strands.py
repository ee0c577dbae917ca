"""Stubs in Strands, whose tools run through their `stream` method."""

from collections.abc import AsyncIterator, Callable, Iterator
from copy import copy
from importlib import import_module
from typing import Any

from pytest_uaef.agents.base import is_a
from pytest_uaef.agents.stubs.active import Answer, answer_for
from pytest_uaef.agents.stubs.wrapping import Found, used_by, wrap_method
from pytest_uaef.errors import ToolStubError
from pytest_uaef.models import as_text


def install() -> None:
    """Agents that are made while a case runs have tools of these classes, as a rule."""
    wrap_method(import_module("strands.tools.decorator").DecoratedFunctionTool, "stream", _stream)
    wrap_method(import_module("strands.tools.tools").PythonAgentTool, "stream", _stream)


def _stream(original: Callable[..., Any], tool: Any, tool_use: Any, *args: Any, **more: Any) -> Any:
    call_id = tool_use.get("toolUseId")
    # An agent that is a tool must be resumed, to hear that its own call was declined.
    declinable = "" if tool.tool_type == "agent" else call_id
    if (answer := answer_for(tool.tool_name, declinable)) is None:
        return original(tool, tool_use, *args, **more)
    if original.__qualname__ != "DecoratedFunctionTool.stream":
        return _events(answer, call_id)
    # The copy still checks the arguments.
    stand_in = copy(tool)
    stand_in._tool_func = lambda **_: _result(answer, call_id)
    return original(stand_in, tool_use, *args, **more)


async def _events(answer: Answer, call_id: str) -> AsyncIterator[Any]:
    yield import_module("strands.types._events").ToolResultEvent(_result(answer, call_id))


def _result(answer: Answer, call_id: str) -> dict[str, Any]:
    try:
        status, text = "success", as_text(answer()) or "null"
    except ToolStubError as error:
        status, text = "error", str(error)
    return {"toolUseId": call_id, "status": status, "content": [{"text": text}]}


def parts_of(value: Any) -> Iterator[Any]:
    if is_a(value, "strands", "MultiAgentBase"):
        yield from (node.executor for node in getattr(value, "nodes", {}).values())
    elif is_a(value, "strands", "Agent"):
        registry = value.tool_registry
        for tool in (*registry.registry.values(), *registry.dynamic_tools.values()):
            wrap_method(type(tool), "stream", _stream)  # Such as an MCP tool, or the user's class.
            yield Found(tool.tool_name)
            yield getattr(tool, "agent", None)
            yield from used_by(getattr(tool, "_tool_func", None))
