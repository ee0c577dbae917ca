"""Stubs in the OpenAI Agents SDK, whose runner asks each agent for its tools before each step."""

import json
from collections.abc import Callable, Iterator
from copy import copy
from importlib import import_module
from typing import Any

from pytest_uaef.adapters.blocks import SDK_FAILURE
from pytest_uaef.agents.base import is_a
from pytest_uaef.agents.stubs.active import Answer, answer_for
from pytest_uaef.agents.stubs.wrapping import Found, used_by, wrap_method
from pytest_uaef.errors import ToolStubError


def install() -> None:
    wrap_method(import_module("agents").Agent, "get_all_tools", _get_all_tools)


async def _get_all_tools(original: Callable[..., Any], *args: Any, **options: Any) -> list[Any]:
    tools = await original(*args, **options)
    return [
        _stand_in(tool, answer)
        if is_a(tool, "agents", "FunctionTool") and (answer := answer_for(tool.name))
        else tool
        for tool in tools
    ]


def _stand_in(tool: Any, answer: Answer) -> Any:
    """A copy keeps the tool's schema, guardrails and need of approval."""

    async def invoke(context: Any, arguments: str) -> Any:
        if problem := _bad_arguments(tool, arguments):
            return _failure(context, problem)
        try:
            return answer()
        except ToolStubError as error:
            return _failure(context, str(error))

    stand_in = copy(tool)
    stand_in.on_invoke_tool = invoke
    return stand_in


def _failure(context: Any, text: str) -> str:
    """Only the SDK's own sentence shows in a trace that a call failed."""
    context._function_tool_default_failure_handled = True  # It need not fit an output schema.
    return f"{SDK_FAILURE} Error: {text}"


def _bad_arguments(tool: Any, arguments: str) -> str | None:
    function = getattr(tool, "__wrapped__", None)
    schema_of = import_module("agents.function_schema").function_schema
    schema = function and schema_of(function, use_docstring_info=False, strict_json_schema=False)
    try:
        given = json.loads(arguments or "{}")
        if schema:
            schema.params_pydantic_model.model_validate(given)
    except ValueError:
        return f"Invalid JSON input for tool {tool.name}"
    return None


def parts_of(value: Any) -> Iterator[Any]:
    if not is_a(value, "agents", "Agent"):
        return
    wrap_method(type(value), "get_all_tools", _get_all_tools)
    for tool in value.tools:
        if is_a(tool, "agents", "FunctionTool"):
            yield Found(tool.name)
            yield getattr(tool, "_agent_instance", None)
            yield from used_by(getattr(tool, "__wrapped__", None))
        else:
            yield Found(tool.name, obstacle=f"it is a {type(tool).__name__}, not a function tool")
    for handoff in value.handoffs:
        target = getattr(handoff, "_agent_ref", None)
        yield target() if target else handoff
