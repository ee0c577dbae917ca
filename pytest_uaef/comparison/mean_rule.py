"""Whether a mean changed: UAEF's classes of change, with evidence to tell them from noise."""

from dataclasses import replace
from math import ceil

import numpy as np

from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.text import pluralize
from pytest_uaef.comparison.case_rule import FEWEST_BASELINE_TRIALS, CaseRule, Suspect
from pytest_uaef.comparison.risk import (
    DOUBT_ALPHA,
    FIRST_LOOK_ALPHA,
    MEAN_ALPHA,
    SHARD_DOUBT_ALPHA,
    USAGE_ALPHA,
)
from pytest_uaef.comparison.score_table import ScoreTable
from pytest_uaef.comparison.statistics import (
    Evidence,
    Ints,
    format_p_value,
    interval,
    permutation_test,
)
from pytest_uaef.models import MetricComparison
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.settings import Settings


def classify(row: MetricComparison, settings: Settings) -> None:
    """Set the verdict as far as the means alone tell it."""
    threshold, change = settings.threshold_for(row.metric_name), round(row.percent_change, 7)
    if change > threshold:
        row.verdict = "improvement"
    elif change < -threshold:
        row.severity = "severe" if change <= -20 else "moderate" if change <= -10 else "minor"
        row.verdict = "inconclusive" if row.gated else "not gated"


class MeanRule:
    """Compares each metric, for the whole run and for each test."""

    def __init__(self, cases: CaseRule, settings: Settings) -> None:
        self._cases, self._settings = cases, settings
        self.table = ScoreTable(cases.real_cases, settings)
        self._falls = _test(self.table)
        self._looks_twice = 0 < len(cases.rerunnable) <= cases.real_cases[0].runs[1].confirm_cap
        alpha = MEAN_ALPHA - (USAGE_ALPHA if settings.max_increase else 0)
        self._alpha = FIRST_LOOK_ALPHA if self._looks_twice else alpha
        self._second_alpha = alpha - self._alpha

    @cached_property
    def rows(self) -> list[MetricComparison]:
        """Those of the whole run, and then those of each test if there are several."""
        tests = range(len(self.table.tests)) if len(self.table.tests) > 1 else ()
        return [row for test in (None, *tests) for row in self._rows_of(test)]

    def wants_second_pass(self, *, is_shard: bool) -> bool:
        """Tell whether a drop is in doubt. One that is clear in a shard may not be in the whole."""
        drops = [row for row in self.rows if row.verdict in ("regression", "inconclusive", "noise")]
        alpha = SHARD_DOUBT_ALPHA if is_shard else DOUBT_ALPHA
        is_clear = not is_shard and any(r.is_regression and not r.by_broken_cases for r in drops)
        return self._looks_twice and not is_clear and any((r.p_value or 0) <= alpha for r in drops)

    def _rows_of(self, test: int | None) -> list[MetricComparison]:
        table = self.table
        scope = (
            np.arange(len(table.cases)) if test is None else np.flatnonzero(table.test_of == test)
        )
        rows = []
        for column in np.flatnonzero(np.isfinite(table.before[scope]).any(axis=0)).tolist():
            cases = scope[np.isfinite(table.before[scope, column])]
            gated = cases[table.gated[cases, column]]
            rows.append(self._row(test, column, gated if len(gated) else cases, bool(len(gated))))
        return rows

    def _row(self, test: int | None, column: int, cases: Ints, gated: bool) -> MetricComparison:
        table, name = self.table, self.table.names[column]
        is_plain = self._settings.gate == "threshold"
        before, after = table.before[cases, column], table.after[cases, column]
        changes = after - before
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
            p_value=self._falls.p_value(self._falls.of(test, column)) if gated else None,
            # UAEF's plain rule looks only at the whole run.
            gated=gated and (test is None or not is_plain),
        )
        classify(row, self._settings)
        if row.verdict == "inconclusive" and is_plain:
            threshold = self._settings.threshold_for(name)
            row.verdict, row.evidence = "regression", f"past the threshold of {threshold:g}%"
        elif row.verdict == "inconclusive":
            self._weigh_drop(row, test, column, cases)
        elif row.is_improvement and not (is_plain or self._is_real_rise(row, test, column, cases)):
            row.verdict = "unchanged"
        return row

    def _weigh_drop(
        self, row: MetricComparison, test: int | None, column: int, cases: Ints
    ) -> None:
        table, p_value = self.table, row.p_value or 0
        if p_value <= self._alpha:
            row.verdict, row.evidence = "regression", format_p_value(p_value)
            return
        if self._second_look:
            longer, falls = self._second_look
            p_value = falls.p_value(falls.of(test, column))
            mean = float(longer.after[cases, column].mean())
            if p_value <= self._second_alpha and self._is_past_threshold(row, mean):
                row.verdict = "regression"
                row.evidence = f"{format_p_value(p_value)} after a second pass"
                return
        broken = self._among(cases, self._cases.proved)
        if count := int((table.before[broken, column] > table.after[broken, column]).sum()):
            row.verdict, row.evidence = "regression", f"{pluralize(count, 'case')} broke"
            row.by_broken_cases = True
            return
        is_settled = not len(self._among(cases, self._cases.open))
        knows_noise = np.median(table.samples.before[cases]) >= FEWEST_BASELINE_TRIALS
        if p_value > DOUBT_ALPHA and is_settled and self._looks_twice and knows_noise:
            row.verdict, row.severity = "noise", None
            return
        sides = table.samples.before[cases], table.samples.after[cases]
        repeats = 2 / float((1 / sides[0] + 1 / sides[1]).mean())
        row.repeats_needed = ceil(repeats * self._falls.repeat_factor(self._falls.of(test, column)))

    def _is_past_threshold(self, row: MetricComparison, mean: float) -> bool:
        drop = round(100 * (1 - mean / row.baseline_score), 7)
        return drop > self._settings.threshold_for(row.metric_name)

    def _among(self, cases: Ints, suspects: list[Suspect]) -> Ints:
        keys = {suspect.case.key for suspect in suspects if suspect.fails}
        return cases[[self.table.cases[case].key in keys for case in cases.tolist()]]

    @cached_property
    def _second_look(self) -> tuple[ScoreTable, Evidence] | None:
        """Test again, with the trials that every case got whatever its first score was."""
        cases = [
            replace(case, after=[t for t in case.now if t.extra != "confirm"])
            for case in self.table.cases
        ]
        if not (self._looks_twice and any(case.after[-1].extra == "second_pass" for case in cases)):
            return None
        table = ScoreTable(cases, self._settings)
        return table, _test(table)

    def _is_real_rise(
        self, row: MetricComparison, test: int | None, column: int, cases: Ints
    ) -> bool:
        table = self.table
        if self._rises.p_value(self._rises.of(test, column)) <= self._alpha:
            return True
        risen = cases[table.after[cases, column] > table.before[cases, column] + TOLERANCE]
        # A fall from a single trial would have been run again.
        return not (row.worse or table.timed[column]) and all(
            self._cases.noise[case.key.test].is_repeatable(row.metric_name)
            and (len(case.before) > 1 or case.key not in self._cases.rerunnable)
            for case in map(table.cases.__getitem__, risen.tolist())
        )

    @cached_property
    def _rises(self) -> Evidence:
        samples = self.table.gated_only(self.table.samples)
        return permutation_test(samples._replace(values=1 - samples.values), self.table.test_of)


def _test(table: ScoreTable) -> Evidence:
    return permutation_test(table.gated_only(table.samples), table.test_of)
