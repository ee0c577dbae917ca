"""The object behind the `uaef` fixture."""

from typing import Any

from pydantic import ValidationError

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents.conversation import Snapshot
from pytest_uaef.assertions import Assertions
from pytest_uaef.cassettes.current import unrecorded
from pytest_uaef.errors import ConfigError, first_problem
from pytest_uaef.metrics.selection import as_list
from pytest_uaef.models import AgentDesign, AgentTrace, EvaluationResult, GroundTruth
from pytest_uaef.plugin.item_state import ItemState
from pytest_uaef.plugin.prefetch import Prefetcher
from pytest_uaef.scoring.inputs import ScoringInput, Truth, prepare_trace
from pytest_uaef.scoring.scorer import NONE_KNOWN
from pytest_uaef.session.setup import Metrics

__tracebackhide__ = True


class Evaluator(Assertions):
    def __init__(
        self,
        state: ItemState,
        adapter: AdapterSpec,
        design: Any,
        judge: Any,
        snapshot: Snapshot | None,
        ahead: Prefetcher,
    ) -> None:
        super().__init__(state.settings, state.adapter(adapter))
        self._state, self._judge, self._ahead = state, judge, ahead
        self._snapshot = snapshot
        self._case_ids[state.key.test] = state.ids
        if design is not None:
            try:
                stated = AgentDesign.model_validate(design)
            except ValidationError as error:
                fields = ", ".join(AgentDesign.model_fields)
                raise ConfigError(
                    f"uaef_design: {first_problem(error)}. It takes {fields}."
                ) from None
            state.stated_design = {name: getattr(stated, name) for name in stated.model_fields_set}

    @property
    def repeat(self) -> int:
        """Which trial of the case this is, from 0."""
        return self._state.repeat

    def evaluate(
        self,
        run: Any,
        ground_truth: Truth = None,
        *,
        metrics: Metrics = None,
        adapter: AdapterSpec = None,
    ) -> EvaluationResult:
        """Adapt, score and record one run of the agent.

        The ground truth defaults to the case's. `metrics` are scored besides the markers'. Floors
        are enforced, on every evaluation, when the test body ends.
        """
        state = self._state
        truth, number = state.ground_truth(ground_truth), len(state.evaluations)
        as_warmed = run is state.trace and (ground_truth is None or ground_truth is state.case)
        if not (as_warmed or number):
            self._ahead.stop_warming(state.item)
        more = as_list(metrics)
        scorer = state.markers.scorer_with(more) if more else state.markers.scorer
        trace = prepare_trace(run, adapter or self._adapter, state.settings, state.case)
        if state.cassette and run is not state.trace:
            trace = state.cassette.with_recorded_times(trace)
        if run is not state.trace and not state.is_recording(run):
            self._check_simulated(trace, truth)
            trace = self._with_state(trace, number)
        judge = state.judges.get(self._judge) if scorer.judged else None
        replayed = state.replayed if run is state.trace else None
        known = replayed.kept_scores(number, scorer, judge) if replayed else NONE_KNOWN
        given = ScoringInput(trace, truth, state.inputs)
        with unrecorded():
            result = scorer.start(given, judge and judge.for_repeat(state.repeat), known)()
        state.add(result, scorer, judge, is_recorded=state.is_recording(run))
        return result

    def record(self, **scores: Any) -> None:
        """Give the test's own scores: each a bool or a number from 0 to 1, or `(score, reason)`.

        None says that a score does not apply. Floors are enforced when the test body ends.
        """
        self._state.add_own_scores(scores)

    def _check_simulated(self, trace: AgentTrace, truth: GroundTruth | None) -> None:
        if truth and truth.simulated_user and self._state.trace is None and trace.turn_count < 2:
            raise ConfigError(
                "The case has a simulated_user, but the test called the agent itself, for one "
                "turn. Use the uaef_trace fixture, which holds the conversation."
            )

    def _with_state(self, trace: AgentTrace, number: int) -> AgentTrace:
        """Add the snapshot to a run that the test made itself. A copy of `uaef_trace` has one."""
        state = self._state
        if state.trace is not None and trace.final_state is not None:
            return trace
        if state.replayed:
            found = state.replayed.result(number).trace.final_state
        elif self._snapshot and trace.error is None:
            found = self._snapshot(trace.session_id)
        else:
            return trace
        return trace.model_copy(update={"final_state": found})
