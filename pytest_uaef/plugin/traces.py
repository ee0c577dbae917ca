"""Where `uaef_trace` gets its trace: a replayed run, a recording, or the live agent."""

from collections.abc import Callable
from functools import cached_property
from os import PathLike
from typing import Any

import pytest

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.agents import as_agent, run_case
from pytest_uaef.engine.inputs import prepared_trace, recorded_trace
from pytest_uaef.errors import ConfigError, describe_exception
from pytest_uaef.judge import Judge
from pytest_uaef.models import AgentTrace
from pytest_uaef.plugin.attempt import Attempt
from pytest_uaef.plugin.lookahead import Job, LookAhead

__tracebackhide__ = True


class TraceSource:
    """Made from the running test's fixtures. Look-ahead uses it for the coming cases too."""

    def __init__(self, attempt: Attempt, agent: Any, adapter: AdapterSpec, judge: Any) -> None:
        self._attempt, self._settings = attempt, attempt.settings
        self._dataset = attempt.dataset
        marked = self._dataset.marker.agent if self._dataset else None
        self._agent = self._settings.agent or (agent if marked is None else marked)
        self._adapter, self._judge = attempt.adapter(adapter), judge

    def trace(
        self, ahead: LookAhead | None, attempt_for: Callable[[pytest.Item], Attempt]
    ) -> AgentTrace:
        attempt = self._attempt
        try:
            attempt.raise_deferred()
            if attempt.replay and attempt.replayed is None:
                pytest.skip(f"{attempt.replay.run.name} has no such trial to replay")
            if ahead and (self._warm_judge or (self._dataset and self._dataset.marker.ahead)):
                attempt.trace = ahead.trace(
                    attempt.item, lambda item: self._job(attempt_for(item), ahead)
                )
            attempt.trace = attempt.trace or self._get(attempt)
        except Exception as error:
            attempt.deferred = error
            return AgentTrace(error=describe_exception(error))
        return attempt.trace

    @cached_property
    def _warm_judge(self) -> Judge | None:
        judges = self._attempt.judges
        if self._attempt.plan.scorer.judged and judges.outlives_a_test(self._judge):
            return judges.get(self._judge)
        return None

    def _job(self, coming: Attempt, ahead: LookAhead) -> Job | None:
        if coming.case is None or (coming.replay and not coming.is_in_replay):
            return None
        if self._is_live(coming) and not (self._dataset and self._dataset.marker.ahead):
            return None
        judge = self._warm_judge

        def job() -> AgentTrace:
            trace = self._get(coming)
            if judge and ahead.wants_warming(coming.item):
                truth, view = coming.ground_truth(None), judge.for_repeat(coming.repeat)
                for part in coming.plan.scorer.judged_parts(trace, truth, view):
                    ahead.warming.submit(part)
            return trace

        return job

    def _is_live(self, attempt: Attempt) -> bool:
        """A recording is used unless that would quietly leave the user's agent untested."""
        case, dataset = attempt.given_case(), self._dataset
        if attempt.replay or case.trace is None:
            return not attempt.replay
        if self._agent is None or None in case.inputs or dataset is None:
            return False
        # A file's old answers, such as deepeval's actual_output, arrive as a finished trace.
        from_file = isinstance(dataset.marker.source, str | PathLike)
        return (
            (from_file and isinstance(case.trace, AgentTrace))
            or self._settings.agent is not None
            or (dataset.marker.agent is not None and dataset.all_recorded)
        )

    def _get(self, attempt: Attempt) -> AgentTrace:
        case = attempt.given_case()
        if attempt.replayed:
            native = attempt.replayed.trace
        elif self._is_live(attempt):
            if self._agent is None:
                raise ConfigError(
                    f"The case {case.id!r} has no recorded trace, and there is no agent to run. "
                    "Pass agent= to uaef_dataset, define a uaef_agent fixture, or use --uaef-agent."
                )
            needs_calls = attempt.plan.scorer.needs_calls(case.ground_truth)
            agent = as_agent(self._agent, self._settings)
            native = run_case(agent, case, self._adapter, needs_calls=needs_calls)
        else:
            native = recorded_trace(case, self._adapter, attempt.item.path.parent)
        return prepared_trace(native, self._adapter, self._settings, case)
