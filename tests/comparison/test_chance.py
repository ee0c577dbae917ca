"""The bounds behind a proof, against counting and against simulation."""

import random
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.comparison.chance import Fall, _chance, allowed_misses, steady_trials


def test_five_passes_and_then_nine_failures():
    assert 1 / _chance(Fall(5, 0, 9)) == pytest.approx(14**14 / 5**5 / 9**9)  # About 9,000.


@pytest.mark.parametrize(("misses", "hits"), [(0, 0), (1, 0), (0, 1), (1, 2)])
def test_the_rank_rule_counts_the_orders_of_the_trials(misses, hits):
    orders = list(permutations(range(7)))
    fallen = sum(sum(s > sorted(each[:3])[misses] for s in each[3:]) <= hits for each in orders)
    fall = Fall(3, misses, 4, hits, from_full_score=False)
    assert _chance(fall) == pytest.approx(fallen / len(orders))


@given(st.integers(1, 12), st.integers(1, 60), st.booleans(), st.data())
def test_one_more_failure_is_more_evidence(before, now, is_full, data):
    misses = data.draw(st.sampled_from(allowed_misses(before)))
    fall = Fall(before, misses, now, data.draw(st.integers(0, now // 5)), is_full)
    assert fall._replace(now=now + 1).p_value < fall.p_value
    if more := fall.trials_to_reach(0.001):
        last, previous = (fall._replace(now=now + n).p_value for n in (more, more - 1))
        assert last <= 0.001 < previous


@pytest.mark.parametrize("chance", [0.05, 0.2, 0.36, 0.6, 0.9])
def test_rerunning_until_it_recovers_keeps_the_p_value_honest(chance):
    draw, proved = random.Random(chance), 0
    for _ in range(4000):
        misses, failures = sum(draw.random() >= chance for _ in range(5)), 0
        while draw.random() >= chance:
            failures += 1
        proved += misses in allowed_misses(5) and Fall(5, misses, failures).p_value <= 0.1
    assert proved / 4000 <= 0.1


def test_cases_that_fall_together_need_fewer_trials_and_hopeless_ones_add_to_them():
    alone = steady_trials(1, 1, 0, 0.025)
    assert steady_trials(1, 3, 0, 0.025) < alone < steady_trials(1, 1, 3, 0.025)
    assert (alone, steady_trials(5, 1, 0, 0.025)) == (15, 2)
