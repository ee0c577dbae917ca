"""How far raters agree. A figure that the data cannot define is None, never 0 or 1."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import fsum, sqrt
from statistics import correlation
from typing import Literal, NamedTuple

from pytest_uaef.models.numbers import TOLERANCE, mean, rounded_down

Pairs = Sequence[tuple[float, float]]
Weights = Literal["plain", "linear", "quadratic"]

_DISTANCES: dict[Weights, Callable[[float, float], float]] = {
    "plain": lambda a, b: a != b,
    "linear": lambda a, b: abs(a - b),
    "quadratic": lambda a, b: (a - b) ** 2,
}


class Agreement(NamedTuple):
    """Two raters' scores of the same items. `bias` is how much higher the first one scores."""

    items: int
    kappa: float | None
    linear_kappa: float | None
    quadratic_kappa: float | None
    alpha: float | None
    pearson: float | None
    spearman: float | None
    mae: float | None
    rmse: float | None
    bias: float | None


class FloorOutcome(NamedTuple):
    """What a floor does with items that are known to be good or bad."""

    floor: float
    good_passed: int
    good_failed: int
    bad_failed: int
    bad_passed: int


def level_of(score: float) -> int:
    """The nearest of the judge's levels, 1 to 5. Halfway goes up."""
    return int(score * 4 + 0.5) + 1


def agreement(pairs: Pairs) -> Agreement:
    """Of scores from 0 to 1. The kappas need categories, and take each score's level."""
    levels = [(level_of(a), level_of(b)) for a, b in pairs]
    gaps = [a - b for a, b in pairs]
    return Agreement(
        items=len(pairs),
        kappa=kappa(levels),
        linear_kappa=kappa(levels, "linear"),
        quadratic_kappa=kappa(levels, "quadratic"),
        alpha=alpha(pairs),
        pearson=pearson(pairs),
        spearman=spearman(pairs),
        mae=mean([abs(gap) for gap in gaps]) if gaps else None,
        rmse=sqrt(mean([gap**2 for gap in gaps])) if gaps else None,
        bias=mean(gaps) if gaps else None,
    )


def kappa(pairs: Pairs, weights: Weights = "plain") -> float | None:
    """Cohen's kappa: 1 less the disagreement seen over that which chance would give.

    Categories weigh by their values, so one that nobody used still keeps the others apart. It is
    undefined for a single item, and when both raters gave one and the same value throughout.
    """
    distance = _DISTANCES[weights]
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    expected = fsum(m * n * distance(a, b) for a, m in first.items() for b, n in second.items())
    observed = fsum(distance(a, b) for a, b in pairs)
    return 1 - observed * len(pairs) / expected if expected and len(pairs) > 1 else None


def alpha(units: Iterable[Sequence[float]]) -> float | None:
    """Krippendorff's alpha for interval data. Each unit holds the ratings that it was given.

    Units with one rating are left out. It is undefined without two others, or with no variation.
    """
    paired = [unit for unit in units if len(unit) > 1]
    values = [value for unit in paired for value in unit]
    if len(paired) < 2 or not _varies(values):
        return None
    observed = fsum(len(unit) * _variance(unit) for unit in paired) / len(values)
    return 1 - observed / _variance(values)


def pearson(pairs: Pairs) -> float | None:
    """Undefined unless each rater's scores vary."""
    first, second = [a for a, _ in pairs], [b for _, b in pairs]
    return correlation(first, second) if _varies(first) and _varies(second) else None


def spearman(pairs: Pairs) -> float | None:
    """Pearson's correlation of the ranks. Ties share their mean rank."""
    first, second = _ranks([a for a, _ in pairs]), _ranks([b for _, b in pairs])
    return pearson(list(zip(first, second, strict=True)))


def floor_outcomes(
    items: Sequence[tuple[float, bool]], floors: Iterable[float]
) -> list[FloorOutcome]:
    """Each item is a score, and whether it is good."""
    good, bad = (sorted(s for s, is_good in items if is_good is kind) for kind in (True, False))

    def outcome(floor: float) -> FloorOutcome:
        lost, caught = (bisect_left(scores, floor - TOLERANCE) for scores in (good, bad))
        return FloorOutcome(floor, len(good) - lost, lost, caught, len(bad) - caught)

    return list(map(outcome, floors))


def best_floor(items: Sequence[tuple[float, bool]]) -> FloorOutcome | None:
    """The floor with the largest share of good items passed less that of bad ones passed.

    Shares, not counts, so that a queue full of failures does not pull it up. Of equals the
    strictest wins. It is None if no floor beats chance, as when all are good or all bad.
    """

    def merit(each: FloorOutcome) -> tuple[int, float]:
        return each.good_passed * each.bad_failed - each.good_failed * each.bad_passed, each.floor

    floors = {rounded_down(score) for score, _ in items}
    best = max(floor_outcomes(items, floors), key=merit, default=None)
    return best if best and merit(best)[0] > 0 else None


def _varies(values: Sequence[float]) -> bool:
    return bool(values) and max(values) - min(values) > TOLERANCE


def _variance(values: Sequence[float]) -> float:
    """Half the mean squared difference between two of the values."""
    centre = mean(values)
    return fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def _ranks(values: Sequence[float]) -> list[float]:
    ordered = sorted(values)
    return [(bisect_left(ordered, v) + bisect_right(ordered, v) + 1) / 2 for v in values]
