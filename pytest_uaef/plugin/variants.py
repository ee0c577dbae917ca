"""Which variant of its case a pytest item is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pytest

from pytest_uaef.plugin.node_ids import CASE, REPEAT, case_of, parameters_of
from pytest_uaef.session.variants import Variant, column_of, names_of, redacted_apart
from pytest_uaef.store.redaction import RunRedactor


def variants_of(
    items: Sequence[pytest.Item], by: str | None, redactor: RunRedactor
) -> dict[pytest.Item, Variant]:
    """`items` are all those of one test, so a value reads the same whichever of them run."""
    variants = [column_of(case_of(item), by) | _parameter_texts(item) for item in items]
    return dict(zip(items, redacted_apart(variants, redactor), strict=True))


def names_in(items: Iterable[pytest.Item]) -> set[str]:
    """What these tests can be grouped by."""
    items = list(items)
    parameters = {name for item in items for name in parameters_of(item)} - {CASE, REPEAT}
    return parameters | names_of(map(case_of, items))


def _parameter_texts(item: pytest.Item) -> Variant:
    parameters = parameters_of(item)
    if parameters.keys() <= {CASE, REPEAT}:
        return {}
    groups, ids = list(_set_together(item)), list(item.callspec._idlist)  # type: ignore[attr-defined]
    if len(groups) != len(ids):
        # A hook set several at once, or an id is hidden. The case's and the repeat's come last.
        ours = len(parameters.keys() & {CASE, REPEAT})
        groups, ids = [list(parameters)], ["-".join(ids[: len(ids) - ours])]
    return {
        name: _text(parameters[name], id_part)
        for names, id_part in zip(groups, ids, strict=True)
        for name in names
        if name not in (CASE, REPEAT)
    }


def _set_together(item: pytest.Item) -> Iterator[Sequence[str]]:
    """The parameters behind each part of the item's id."""
    together: dict[str, list[str]] = {}
    for mark in item.iter_markers("parametrize"):
        given = mark.args[0] if mark.args else mark.kwargs["argnames"]
        names = given.replace(",", " ").split() if isinstance(given, str) else list(given)
        together |= dict.fromkeys(names, names)
    for name in parameters_of(item):
        if (names := together.get(name, [name]))[0] == name:
            yield names


def _text(value: Any, id_part: str) -> str:
    """The value if the id shows it, and else the id: it may stand for a prompt or a secret."""
    text = str(value) if isinstance(value, str | int | float | None) else ""
    escaped = text.encode("unicode_escape").decode()
    return text if text and f"-{escaped}-" in f"-{id_part}-" else id_part or "(no id)"
