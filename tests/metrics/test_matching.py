from datetime import date
from decimal import Decimal
from itertools import combinations, permutations
from unittest import mock

import pytest
from dirty_equals import IsPositive, IsStr
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import ToolCall, Unordered, tool_trajectory
from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.assignment import best_pairs
from pytest_uaef.metrics.matching.calls import diff_calls
from pytest_uaef.metrics.matching.order import in_order
from pytest_uaef.metrics.matching.pairing import pair_calls
from pytest_uaef.metrics.matching.places import by_value
from pytest_uaef.models import digest
from tests.builders import call, scored

CALLS = st.lists(
    st.builds(
        ToolCall,
        name=st.sampled_from("ab"),
        arguments=st.dictionaries(st.sampled_from("xy"), st.integers(0, 1)),
    ),
    max_size=5,
)


@pytest.mark.parametrize(
    ("expected", "actual", "equal"),
    [
        ({"f": {"a": 1, "b": [2]}}, {"f": {"b": [2], "a": 1}}, True),
        ('{"n":4}', {"n": 4.0}, True),
        ({"n": True}, {"n": 1}, False),
        ({"n": [0]}, {"n": [False]}, False),
        ({"n": "4"}, {"n": 4}, False),
        ({"n": None}, {}, False),
        ({"n": 2**53}, {"n": 2**53 + 1}, False),
        ({"n": [7, 8]}, {"n": [8, 7]}, False),
        ({"n": Unordered([7, 8])}, {"n": [8, 7]}, True),
        ({"n": Unordered([7, 7, 8])}, {"n": [8, 8, 7]}, False),
        ({"n": Unordered([mock.ANY, 7])}, {"n": [7, 8]}, True),
        ({"n": (1, 2)}, {"n": [1, 2]}, True),
        ({"n": "明日は雨です"}, '{"n": "\\u660e日は雨です"}', True),
        ({"on": date(2024, 5, 20), "sum": Decimal("4.5")}, {"on": "2024-05-20", "sum": 4.5}, True),
        ({"n": pytest.approx(0.3)}, {"n": 0.1 + 0.2}, True),
        ({"n": pytest.approx(0.3)}, {"n": 0.4}, False),
        ({"n": [mock.ANY]}, {"n": ["x"]}, True),
        ({"n": mock.ANY}, {}, False),
        ({"n": IsStr(regex="Z.*"), "m": IsPositive}, {"n": "Z7", "m": 2}, True),
        ({"n": IsStr(regex="Z.*")}, {"n": "A7"}, False),
    ],
)
def test_argument_equality(expected, actual, equal):
    calls = [[ToolCall(name="f", arguments=arguments)] for arguments in (expected, actual)]
    assert scored("tool_trajectory", *calls).score == equal
    assert (scored("parameter_quality", *calls).score == 1) == equal


def test_a_list_can_be_declared_unordered_by_its_key():
    calls = [call("f", seats=[7, 8], legs=[1, 2])], [call("f", seats=[8, 7], legs=[1, 2])]
    assert scored(tool_trajectory(unordered=["seats"]), *calls).score == 1
    assert scored(tool_trajectory(unordered=["legs"]), *calls).score == 0


def test_matching_does_not_change_a_cases_digest():
    expected = call("f", n=IsStr())
    before = digest(expected)
    assert Matching().calls(expected, call("f", n="x"))
    assert digest(expected) == before


def test_the_diff_points_into_nested_arguments():
    (difference,) = diff_calls([call("f", legs=[{"on": 1}], a=1)], [call("f", legs=[{"on": 2}])])
    assert difference.describe() == "f with legs[0].on=2, expected legs[0].on=1; no a, expected a=1"


@given(st.integers(1, 5), st.integers(1, 5), st.randoms())
def test_the_best_pairs_are_as_good_as_any(rows, columns, random):
    gain = [[random.choice([0, 1, random.random()]) for _ in range(columns)] for _ in range(rows)]
    size = min(rows, columns)
    best = max(
        sum(gain[r][c] for r, c in zip(some_rows, some_columns, strict=True))
        for some_rows in combinations(range(rows), size)
        for some_columns in permutations(range(columns), size)
    )
    pairs = [(r, c) for r, c, _ in best_pairs(rows, columns, lambda row: by_value(gain[row]))]
    assert len({r for r, _ in pairs}) == len({c for _, c in pairs}) == size
    assert sum(gain[r][c] for r, c in pairs) == pytest.approx(best)


@given(st.text("abc", max_size=6), st.text("abc", max_size=6))
def test_in_order_is_a_longest_common_subsequence(first, second):
    def subsequences(text):
        return {"".join(part) for size in range(7) for part in combinations(text, size)}

    common = subsequences(first) & subsequences(second)
    found = "".join(first[i] for i in sorted(in_order(first, second)))
    assert found in common
    assert len(found) == max(map(len, common))


@given(CALLS, CALLS, st.randoms())
def test_order_does_not_move_the_metrics_that_ignore_it(expected, actual, random):
    for metric in ("tool_selection_accuracy", "parameter_quality", "tool_trajectory"):
        shuffled = [random.sample(calls, len(calls)) for calls in (expected, actual)]
        assert scored(metric, *shuffled).score == pytest.approx(
            scored(metric, expected, actual).score
        )


@given(CALLS, CALLS)
def test_the_diff_is_empty_only_for_equal_calls(expected, actual):
    assert (diff_calls(expected, actual) == []) == (expected == actual)
    assert diff_calls(actual, actual) == []


@given(st.randoms())
def test_pairing_identical_calls_first_loses_nothing(random):
    def calls():
        keys = (random.sample("wxyz", random.randint(0, 4)) for _ in range(random.randint(3, 5)))
        return [call("f", **{key: random.randint(0, 1) for key in some}) for some in keys]

    expected, actual, alike = calls(), calls(), Matching().similarity
    actual[: random.randint(0, 2)] = expected[-1:]
    gain = [[alike(wanted, made) for made in actual] for wanted in expected]
    best = sum(g for _, _, g in best_pairs(len(gain), len(actual), lambda r: by_value(gain[r])))
    assert sum(pair.gain for pair in pair_calls(expected, actual, Matching())) == pytest.approx(
        best
    )
