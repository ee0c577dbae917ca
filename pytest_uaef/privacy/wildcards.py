"""Comparing two redactions of what may be the same data.

Which values are replaced depends on the labels in a trace and on the settings. So one run may
hold a placeholder where another holds the value.
"""

import re
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef.privacy.finding import PLACEHOLDER

WILDCARD = "\0"
_BOUNDARY = "\1"
# Redaction may quote a number, and space the JSON in a string differently.
_IGNORED = re.compile(r'[\s"\\]+')


class Pattern(str):
    """JSON data as one text, with sorted keys, and a wildcard for each placeholder."""

    plain: Any

    @cached_property
    def hides_a_key(self) -> bool:
        """Tell whether a key is redacted, so that it may not stand where the real one would."""
        return WILDCARD in self and _hides_a_key(self.plain)

    @property
    def longest_piece(self) -> str:
        """Give a text that the real data's pattern must hold."""
        text = self.replace(_BOUNDARY, WILDCARD) if self.hides_a_key else self
        return max(text.split(WILDCARD), key=len)


def as_pattern(plain: Any) -> Pattern:
    text = _IGNORED.sub("", _BOUNDARY.join(_leaves(plain, [])))
    pattern = Pattern(PLACEHOLDER.sub(WILDCARD, text))
    pattern.plain = plain
    return pattern


def _hides_a_key(plain: Any) -> bool:
    if isinstance(plain, dict):
        return any(map(PLACEHOLDER.search, plain)) or any(map(_hides_a_key, plain.values()))
    if isinstance(plain, list):
        return any(map(_hides_a_key, plain))
    return isinstance(plain, Pattern) and plain.hides_a_key


def _leaves(plain: Any, found: list[str]) -> list[str]:
    if isinstance(plain, dict):
        for key in sorted(plain):
            found.append(key)
            _leaves(plain[key], found)
    elif isinstance(plain, list):
        for item in plain:
            _leaves(item, found)
    else:
        found.append(str(plain))
    return found


def could_be_equal(first: str, second: str) -> bool:
    """Tell whether two patterns agree wherever neither has a wildcard.

    A wildcard stands for one wildcard of the other pattern, or for a piece of one of its strings.
    """
    if any(isinstance(p, Pattern) and p.hides_a_key for p in (first, second)):
        return _data_could_be_equal(first, second)
    return _texts_could_be_equal(first, second)


def _data_could_be_equal(first: Any, second: Any) -> bool:
    """Compare part by part, with the keys of an object in any order."""
    first, second = (each.plain if isinstance(each, Pattern) else each for each in (first, second))
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_data_could_be_equal, first, second))
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return _texts_could_be_equal(as_pattern(first), as_pattern(second))
    clear = {key for key in first.keys() & second.keys() if not PLACEHOLDER.search(key)}
    if len(first) != len(second) or not all(
        _data_could_be_equal(first[k], second[k]) for k in clear
    ):
        return False
    old, new = ([[k, v] for k, v in side.items() if k not in clear] for side in (first, second))
    fits = [[_data_could_be_equal(entry, other) for other in new] for entry in old]
    return all(map(any, fits)) and all(map(any, zip(*fits, strict=True)))


def _texts_could_be_equal(first: str, second: str) -> bool:
    todo, seen = [(0, 0)], set()
    while todo:
        i, j = todo.pop()
        while i < len(first) and j < len(second) and first[i] == second[j]:
            i, j = i + 1, j + 1
        if (i, j) == (len(first), len(second)):
            return True
        if (i, j) in seen:
            continue
        seen.add((i, j))
        if first[i : i + 1] == WILDCARD:
            todo += [(i + 1, end) for end in _ends(second, j, first[i + 1 : i + 2])]
        elif second[j : j + 1] == WILDCARD:
            todo += [(end, j + 1) for end in _ends(first, i, second[j + 1 : j + 2])]
    return False


def _ends(text: str, start: int, following: str) -> list[int]:
    """Where a value that begins at `start` can end, the farthest first."""
    stops = (text.find(mark, start) for mark in (WILDCARD, _BOUNDARY))
    stop = min((each for each in stops if each >= 0), default=len(text))
    return [
        end
        for end in range(stop, start, -1)
        if following == WILDCARD or text[end : end + 1] in (following, WILDCARD)
    ]
