"""Did the agent get worse? UAEF's classes of change, with evidence to tell a drop from noise."""

from collections import Counter
from math import ceil

import numpy as np

from pytest_uaef.comparison.case_matching import redacted_alike
from pytest_uaef.comparison.gate import failures_of
from pytest_uaef.comparison.pairing import Pairing, pair_cases
from pytest_uaef.comparison.score_table import ScoreTable
from pytest_uaef.comparison.statistics import (
    ALPHA,
    Ints,
    can_reach_alpha,
    interval,
    permutation_test,
)
from pytest_uaef.models import Comparison, MetricComparison, Run
from pytest_uaef.models.comparison import Coverage, FallenCase
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.settings import Settings


def compare(baseline: Run, current: Run, settings: Settings) -> Comparison:
    """Compare two runs as they would be stored. The comparison holds them in that form."""
    baseline, current = redacted_alike(baseline, current, settings)
    comparison = Comparison(
        baseline=baseline, current=current, gate=settings.gate, threshold=settings.threshold
    )
    if all(run.trials or not run.average_scores for run in (baseline, current)):
        _compare_cases(comparison, settings)
    else:
        _compare_averages(comparison, settings)
    comparison.failures = failures_of(comparison, settings)
    return comparison


def _compare_averages(comparison: Comparison, settings: Settings) -> None:
    """Without cases to pair there is no evidence to weigh, so UAEF's plain rule decides."""
    before, after = comparison.baseline.average_scores, comparison.current.average_scores
    infos = comparison.baseline.metrics | comparison.current.metrics
    comparison.gate = "off" if settings.gate == "off" else "threshold"
    for name in sorted(before):
        if name not in after:
            comparison.lost_coverage.append(Coverage(name, 0, 0))
            continue
        info = infos.get(name)
        row = MetricComparison(
            metric_name=name,
            dimension=info and info.dimension,
            baseline_score=before[name],
            current_score=after[name],
            gated=info is None or info.gated,
        )
        if _classify(row, settings):
            row.verdict, row.evidence = "regression", "only averages can be compared"
        comparison.metric_comparisons.append(row)


def _classify(row: MetricComparison, settings: Settings) -> bool:
    """Set the verdict as far as the means tell it. True for a drop that the gate must judge."""
    threshold, change = settings.threshold_for(row.metric_name), round(row.percent_change, 7)
    if change > threshold:
        row.verdict = "improvement"
    elif change < -threshold:
        row.severity = "severe" if change <= -20 else "moderate" if change <= -10 else "minor"
        row.verdict = "inconclusive" if row.gated else "not gated"
    return row.verdict == "inconclusive"


def _compare_cases(comparison: Comparison, settings: Settings) -> None:
    pairing = pair_cases(comparison.baseline, comparison.current)
    comparison.shared_cases = len(pairing.shared)
    comparison.new_cases, comparison.missing_cases = pairing.new, pairing.missing
    comparison.edited_cases, comparison.renamed_tests = pairing.edited, pairing.renamed
    table = ScoreTable(pairing, comparison.baseline, comparison.current, settings)
    changed = np.flatnonzero(table.changed.any(axis=0))
    comparison.not_comparable = [table.names[column] for column in changed]
    comparison.lost_coverage = _lost_coverage(table, pairing, comparison.current)
    if not table.keys:
        return
    rows = _Rows(table, settings)
    comparison.metric_comparisons = rows.of(None)
    if len(table.tests) > 1:
        comparison.test_comparisons = [r for test in range(len(table.tests)) for r in rows.of(test)]
    comparison.fallen = _fallen(table, {row.metric_name for row in comparison.regressions})


class _Rows:
    """Makes the comparison of each metric, for the whole run or for one test."""

    def __init__(self, table: ScoreTable, settings: Settings) -> None:
        self._table, self._settings = table, settings
        self._evidence = permutation_test(table.gated_only(table.samples), table.test_of)
        self._repeatable, self._timed = table.repeatable(), table.timed
        self._too_few = not can_reach_alpha(table.samples.before, table.samples.after)

    def of(self, test: int | None) -> list[MetricComparison]:
        table = self._table
        scope = (
            np.arange(len(table.keys)) if test is None else np.flatnonzero(table.test_of == test)
        )
        rows = []
        for column in np.flatnonzero(np.isfinite(table.before[scope]).any(axis=0)).tolist():
            cases = scope[np.isfinite(table.before[scope, column])]
            gated = cases[table.gated[cases, column]]
            rows.append(self._row(test, column, gated if len(gated) else cases, bool(len(gated))))
        return rows

    def _row(self, test: int | None, column: int, cases: Ints, gated: bool) -> MetricComparison:
        table, name = self._table, self._table.names[column]
        before, after = table.before[cases, column], table.after[cases, column]
        changes = after - before
        fall = float(
            (self._evidence.whole if test is None else self._evidence.by_group[test])[column]
        )
        row = MetricComparison(
            metric_name=name,
            dimension=table.infos[name].dimension if name in table.infos else None,
            test=None if test is None else table.tests[test],
            baseline_score=float(before.mean()),
            current_score=float(after.mean()),
            cases=len(cases),
            worse=int((changes < -TOLERANCE).sum()),
            better=int((changes > TOLERANCE).sum()),
            interval=interval(changes),
            p_value=self._evidence.p_value(fall) if gated else None,
            # UAEF's plain rule looks only at the whole run.
            gated=gated and (test is None or self._settings.gate != "threshold"),
        )
        if _classify(row, self._settings):
            row.evidence = self._grounds(row, column, cases[changes < -TOLERANCE])
            if row.evidence:
                row.verdict = "regression"
            else:
                sides = table.samples.before[cases], table.samples.after[cases]
                repeats = 2 / float((1 / sides[0] + 1 / sides[1]).mean())
                row.repeats_needed = ceil(repeats * self._evidence.repeat_factor(fall))
        return row

    def _grounds(self, row: MetricComparison, column: int, worse: Ints) -> str | None:
        """Why a drop past the threshold is taken to be real, if it is."""
        if self._settings.gate == "threshold":
            return f"past the threshold of {self._settings.threshold_for(row.metric_name):g}%"
        if row.p_value is not None and row.p_value <= ALPHA:
            return f"p={row.p_value:.3f}" if row.p_value >= 0.001 else "p<0.001"
        if not self._timed[column] and self._repeatable[worse].all():
            return "the agent is repeatable, so this is not noise"
        halved = row.current_score <= row.baseline_score / 2 + TOLERANCE
        if halved and row.better == 0 and row.worse >= 3:
            return "it halved, and no case got better"
        if self._too_few:
            return "too few trials to rule out noise; add repeats with --uaef-repeat"
        return None


def _lost_coverage(table: ScoreTable, pairing: Pairing, current: Run) -> list[Coverage]:
    visited = pairing.shared + pairing.edited if current.is_narrowed else pairing.before
    had = Counter(
        name for key in visited for name in {name for t in pairing.before[key] for name in t.scores}
    )
    # A metric that was changed on purpose is reported as not comparable, not as lost.
    kept = (np.isfinite(table.before) | table.changed).sum(axis=0).tolist()
    unshown = Counter(
        name
        for key in pairing.shared
        for name in {name for trial in pairing.after[key] for name in trial.unshown}
        if any(name in trial.scores for trial in pairing.before[key])
        and not any(name in trial.scores for trial in pairing.after[key])
    )
    coverage = [
        Coverage(name, count, had[name], unshown[name])
        for name, count in zip(table.names, kept, strict=True)
    ]
    return [each for each in coverage if each.kept < each.baseline_cases]


def _fallen(table: ScoreTable, regressed: set[str]) -> list[FallenCase]:
    """Cases that fell in a regressed metric come first, and then by how far they fell in all."""
    drops = np.where(table.gated, np.nan_to_num(table.before - table.after), 0)[:, :-1]
    # Time moves a little in every case; that is no fall.
    drops[(drops < TOLERANCE) | ((drops < 0.05) & table.timed[:-1])] = 0
    ranked = drops + (drops > 0) * [name in regressed for name in table.names[:-1]]
    cases = np.flatnonzero(drops.any(axis=1))
    order = np.lexsort((-drops[cases].sum(axis=1), -ranked[cases].max(axis=1, initial=0)))
    fallen = []
    for case in cases[order].tolist():
        column = int(ranked[case].argmax())
        name, (before, after) = table.names[column], table.trials[case]
        best = max(before, key=lambda trial: trial.scores.get(name, -1))
        worst = min(after, key=lambda trial: trial.scores.get(name, 2))
        means = float(table.before[case, column]), float(table.after[case, column])
        fallen.append(FallenCase(table.keys[case], name, *means, best, worst))
    return fallen
