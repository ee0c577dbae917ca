"""The permutation test and the interval behind a comparison."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, groupby
from math import comb, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_uaef.comparison.risk import MEAN_ALPHA

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_ONE_SIDED_Z = NormalDist().inv_cdf(1 - MEAN_ALPHA)
_SEED = 0
_DRAWS = 1999
_ENUMERATE_UP_TO = 4096
_ROWS_AT_ONCE = 512
_TIE = 1e-9


class Samples(NamedTuple):
    """Scores with a row for each trial and a column for each metric; NaN is unscored.

    A case's rows are adjacent: `before[case]` of the baseline's, then `after[case]` of the
    current run's. Both counts are at least 1.
    """

    values: Floats
    before: Ints
    after: Ints

    @property
    def starts(self) -> Ints:
        sizes = self.before + self.after
        starts: Ints = np.cumsum(sizes) - sizes
        return starts

    def per_row(self, per_case: Flags) -> Flags:
        return np.repeat(per_case, self.before + self.after, axis=0)

    def halves(self, reduce: np.ufunc, values: Floats) -> tuple[Floats, Floats]:
        """`reduce` over each case's rows in the baseline, and over those in the current run."""
        bounds = np.stack([self.starts, self.starts + self.before], axis=1).ravel()
        both = reduce.reduceat(values, bounds, axis=0)
        return both[0::2], both[1::2]

    def means(self) -> tuple[Floats, Floats]:
        """Each case's mean in the baseline and in the current run; NaN where it has no score."""
        sums = self.halves(np.add, np.nan_to_num(self.values))
        counts = self.halves(np.add, np.isfinite(self.values).astype(np.float64))
        return ratio(sums[0], counts[0]), ratio(sums[1], counts[1])


def ratio(above: Floats, below: Floats, otherwise: float = np.nan) -> Floats:
    shape = np.broadcast_shapes(above.shape, below.shape)
    quotient = np.full(shape, otherwise, dtype=np.float64)
    np.divide(above, below, out=quotient, where=below > 0)
    return quotient


class Evidence(NamedTuple):
    """How far each mean fell in standard errors of pure noise, and how far noise alone goes.

    `whole` has a value for each metric, and `by_group` a row of them for each group. `extremes`
    holds, for each shuffle, the greatest of all those values.
    """

    whole: Floats
    by_group: Floats
    extremes: Floats
    sampled: bool

    def of(self, group: int | None, column: int) -> float:
        """Give the fall of one metric in one group, or in the whole."""
        return float((self.whole if group is None else self.by_group[group])[column])

    def p_value(self, fall: float) -> float:
        """One-sided, and corrected for all the comparisons at once (Westfall and Young 1993).

        A sampled one is raised by two standard errors, so a lucky sample cannot fail a build.
        """
        share = float(np.mean(self.extremes >= fall - _TIE))
        return min(share + self.sampled * 2 * sqrt(share * (1 - share) / len(self.extremes)), 1.0)

    def repeat_factor(self, fall: float) -> float:
        """How many times the trials would show a fall of this size four times in five."""
        critical = max(float(np.quantile(self.extremes, 1 - MEAN_ALPHA)), _ONE_SIDED_Z)
        return ((critical + 0.842) / max(fall, 0.01)) ** 2


def permutation_test(samples: Samples, groups: Ints) -> Evidence:
    """Shuffle each case's trials between the two runs, keeping each run's count.

    A fall is measured twice, in points and as a share of its case's mean, and the greater counts:
    a hard case that collapses from 0.2 to 0 tells as much as an easy one. All measures of a trial
    move together, so those that agree cost no power. Small designs are enumerated, and others
    sampled with a fixed seed. `groups` numbers each case's test from 0.
    """
    values, before, after = samples
    sizes, starts = before + after, samples.starts
    scored = np.add.reduceat(np.isfinite(values).astype(np.float64), starts)
    pooled = ratio(np.add.reduceat(np.nan_to_num(values), starts), scored)
    # An unscored trial stands at its case's mean, which no shuffle changes.
    centred = np.nan_to_num(np.repeat(pooled, sizes, axis=0) - values)
    centred[np.abs(centred) < _TIE] = 0
    centred = np.hstack([centred, ratio(centred, np.repeat(pooled, sizes, axis=0), 0)])
    centred *= np.repeat(1 / before + 1 / after, sizes)[:, None]
    spread = (before * after / (sizes * (sizes - 1)))[:, None]
    variance = np.add.reduceat(centred**2, starts) * spread
    falls = samples.halves(np.add, centred)[1]

    def by_group(per_case: Floats) -> Floats:
        totals = np.zeros((groups.max() + 1, centred.shape[1]))
        np.add.at(totals, groups, per_case)
        return totals

    error, group_errors = np.sqrt(variance.sum(axis=0)), np.sqrt(by_group(variance))
    whole = ratio(falls.sum(axis=0), error, 0)
    each = ratio(by_group(falls), group_errors, 0)
    varying = np.flatnonzero(variance.any(axis=1))
    shuffles = _Shuffles(samples._replace(values=centred), varying)
    total = np.zeros((shuffles.count, centred.shape[1]))
    extremes = np.full(shuffles.count, -np.inf)
    group_of = groups.tolist().__getitem__
    for group, cases in groupby(sorted(varying.tolist(), key=group_of), group_of):
        sums = shuffles.falls(list(cases))
        total += sums
        extremes = np.maximum(extremes, ratio(sums, group_errors[group], -np.inf).max(axis=1))
    extremes = np.maximum(extremes, ratio(total, error, -np.inf).max(axis=1))
    if not shuffles.exhaustive:
        # The real arrangement counts as one of the shuffles (Phipson and Smyth 2010).
        extremes = np.append(extremes, np.inf)
    whole, each = (np.maximum(*np.split(both, 2, axis=-1)) for both in (whole, each))
    return Evidence(whole, each, extremes if len(varying) else np.zeros(1), not shuffles.exhaustive)


class _Shuffles:
    """Every shuffle picks, for each case, which of its trials count as the current run's."""

    def __init__(self, samples: Samples, cases: Ints) -> None:
        self._samples, self._starts = samples, samples.starts
        self._shapes = list(zip(samples.before.tolist(), samples.after.tolist(), strict=True))
        ways = (comb(sum(self._shapes[case]), self._shapes[case][0]) for case in cases[:13])
        self.count = prod(ways)
        self.exhaustive = self.count <= _ENUMERATE_UP_TO
        if not self.exhaustive:
            self.count = _DRAWS
        self._random = np.random.default_rng(_SEED)
        self._stride = 1

    def falls(self, cases: list[int]) -> Floats:
        """The summed fall of these cases, for each shuffle and metric."""
        values = self._samples.values
        total = np.zeros((self.count, values.shape[1]))
        for shape, block in self._blocks(cases):
            splits = _splits(*shape)
            rows = self._starts[block][:, None] + np.arange(sum(shape) - 1)
            weights = splits.take(self._choices(len(splits), len(block)), axis=0)
            weights, scores = weights.reshape(self.count, -1), values[rows.ravel()]
            for start in range(0, len(scores), _ROWS_AT_ONCE):
                some = slice(start, start + _ROWS_AT_ONCE)
                total += weights[:, some].astype(np.float64) @ scores[some]
        return total

    def _blocks(self, cases: list[int]) -> Iterator[tuple[tuple[int, int], list[int]]]:
        shape_of = self._shapes.__getitem__
        for shape, alike in groupby(sorted(cases, key=shape_of), shape_of):
            members, step = list(alike), max(_ROWS_AT_ONCE // sum(shape), 1)
            for start in range(0, len(members), step):
                yield shape, members[start : start + step]

    def _choices(self, ways: int, cases: int) -> NDArray[np.integer]:
        if not self.exhaustive:
            return self._random.integers(ways, size=(self.count, cases), dtype=np.uint16)
        strides = self._stride * ways ** np.arange(cases)
        self._stride *= ways**cases
        choices: Ints = np.arange(self.count)[:, None] // strides % ways
        return choices


@lru_cache(maxsize=8)
def _splits(before: int, after: int) -> NDArray[np.int8]:
    """A row of weights for each way to split a case: all the ways, or a fixed sample of them.

    A case's centred scores sum to zero, so its last trial is folded into the others' weights.
    """
    size = before + after
    if comb(size, after) <= _ENUMERATE_UP_TO:
        # Only the smaller side is listed: the other may have thousands of trials.
        fewer = np.array(list(combinations(range(size), min(before, after))))
        chosen = np.zeros((len(fewer), size), dtype=np.bool_)
        np.put_along_axis(chosen, fewer, True, axis=1)
        if before < after:
            chosen = ~chosen[::-1]
    else:
        chosen = np.tile(np.arange(size) < after, (_ENUMERATE_UP_TO, 1))
        np.random.default_rng(_SEED).permuted(chosen, axis=1, out=chosen)
    weights: NDArray[np.int8] = chosen[:, :-1].view(np.int8) - chosen[:, -1:]
    return weights


def format_p_value(p_value: float) -> str:
    return f"p={p_value:.3f}" if p_value >= 0.001 else "p<0.001"


def interval(changes: Floats) -> tuple[float, float] | None:
    """Student's 95% interval for the mean of paired changes. One case gives none."""
    if len(changes) < 2:
        return None
    centre = float(changes.mean())
    half = _t_975(len(changes) - 1) * float(changes.std(ddof=1)) / sqrt(len(changes))
    return max(centre - half, -1.0), min(centre + half, 1.0)


def unpaired_interval(first: Floats, other: Floats) -> tuple[float, float]:
    """Welch's 95% interval for the mean of `other` less that of `first`. Each has two or more."""
    centre = float(other.mean() - first.mean())
    shares = [(float(side.var(ddof=1)) / len(side), len(side) - 1) for side in (first, other)]
    variance, spread = sum(v for v, _ in shares), sum(v**2 / freedom for v, freedom in shares)
    half = _t_975(max(int(variance**2 / spread), 1)) * sqrt(variance) if spread else 0
    return max(centre - half, -1.0), min(centre + half, 1.0)


def _t_975(freedom: int) -> float:
    """Abramowitz and Stegun 26.7.5, which is good to three decimals from 5 degrees up."""
    if freedom < 5:
        return (12.706, 4.303, 3.182, 2.776)[freedom - 1]
    z = 1.959964
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
