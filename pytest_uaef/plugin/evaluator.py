"""The object behind the `uaef` fixture."""

from typing import Any

from pydantic import ValidationError

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.assertions import Assertions
from pytest_uaef.engine.inputs import Truth, prepared_trace
from pytest_uaef.engine.library import Metrics
from pytest_uaef.engine.runs import design_of
from pytest_uaef.errors import ConfigError, first_problem
from pytest_uaef.metrics.selection import listed
from pytest_uaef.models import AgentDesign, EvaluationResult
from pytest_uaef.plugin.attempt import Attempt
from pytest_uaef.plugin.lookahead import LookAhead

__tracebackhide__ = True


class Evaluator(Assertions):
    def __init__(
        self,
        attempt: Attempt,
        adapter: AdapterSpec,
        design: Any,
        judge: Any,
        ahead: LookAhead | None,
    ) -> None:
        super().__init__(attempt.settings, attempt.adapter(adapter))
        self._attempt, self._judge, self._ahead = attempt, judge, ahead
        self._stated_design: dict[str, Any] = {}
        if design is not None:
            try:
                stated = AgentDesign.model_validate(design)
            except ValidationError as error:
                fields = ", ".join(AgentDesign.model_fields)
                raise ConfigError(
                    f"uaef_design: {first_problem(error)}. It takes {fields}."
                ) from None
            self._stated_design = {name: getattr(stated, name) for name in stated.model_fields_set}

    @property
    def repeat(self) -> int:
        """Which trial of the case this is, from 0."""
        return self._attempt.repeat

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
        attempt = self._attempt
        truth = attempt.ground_truth(ground_truth)
        as_warmed = run is attempt.trace and (ground_truth is None or ground_truth is attempt.case)
        if self._ahead and not (as_warmed or attempt.results):
            self._ahead.stop_warming(attempt.item)
        more = listed(metrics)
        scorer = attempt.plan.scorer_with(more) if more else attempt.plan.scorer
        trace = prepared_trace(run, adapter or self._adapter, attempt.settings, attempt.case)
        judge = attempt.judges.get(self._judge) if scorer.judged else None
        result = scorer.score(trace, truth, judge and judge.for_repeat(attempt.repeat))
        attempt.record(
            result, scorer, judge, design_of(trace).model_copy(update=self._stated_design)
        )
        return result
