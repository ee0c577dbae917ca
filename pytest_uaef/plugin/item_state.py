"""One run of one test: what it evaluated, and how it ended."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.errors import ConfigError, describe_exception
from pytest_uaef.judge import Judge
from pytest_uaef.models import AgentDesign, AgentTrace, Case, EvaluationResult, GroundTruth
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import minimums
from pytest_uaef.plugin.gate_report import fail
from pytest_uaef.plugin.judges import JUDGE_STOPPED, judge_has_stopped
from pytest_uaef.plugin.markers import DatasetMarker, MarkerConfig
from pytest_uaef.plugin.node_ids import case_of, fixtures_of, nodeid_of, trial_of
from pytest_uaef.plugin.payload import SKIPPED, TrialEncoder
from pytest_uaef.report.failure import failure_message
from pytest_uaef.scoring.inputs import Truth, as_ground_truth
from pytest_uaef.scoring.scorer import Scorer, nothing_scored
from pytest_uaef.scoring.verdict import missed_floors, score_of
from pytest_uaef.session.record import make_trial
from pytest_uaef.session.replay import Replay, Replayed

__tracebackhide__ = True


@dataclass(frozen=True)
class Dataset:
    marker: DatasetMarker
    all_recorded: bool
    error: Exception | None = None

    @cached_property
    def name(self) -> str | None:
        source = self.marker.source
        return Path(source).name if isinstance(source, str | PathLike) else None


class _Evaluation(NamedTuple):
    result: EvaluationResult
    scorer: Scorer
    judge: Judge | None
    line: str
    redact: Callable[[str], str]


class ItemState:
    def __init__(
        self,
        item: pytest.Item,
        plan: MarkerConfig,
        dataset: Dataset | None,
        replay: Replay | None,
        sender: TrialEncoder,
    ) -> None:
        self.item, self.case = item, case_of(item)
        self.key, self.repeat = trial_of(item)
        self.plan, self.dataset, self.replay = plan, dataset, replay
        self.settings, self.privacy, self.judges = sender.settings, sender.privacy, sender.judges
        self.trace: AgentTrace | None = None
        # An error from getting the trace. Raised in the test, it is a failure, not a set-up error.
        self.deferred: Exception | None = dataset.error if dataset else None
        self._sender = sender
        self._evaluations: list[_Evaluation] = []
        self._design: AgentDesign | None = None
        self._closed = self._failed = self._skipped = self._xfail = False
        self._error: BaseException | None = None

    @property
    def _stored_key(self) -> tuple[str, str, int]:
        return self.privacy.id(self.key.test), self.privacy.id(self.key.case_id), self.repeat

    @property
    def is_in_replay(self) -> bool:
        return self.replay is not None and self.replay.has(*self._stored_key)

    @cached_property
    def replayed(self) -> Replayed | None:
        return self.replay.find(*self._stored_key) if self.replay and self.is_in_replay else None

    def ground_truth(self, given: Truth) -> GroundTruth | None:
        truth = as_ground_truth(self.case if given is None else given)
        return self.replayed.ground_truth(len(self._evaluations), truth) if self.replayed else truth

    def adapter(self, from_fixture: AdapterSpec) -> AdapterSpec:
        return (self.dataset and self.dataset.marker.adapter) or from_fixture

    def given_case(self) -> Case:
        if self.case is None:
            raise ConfigError("uaef_case and uaef_trace need a case: add the uaef_dataset marker.")
        return self.case

    def own_case(self) -> Case:
        """A copy, so that an agent which changes its input cannot reach the next repeat."""
        case = self.given_case()
        return case.model_copy(update=deepcopy({"input": case.input, "turns": case.turns}))

    def redact(self, text: str) -> str:
        """Values that the case or a trace labels, such as a password, are known in `text` too."""
        for each in self._evaluations:
            text = each.redact(text)
        known = [self.case and self.case.model_copy(update={"trace": None}), self.trace]
        return str(self.privacy.value([*known, text])[-1])

    def raise_deferred(self) -> None:
        if self.deferred is not None:
            raise self.deferred

    def record(
        self, result: EvaluationResult, scorer: Scorer, judge: Judge | None, design: AgentDesign
    ) -> None:
        result.test, result.case_id, result.repeat = *self.key, self.repeat
        self._design = self._design.merged(design) if self._design else design
        # Written now, before the test can change the trace.
        self._evaluations.append(_Evaluation(result, scorer, judge, *self._sender.stored(result)))
        if judge and judge_has_stopped(result):
            self.item.session.shouldfail = JUDGE_STOPPED
        if self._closed and (message := self._verdict(self._evaluations[-1])):
            fail(message)

    @property
    def results(self) -> list[EvaluationResult]:
        return [each.result for each in self._evaluations]

    def close(self) -> str | None:
        """Why the test fails now that its body has ended, if it does."""
        self._closed = True
        if not self._evaluations:
            cure = "call uaef.evaluate(run) in it"
            marked = f"nothing was scored: the test has the uaef marker, so {cure}"
            return marked if self.plan.marked else None
        messages = [message for each in self._evaluations if (message := self._verdict(each))]
        # A test with cases may have unlabelled ones; the controller looks at them all together.
        if not messages and not hasattr(self.item, "callspec"):
            for name in [OVERALL, *(n for n, floor in self.plan.floors.items() if floor.blocking)]:
                if all(score_of(result, name) is None for result in self.results):
                    return self.redact(nothing_scored(self.results[0], name))
        return "\n\n".join(messages[:3]) or None

    def _verdict(self, evaluation: _Evaluation) -> str | None:
        result, floors = evaluation.result, self.plan.floors
        missed = missed_floors(result, minimums(floors))
        for name in sorted(missed):
            if not floors[name].blocking:
                self._warn(evaluation.redact(missed[name]))
        fatal = {name: text for name, text in missed.items() if self.plan.fails_test(name)}
        if not (result.errors or fatal):
            return None
        options = (m.options for m in evaluation.scorer.metrics if m.name in fatal)
        ignore = [glob for each in options for glob in each.get("ignore", ())]
        verdicts = [*result.errors, *fatal.values()]
        return failure_message(result, verdicts, fatal, evaluation.redact, ignore)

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
        if call.excinfo and not report.passed and self._error is None:
            self._error = call.excinfo.value

    def payload(self) -> str | None:
        """What the controller stores. None for a test that has no part in the run."""
        evaluates = self.plan.marked or "uaef" in fixtures_of(self.item)
        if self._skipped and not self._failed:
            return SKIPPED if evaluates else None
        if not self._evaluations and not (evaluates and (self._failed or self._xfail)):
            return None
        used = dict.fromkeys((each.scorer, each.judge) for each in self._evaluations)
        rules = self.plan.rules(*used or [(self.plan.scorer, None)])
        names = {**self.key._asdict(), "repeat": self.repeat, "nodeid": nodeid_of(self.item)}
        trial = make_trial(self.results, rules, self.case, self.redact, **names)
        if self._evaluations and self.replayed:
            trial.case_digest = self.replayed.trial.case_digest
            trial.behaviour_digest = self.replayed.trial.behaviour_digest
        if self._xfail:
            trial.outcome = "xfail"
        elif not self._evaluations:
            text = describe_exception(self._error).removeprefix("Failed: ") if self._error else ""
            trial.outcome, trial.error = "error", self.redact(text).partition("\n")[0]
        elif trial.outcome != "error":
            trial.outcome = "failed" if self._failed else "passed"
        lines = [each.line for each in self._evaluations]
        return self._sender.pack(
            trial, rules, self._design, self.dataset.name if self.dataset else None, lines
        )
