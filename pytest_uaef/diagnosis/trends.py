"""How the means have moved over an experiment's runs, and which values stand apart."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import linear_regression, quantiles
from typing import Literal, NamedTuple

from pytest_uaef.models import RunHeader
from pytest_uaef.models.dimensions import OVERALL

MOST_RUNS = 30
# Scores run from 0 to 1. A steady agent has no spread, so a move must also be worth a look.
_LEAST_MOVE = 0.02

Direction = Literal["rising", "falling", "no clear trend", "too few runs"]


class Trend(NamedTuple):
    """`points` has each run that scored the metric, oldest first. `outliers` are places in it."""

    metric: str
    points: list[tuple[RunHeader, float]]
    slope: float
    direction: Direction
    outliers: list[int]


def history(run: RunHeader, stored: Iterable[RunHeader]) -> list[RunHeader]:
    """The experiment's complete runs before this one, and then it. Later runs change nothing."""
    earlier = [
        each
        for each in stored
        if each.experiment == run.experiment and each.status == "complete"
        if each.id != run.id and each.created_at < run.created_at
    ]
    return [*sorted(earlier, key=lambda each: (each.created_at, each.id)), run][-MOST_RUNS:]


def trends(runs: Sequence[RunHeader]) -> list[Trend]:
    """For the overall score and each metric of the last run."""
    means = [{OVERALL: run.overall_average_score, **run.average_scores} for run in runs]
    found = []
    for name in (name for name, value in means[-1].items() if value is not None):
        pairs = zip(runs, (each.get(name) for each in means), strict=True)
        points = [(run, value) for run, value in pairs if value is not None]
        values = [value for _, value in points]
        found.append(Trend(name, points, *_fitted(values), outliers(values)))
    return found


def _fitted(values: list[float]) -> tuple[float, Direction]:
    """The least-squares slope per run. It has a direction if it is two standard errors from 0."""
    if (n := len(values)) < 3:
        return 0.0, "too few runs"
    slope, start = linear_regression(range(n), values)
    residue = sum((value - start - slope * x) ** 2 for x, value in enumerate(values))
    error = sqrt(residue / (n - 2) / (n * (n * n - 1) / 12))
    if abs(slope) < 2 * error or abs(slope) * (n - 1) < _LEAST_MOVE:
        return slope, "no clear trend"
    return slope, "rising" if slope > 0 else "falling"


def outliers(values: Sequence[float]) -> list[int]:
    """The places of values over 1.5 interquartile ranges beyond a quartile (Tukey's fences).

    Fewer than five values have none.
    """
    if len(values) < 5:
        return []
    low, _, high = quantiles(values, method="inclusive")
    reach = max(1.5 * (high - low), _LEAST_MOVE)
    return [at for at, value in enumerate(values) if not low - reach <= value <= high + reach]
