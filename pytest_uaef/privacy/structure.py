"""What the place of a value in JSON data says about it."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, get_args

from pytest_uaef.privacy.labels import (
    NAME_KEYS,
    NEEDS_PARENT,
    ONLY_PEOPLE_HAVE,
    OPAQUE,
    ROLES,
    SECRET,
    WRAPPERS,
    Label,
    generated,
    label_for,
    label_of_pair,
    label_under,
)

_LOGIN = "(?:auth|authentication|authorization|credentials?)"
_LOGIN_KEY = re.compile(rf".*{_LOGIN}", re.IGNORECASE)
# JSON text with one of these is parsed, since only its structure shows all of its labels.
SIGNS = (
    rf'(?i)(?:values?|"(?:val|v|content|text|data|answer|default|{NEEDS_PARENT}))\\*"\s*:\s*[^\s{{]'
    r'|(?:key|token|secret|password|authorization|cookie)\\*",|[:,\[]\s*[2-6]\d{12,18}\b'
    rf'|{ROLES}\\*":\s*\[?\\*"|(?:password|secret|key)s?\\*":\s*\{{|\[\s*\[\s*\\*"|"columns\\*":'
    r'|\{\s*\\*"[SLM]\\*":'
    rf'|{_LOGIN}\\*":\s*\{{|"type\\*":\s*\\*"[\w-]*(?:key|token|secret)'
)
_NAME_KEY = re.compile(rf".*(?:{NAME_KEYS})", re.IGNORECASE)
_VALUE_KEY = re.compile(r".*values?|val|v|content|text|data|answer|default", re.IGNORECASE)
_ROW_KEYS = ("rows", "data", "values", "records", "results")
_TOOL_LISTS = ("tool_calls", "expected_tool_calls", "tools")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?")


def labels_of_fields(node: dict[str, Any], parent: str, label: Label | None) -> dict[str, Label]:
    """Label the values of an object, which stands under the key `parent` and has `label`."""
    keys = tuple(node)
    labels, names, values = (_by_keys if len(keys) < 64 else _by_keys.__wrapped__)(keys, parent)
    if label is SECRET:
        # As in {"password": {"old": ..., "new": ...}}.
        labels = {key: own for key in node if (own := label_for(f"secret_{key}"))} | labels
    if label:
        labels = labels | {key: label for key in WRAPPERS if key in node}
    if "key" in node and not values and (own := _label_of_key(node, parent)):
        labels = labels | {"key": own}
    for name in names:
        if isinstance(node[name], str) and (named := label_for(node[name])):
            return dict.fromkeys(values, named) | labels
    return labels


def _label_of_key(node: dict[str, Any], parent: str) -> Label | None:
    """Label a bare `key`, as in {"authentication": {"type": "api_key", "key": ...}}."""
    if _LOGIN_KEY.fullmatch(parent):
        return OPAQUE
    named = label_for(node["type"]) if isinstance(node.get("type"), str) else None
    # In a form's description, it is the name of a field.
    return Label("credential", generated) if named and named.kind == "credential" else None


@lru_cache(maxsize=512)
def _by_keys(keys: tuple[str, ...], parent: str) -> tuple[dict[str, Label], list[str], list[str]]:
    """Give the labels that keys alone show, and the keys of a record's name and of its value."""
    is_person = any(map(ONLY_PEOPLE_HAVE.fullmatch, keys))
    labels = {}
    for key in keys:
        label = label_for(key) or label_under(key, lambda: parent)
        if label := label or (label_under(key, lambda: "user") if is_person else None):
            labels[key] = label
    values = list(filter(_VALUE_KEY.fullmatch, keys))
    names = [key for key in keys if values and (key == "k" or _NAME_KEY.fullmatch(key))]
    # A tool that is called `password` labels nothing in its call, or in its answer.
    return labels, [] if parent in _TOOL_LISTS or "role" in keys else names, values


def labels_of_items(node: list[Any], in_list: bool) -> dict[int, Label]:
    """Label the value of a pair, or those in a flat list of names and values, by their index."""
    labels = {}
    for index in range(1, len(node), 2) if node and isinstance(node[0], str) else ():
        name, value = node[index - 1 : index + 1]
        if isinstance(name, str) and (label := label_of_pair(name, value, in_list, len(node))):
            labels[index] = label
    return labels


def labelled_cells(node: dict[str, Any] | list[Any]) -> Iterator[tuple[Any, Label]]:
    """Yield the cells of a table that their columns label: `columns` and rows, or a header row."""
    rows: list[Any]
    if isinstance(node, dict):
        header = node["columns"]
        rows = next((node[key] for key in _ROW_KEYS if isinstance(node.get(key), list)), [])
    else:
        # Rows of two are pairs.
        header, rows = (node[0], node[1:]) if len(node[0]) > 2 else ([], [])
    columns = header if isinstance(header, list) else []
    names = [each.get("name") if isinstance(each, dict) else each for each in columns]
    labels = [label_for(name) if isinstance(name, str) else None for name in names]
    for row in rows if any(labels) else ():
        if isinstance(row, list) and len(row) == len(labels):
            yield from ((cell, label) for cell, label in zip(row, labels, strict=True) if label)


def names_tool_or_metric(node: dict[str, Any], parent: str, key: str) -> bool:
    """Tell whether a field's value is a name that our models look things up by."""
    if key == "name":
        return parent in _TOOL_LISTS
    return key in ("metric_name", "dimension") and "metric_name" in node


def is_metric_key(parent: str, value: Any) -> bool:
    """Tell whether the key of this value names a metric or a dimension."""
    return parent == "dimensions" or (isinstance(value, dict) and "metric_name" in value)


def is_structure(key: str, value: Any) -> bool:
    """Tell whether a model needs its field's value as it is, even if that is also a password."""
    if key == "timestamp":
        return isinstance(value, str) and bool(_TIMESTAMP.fullmatch(value))
    if key in ("role", "status"):
        return value in model_fields()[key]
    return type(value) in (int, float) and key != "result" and abs(value) < 10**12


@cache
def model_fields() -> dict[str, tuple[Any, ...]]:
    """List the names of our models' fields, with the choices of those that have some."""
    from pytest_uaef.models import case, result, trace
    from pytest_uaef.models.base import Model

    return {
        name: get_args(field.annotation)
        for module in (case, result, trace)
        for model in vars(module).values()
        if isinstance(model, type) and issubclass(model, Model)
        for name, field in model.model_fields.items()
    }
