from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.comparison.statistics import Samples, interval, permutation_test


def evidence_for(cases, groups=None):
    """Each case is (rows before, rows after), and each row has a score for every metric."""
    rows = [row for before, after in cases for row in (*before, *after)]
    counts = [np.array([len(case[side]) for case in cases]) for side in (0, 1)]
    groups = np.array(groups or [0] * len(cases))
    return permutation_test(Samples(np.array(rows, dtype=float), *counts), groups)


def p_value(cases):
    evidence = evidence_for(cases)
    return evidence.p_value(evidence.whole[0])


def test_one_trial_a_side_is_the_sign_test():
    worse, better, same = ([[1]], [[0]]), ([[0]], [[1]]), ([[1]], [[1]])
    assert p_value([worse] * 5 + [same] * 20) == 1 / 32
    assert p_value([worse] * 6 + [better]) == 8 / 128
    assert p_value([same] * 3) == 1
    # P(15 or more of 20) is 0.0207; this many are sampled, which adds two standard errors.
    assert p_value([worse] * 15 + [better] * 5) == pytest.approx(0.0207 + 2 * 0.0032, abs=0.008)


def test_one_case_is_fishers_exact_test():
    assert p_value([([[1]] * 3, [[0]] * 3)]) == 1 / 20
    assert p_value([([[1], [1], [1], [0]], [[1], [0], [0], [0]])]) == 17 / 70
    assert p_value([([[1]] * 20, [[0]] * 20)]) < 0.003


def test_metrics_that_agree_cost_no_power_and_others_are_paid_for():
    assert p_value([([[1, 1]], [[0, 0]])] * 5) == 1 / 32
    assert p_value([([[1, 0]], [[0, 1]])] * 5) == 2 / 32


SIDE = st.lists(
    st.lists(st.sampled_from([0, 0.3, 1]), min_size=2, max_size=2), min_size=1, max_size=2
)


@given(st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=4))
def test_it_agrees_with_shuffling_by_hand(cases):
    groups = [index % 2 for index in range(len(cases))]

    def falls(before, after):
        rows = np.array(before + after, dtype=float)
        rows = np.hstack([rows, rows / np.maximum(rows.mean(0), 1e-9)])
        ways = combinations(range(len(rows)), len(before))
        return [rows[list(way)].mean(0) - np.delete(rows, way, 0).mean(0) for way in ways]

    # The first way is the real one. Axes: shuffle, case, metric.
    shuffles = np.array(list(product(*(falls(*case) for case in cases))))
    scopes = [shuffles, shuffles[:, 0::2], shuffles[:, 1::2]]
    sums = np.concatenate([scope.sum(axis=1) for scope in scopes], axis=1)
    varies = sums.std(axis=0) > 1e-9
    if varies[0]:
        z = sums[:, varies] / sums.std(axis=0)[varies]
        evidence = evidence_for(cases, groups)
        fall = max(sums[0, column] / sums[:, column].std() for column in (0, 2))
        assert evidence.whole[0] == pytest.approx(fall, abs=1e-9)
        assert evidence.p_value(evidence.whole[0]) == np.mean(z.max(axis=1) >= fall - 1e-9)


def test_noise_alone_is_rarely_significant():
    random = np.random.default_rng(7)
    alarms = 0
    for _ in range(300):
        values = random.random((15 * 3, 4))
        values[random.random(values.shape) < 0.1] = np.nan
        samples = Samples(values, np.full(15, 2), np.full(15, 1))
        evidence = permutation_test(samples, np.arange(15) % 3)
        alarms += evidence.p_value(max(evidence.whole.max(), evidence.by_group.max())) <= 0.05
    assert 5 <= alarms <= 25


def test_the_interval_of_students_sleep_data():
    # Student (1908): the paired differences, whose 95% interval is 0.700 to 2.460 hours.
    hours = np.array([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert interval(hours / 10) == pytest.approx((0.0700, 0.2460), abs=1e-4)
    assert interval(np.array([0.1, 0.2, 0.3])) == pytest.approx((-0.0484, 0.4484), abs=1e-4)
    assert interval(np.array([0.5])) is None
