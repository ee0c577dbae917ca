"""When an argument is the expected one."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from pytest_uaef.metrics.matching.assignment import best_pairs
from pytest_uaef.metrics.matching.places import by_value
from pytest_uaef.models import ToolCall, to_plain
from pytest_uaef.models.plain import needs_marks

SCALARS = (str, int, float, type(None))
_SPELT_AS_JSON = (date, time, Enum, PurePath, UUID, BaseModel)


def fits_any(name: str, globs: Sequence[str]) -> bool:
    return bool(globs) and any(fnmatchcase(name, glob) for glob in globs)


@dataclass(frozen=True, eq=False, repr=False)
class Unordered:
    """Matches a list with these items in any order."""

    items: Iterable[Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", list(self.items))

    def __eq__(self, other: object) -> bool:
        return Matching().values(self, other)

    def __repr__(self) -> str:
        return f"Unordered({self.items!r})"


@dataclass(frozen=True)
class Matching:
    """Equality as JSON sees it: key order is free, 4 is 4.0, and true is not 1.

    `subset` allows keys that were not expected, at any depth. `unordered` holds globs of the keys
    whose lists may come in any order. Any other expected object is a matcher, asked by `==`.
    """

    subset: bool = False
    unordered: Sequence[str] = ()

    def values(self, expected: Any, actual: Any, key: str = "") -> bool:
        """Compare two values. An expected one that holds itself is compared as it is stored."""
        if type(expected) not in SCALARS:
            expected, actual = finite(expected, actual)
        return self._values(expected, actual, key)

    def _values(self, expected: Any, actual: Any, key: str = "") -> bool:
        if type(expected) is type(actual) and type(expected) in SCALARS:
            return bool(expected == actual)
        expected, actual = as_json(expected), as_json(actual)
        if isinstance(expected, SCALARS):
            same_kind = isinstance(expected, bool) == isinstance(actual, bool)
            return same_kind and isinstance(actual, SCALARS) and expected == actual
        if isinstance(expected, Mapping):
            return (
                isinstance(actual, Mapping)
                and (self.subset or len(expected) == len(actual))
                and all(
                    k in actual and self._values(expected[k], actual[k], f"{k}") for k in expected
                )
            )
        if isinstance(expected, Unordered):
            return self._lists(list(expected.items), actual, any_order=True)
        if isinstance(expected, list | tuple | set | frozenset):
            declared = fits_any(key, self.unordered)
            any_order = declared or isinstance(expected, set | frozenset)
            return self._lists(list(expected), actual, any_order=any_order)
        # Some matchers change their repr once they have matched, and with it the case's digest.
        return bool(copy(expected) == actual)

    def same_key(self, expected: Mapping[Any, Any], actual: Mapping[Any, Any], key: Any) -> bool:
        return (
            key in expected and key in actual and self.values(expected[key], actual[key], f"{key}")
        )

    def _lists(self, expected: list[Any], actual: Any, *, any_order: bool) -> bool:
        if not isinstance(actual, list | tuple | set | frozenset) or len(expected) != len(actual):
            return False
        if all(map(self._values, expected, actual)):
            return True
        if not any_order:
            return False
        fits = [by_value([self._values(wanted, item) for item in actual]) for wanted in expected]
        return all(gain for _, _, gain in best_pairs(len(fits), len(actual), fits.__getitem__))

    def calls(self, expected: ToolCall, actual: ToolCall) -> bool:
        """The names are equal, and so are the arguments if any are expected. Ids never count."""
        if expected.name != actual.name:
            return False
        wanted, given = expected.arguments, actual.arguments
        if wanted is None or given is None:
            return wanted is None
        same_size = self.subset or len(wanted) == len(given)
        return same_size and all(self.same_key(wanted, given, key) for key in wanted)

    def similarity(self, expected: ToolCall, actual: ToolCall) -> float:
        """Equal arguments as a share of all the keys that either call has."""
        wanted, given = expected.arguments, actual.arguments
        if wanted is None or given is None:
            return float(wanted is None)
        keys = wanted.keys() if self.subset else wanted.keys() | given.keys()
        return sum(self.same_key(wanted, given, key) for key in keys) / len(keys) if keys else 1.0


def finite(expected: Any, actual: Any) -> tuple[Any, Any]:
    """Give both in a form that a walk along the expected value gets to the end of."""
    return (to_plain(expected), to_plain(actual)) if needs_marks(expected) else (expected, actual)


def as_json(value: Any) -> Any:
    if type(value) in (str, int, dict, list):
        return value
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, _SPELT_AS_JSON) or type(value).__module__ == "numpy":
        return to_plain(value)
    return value
