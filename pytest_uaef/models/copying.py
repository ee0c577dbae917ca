"""Copying traces and ground truth, so that what a user's code changes reaches nothing else."""

from typing import Any, TypeVar

from pytest_uaef._util.json import MAX_DEPTH
from pytest_uaef.models.base import Model

T = TypeVar("T")


def copy_data(value: T) -> T:
    """Copy our models and the containers in them. Other objects, such as matchers, are shared.

    Unlike `copy.deepcopy` it never fails, and runs none of the user's code.
    """
    copy: T = _copy(value, {}, 0)
    return copy


def _copy(value: Any, copies: dict[int, Any], depth: int) -> Any:
    kind = type(value)
    if kind is str or value is None or depth > MAX_DEPTH:
        return value
    if id(value) in copies:
        return copies[id(value)]
    depth += 1
    copy: Any = value
    if kind is list:
        copy = copies[id(value)] = []
        copy += [_copy(item, copies, depth) for item in value]
    elif kind is tuple:
        copy = copies[id(value)] = tuple(_copy(item, copies, depth) for item in value)
    elif kind is set:
        copy = set(value)
    elif kind is dict:
        copy = copies[id(value)] = {}
        copy.update({key: _copy(item, copies, depth) for key, item in value.items()})
    elif isinstance(value, Model):
        copy = copies[id(value)] = value.model_copy()
        vars(copy).update(_copy(vars(value), copies, depth))
    return copy
