"""Where `uaef_trace` gets its trace: a replayed run, a recording, or the live agent."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import Context
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import pytest

from pytest_uaef._util.async_bridge import in_background, using_loop
from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents import as_agent, run_case
from pytest_uaef.cassettes.current import unrecorded
from pytest_uaef.errors import ConfigError, SimulatorError, describe_exception
from pytest_uaef.judge import Judge
from pytest_uaef.models import AgentTrace
from pytest_uaef.plugin.fixture_loops import fixture_loop
from pytest_uaef.plugin.item_state import ItemState
from pytest_uaef.plugin.judges import JUDGE_STOPPED
from pytest_uaef.plugin.prefetch import Job, Prefetcher
from pytest_uaef.plugin.upcoming import Slot
from pytest_uaef.scoring.inputs import prepare_trace, recorded_trace
from pytest_uaef.simulation.state import snapshot_by
from pytest_uaef.simulation.user import Player, user_for

if TYPE_CHECKING:
    from pytest_uaef._util.loops import BorrowedLoop

__tracebackhide__ = True


class TraceSource:
    """Made from the running test's fixtures. Look-ahead uses it for the coming cases too."""

    def __init__(
        self,
        state: ItemState,
        agent: Any,
        adapter: AdapterSpec,
        judge: Any,
        user: Any,
        snapshot: Any,
        with_cassette: Callable[[ItemState], AbstractContextManager[None]],
    ) -> None:
        self._with_cassette = with_cassette
        self._state, self._settings = state, state.settings
        self._dataset = state.dataset
        marked = self._dataset.marker.agent if self._dataset else None
        self._agent = self._settings.agent or (agent if marked is None else marked)
        self._adapter, self._judge = state.adapter(adapter), judge
        self._user, self._snapshot = user, snapshot
        self._player: Player | None = None
        self._loop: BorrowedLoop | None = None

    def trace(
        self,
        request: pytest.FixtureRequest,
        ahead: Prefetcher,
        state_for: Callable[[Slot], ItemState],
    ) -> AgentTrace:
        state, runs_ahead = self._state, bool(self._dataset and self._dataset.marker.ahead)
        self._loop, warning = fixture_loop(request, ahead=runs_ahead)
        try:
            state.raise_deferred()
            if state.replay and state.replayed is None:
                pytest.skip(f"{state.replay.run.name} has no such trial to replay")
            state.is_live = self._is_live(state)
            self._choose_player(state)
            if self._warm_judge or runs_ahead:
                state.trace = (state.shared_context or Context()).run(
                    ahead.trace,
                    state.slot,
                    lambda slot: self._job(state_for(slot), ahead),
                    self._loop if runs_ahead else None,
                )
            state.trace = state.trace or self._get(state)
        except Exception as error:
            if warning and state.is_live and (self._loop is None or self._loop.was_used):
                error.add_note(warning)
            state.deferred = error
            if isinstance(error, SimulatorError) and error.is_lasting:
                state.item.session.shouldfail = JUDGE_STOPPED
            return AgentTrace(error=describe_exception(error))
        return state.trace

    @cached_property
    def _warm_judge(self) -> Judge | None:
        judges = self._state.judges
        if self._state.markers.scorer.judged and judges.outlives_a_test(self._judge):
            return judges.get(self._judge)
        return None

    def _choose_player(self, state: ItemState) -> None:
        """Call it in pytest's own thread, where the judges are made."""
        if self._player is None and state.given_case().simulated_user and self._is_live(state):
            self._player = state.judges.player(self._user, self._judge)

    def _job(self, coming: ItemState, ahead: Prefetcher) -> Job | None:
        if coming.case is None or (coming.replay and not coming.stored_trial):
            return None
        if self._is_live(coming) and not (self._dataset and self._dataset.marker.ahead):
            return None
        judge = self._warm_judge
        self._choose_player(coming)

        @unrecorded()
        def job() -> AgentTrace:
            get = partial(self._get, coming)
            trace = in_background(get) if self._is_live(coming) else get()
            if judge and ahead.wants_warming(coming.item):
                truth, view = coming.ground_truth(None), judge.for_repeat(coming.repeat)
                scorer, replayed = coming.markers.scorer, coming.replayed
                known = replayed.kept_scores(0, scorer, judge) if replayed else {}
                for part in scorer.judged_parts(trace, truth, view, known):
                    ahead.warming.submit(part)
            return trace

        return job

    def _is_live(self, state: ItemState) -> bool:
        """A recording is used unless that would quietly leave the user's agent untested."""
        case, dataset = state.given_case(), self._dataset
        if state.replay or case.trace is None:
            return not state.replay
        if self._agent is None or None in case.inputs or dataset is None:
            return False
        # A file's old answers, such as deepeval's actual_output, arrive as a finished trace.
        from_file = isinstance(dataset.marker.source, str | PathLike)
        return (
            (from_file and isinstance(case.trace, AgentTrace))
            or self._settings.agent is not None
            or (dataset.marker.agent is not None and dataset.all_recorded)
        )

    def _get(self, state: ItemState) -> AgentTrace:
        case = state.given_case()
        if state.replayed:
            native = state.replayed.trace
        elif self._is_live(state):
            if self._agent is None:
                raise ConfigError(
                    f"The case {case.id!r} has no recorded trace, and there is no agent to run. "
                    "Pass agent= to uaef_dataset, define a uaef_agent fixture, or use --uaef-agent."
                )
            needs_calls = state.markers.scorer.needs_calls(case.ground_truth)
            agent = as_agent(self._agent, self._settings)
            seconds = self._settings.agent_timeout
            snapshot = snapshot_by(self._snapshot)
            with using_loop(self._loop), self._with_cassette(state):
                player = self._player
                user = None if player is None else user_for(case, player, state.repeat, seconds)
                native = run_case(
                    agent,
                    case,
                    self._adapter,
                    needs_calls=needs_calls,
                    user=user,
                    snapshot=snapshot,
                    timeout=seconds,
                )
        else:
            native = recorded_trace(case, self._adapter, state.item.path.parent)
        return prepare_trace(native, self._adapter, self._settings, case)
