"""One machine's part of a suite. `uaef merge` joins the parts and decides the gate."""

import pytest

from pytest_uaef.plugin.activation import uses_uaef
from pytest_uaef.plugin.node_ids import trial_of


def split(items: list[pytest.Item], shard: str) -> tuple[list[pytest.Item], list[pytest.Item]]:
    """This shard's tests, and the others'.

    Cases are dealt in sorted order, with their repeats. Tests of other kinds go to the first.
    """
    number, count = map(int, shard.split("/"))
    keys = [trial_of(item)[0] if uses_uaef(item) else None for item in items]
    owners = {key: place % count for place, key in enumerate(sorted(filter(None, set(keys))))}
    parts: tuple[list[pytest.Item], list[pytest.Item]] = [], []
    for item, key in zip(items, keys, strict=True):
        parts[(owners[key] if key else 0) != number - 1].append(item)
    return parts
