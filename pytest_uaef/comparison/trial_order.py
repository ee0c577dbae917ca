"""Finding tests whose later trials differ from their first, as when a fixture keeps state."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt

from pytest_uaef.models import Run, Trial
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.trial import by_case

# In standard errors. Chance gets there in about one baseline of 500.
_CLEAR = 3.3


def tests_with_state(run: Run) -> list[str]:
    """Name the tests whose further trials for a baseline scored clearly higher or lower.

    Their trials are not interchangeable, so only those that were tests can be compared.
    """
    if not any(trial.extra == "baseline" for trial in run.trials):
        return []
    leads: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for key, trials in by_case(run.trials).items():
        planned = [_total(trial, run) for trial in trials if trial.extra is None]
        if 0 < len(planned) < len(trials):
            leads[key.test].append(_lead(planned, [_total(trial, run) for trial in trials]))
    return [test for test, own in leads.items() if _is_clear(own)]


def _total(trial: Trial, run: Run) -> float:
    infos = run.rules[trial.rules].metrics
    return sum(score for name, score in trial.scores.items() if not infos[name].budget)


def _lead(planned: list[float], every: list[float]) -> tuple[float, float]:
    """Give how far the planned trials lie above all, and the variance of that under shuffling."""
    centre = mean(every)
    spread = mean([(value - centre) ** 2 for value in every])
    variance = spread * (len(every) - len(planned)) / (len(planned) * (len(every) - 1))
    return round(mean(planned) - centre, 9), variance


def _is_clear(leads: Iterable[tuple[float, float]]) -> bool:
    lead, variance = map(sum, zip(*leads, strict=True))
    return bool(abs(lead) > _CLEAR * sqrt(variance))
