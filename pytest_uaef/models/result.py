"""The scores of one trace."""

from typing import Any, Literal

from pydantic import Field

from pytest_uaef.models.base import Model
from pytest_uaef.models.case import GroundTruth
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trace import SIMULATION_END, AgentTrace


class MetricScore(Model):
    """`score` runs from 0 to 1, where 1 is best. It is None unless `status` is "scored".

    `trace_lacks_data` marks a skip where the ground truth was there but the trace could not be
    checked against it. Such a skip misses a floor. `code` marks a skip that a background step
    will replace, or an error after which the judge cannot go on.
    """

    metric_name: str
    dimension: str
    status: Literal["scored", "skipped", "error"]
    score: float | None = None
    reasoning: str = ""
    trace_lacks_data: bool = False
    code: Literal["pending", "judge_stopped"] | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class EvaluationResult(Model):
    """`failures` says in words why `passed` is false, and `missed` names the floors among them.

    `inputs` are those of the case, one for each turn: empty without a case, and None if unknown.
    `position` is the case's place in its dataset, from 0.

    `ignore_tools` is the setting that it was scored under. `all_expected_ignored` says whether that
    left none of the expected calls, and is None unless a tool metric was held to some.
    """

    scores: dict[str, MetricScore]
    dimensions: dict[str, float] = Field(default_factory=dict)
    overall_score: float | None = None
    passed: bool
    failures: list[str] = Field(default_factory=list)
    missed: list[str] = Field(default_factory=list)
    test: str = ""
    case_id: str = ""
    repeat: int = 0
    position: int | None = None
    inputs: list[Any] | None = Field(None, repr=False)
    experiment_id: str | None = None
    ignore_tools: list[str] = Field(default_factory=list, repr=False)
    all_expected_ignored: bool | None = Field(None, repr=False)
    trace: AgentTrace = Field(repr=False)
    ground_truth: GroundTruth | None = Field(None, repr=False)

    def covered_by(self, name: str) -> list[MetricScore]:
        """The scores behind a metric's name, a dimension or `overall`."""
        if name in self.scores:
            return [self.scores[name]]
        return [score for score in self.scores.values() if name in (score.dimension, OVERALL)]

    @property
    def errors(self) -> list[str]:
        """What went wrong with the agent or a metric. Such a result never passes."""
        blame = "" if self.trace.metadata.get(SIMULATION_END) == "error" else "the agent failed: "
        agent = [] if self.trace.error is None else [blame + self.trace.error]
        return agent + [
            f"{name} could not be scored: {score.reasoning}"
            for name, score in self.scores.items()
            if score.status == "error"
        ]
