"""Comparing two redactions of what may be the same data.

Which values are replaced depends on the labels in a trace and on the settings. So one run may
hold a placeholder where another holds the value.
"""

import re
from typing import Any

from pytest_uaef.privacy.finding import PLACEHOLDER

WILDCARD = "\0"
_BOUNDARY = "\1"
# Redaction may quote a number, and space the JSON in a string differently.
_IGNORED = re.compile(r'[\s"\\]+')


def as_pattern(plain: Any) -> str:
    """Flatten JSON data into one text, with a wildcard for each placeholder."""
    return PLACEHOLDER.sub(WILDCARD, _IGNORED.sub("", _BOUNDARY.join(_leaves(plain, []))))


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
