"""The figures of the variants' table, on trials made by hand."""

from random import Random

import pytest

from pytest_uaef.comparison.variants import Variants
from pytest_uaef.models import MetricInfo, Run, ScoringConfig, Trial
from pytest_uaef.report.summary import summary
from pytest_uaef.report.variants import variant_lines


def trial(model, row, scores, **fields):
    scores = scores if isinstance(scores, dict) else {"quality": scores}
    fields = {"outcome": "passed", "rules": "r", "variant": {"model": model}} | fields
    return Trial(test="t", case_id=f"{model}-{row}", row=row, scores=scores, **fields)


def run_by_model(trials):
    infos = {n: MetricInfo(dimension="custom", fingerprint="") for t in trials for n in t.scores}
    rules = {"r": ScoringConfig(metrics=infos)}
    return Run(name="run", trials=trials, rules=rules, settings={"by": "model"}).with_totals()


def rows(trials):
    lines = variant_lines(run_by_model(trials), width=80, full=True, above=0)
    return [" ".join(line.text.split()) for line in lines]


def difference(first, other, start=0):
    trials = [trial("a", row, score) for row, score in enumerate(first)]
    trials += [trial("b", row, score) for row, score in enumerate(other, start)]
    variants = Variants(trials, "model")
    return variants.difference(variants.columns[1], "quality")


def test_the_intervals_are_students_and_welchs():
    first, other = [0.1, 0.3, 0.5, 0.7], [0.2, 0.5, 0.6, 0.9]
    # The changes have a mean of 0.15 and a standard error of 0.02887, and t(3) is 3.182.
    assert difference(first, other) == (pytest.approx((0.0581, 0.2419), abs=1e-3), 4)
    # Apart, the standard error is 0.1936 with 5.9 degrees of freedom, and t(5) is 2.571.
    assert difference(first, other, 4) == (pytest.approx((-0.348, 0.648), abs=1e-3), 0)
    assert difference(first, other, 3).pairs == 0
    assert difference([0.5], [0.7]).interval is None


@pytest.mark.parametrize("start", [0, 8], ids=["paired", "unpaired"])
@pytest.mark.parametrize("chances", [(0.95, 0.8), (0.5, 0.5)])
def test_intervals_of_a_few_passes_and_failures_hold_the_truth(start, chances):
    random, held = Random(0), 0
    for _ in range(400):
        sides = ([float(random.random() < chance) for _ in range(8)] for chance in chances)
        low, high = difference(*sides, start).interval
        held += low <= chances[1] - chances[0] <= high
    assert held >= 0.93 * 400


def test_usage_covers_the_trials_that_state_it():
    trials = [
        trial("a", n, 1, usage={"cost": c, "latency": s})
        for n, (c, s) in enumerate([(0.01, 1), (0.02, 2), (0.06, 9)])
    ]
    trials += [
        trial("b", 0, 1, usage={"cost": 0.00002}),
        trial("b", 1, 1),
        trial("b", 2, {}, outcome="error"),
    ]
    shown = rows(trials)
    assert "cost per trial $0.0300 $0.000020 (1 of 3)" in shown
    assert "median latency 2.00 s unknown" in shown
    assert "errors 0 1" in shown
    assert not any("tokens" in row for row in shown)


def test_cases_weigh_alike_and_extra_trials_stay_out():
    trials = [trial("a", 0, 1, repeat=n, usage={"tokens": 1000}) for n in range(3)]
    trials += [trial("a", 1, 0, usage={"tokens": 2000}), trial("a", 2, 0, outcome="xfail")]
    trials += [trial("a", 0, 0, extra="confirm", usage={"tokens": 9000})]
    assert rows(trials) == [
        "by model a",
        "cases 2",
        "quality 0.500",
        "cost per trial unknown",
        "tokens per trial 1,250",
    ]


def test_many_values_and_metrics_keep_to_one_screen():
    usage = {"cost": 0.01, "tokens": 100, "latency": 1}
    trials = [
        trial(
            f"model-{m:02}",
            row,
            {f"metric_{n}": 0.5 + (n == 7) * m / 100 for n in range(20)},
            usage=usage,
        )
        for m in range(12)
        for row in range(3)
    ]
    lines = [line.text for line in summary(run_by_model(trials))]
    assert len(lines) <= 22
    assert max(map(len, lines)) <= 80
    assert sum("metric_7" in line and "0.510" in line for line in lines) == 1
    assert "and 8 more values and 19 more metrics; -v shows all" in lines
    full = [line.text for line in summary(run_by_model(trials), full=True)]
    assert max(map(len, full)) <= 80
    assert all(any(f"model-{m:02}" in line for line in full) for m in range(12))
