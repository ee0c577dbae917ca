"""Counts and lists as messages write them."""

from collections.abc import Sequence


def pluralize(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def truncate_list(
    items: Sequence[object], most: int | None, rest: str = "and {} more"
) -> list[str]:
    """The first items, and then `rest` with the number of the others. None keeps all."""
    shown = list(map(str, items[:most]))
    return shown if len(shown) == len(items) else [*shown, rest.format(len(items) - len(shown))]


def join_truncated(names: Sequence[object], most: int = 3) -> str:
    """As in "a, b, c and 2 more"."""
    parts = truncate_list(names, most)
    return " ".join([", ".join(parts[:most]), *parts[most:]])


def join_clauses(faults: Sequence[object]) -> str:
    """The first few of some clauses, which may hold commas themselves."""
    return "; ".join(truncate_list(faults, 3))
