"""Long lists of calls get the scores that trying every pair gives, without trying every pair."""

import random
from decimal import Decimal
from functools import cache
from unittest import mock

import pytest

from pytest_uaef import (
    AgentTrace,
    Unordered,
    batch_evaluate,
    get_metric,
    tool_trajectory,
)
from pytest_uaef.metrics.matching.arguments import Matching
from tests.builders import call, scored

LITERALS = [0, 1, 1.0, True, None, "a", Decimal(1), [0, 1], (1, 0), {"p": 1}, {"p": 1, "q": [0]}]
MATCHERS = [mock.ANY, pytest.approx(1), Unordered([0, 1]), {"p": mock.ANY}, [mock.ANY, 0]]


def some_calls(draw, count, values):
    keys = (draw.sample("xyz", draw.randint(0, 2)) for _ in range(count))
    return [call("f", **{key: draw.choice(values) for key in some}) for some in keys]


def best_total(gains):
    """Try each way to give every row a column of its own, or none."""

    @cache
    def best(column, rows):
        if column == len(gains[0]):
            return 0
        taken = (gains[row][column] + best(column + 1, rows - {row}) for row in rows)
        return max([best(column + 1, rows), *taken])

    return best(0, frozenset(range(len(gains))))


@pytest.mark.parametrize("seed", range(40))
def test_scores_are_those_of_trying_every_pair(seed):
    draw = random.Random(seed)
    expected = some_calls(draw, draw.randint(1, 5), LITERALS + MATCHERS)
    actual = some_calls(draw, draw.choice([3, 20, 60]), LITERALS)
    alike = Matching(unordered=["x"]).similarity
    total = best_total([[alike(wanted, made) for made in actual] for wanted in expected])
    got = scored(get_metric("parameter_quality", unordered=["x"]), expected, actual)
    assert got.score == pytest.approx(total / max(len(expected), len(actual)))
    for arguments in ("exact", "subset"):
        fits, rest = Matching(subset=arguments == "subset").calls, iter(actual)
        table = [[fits(wanted, made) for made in actual] for wanted in expected]
        starts = range(len(actual) - len(expected) + 1)
        for order, passes in {
            "any": best_total(table) == len(expected),
            "in_order": all(any(fits(wanted, made) for made in rest) for wanted in expected),
            "exact": any(all(map(fits, expected, actual[at:])) for at in starts),
        }.items():
            metric = tool_trajectory(order=order, arguments=arguments, extra=True)
            assert scored(metric, expected, actual).score == passes


@pytest.mark.parametrize("seed", range(5))
def test_long_sequences_get_their_longest_common_subsequence(seed):
    draw = random.Random(seed)
    expected, actual = (draw.choices("abcdef", k=draw.randint(60, 200)) for _ in range(2))
    row = [0] * (len(actual) + 1)
    for wanted in expected:
        above, row = row, [0]
        for at, name in enumerate(actual):
            row.append(above[at] + 1 if name == wanted else max(above[at + 1], row[-1]))
    got = scored("tool_sequence_correctness", expected, actual)
    assert got.score == row[-1] / max(len(expected), len(actual))


@pytest.mark.parametrize("size", [10, 20])
@pytest.mark.parametrize("order", ["same", "reversed", "shuffled"])
def test_comparisons_grow_in_step_with_the_calls(order, size):
    count, compared = 300, []

    class Ten:
        def __eq__(self, other):
            compared.append(other)
            return other == 10

    pages = list(range(count))
    made = {
        "same": pages,
        "reversed": pages[::-1],
        "shuffled": random.Random(0).sample(pages, count),
    }
    truth = {"expected_tool_calls": [call("f", page=page, size=Ten()) for page in pages]}
    trace = AgentTrace(tool_calls=[call("f", page=page, size=size) for page in made[order]])
    metrics = ["parameter_quality", tool_trajectory(order="exact", arguments="subset")]
    run = batch_evaluate([trace], [truth], metrics=metrics)
    assert run.average_scores == {
        "parameter_quality": 1 if size == 10 else 0.5,
        "tool_trajectory": size == 10 and order == "same",
    }
    assert count <= len(compared) <= 30 * count
