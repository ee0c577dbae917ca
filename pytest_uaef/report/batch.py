"""A run without pytest, the same for `uaef score` and for the page: check, score, conclude."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.api import batch_evaluate, make_scorer
from pytest_uaef.judge import make_judge
from pytest_uaef.models import Case, Failure, Run
from pytest_uaef.report.conclusion import RunOutcome, check_outputs
from pytest_uaef.session.samples import Progress, Sample
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from pytest_uaef.store.redaction import RunRedactor


class Batch:
    """Making one checks the metrics, the judge, the store and the baseline, at no cost.

    `given` are the flags from which `settings` were loaded.
    """

    def __init__(
        self,
        settings: Settings,
        given: Mapping[str, Any],
        metrics: Sequence[str],
        floors: Mapping[str, float],
    ) -> None:
        self.settings, self._metrics, self._floors = settings, metrics, floors
        self._given = {name: value for name, value in given.items() if name != "run"}
        check_outputs(settings)
        self.scorer = make_scorer(metrics, floors, self._given)
        if self.scorer.judged:
            with closing(make_judge(None, settings)) as judge:
                judge.check()
        self._store = open_store(settings)
        if settings.store != "none":
            self._store.check()
        self._baseline = self._store.baseline(settings.baseline)

    def score(
        self, samples: Sequence[Sample], dataset: str | None, progress: Progress | None = None
    ) -> Run:
        run = batch_evaluate(
            [each.trace for each in samples],
            [each.case for each in samples],
            ids=[each.case_id for each in samples],
            metrics=self._metrics,
            thresholds=self._floors,
            name=self.settings.run,
            progress=progress,
            **self._given,
        )
        run.datasets = [RunRedactor(self.settings).id(Path(dataset).name)] if dataset else []
        for trial in run.trials:
            # As under pytest, only the user's floors fail a trial, not the library's default bars.
            if trial.outcome == "failed" and not trial.missed:
                trial.outcome = "passed"
        return run

    def conclude(self, run: Run, faults: Sequence[str] = ()) -> RunOutcome:
        """Decide, store and publish. `faults` are the caller's own reasons against the run."""
        failures = [Failure(message=message) for message in (*_missed_floors(run), *faults)]
        conclusion = RunOutcome(run, self._baseline, self.settings, failures=failures)
        conclusion.save(self._store)
        return conclusion


def untraced(cases: Sequence[Case], samples: Sequence[Sample]) -> str | None:
    """In words, the cases that got no trace."""
    covered = {each.case_id for each in samples}
    left = [case.id for case in cases if case.id not in covered]
    return (
        f"no trace for {pluralize(len(left), 'case')} of the dataset: {join_truncated(left)}"
        if left
        else None
    )


def _missed_floors(run: Run) -> Iterator[str]:
    for trial in run.trials:
        if trial.outcome == "failed" and trial.missed:
            yield f"{trial.key}: {'; '.join(run.results_of(trial)[0].failures)}"
