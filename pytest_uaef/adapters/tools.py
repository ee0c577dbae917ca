"""The tools that an agent was offered, in every dialect."""

from typing import Any

from pytest_uaef.adapters.values import as_list, decoded, dig, first
from pytest_uaef.models import ToolSchema, to_plain


def read_tools(offered: Any) -> list[ToolSchema]:
    """The tools that a request offered. What does not look like a tool is passed over."""
    schemas = []
    for tool in map(decoded, as_list(decoded(offered))):
        if isinstance(tool, str):
            schemas.append(ToolSchema(name=tool))
        elif not isinstance(tool, dict):
            continue
        elif group := first(tool, "function_declarations", "functionDeclarations", "tools"):
            schemas += read_tools(group)
        elif isinstance(inner := first(tool, "function", "toolSpec", "json_schema"), dict | str):
            schemas += read_tools([inner])
        elif isinstance(tool.get("name"), str):
            keys = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
            schema = decoded(first(tool, *keys))
            schema = dig(schema, "json") or schema
            schemas.append(
                ToolSchema(
                    name=tool["name"],
                    description=tool.get("description"),
                    parameters=to_plain(schema) if isinstance(schema, dict) else None,
                )
            )
    return schemas
