"""Which scores a test may record, read from its code so that a misspelt floor is refused early."""

import ast
import inspect
from textwrap import dedent

import pytest


def recordable_names(item: pytest.Item) -> frozenset[str] | None:
    """The keywords of the test's calls of `uaef.record`, or None if it may record others."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    if any("uaef" in each.argnames for own in definitions.values() for each in own):
        return None
    try:
        tree = ast.parse(dedent(inspect.getsource(item.function)))  # type: ignore[attr-defined]
    except (AttributeError, OSError, TypeError, SyntaxError):
        return None
    nodes = list(ast.walk(tree))
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    attributes = {node.value: node for node in nodes if isinstance(node, ast.Attribute)}
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Constant) and node.value == "uaef":  # As in getfixturevalue.
            return None
        if not (isinstance(node, ast.Name) and node.id == "uaef"):
            continue
        if (attribute := attributes.get(node)) is None:  # It is handed to other code.
            return None
        if attribute.attr == "record":
            call = calls.get(attribute)
            if call is None or any(each.arg is None for each in call.keywords):
                return None
            names.update(each.arg for each in call.keywords if each.arg)
    return frozenset(names)
