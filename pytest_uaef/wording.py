"""Counts and lists as messages write them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def capped(items: Sequence[object], most: int | None, rest: str = "and {} more") -> list[str]:
    """The first items, and then `rest` with the number of the others. None keeps all."""
    shown = list(map(str, items[:most]))
    return shown if len(shown) == len(items) else [*shown, rest.format(len(items) - len(shown))]


def some(names: Sequence[object], most: int = 3) -> str:
    """As in "a, b, c and 2 more"."""
    parts = capped(names, most)
    return " ".join([", ".join(parts[:most]), *parts[most:]])


def in_brief(faults: Sequence[object]) -> str:
    """The first few of some clauses, which may hold commas themselves."""
    return "; ".join(capped(faults, 3))
