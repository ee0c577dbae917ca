"""Did the agent get dearer or slower, by more than `max_increase` allows?"""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from pytest_uaef._util.text import pluralize
from pytest_uaef.comparison.pairing import Pairing
from pytest_uaef.comparison.risk import USAGE_ALPHA
from pytest_uaef.comparison.statistics import Samples, format_p_value, permutation_test
from pytest_uaef.models import Comparison, Failure, Trial
from pytest_uaef.models.numbers import TOLERANCE, mean
from pytest_uaef.models.trial import Quantity
from pytest_uaef.models.usage import (
    QUANTITIES,
    UsageComparison,
    UsageFigures,
    fill_usage,
    known_values,
)
from pytest_uaef.settings import Settings

# One retry doubles what a run takes, so it takes more than that to stand out by size alone.
_FAR = 3
# In standard errors. Chance gets there in about 2% of baselines.
_WARM = 2

# A shared case's trials in the baseline, and in the current run.
Pair = tuple[list[Trial], list[Trial]]
# The same as values of one quantity, with at least one on each side.
Values = tuple[list[float], list[float]]


def compare_usage(
    comparison: Comparison, pairing: Pairing | None, settings: Settings
) -> list[UsageComparison]:
    """A row for each quantity that is known or has a limit. Averages alone have no `pairing`."""
    pairs = [(pairing.before[key], pairing.after[key]) for key in pairing.shared] if pairing else []
    if pairs:
        fill_usage(comparison.baseline)
        fill_usage(comparison.current)
    rows = [_row(name, pairs, settings.max_increase.get(name)) for name in QUANTITIES]
    risen = [row for row in rows if row.verdict == "inconclusive"]
    if risen and settings.gate != "threshold":
        _add_p_values([row for row in rows if row.limit is not None and row.cases], pairs)
    for row in risen:
        row.evidence = "the gate is threshold" if settings.gate == "threshold" else _why(row, pairs)
        if row.evidence:
            row.verdict = "exceeded"
    return [row for row in rows if row.baseline or row.current or row.verdict]


def _row(quantity: Quantity, pairs: list[Pair], limit: float | None) -> UsageComparison:
    row = UsageComparison(quantity=quantity, limit=limit)
    row.first_trials_only = _warms_up([before for before, _ in pairs], quantity)
    compared = _first_trials(pairs) if row.first_trials_only else pairs
    both = _values(compared, quantity)
    sides = both or [(known_values(b, quantity), known_values(a, quantity)) for b, a in compared]
    row.baseline, row.current = (UsageFigures.of(case[side] for case in sides) for side in (0, 1))
    row.cases = len(both)
    if limit is not None:
        if row.percent_change is None or row.cases < len(pairs) / 2:
            row.verdict = "unknown"
        else:
            row.verdict = "inconclusive" if row.percent_change > limit else "within"
    return row


def _values(pairs: list[Pair], quantity: Quantity) -> list[Values]:
    sides = ((known_values(b, quantity), known_values(a, quantity)) for b, a in pairs)
    return [(before, after) for before, after in sides if before and after]


def _warms_up(cases: list[list[Trial]], quantity: Quantity) -> bool:
    """Whether a case's first trial takes more than its later ones, as under a prompt cache.

    A run's single trial is a first one too, so against all five it would look like a rise.
    """
    lead, variance = 0, 0.0
    for trials in cases:
        if len(values := known_values(sorted(trials, key=lambda t: t.repeat), quantity)) > 1:
            first, *later = values
            lead += sum((first > value) - (first < value) for value in later)
            variance += len(later) * (len(later) + 2) / 3
    return lead > _WARM * sqrt(variance)


def _first_trials(pairs: list[Pair]) -> list[Pair]:
    def first(trials: list[Trial]) -> list[Trial]:
        return [min(trials, key=lambda trial: trial.repeat)]

    return [(first(before), first(after)) for before, after in pairs]


def _independent(pairs: list[Pair], rows: Sequence[UsageComparison]) -> list[Pair]:
    """The trials that are evidence about these quantities. Copies of a saved trace count once."""

    def own(trials: list[Trial]) -> list[Trial]:
        if all(trial.source == "agent" for trial in trials):
            return trials
        columns = (known_values(trials, row.quantity) for row in rows)
        alike = len({trial.behaviour_digest for trial in trials}) == 1
        is_copied = alike and any(len(values) > 1 and _all_equal(values) for values in columns)
        return [max(trials, key=lambda trial: len(trial.usage))] if is_copied else trials

    if any(row.first_trials_only for row in rows):
        return _first_trials(pairs)
    return [(own(before), own(after)) for before, after in pairs]


def _all_equal(values: Sequence[float]) -> bool:
    return max(values) - min(values) <= TOLERANCE * max(values)


def _add_p_values(rows: list[UsageComparison], pairs: list[Pair]) -> None:
    """Test all the limited quantities together. The test looks for a fall, so the sides swap."""
    pairs = _independent(pairs, rows)
    trials = [trial for before, after in pairs for trial in (*after, *before)]
    values = np.array([[t.usage.get(row.quantity, np.nan) for row in rows] for t in trials])
    before, after = (np.array([len(pair[side]) for pair in pairs], np.intp) for side in (0, 1))
    samples = Samples(values, after, before)
    values[samples.per_row(np.isnan(np.add(*samples.means())))] = np.nan
    # The test takes a tiny difference for a tie, and a run may cost a millionth of a dollar.
    values /= np.nan_to_num(values).mean(axis=0).clip(min=np.finfo(float).tiny)
    evidence = permutation_test(samples, np.zeros(len(pairs), np.intp))
    for row, rise in zip(rows, evidence.whole.tolist(), strict=True):
        row.p_value = evidence.p_value(rise)


def _why(row: UsageComparison, pairs: list[Pair]) -> str | None:
    """Why a rise past the limit is taken to be real, if it is."""
    if row.p_value is not None and row.p_value <= USAGE_ALPHA:
        return format_p_value(row.p_value)
    cases = _values(_independent(pairs, [row]), row.quantity)
    tripled = (min(a) > 0 and min(a) >= (_FAR - TOLERANCE) * max(b) for b, a in cases)
    if not (cases and all(tripled)):
        return None
    if len(cases) >= 5:
        return "every case at least tripled"
    if all(len(before) >= 3 and _all_equal(before) for before, _ in cases):
        return "it never varied in the baseline, and every case at least tripled"
    shares = [mean(before) / mean(after) for before, after in cases]
    if len(cases) >= 3 and max(shares) <= 1.1 * min(shares):
        return "every case at least tripled, and all by about the same factor"
    return None


def usage_failures(comparison: Comparison) -> Iterator[Failure]:
    name = comparison.baseline.name
    for row in comparison.usage:
        if row.verdict == "exceeded":
            yield Failure(message=f"{row.describe_rise()} against {name}: {row.evidence}")
        elif row.verdict == "unknown":
            why = _why_unknown(row, comparison)
            yield Failure(message=f"{row.quantity} has a limit but cannot be compared: {why}")


def _why_unknown(row: UsageComparison, comparison: Comparison) -> str:
    name, shared = comparison.baseline.name, comparison.shared_cases
    if not shared:
        return f"no case is shared with {name}"
    if row.current is None:
        priced = ", or tokens of a model with a list price" if row.quantity == "cost" else ""
        return f"this run's traces show no {row.quantity}{priced}"
    if row.baseline is None:
        return f"it is unknown in {name}. Mark a new baseline"
    return f"both runs have it in only {row.cases} of {pluralize(shared, 'shared case')}"
