"""Walking the JSON data of requests and responses."""

import json
from collections.abc import Callable, Iterator
from typing import Any

Plain = dict[str, Any]


def map_leaves(node: Any, change: Callable[[Any], Any], *, keys: bool = False) -> Any:
    if isinstance(node, dict):
        return {
            str(change(key)) if keys else key: map_leaves(item, change, keys=keys)
            for key, item in node.items()
        }
    if isinstance(node, list):
        return [map_leaves(item, change, keys=keys) for item in node]
    return change(node)


def leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from leaves(item)
    else:
        yield node


def document(text: str) -> Plain | list[Any] | None:
    """Give the JSON object or array that a text holds, as a tool's arguments do."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        parsed: Plain | list[Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed


def escaped(text: str, *, ascii_only: bool = False) -> str:
    """Give a text as it stands inside a JSON string."""
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]
