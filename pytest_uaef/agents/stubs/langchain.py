"""Stubs in LangGraph and LangChain, whose tools all run through `BaseTool.run` or `arun`."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from pytest_uaef.agents.base import is_a
from pytest_uaef.agents.stubs.active import answer_for
from pytest_uaef.agents.stubs.wrapping import Found, used_by, wrap_method
from pytest_uaef.errors import ToolStubError

_ENTRIES = ("invoke", "ainvoke", "run", "arun")


def install() -> None:
    for name in ("run", "arun"):
        wrap_method(import_module("langchain_core.tools").BaseTool, name, _run)


def _run(original: Callable[..., Any], tool: Any, *args: Any, **options: Any) -> Any:
    call_id = options.get("tool_call_id")
    if (answer := answer_for(tool.name, call_id)) is None:
        return original(tool, *args, **options)

    def body(*_: Any, **__: Any) -> Any:
        try:
            return answer()
        except ToolStubError as error:
            raise import_module("langchain_core.tools").ToolException(str(error)) from None

    async def async_body(*_: Any, **__: Any) -> Any:
        return body()

    # Without a call's id there is no message to mark as failed, so the caller gets the exception.
    handled = call_id is not None
    copy = tool.model_copy(update={"response_format": "content", "handle_tool_error": handled})
    vars(copy).update(_run=body, _arun=async_body)
    return original(copy, *args, **options)


def parts_of(value: Any) -> Iterator[Any]:
    if is_a(value, "langgraph", "Pregel"):
        for node in value.nodes.values():
            yield from (node.bound, *node.subgraphs)
    elif is_a(value, "langgraph", "ToolNode"):
        yield from map(_Offered, value.tools_by_name.values())
    elif isinstance(value, _Offered):
        tool = value.tool
        yield Found(tool.name, obstacle=_obstacle(tool))
        for name in ("func", "coroutine", "_run"):
            yield from used_by(getattr(tool, name, None))
    elif is_a(value, "langchain_core", "Runnable"):
        held = vars(value)
        if any(kind.__name__ == "AgentExecutor" for kind in type(value).__mro__):
            yield from map(_Offered, value.tools)
        yield from (held.get("bound"), held.get("runnable"), *getattr(value, "steps", ()))
        for name in ("func", "afunc"):
            yield from used_by(held.get(name))


class _Offered:
    """A tool that the framework runs. The user's own code may call another's function directly."""

    def __init__(self, tool: Any) -> None:
        self.tool = tool


def _obstacle(tool: Any) -> str | None:
    for name in _ENTRIES:
        owner = next(kind for kind in type(tool).__mro__ if name in vars(kind))
        if not owner.__module__.startswith("langchain_core."):
            return f"its class has its own {name}(), which may not go through _run()"
    return None
