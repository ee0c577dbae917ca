"""Runs and comparisons as the store would give them back, for those that still hold real text."""

from functools import cache

from pytest_uaef.models import CaseKey, Comparison, MetricComparison, Run
from pytest_uaef.settings import Settings
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.store.results import StoredResults
from pytest_uaef.store.serialize import needs_redaction


def redacted(
    run: Run, comparison: Comparison | None, settings: Settings
) -> tuple[Run, Comparison | None]:
    """Copies that are safe to show. What was stored redacted is returned as it is."""
    safe = _redacted_run(run, settings)
    if comparison is None:
        return safe, None
    baseline = _redacted_run(comparison.baseline, settings)
    if safe is run and baseline is comparison.baseline:
        return run, comparison
    privacy = RunRedactor(settings)
    raw = [*run.trials, *comparison.baseline.trials]
    trials = dict(zip(map(id, raw), [*safe.trials, *baseline.trials], strict=True))

    def key(case: CaseKey) -> CaseKey:
        return CaseKey(*map(privacy.id, case))

    def row(each: MetricComparison) -> MetricComparison:
        return each.model_copy(update={"test": each.test and privacy.id(each.test)})

    lists = ("new_cases", "missing_cases", "edited_cases")
    update = {name: list(map(key, getattr(comparison, name))) for name in lists} | {
        "baseline": baseline,
        "current": safe,
        "renamed_tests": dict(map(key, map(CaseKey._make, comparison.renamed_tests.items()))),
        "test_comparisons": list(map(row, comparison.test_comparisons)),
        "failures": [
            each.model_copy(update={"message": privacy.value(each.message)})
            for each in comparison.failures
        ],
        "fallen": [
            case._replace(
                key=key(case.key),
                best_before=trials[id(case.best_before)],
                worst_now=trials[id(case.worst_now)],
            )
            for case in comparison.fallen
        ],
    }
    return safe, comparison.model_copy(update=update)


def _redacted_run(run: Run, settings: Settings) -> Run:
    if isinstance(run.results, StoredResults) and not needs_redaction(run, settings):
        return run
    privacy = RunRedactor(settings)
    line = cache(lambda position: privacy.result(run.results[position])[0])
    update = {
        "trials": list(map(privacy.trial, run.trials)),
        "results": StoredResults(line, list(range(len(run.results))), run.name),
    }
    return privacy.header(run).model_copy(update=update)
