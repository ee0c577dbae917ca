from datetime import UTC, datetime

import pytest

from pytest_uaef.diagnosis.trends import history, outliers, trends
from pytest_uaef.models import RunHeader


def header(day, score=1, **fields):
    created = datetime(2025, 1, day, tzinfo=UTC)
    return RunHeader(name=str(day), created_at=created, average_scores={"m": score}, **fields)


@pytest.mark.parametrize(
    ("scores", "slope", "direction"),
    [
        ([1, 0.5], 0, "too few runs"),
        ([0.5, 0.6, 0.7], 0.1, "rising"),
        ([0.9 - 0.004 * n for n in range(20)], -0.004, "falling"),
        ([0.9, 0.5, 0.8, 0.6], -0.06, "no clear trend"),
        ([0.7] * 5, 0, "no clear trend"),
    ],
)
def test_direction(scores, slope, direction):
    (trend,) = trends([header(day, score) for day, score in enumerate(scores, start=1)])
    assert (trend.slope, trend.direction) == (pytest.approx(slope), direction)


def test_outliers():
    # The quartiles are 0.5 and 0.6, so the fences are 0.35 and 0.75.
    assert outliers([0.34, 0.5, 0.55, 0.6, 0.74]) == [0]
    assert outliers([0.36, 0.5, 0.55, 0.6, 0.76]) == [4]
    assert outliers([1, 1, 1, 1, 0.999]) == outliers([1, 1, 1, 0]) == []


def test_history_is_the_experiments_complete_runs_up_to_this_one():
    run = header(5, status="narrowed")
    others = header(3, experiment="other"), header(2, status="incomplete"), header(6)
    assert [each.name for each in history(run, [header(4), header(1), run, *others])] == list("145")
