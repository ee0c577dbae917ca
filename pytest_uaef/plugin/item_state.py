"""One run of one test: what it evaluated, and how it ended."""

import warnings
from collections.abc import Mapping
from contextvars import Context
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents.stubs.cases import stubs_unused
from pytest_uaef.errors import ConfigError, describe_exception
from pytest_uaef.judge import Judge
from pytest_uaef.models import (
    AgentTrace,
    Case,
    EvaluationResult,
    GroundTruth,
    MetricScore,
    ScoringConfig,
    Trial,
)
from pytest_uaef.models.copying import copy_data
from pytest_uaef.models.trial import CassetteUse, Source, minimums
from pytest_uaef.plugin.gate_report import fail
from pytest_uaef.plugin.judges import JUDGE_STOPPED, Judges, judge_has_stopped
from pytest_uaef.plugin.markers import DatasetMarker, MarkerConfig
from pytest_uaef.plugin.node_ids import case_of, fixtures_of, nodeid_of, trial_of
from pytest_uaef.plugin.own_scores import OwnScores
from pytest_uaef.plugin.upcoming import Slot
from pytest_uaef.report.failure import failure_message
from pytest_uaef.scoring.inputs import ScoringInput, Truth, as_ground_truth, inputs_of
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.verdict import (
    fatal_misses,
    missed_floors,
    required_scores,
    unscored_floors,
)
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.record import Evaluation, TrialRecord, make_trial
from pytest_uaef.session.replay import Replay, Replayed
from pytest_uaef.store.case_ids import CaseIds, CaseRef, is_redacted

if TYPE_CHECKING:
    from pytest_uaef.cassettes.cassette import Cassette

__tracebackhide__ = True


@dataclass(frozen=True)
class Dataset:
    """`order` gives each case's place in the file, by its id."""

    marker: DatasetMarker
    all_recorded: bool
    order: dict[str, int]
    error: Exception | None = None

    @cached_property
    def name(self) -> str | None:
        source = self.marker.source
        return Path(source).name if isinstance(source, str | PathLike) else None


class Shared(NamedTuple):
    """What all tests of a process have in common."""

    session: EvalSession
    judges: Judges
    replay: Replay | None


class ItemState:
    def __init__(
        self,
        slot: Slot,
        markers: MarkerConfig,
        dataset: Dataset | None,
        ids: CaseIds,
        shared: Shared,
        variant: dict[str, str],
    ) -> None:
        self.slot, self.item, self.case = slot, slot.item, case_of(slot.item)
        self.key, repeat = trial_of(slot.item)
        self.repeat = repeat if slot.repeat is None else slot.repeat
        self.markers, self.dataset, self.ids = markers, dataset, ids
        self._session, self.judges, self.replay = shared
        self.settings, self._variant = self._session.settings, variant
        self.trace: AgentTrace | None = None
        self.is_live = False
        self.cassette: Cassette | None = None
        self.cassette_use: CassetteUse | None = None
        # The context variables from before the test's own fixtures, which coming cases may share.
        self.shared_context: Context | None = None
        self._all_recorded = True
        # An error from getting the trace. Raised in the test, it is a failure, not a set-up error.
        self.deferred: Exception | None = dataset.error if dataset else None
        self.stated_design: dict[str, Any] = {}
        self.evaluations: list[Evaluation] = []
        self._used: dict[tuple[Scorer, Judge | None], None] = {}
        self._scorers: list[Scorer] = []
        self._own = OwnScores()
        self._closed = self._failed = self._skipped = self._xfail = False
        self._error: BaseException | None = None

    @cached_property
    def stored_trial(self) -> Trial | None:
        """The trial to replay, if the replayed run has one for this test."""
        return self.replay.find_trial(*self.key, self.repeat, self.ids) if self.replay else None

    @cached_property
    def replayed(self) -> Replayed | None:
        return self.replay.load(self.stored_trial) if self.replay and self.stored_trial else None

    def ground_truth(self, given: Truth) -> GroundTruth | None:
        if isinstance(given, Case) and given.tool_stubs and not (self.trace or given.trace):
            raise stubs_unused(given)
        truth = as_ground_truth(self.case if given is None else given)
        return self.replayed.ground_truth(len(self.evaluations), truth) if self.replayed else truth

    @property
    def inputs(self) -> list[Any] | None:
        # A stored trace has lost the labels by which values in the real input were found.
        return self.replayed.result(0).inputs if self.replayed else inputs_of(self.case)

    def adapter(self, from_fixture: AdapterSpec) -> AdapterSpec:
        return (self.dataset and self.dataset.marker.adapter) or from_fixture

    def given_case(self) -> Case:
        if self.case is None:
            raise ConfigError("uaef_case and uaef_trace need a case: add the uaef_dataset marker.")
        return self.case

    def redact(self, text: str) -> str:
        """Values that the case or a trace labels, such as a password, are known in `text` too."""
        for each in self.evaluations:
            text = each.redact(text)
        known = [self.case and self.case.model_copy(update={"trace": None}), self.trace]
        return str(self._session.redactor.value([*known, text])[-1])

    def raise_deferred(self) -> None:
        if self.deferred is not None:
            raise self.deferred

    def is_recording(self, run: object) -> bool:
        """Whether what the test evaluates is its case's own trace."""
        recorded = self.case and self.case.trace
        is_own = run is self.trace or (type(run) is type(recorded) and run == recorded)
        return is_own and not self.is_live

    def add(
        self, result: EvaluationResult, scorer: Scorer, judge: Judge | None, *, is_recorded: bool
    ) -> None:
        self._used[scorer, judge] = None
        self._keep(result, scorer, is_recorded=is_recorded)
        if judge_has_stopped(result):
            self.item.session.shouldfail = JUDGE_STOPPED
        if self._closed and (message := self._failure(self.evaluations[-1])):
            fail(message)

    def _keep(self, result: EvaluationResult, scorer: Scorer, *, is_recorded: bool) -> None:
        self._all_recorded &= is_recorded
        self._placed(result)
        # The test gets the result too, and what it does to it must not change the record.
        own = copy_data({"scores": result.scores, "ground_truth": result.ground_truth})
        self.evaluations.append(self._session.evaluation(result.model_copy(update=own)))
        self._scorers.append(scorer)

    def add_own_scores(self, values: Mapping[str, Any]) -> None:
        metrics = [m for scorer in (self.markers.scorer, *self._scorers) for m in scorer.metrics]
        stored = self.replayed.results if self.replayed else None
        self._own.add(values, len(self.evaluations), metrics, stored)
        for evaluation in self.settle_own_scores() if self._closed else ():
            if message := self._failure(evaluation):
                fail(message)

    def settle_own_scores(self, *, is_complete: bool = False) -> list[Evaluation]:
        """Put what the test recorded into its results, and give those.

        A test whose body `is_complete` must have recorded every name that its markers leave to it.
        """
        if is_complete:
            self._own.require(self.markers.recorded)
        places = self._own.take([each.result for each in self.evaluations])
        for at, scores in places.items():
            if at == len(self.evaluations):
                self._keep_unevaluated(scores)
                continue
            old = self.evaluations[at].result
            given = ScoringInput(old.trace, old.ground_truth, old.inputs)
            new = self._scorers[at].result_of(old.scores | scores, given)
            self.evaluations[at].rescore(self._placed(new))
        return [self.evaluations[at] for at in places]

    def _keep_unevaluated(self, scores: dict[str, MetricScore]) -> None:
        """Make a result of recorded scores alone, with the trace that they are about, if any."""
        if self.evaluations:
            last = self.evaluations[-1].result
            given, is_recorded = ScoringInput(last.trace, last.ground_truth, last.inputs), True
        else:
            given = ScoringInput(self.trace or AgentTrace(), self.ground_truth(None), self.inputs)
            is_recorded = self.trace is not None and not self.is_live
        scorer = self.markers.scorer
        self._keep(scorer.result_of(scores, given), scorer, is_recorded=is_recorded)

    def _placed(self, result: EvaluationResult) -> EvaluationResult:
        result.test, result.case_id, result.repeat = *self.key, self.repeat
        result.position = self._position
        return result

    @property
    def _position(self) -> int | None:
        return self.ids.positions.get(self.key.case_id)

    @property
    def _is_alone(self) -> bool:
        """A test with cases may have unlabelled ones; the controller looks at them all together."""
        return not hasattr(self.item, "callspec")

    @property
    def _config(self) -> ScoringConfig:
        used = self._used or ([] if self.evaluations else [(self.markers.scorer, None)])
        return self.markers.config(frozenset(self._own.names), *used)

    def note_error(self, error: BaseException) -> None:
        self._error = self._error or error

    def drop_scores(self, error: BaseException) -> None:
        """Make the trial this error, whatever it has scored."""
        self.evaluations, self._own, self._error = [], OwnScores(), error

    def close(self) -> str | None:
        """Say why the test fails now that its body has ended, if it does."""
        self._closed = True
        self.settle_own_scores(is_complete=True)
        if self.evaluations and not self._used and self.markers.scorer.named:
            return "the marker's metrics were not scored: call uaef.evaluate(run) in the test too"
        if not self.evaluations:
            hint = "call uaef.evaluate(run) in it"
            marked = f"nothing was scored: the test has the uaef marker, so {hint}"
            return marked if self.markers.marked else None
        messages = [message for each in self.evaluations if (message := self._failure(each))]
        if not messages and self._is_alone:
            results = [each.result for each in self.evaluations]
            unscored = unscored_floors(results, required_scores(self.markers.floors))
            return self.redact(unscored[0]) if unscored else None
        return "\n\n".join(messages[:3]) or None

    def _failure(self, evaluation: Evaluation) -> str | None:
        result, floors = evaluation.result, self.markers.floors
        if not ((missed := missed_floors(result, minimums(floors))) or result.errors):
            return None
        for name in sorted(missed):
            if not floors[name].blocking:
                self._warn(evaluation.redact(missed[name]))
        fatal = fatal_misses(result, self._config)
        if verdicts := [*result.errors, *fatal.values()]:
            return failure_message(result, verdicts, fatal, evaluation.redact)
        return None

    def _warn(self, text: str) -> None:
        # Straight to pytest's list: under `-W error`, warnings.warn would make the floor block.
        line = self.item.location[1] or 0
        message = warnings.WarningMessage(
            UserWarning(text), UserWarning, str(self.item.path), line + 1
        )
        where = {"nodeid": self.item.nodeid, "when": "runtest", "location": None}
        self.item.ihook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, **where}
        )

    def see(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        self._failed = self._failed or report.failed
        self._xfail = self._xfail or hasattr(report, "wasxfail")
        if report.when != "teardown":
            # Subtests report first, so the last word is the test's own.
            self._skipped = report.skipped and not self._xfail
        if call.excinfo and not report.passed:
            self.note_error(call.excinfo.value)

    @property
    def was_skipped(self) -> bool:
        """Whether it would have evaluated, but was skipped."""
        return self._skipped and not self._failed and self._evaluates

    @property
    def _evaluates(self) -> bool:
        return self.markers.marked or "uaef" in fixtures_of(self.item)

    @property
    def _has_part(self) -> bool:
        if self._skipped and not self._failed:
            return False
        return bool(self.evaluations) or (self._evaluates and (self._failed or self._xfail))

    @property
    def _source(self) -> Source | None:
        if self.replay:
            return self.stored_trial.source if self.stored_trial else None
        if self.is_live:
            return "agent"
        return "recording" if self.evaluations and self._all_recorded else "test"

    def record(self) -> TrialRecord | None:
        """Give what the controller stores, or None for a test that has no part in the run."""
        self.settle_own_scores()
        if not (self.slot.extra or self._has_part):
            return None
        trial, case = self._trial(), CaseRef(self.key.case_id, inputs_of(self.case))
        if not self.evaluations:
            case = case._replace(context=[self.trace, self.case])
        elif self.replay and (stored := self.stored_trial):
            trial.case_digest, trial.behaviour_digest = stored.case_digest, stored.behaviour_digest
            if self.replay.run.format > 1 and is_redacted(stored.case_id):
                trial.case_id, trial.nodeid = stored.case_id, stored.nodeid
                case = CaseRef(stored.case_id, [])
        dataset = self.dataset.name if self.dataset else None
        return self._session.record(
            trial, self._config, self.evaluations, case, self.ids, dataset, self.stated_design
        )

    def _trial(self) -> Trial:
        trial = make_trial(
            [each.result for each in self.evaluations],
            self._config,
            alone=self._is_alone,
            repeat=self.repeat,
            position=self._position,
            nodeid=nodeid_of(self.item),
            tags=self.case.tags if self.case else [],
            source=self._source,
            variant=self._variant,
            cassette=self.cassette_use,
            **self.key._asdict(),
        )
        if self._variant and self.dataset and self.case:
            trial.row = self.dataset.order[self.case.id]
        if self._xfail and not self.slot.extra:
            trial.outcome = "xfail"
        elif not self.evaluations:
            text = describe_exception(self._error).removeprefix("Failed: ") if self._error else ""
            trial.error = self.redact(text).partition("\n")[0] or "it evaluated nothing"
        elif self._failed and trial.outcome == "passed":
            trial.outcome = "failed"
        return trial.as_extra(self.slot.extra) if self.slot.extra else trial
