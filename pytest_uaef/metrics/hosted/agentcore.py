"""AgentCore's hosted evaluators."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pytest_uaef.errors import ConfigError, UaefError
from pytest_uaef.metrics.base import Metric, Skip, TraceLacksData
from pytest_uaef.metrics.hosted.service import client, hosted_metric
from pytest_uaef.models import AgentTrace, GroundTruth
from pytest_uaef.models.numbers import mean
from pytest_uaef.settings.schema import AwsSettings

if TYPE_CHECKING:
    from pytest_uaef.metrics.hosted.spans import Session

Level = Literal["SESSION", "TRACE", "TOOL_CALL"]

MAX_RECORDS = 20_000
MAX_TARGETS = 10

_BUILT_IN = {
    "SESSION": "GoalSuccessRate TrajectoryExactOrderMatch TrajectoryInOrderMatch "
    "TrajectoryAnyOrderMatch",
    "TRACE": "Correctness Faithfulness Helpfulness ResponseRelevance Conciseness Coherence "
    "InstructionFollowing Refusal Harmfulness Stereotyping",
    "TOOL_CALL": "ToolSelectionAccuracy ToolParameterAccuracy SkillSelectionAccuracy "
    "SkillInstructionFollowing",
}
_LEVELS = {f"Builtin.{name}": key for key, names in _BUILT_IN.items() for name in names.split()}
# Whether 1 is the good end of these is not confirmed.
_EITHER_WAY = {"Builtin.Refusal", "Builtin.Harmfulness", "Builtin.Stereotyping"}


class EvaluatorError(UaefError):
    """A hosted evaluator gave no usable result."""


def agentcore_evaluator(
    evaluator: str,
    *,
    name: str | None = None,
    dimension: str = "agentcore",
    level: Level | None = None,
    scale: tuple[float, float] | None = None,
    labels: Mapping[str, float] | None = None,
    region: str | None = None,
) -> Metric:
    """A metric that AgentCore scores: "Builtin.Helpfulness", or a custom evaluator's id.

    Its name is like `agentcore_helpfulness`, and its score the mean over the turns or calls.
    `scale` gives the evaluator's worst and best value, or `labels` each label's score. One is
    needed unless the evaluator is a built-in one of which 1 is known to be best. With no `level`,
    a custom evaluator's is looked up.
    """
    if not (isinstance(evaluator, str) and re.fullmatch(r"[A-Za-z][\w.-]{0,110}", evaluator)):
        raise ConfigError(
            f'{evaluator!r} is no evaluator id. Write one like "Builtin.Helpfulness".'
        )
    if level not in (None, *_BUILT_IN):
        raise ConfigError(f"{evaluator}: level={level!r}. Use one of {', '.join(_BUILT_IN)}.")
    if not (scale or labels) and (evaluator not in _LEVELS or evaluator in _EITHER_WAY):
        hint = "Give scale=(worst, best), or labels={label: score}."
        raise ConfigError(f"{evaluator}: which of its results are good is not known. {hint}")
    if scale and (len(scale) != 2 or scale[0] == scale[1]):
        raise ConfigError(f"{evaluator}: scale={scale!r}. Give the worst and the best value.")

    @cache
    def looked_up(place: str | None) -> str:
        control = client("bedrock-agentcore-control", place, None)
        return str(control.get_evaluator(evaluatorId=evaluator)["level"])

    def score(
        trace: AgentTrace,
        ground_truth: GroundTruth | None = None,
        *,
        aws: AwsSettings | None = None,
    ) -> tuple[float, str, dict[str, Any]]:
        from pytest_uaef.metrics.hosted.spans import Session

        session, service = Session(trace), client("bedrock-agentcore", region, aws)
        if len(session.records) > MAX_RECORDS:
            raise EvaluatorError(f"the trace makes over {MAX_RECORDS:,} records. Shorten it.")
        scope = level or _LEVELS.get(evaluator) or looked_up(service.meta.region_name)
        references = list(_references(session, ground_truth or GroundTruth(), scope))
        of_calls = evaluator.startswith("Builtin.Trajectory")
        if of_calls and not any("expectedTrajectory" in each for each in references):
            raise Skip("the ground truth states no expected_tool_calls")
        if trace.tool_calls is None and (of_calls or scope == "TOOL_CALL"):
            raise TraceLacksData("the trace carries no tool calls")
        results = [
            result
            for request in _requests(session, scope, references)
            for result in _answered(service.evaluate(evaluatorId=evaluator, **request), request)
        ]
        scores = [_score(result, scale or (0, 1), labels) for result in results]
        worst = results[scores.index(min(scores))]
        reason = ": ".join(filter(None, [worst.get("label"), worst.get("explanation")]))
        return mean(scores), reason, {"labels": [result.get("label") for result in results]}

    score.__doc__ = f"AgentCore's evaluator {evaluator}."
    short = re.sub(r"^Builtin\.|-[A-Za-z0-9]{10}$", "", evaluator)
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", short).lower()
    meaning = [evaluator, level, scale, labels]
    # A custom evaluator may check safety, so it sees every call unless its dimension says so.
    of_tools = evaluator.startswith(("Builtin.Trajectory", "Builtin.Tool"))
    return hosted_metric(
        name or f"agentcore_{words}", score, dimension, meaning, False, of_tools=of_tools
    )


def _references(session: Session, truth: GroundTruth, level: str) -> Iterator[dict[str, Any]]:
    def context(**ids: str) -> dict[str, Any]:
        return {"context": {"spanContext": {"sessionId": session.id, **ids}}}

    if level == "SESSION":
        stated: dict[str, Any] = {}
        if (calls := truth.all_expected_calls) is not None:
            stated["expectedTrajectory"] = {"toolNames": [call.name for call in calls]}
        if truth.expected_output:
            stated["assertions"] = [{"text": truth.expected_output}]
        if stated:
            yield context() | stated
    elif level == "TRACE":
        outputs = (turn.expected_output for turn in truth.turns)
        expected = dict(zip(session.trace_ids, outputs, strict=False))
        if truth.expected_output:
            expected[session.trace_ids[-1]] = truth.expected_output
        for trace_id, text in expected.items():
            if text:
                yield context(traceId=trace_id) | {"expectedResponse": {"text": text}}


def _requests(session: Session, level: str, references: list[Any]) -> Iterator[dict[str, Any]]:
    request: dict[str, Any] = {"evaluationInput": {"sessionSpans": session.records}}
    if references:
        request["evaluationReferenceInputs"] = references
    if level == "SESSION":
        yield request
        return
    key, ids = (
        ("traceIds", session.trace_ids) if level == "TRACE" else ("spanIds", session.tool_ids)
    )
    if not ids:
        raise Skip("the agent made no calls")
    for start in range(0, len(ids), MAX_TARGETS):
        yield request | {"evaluationTarget": {key: ids[start : start + MAX_TARGETS]}}


def _answered(response: dict[str, Any], request: dict[str, Any]) -> list[dict[str, Any]]:
    """A reply with the status 200 can still hold failures, or leave a target out."""
    results: list[dict[str, Any]] = response.get("evaluationResults", [])
    for result in results:
        if problem := ": ".join(filter(None, map(result.get, ("errorCode", "errorMessage")))):
            raise EvaluatorError(problem)
    due = sum(map(len, request.get("evaluationTarget", {}).values())) or 1
    if len(results) < due:
        raise EvaluatorError(f"AgentCore gave {len(results)} of the {due} results that were due")
    return results


def _score(
    result: dict[str, Any], scale: tuple[float, float], labels: Mapping[str, float] | None
) -> float:
    label, value = result.get("label", ""), result.get("value")
    if labels:
        if label not in labels:
            raise EvaluatorError(f"the label {label!r} has no score. Add it to labels=")
        return labels[label]
    if value is None:
        raise EvaluatorError(f"the result has the label {label!r} but no value. Give labels=")
    if not min(scale) <= value <= max(scale):
        raise EvaluatorError(f"the value {value} is outside {scale}. Give scale=(worst, best)")
    return float(abs(value - scale[0]) / abs(scale[1] - scale[0]))
