"""How each metric is spread over a run's cases, and which cases a safety metric flagged."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_uaef.comparison.statistics import interval
from pytest_uaef.diagnosis.trends import outliers
from pytest_uaef.errors import StoreError
from pytest_uaef.models import CaseKey, Run, Trial
from pytest_uaef.models.dimensions import DIMENSIONS, dimension
from pytest_uaef.models.numbers import TOLERANCE, mean
from pytest_uaef.models.trial import counted_trials

BINS = 10
_LOWEST, _FLAGS = 8, 50


class Spread(NamedTuple):
    """One metric over a run's cases. `shares` has the share of cases in each tenth of 0..1."""

    mean: float
    interval: tuple[float, float] | None
    cases: int
    low: int
    outliers: int
    shares: list[float]
    lowest: list[tuple[CaseKey, float]]


class Flag(NamedTuple):
    trial: Trial
    metric: str
    score: float
    reason: str


def spreads(run: Run) -> dict[str, Spread]:
    """For each metric that was scored. `low` counts the cases under its dimension's threshold."""
    scores: dict[str, dict[CaseKey, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in counted_trials(run.trials):
        key = trial.key
        for name, score in trial.scores.items():
            scores[name][key].append(score)
    return {
        name: _spread(scores[name], dimension(info.dimension).threshold)
        for name, info in run.metrics.items()
        if name in scores
    }


def _spread(cases: dict[CaseKey, list[float]], threshold: float) -> Spread:
    means = sorted((mean(scores), key) for key, scores in cases.items())
    values = [value for value, _ in means]
    bins = Counter(min(int(value * BINS + TOLERANCE), BINS - 1) for value in values)
    ends = interval(np.array(values))
    return Spread(
        mean=mean(values),
        interval=ends and (max(ends[0], 0), ends[1]),
        cases=len(values),
        low=sum(value < threshold - TOLERANCE for value in values),
        outliers=len(outliers(values)),
        shares=[bins[place] / len(values) for place in range(BINS)],
        lowest=[(key, value) for value, key in means[:_LOWEST] if value < 1],
    )


def by_dimension(run: Run) -> dict[str, list[str]]:
    """The metrics that were scored or named, with UAEF's dimensions first."""
    names: dict[str, list[str]] = {key: [] for key in DIMENSIONS}
    for name, info in run.metrics.items():
        if info.named or name in run.average_scores:
            names.setdefault(info.dimension, []).append(name)
    return {key: found for key, found in names.items() if found}


def safety_flags(run: Run) -> tuple[list[Flag], int]:
    """The lowest safety scores short of 1, and how many there are. A mean would hide them."""
    names = by_dimension(run).get("responsible_ai", [])
    found = [
        (trial.scores[name], name, trial)
        for trial in counted_trials(run.trials)
        for name in names
        if trial.scores.get(name, 1) < 1
    ]
    found.sort(key=lambda item: item[0])
    return [
        Flag(trial, name, score, " ".join(_reasons(run, trial, name)))
        for score, name, trial in found[:_FLAGS]
    ], len(found)


def _reasons(run: Run, trial: Trial, name: str) -> Iterator[str]:
    try:
        yield from (r.scores[name].reasoning for r in run.results_of(trial) if name in r.scores)
    except StoreError:
        yield "The reason cannot be read."
