"""A run of recorded traces, for `batch_evaluate`, `uaef score` and the page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Self

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.errors import TraceError
from pytest_uaef.judge import Judge, make_judge
from pytest_uaef.models import Case, EvaluationResult, Failure, ScoringConfig, Trial
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.scoring.inputs import ScoringInput, inputs_of, prepare_input
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.verdict import fatal_misses, require_scores
from pytest_uaef.session.eval_session import COMPLETE, EvalSession, RunStatus
from pytest_uaef.session.outcome import RunOutcome
from pytest_uaef.session.record import trial_of_result
from pytest_uaef.session.samples import Progress, Sample, describe_untraced
from pytest_uaef.session.setup import (
    OF_PYTEST,
    JudgeSpec,
    make_scorer,
    open_judge,
    refuse_variables,
    require_baseline,
)
from pytest_uaef.session.variants import column_values
from pytest_uaef.settings import Settings
from pytest_uaef.store.case_ids import CaseRef


class ScoredBatch(NamedTuple):
    """The results in the order given, each with its trial, under their real ids.

    `cases` are all those of the dataset, in its order. `untraced` names any that got no trace.
    """

    results: list[EvaluationResult]
    trials: list[Trial]
    cases: list[CaseRef]
    config: ScoringConfig
    judge_usage: dict[str, Any]
    untraced: str | None


class Batch(NamedTuple):
    session: EvalSession
    scorer: Scorer
    judge: JudgeSpec = None

    @classmethod
    def open(
        cls,
        settings: Settings,
        given: Mapping[str, Any],
        metrics: Sequence[str],
        floors: Mapping[str, float],
    ) -> Self:
        """Check the metrics, the judge, the store and the baseline, at no cost.

        `given` are the flags from which `settings` were loaded.
        """
        refuse_variables("Scoring traces", OF_PYTEST)
        scorer = make_scorer(settings, metrics, floors, given)
        if scorer.judged:
            with closing(make_judge(None, settings)) as judge:
                judge.check()
        session = EvalSession(settings).check()
        require_baseline(given, session.baseline, settings)
        return cls(session, scorer)

    def score(
        self,
        samples: Sequence[Sample],
        dataset: Sequence[Case] = (),
        adapter: AdapterSpec = None,
        progress: Progress | None = None,
    ) -> ScoredBatch:
        """Score the samples side by side. All are read before the judge is asked anything.

        `dataset` may have cases that got no sample.
        """
        prepared = list(self._prepare(samples, adapter))
        cases = {case.id: CaseRef(case.id, inputs_of(case)) for case in dataset}
        seen: Counter[str] = Counter()
        repeats, results = [], []
        for sample, given in zip(samples, prepared, strict=True):
            cases.setdefault(sample.case_id, CaseRef(sample.case_id, given.inputs))
            repeats.append(seen[sample.case_id])
            seen[sample.case_id] += 1
        positions = {case_id: position for position, case_id in enumerate(cases)}
        with open_judge(self.judge, self.scorer) as judge:
            started = [
                self.scorer.start(given, judge and judge.for_repeat(repeat))
                for given, repeat in zip(prepared, repeats, strict=True)
            ]
            for finish, sample, repeat in zip(started, samples, repeats, strict=True):
                results.append(result := finish())
                result.case_id, result.repeat = sample.case_id, repeat
                result.position = positions[sample.case_id]
                if progress:
                    progress(len(results), len(samples))
            # A judge that was passed in may have played the user, though no metric needs it.
            client = judge or (self.judge if isinstance(self.judge, Judge) else None)
            used = client.take_usage() if client else JudgeUsage()
            usage, config = asdict(used) if judge or used else {}, self.scorer.config(judge)
        require_scores(results, config.floors)
        trials = [
            trial_of_result(result, config, sample.tags, alone=False, source=sample.source)
            for result, sample in zip(results, samples, strict=True)
        ]
        truths = [result.ground_truth for result in results]
        variants = column_values(truths, self.scorer.settings.by, self.session.redactor)
        for trial, variant in zip(trials, variants, strict=True):
            trial.variant, trial.row = variant, trial.position if variant else None
        untraced = describe_untraced(dataset, samples, self.session.redactor)
        return ScoredBatch(results, trials, list(cases.values()), config, usage, untraced)

    def _prepare(self, samples: Sequence[Sample], adapter: AdapterSpec) -> Iterator[ScoringInput]:
        for index, sample in enumerate(samples):
            try:
                yield prepare_input(sample.trace, sample.truth, adapter, self.scorer.settings)
            except TraceError as error:
                raise TraceError(f"traces[{index}]: {error}") from None

    def finish(
        self,
        scored: ScoredBatch,
        dataset: str | None = None,
        reasons: Sequence[str] = (),
        status: RunStatus = COMPLETE,
    ) -> RunOutcome:
        """Store the run and decide it. `reasons` are the caller's own against it."""
        session, config, missed = self.session, scored.config, []
        ids, name = session.redactor.case_ids(scored.cases), dataset and Path(dataset).name
        for result, trial in zip(scored.results, scored.trials, strict=True):
            evaluation, case = session.evaluation(result), CaseRef(result.case_id, result.inputs)
            stored = session.add(session.record(trial, config, [evaluation], case, ids, name))
            trial.error = stored.error
            # Here no failed test reports a missed floor.
            if trial.outcome == "failed":
                text = "; ".join(fatal_misses(result, config).values())
                missed.append(
                    f"{stored.key}: {evaluation.redact(text) if session.keep_results else text}"
                )
        session.run.judge_usage = scored.judge_usage
        if scored.untraced and status == COMPLETE:
            status = RunStatus("narrowed", "deselected", f"it has {scored.untraced}")
            session.run.deselected = [""]  # A batch is one test, which has no name.
        failures = [Failure(message=message) for message in (*missed, *reasons)]
        return session.finish(status, failures=failures)
