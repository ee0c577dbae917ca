"""Which test, case and repeat a pytest item is."""

import re
from collections.abc import Sequence
from typing import Any

import pytest

from pytest_uaef.models import Case, CaseKey

CASE, REPEAT = "uaef_case", "_uaef_repeat"


def repeat_id(repeat: int) -> str:
    return f"trial{repeat + 1}"


def test_of(item: pytest.Item) -> str:
    """The test function's node id, without parameters or an xdist group."""
    return (
        f"{item.parent.nodeid if item.parent else ''}::{getattr(item, 'originalname', item.name)}"
    )


def nodeid_of(item: pytest.Item) -> str:
    return f"{test_of(item).rpartition('::')[0]}::{item.name}"


def parameters_of(item: pytest.Item) -> dict[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def fixtures_of(item: pytest.Item) -> Sequence[str]:
    return getattr(item, "fixturenames", ())


def case_of(item: pytest.Item) -> Case | None:
    case = parameters_of(item).get(CASE)
    return case if isinstance(case, Case) else None


def trial_of(item: pytest.Item) -> tuple[CaseKey, int]:
    """Other parameters become part of the case's id."""
    parameters, case = parameters_of(item), case_of(item)
    key, repeat = split_id(nodeid_of(item), repeated=REPEAT in parameters)
    # pytest escapes what is not ASCII, and the dataset's own spelling is the better name.
    if case and parameters.keys() <= {CASE, REPEAT}:
        key = key._replace(case_id=case.id)
    return key, repeat


def split_id(nodeid: str, *, repeated: bool) -> tuple[CaseKey, int]:
    """The case and the repeat that a node id stands for."""
    file, _, rest = nodeid.partition("::")
    function, _, parameters = rest.partition("[")
    case_id, repeat = parameters.rpartition("]")[0], 0
    if repeated and (found := re.search(r"(?:^|-)trial(\d+)$", case_id)):
        case_id, repeat = case_id[: found.start()], int(found[1]) - 1
    return CaseKey(f"{file}::{function}", case_id), repeat
