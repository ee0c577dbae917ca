"""Columns whose name and value together show that they were meant for a field."""

import re
from functools import lru_cache
from typing import Any

from pytest_uaef.datasets.cells import READERS, is_blank
from pytest_uaef.models import SimulatedUser

# Folded names. They are too common as metadata to be refused whatever they hold.
_NAMES = {
    "tool_stubs": r".*(stub|mock).*|fake(d?tools?|s)|toolfakes",
    "simulated_user": r".*(sim|user).*|persona|scenario",
    "expected_state": r"(expect|final|end|goal|target|desired).*(states?|db|database)|stateafter",
}
_PLAINLY_A_USER = re.compile(r"sim(ulated?)?users?(goal)?|usersim(ulator|ulation)?")


def field_meant(name: str, value: Any) -> str | None:
    """The field that a folded name is close to, if the value has that field's shape."""
    return next((field for field in _close_to(name) if _has_shape(field, name, value)), None)


@lru_cache(maxsize=4096)
def _close_to(name: str) -> list[str]:
    return [field for field, pattern in _NAMES.items() if re.fullmatch(pattern, name)]


def _has_shape(field: str, name: str, value: Any) -> bool:
    if is_blank(value):
        return False
    try:
        value = READERS[field](value)
    except ValueError:
        return False
    if field != "simulated_user":
        return bool(value)
    if isinstance(value, dict) and "goal" in value:
        return "sim" in name or value.keys() <= SimulatedUser.model_fields.keys()
    return isinstance(value, str | dict) and bool(_PLAINLY_A_USER.fullmatch(name))
