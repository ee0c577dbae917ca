"""Stubs in Pydantic AI, whose functions run in a `FunctionToolset`, below any approval."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from pytest_uaef.agents.base import is_a
from pytest_uaef.agents.stubs.active import answer_for
from pytest_uaef.agents.stubs.wrapping import Found, used_by, wrap_method
from pytest_uaef.errors import ToolStubError


def install() -> None:
    wrap_method(import_module("pydantic_ai.toolsets").FunctionToolset, "call_tool", _call_tool)


def _call_tool(
    original: Callable[..., Any], toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    key = id(toolset), getattr(tool, "original_name", None) or name
    if (answer := answer_for(_name_called(ctx) or name, ctx.tool_call_id, key)) is None:
        return original(toolset, name, tool_args, ctx, tool)

    async def body(*_: Any) -> Any:
        try:
            return answer()
        except ToolStubError as error:
            errors = import_module("pydantic_ai.exceptions")
            raise getattr(errors, "ToolFailed", errors.ModelRetry)(str(error)) from None

    return original(toolset, name, tool_args, ctx, replace(tool, call_func=body))


def _name_called(ctx: Any) -> str | None:
    """The name that the model used. By now any prefix has been taken off."""
    parts = (part for message in reversed(ctx.messages) for part in message.parts)
    calls = (part for part in parts if part.part_kind == "tool-call")
    return next((call.tool_name for call in calls if call.tool_call_id == ctx.tool_call_id), None)


def parts_of(value: Any) -> Iterator[Any]:
    if is_a(value, "pydantic_ai", "AbstractAgent"):
        for toolset in value.toolsets:
            yield from _parts_of_toolset(toolset)


def _parts_of_toolset(toolset: Any) -> Iterator[Any]:
    if is_a(toolset, "pydantic_ai", "FunctionToolset"):
        for name, tool in toolset.tools.items():
            yield Found(name, (id(toolset), name))
            yield from used_by(tool.function)
    elif is_a(toolset, "pydantic_ai", "CombinedToolset"):
        for each in toolset.toolsets:
            yield from _parts_of_toolset(each)
    elif is_a(toolset, "pydantic_ai", "WrapperToolset"):
        for part in _parts_of_toolset(toolset.wrapped):
            is_tool = isinstance(part, Found)
            yield part._replace(name=_renamed(toolset, part.name)) if is_tool else part
    elif is_a(toolset, "pydantic_ai", "ExternalToolset"):
        for tool in toolset.tool_defs:
            yield Found(tool.name, obstacle="it is an external tool, which the agent does not run")


def _renamed(toolset: Any, name: str) -> str:
    if is_a(toolset, "pydantic_ai", "PrefixedToolset"):
        return f"{toolset.prefix}_{name}"
    if is_a(toolset, "pydantic_ai", "RenamedToolset"):
        return next((new for new, old in toolset.name_map.items() if old == name), name)
    return name
