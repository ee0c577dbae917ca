import random

import pytest

from pytest_uaef import compare_runs
from tests.builders import run_of


def run(name, chance, counts):
    draw = random.Random(name).random
    return run_of([[int(draw() < chance) for _ in range(n)] for n in counts], noisy=name)


@pytest.mark.parametrize(
    ("before", "after"),
    [([66] * 8, [66] * 8), ([600], [600]), ([1] * 8, [300] * 8), ([1000, 2], [1, 90])],
)
def test_any_number_of_repeats_can_be_compared(before, after):
    assert compare_runs(run("a", 1, before), run("b", 1, after)).passed
    (row,) = compare_runs(run("a", 1, before), run("b", 0.05, after)).metric_comparisons
    assert row.evidence.startswith("p")


@pytest.mark.parametrize("seed", range(5))
def test_one_trial_against_many_has_the_exact_p_value(seed):
    draw = random.Random(seed)
    scores = [draw.random() for _ in range(draw.randint(20, 400))]
    one, many = scores[:1], scores[1:]
    for before, after, as_extreme in [
        (one, many, sum(score >= one[0] for score in scores)),
        (many, one, sum(score <= one[0] for score in scores)),
    ]:
        (row,) = compare_runs(run_of([before]), run_of([after])).metric_comparisons
        assert row.p_value == pytest.approx(as_extreme / len(scores))
