"""Did the agent get worse? Pairs two runs, and applies the rules for cases and for means."""

from collections import Counter

import numpy as np

from pytest_uaef.comparison.case_matching import redacted_alike
from pytest_uaef.comparison.case_rule import CaseRule
from pytest_uaef.comparison.gate import failures_of
from pytest_uaef.comparison.mean_rule import MeanRule, classify
from pytest_uaef.comparison.pairing import Pairing, pair_cases
from pytest_uaef.comparison.score_table import ScoreTable
from pytest_uaef.comparison.shared_cases import SharedCase, held_scores, scores_in, shared_cases
from pytest_uaef.comparison.usage import compare_usage
from pytest_uaef.models import Comparison, MetricComparison, Run
from pytest_uaef.models.comparison import Coverage, FallenCase
from pytest_uaef.models.numbers import TOLERANCE, mean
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
        comparison.usage = compare_usage(comparison, None, settings)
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
        classify(row, settings)
        if row.verdict == "inconclusive":
            row.verdict, row.evidence = "regression", "only averages can be compared"
        comparison.metric_comparisons.append(row)


def _compare_cases(comparison: Comparison, settings: Settings) -> None:
    pairing = pair_cases(comparison.baseline, comparison.current)
    comparison.shared_cases = len(pairing.shared)
    comparison.new_cases, comparison.missing_cases = pairing.new, pairing.missing
    comparison.edited_cases, comparison.renamed_tests = pairing.edited, pairing.renamed
    cases = list(shared_cases(pairing, comparison.baseline, comparison.current))
    comparison.not_comparable = sorted({name for case in cases for name in case.metrics.changed})
    comparison.lost_coverage = _lost_coverage(cases, pairing, comparison.current)
    comparison.usage = compare_usage(comparison, pairing, settings)
    if not cases:
        return
    by_case = CaseRule(cases, settings, len(cases))
    means = MeanRule(by_case, settings)
    comparison.metric_comparisons = [row for row in means.rows if row.test is None]
    comparison.test_comparisons = [row for row in means.rows if row.test is not None]
    comparison.case_changes = by_case.changes()
    comparison.fallen = _fallen(means.table, comparison)


def _lost_coverage(cases: list[SharedCase], pairing: Pairing, current: Run) -> list[Coverage]:
    visited = pairing.shared + pairing.edited if current.is_narrowed else pairing.before
    had = Counter(
        name for key in visited for name in {name for t in pairing.before[key] for name in t.scores}
    )
    # A metric that was changed on purpose is reported as not comparable, not as lost.
    kept = Counter(name for case in cases for name in case.scored | case.metrics.changed)
    unshown = Counter(
        name
        for key in pairing.shared
        for name in {name for trial in pairing.after[key] for name in trial.unshown}
        if any(name in trial.scores for trial in pairing.before[key])
        and not any(name in trial.scores for trial in pairing.after[key])
    )
    coverage = [Coverage(name, kept[name], had[name], unshown[name]) for name in sorted(had)]
    return [each for each in coverage if each.kept < each.baseline_cases]


def _fallen(table: ScoreTable, comparison: Comparison) -> list[FallenCase]:
    """Broken cases come first, then those that fell in a regressed metric, by how far they fell."""
    drops = np.where(table.gated, np.nan_to_num(table.before - table.after), 0)[:, :-1]
    # Time moves a little in every case; that is no fall.
    drops[(drops < TOLERANCE) | ((drops < 0.05) & table.timed[:-1])] = 0
    regressed = {row.metric_name for row in comparison.regressions}
    ranked = drops + (drops > 0) * [name in regressed for name in table.names[:-1]]
    cases = np.flatnonzero(drops.any(axis=1))
    order = np.lexsort((-drops[cases].sum(axis=1), -ranked[cases].max(axis=1, initial=0)))
    columns = {case: int(ranked[case].argmax()) for case in cases[order].tolist()}
    places = {case.key: place for place, case in enumerate(table.cases)}
    flagged = {row.verdict for row in comparison.rows if not row.by_broken_cases}
    # Where extra trials tell flukes apart, only a regression of a mean needs them as evidence.
    shows_all = "regression" in flagged or (
        "inconclusive" in flagged and not comparison.current.confirm_cap
    )
    first: dict[int, int] = {}
    for each in comparison.broken_cases + ([] if shows_all else comparison.doubtful_cases):
        place = places[each.key]
        name = each.subject if each.kind == "score" else _any_metric(table.cases[place])
        first |= {place: table.names.index(name)} if name else {}
    if shows_all:
        first |= {place: column for place, column in columns.items() if place not in first}
    fallen = []
    for place, column in first.items():
        name, case = table.names[column], table.cases[place]
        best = max(case.before, key=lambda trial: held_scores(trial).get(name, -1))
        worst = min(case.after, key=lambda trial: held_scores(trial).get(name, 2))
        before, after = (mean(scores_in(side, name)) for side in (case.before, case.after))
        fallen.append(FallenCase(case.key, name, before, after, best, worst))
    return fallen


def _any_metric(case: SharedCase) -> str:
    """Name a metric to show beside a change of tools."""
    return min(case.compared, key=lambda name: bool(case.metrics.infos[name].budget), default="")
