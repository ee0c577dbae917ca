"""Checks on JSON that the standard library does not make."""

from collections import Counter
from typing import Any

# The deepest nesting that is read or stored.
MAX_DEPTH = 100


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Of a repeated key, the parser would keep one value without a word."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice in one object. Remove or rename one.")
    return mapping


def is_deeper_than(levels: int, data: Any) -> bool:
    level = [data]
    for _ in range(levels + 1):
        containers = [item for item in level if type(item) is dict or type(item) is list]
        if not containers:
            return False
        level = [item for c in containers for item in (c.values() if type(c) is dict else c)]
    return True
