"""The session behind every entry point: record trials, add them to a run, and finish it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, Self

from pytest_uaef._util.caching import cached_property
from pytest_uaef.errors import ConfigError, StoreError
from pytest_uaef.models import AgentDesign, EvaluationResult, Failure, Run, ScoringConfig, Trial
from pytest_uaef.models.run import Status, StatusCode
from pytest_uaef.report.files import report_format
from pytest_uaef.session.outcome import RunOutcome
from pytest_uaef.session.record import Evaluation, TrialRecord, design_of
from pytest_uaef.settings import Settings
from pytest_uaef.settings.sources import spelt
from pytest_uaef.store import Store, open_store
from pytest_uaef.store.case_ids import CaseIds, CaseRef
from pytest_uaef.store.git import commit_of, is_dirty
from pytest_uaef.store.names import with_stored_names
from pytest_uaef.store.redaction import RunRedactor, UniqueIds
from pytest_uaef.store.result_lines import encode_result
from pytest_uaef.store.writer import RunWriter


class RunStatus(NamedTuple):
    """How much of its suite a run covers. `reason` may hold real text."""

    status: Status = "complete"
    code: StatusCode | None = None
    reason: str | None = None


COMPLETE = RunStatus()


class EvalSession:
    """One run, from its first trial to its verdict.

    `record` works where a test runs, and `add` and `finish` where the run is stored. Under xdist
    those are different processes, and each has a session.

    Unless `keep_results`, nothing will read the traces, so they are not redacted or encoded.
    Unless `stores_run`, the store is only read.
    """

    def __init__(
        self, settings: Settings, *, keep_results: bool = True, stores_run: bool = True
    ) -> None:
        self.settings, self.redactor = with_stored_names(settings), RunRedactor(settings)
        self.keep_results = keep_results
        self.stores_run = stores_run and settings.store != "none"
        self._ids = UniqueIds()
        self._design = self._redacted_design = AgentDesign()

    def check(self, spelling: str = "--{}") -> Self:
        """Refuse now whatever would fail the run later, and give the session.

        `spelling` shows how the user writes a setting, such as "--uaef-{}".
        """
        settings = self.settings
        for path in settings.report:
            report_format(path)
            if path.resolve() == Path(settings.baseline or "").resolve():
                raise ConfigError(f"The report {path} would overwrite the baseline. Rename it.")
        if settings.set_baseline and not (self.stores_run or settings.shard):
            marking, storing = (spelt(name, spelling) for name in ("set_baseline", "store"))
            raise ConfigError(f"{marking} needs a store. Leave out {storing}=none.")
        if self.stores_run or settings.report:
            self.store.check()
        _ = self.baseline
        return self

    @cached_property
    def store(self) -> Store:
        return open_store(self.settings)

    @cached_property
    def baseline(self) -> Run | None:
        return self.store.baseline(self.settings.baseline) if self.settings.baseline else None

    def evaluation(self, result: EvaluationResult) -> Evaluation:
        """Take a result in. If it is to be stored, it is redacted before anyone can change it."""
        evaluation = Evaluation(result, self.redactor)
        if self.keep_results:
            _ = evaluation.redacted
        return evaluation

    def record(
        self,
        trial: Trial,
        config: ScoringConfig,
        evaluations: Sequence[Evaluation],
        case: CaseRef,
        ids: CaseIds,
        dataset: str | None = None,
        stated_design: dict[str, Any] | None = None,
    ) -> TrialRecord:
        """Redact a trial and encode its results. `ids` knows the other cases of its test."""
        is_needed = self.keep_results or trial.error
        redacted = [each.redacted for each in evaluations] if is_needed else []
        counts: Counter[str] = Counter()
        for each in redacted if self.keep_results else ():
            counts.update(each.counts)
        designs = [design_of(each.result.trace) for each in evaluations]
        for design, each in zip(designs, redacted, strict=False):
            design.system_prompt = each.system_prompt
        return TrialRecord(
            self.redactor.trial(trial, case, ids, redacted),
            trial.key,
            config,
            self._design_so_far(each.model_copy(update=stated_design) for each in designs),
            dataset and self.redactor.id(dataset),
            counts,
            [encode_result(each.data) for each in redacted] if self.keep_results else [],
        )

    def _design_so_far(self, designs: Iterable[AgentDesign]) -> AgentDesign:
        if (merged := reduce(AgentDesign.merged, designs, self._design)) != self._design:
            self._design, self._redacted_design = merged, self.redactor.design(merged)
        return self._redacted_design

    def new_run(self, **fields: Any) -> Run:
        """Make an empty run with the session's experiment and a snapshot of its settings."""
        return Run(
            experiment=self.settings.experiment,
            experiment_objective=self.redactor.value(self.settings.experiment_objective),
            settings=self.redactor.value(self.settings.model_dump()),
            **fields,
        )

    @cached_property
    def _writer(self) -> RunWriter:
        settings = self.settings
        commit = commit_of(settings.root)
        dirty = is_dirty(settings.root, settings.folder) if commit else None
        run = self.new_run(name=settings.run or "this run", git_commit=commit, git_dirty=dirty)
        if not self.stores_run:
            settings = settings.model_copy(update={"store": "none"})
        return RunWriter(run, settings, keep_results=self.keep_results)

    @property
    def run(self) -> Run:
        """The run so far. Asking for it starts it in the store."""
        return self._writer.run

    def run_so_far(self) -> Run:
        """Give a copy of the run whose results can be read."""
        return self._writer.so_far()

    def add(self, record: TrialRecord) -> Trial:
        """Write a trial to the store at once, so that a kill cannot lose it, and give it back."""
        run, trial = self.run, self._ids.assign(record.real_key, record.trial)
        self._writer.add_rules(trial.rules, record.config)
        run.agent_design = run.agent_design.merged(record.design)
        if record.dataset and record.dataset not in run.datasets:
            run.datasets = sorted([*run.datasets, record.dataset])
        if record.redacted_counts:
            counts = Counter(run.redacted) + Counter(record.redacted_counts)
            run.redacted = dict(sorted(counts.items()))
        self._writer.add(trial, record.results)
        return trial

    def finish(
        self,
        status: RunStatus = COMPLETE,
        *,
        failures: Sequence[Failure] = (),
        tests_failed: bool = False,
    ) -> RunOutcome:
        """Decide the verdict, store the run, mark the baseline and write the reports.

        `failures` are the caller's own reasons for a red build. `tests_failed` says that pytest
        has shown some.
        """
        run = self._writer.finish()
        run.status, run.status_code = status.status, status.code
        run.status_reason = self.redactor.value(status.reason)
        outcome = RunOutcome(run, self.baseline, self.store, failures, tests_failed=tests_failed)
        self._writer.save()
        outcome.publish(self._writer.store_error, is_stored=self.stores_run)
        return outcome

    def finish_merged(self, run: Run, failures: Sequence[Failure]) -> RunOutcome:
        """Finish a run that other sessions recorded, as `finish` does."""
        outcome = RunOutcome(self.redactor.run(run), self.baseline, self.store, failures)
        store_error = None
        try:
            if self.stores_run:
                self.store.save(outcome.run)
        except StoreError as error:  # The reports can still be written.
            store_error = str(error)
        outcome.publish(store_error, is_stored=self.stores_run)
        return outcome

    def close(self) -> None:
        """Close the run's files. The results of a run that is not kept here are gone after this."""
        if "_writer" in vars(self):
            self._writer.close()
