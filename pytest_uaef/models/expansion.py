"""Measuring how far a value grows when its shared parts are written out in every place."""

import gc
from collections import Counter, UserDict, UserList, deque
from collections.abc import Callable, MappingView
from functools import partial
from types import SimpleNamespace
from typing import Any

from pydantic import BaseModel

MAX_REPEATED = 1_000_000

# The repr of these holds the repr of their parts.
_SHOW_PARTS = (
    *(dict, list, tuple, set, frozenset, deque, UserDict, UserList, MappingView),
    *(SimpleNamespace, BaseException, partial, BaseModel),
)


def overflow_depth(
    value: Any, open_up: Callable[[Any], tuple[int, list[Any]]], limit: int, levels: int
) -> int | None:
    """Find the depth at which more than `limit` values would have been written again, if any.

    `open_up` gives a value's own size and its parts, and is called once for each object.
    """
    objects, opened = {id(value): value}, dict[int, tuple[int, list[Any]]]()
    level, repeated = Counter([id(value)]), 0
    for depth in range(levels + 1):
        below: Counter[int] = Counter()
        for key, times in level.items():
            if key not in opened:
                opened[key] = open_up(objects[key])
                objects.update((id(part), part) for part in opened[key][1])
                repeated -= opened[key][0]
            size, parts = opened[key]
            repeated += size * times
            for part in parts:
                below[id(part)] += times
        if repeated > limit:
            return depth
        if not (level := below):
            break
    return None


def repr_overflows(value: Any) -> bool:
    """Tell whether `repr` would write too many values again. A hand-written one is trusted."""
    inside: set[int] = set()
    # Sizes that hold wherever the part stands, because no cycle closes in it.
    sizes: dict[int, int] = {}
    seen: set[int] = set()
    repeated = cycles = 0

    def size_of(part: Any) -> int:
        nonlocal repeated, cycles
        key = id(part)
        if repeated > MAX_REPEATED or not _shows_parts(part):
            return 1
        if key in inside:
            cycles += 1
            return 1
        if key in sizes:
            repeated += sizes[key]
            return sizes[key]
        parts, cycles_before = gc.get_referents(part), cycles
        repeated += len(parts) * (key in seen)
        seen.add(key)
        inside.add(key)
        size = 1 + sum([size_of(each) for each in parts])
        inside.remove(key)
        if cycles == cycles_before:
            sizes[key] = size
        return size

    try:
        size_of(value)
    except RecursionError:
        return True
    return repeated > MAX_REPEATED


def _shows_parts(value: Any) -> bool:
    kind = type(value)
    generated = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "__attrs_attrs__")
    return generated or issubclass(kind, _SHOW_PARTS)
