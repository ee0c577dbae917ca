"""The data, with no behaviour beyond derived values."""

from pytest_uaef.models.base import Model, as_text, digest, readable_json, to_json, to_plain
from pytest_uaef.models.case import Case, Expectation, GroundTruth, SimulatedUser
from pytest_uaef.models.comparison import Comparison, Failure, MetricComparison
from pytest_uaef.models.design import AgentDesign
from pytest_uaef.models.result import EvaluationResult, MetricScore
from pytest_uaef.models.run import RedactedRun, Run, RunHeader
from pytest_uaef.models.trace import AgentTrace, Handoff, Message, ToolCall, ToolSchema, Usage
from pytest_uaef.models.trial import CaseKey, Floor, MetricInfo, ScoringConfig, Trial

__all__ = [
    "AgentDesign",
    "AgentTrace",
    "Case",
    "CaseKey",
    "Comparison",
    "EvaluationResult",
    "Expectation",
    "Failure",
    "Floor",
    "GroundTruth",
    "Handoff",
    "Message",
    "MetricComparison",
    "MetricInfo",
    "MetricScore",
    "Model",
    "RedactedRun",
    "Run",
    "RunHeader",
    "ScoringConfig",
    "SimulatedUser",
    "ToolCall",
    "ToolSchema",
    "Trial",
    "Usage",
    "as_text",
    "digest",
    "readable_json",
    "to_json",
    "to_plain",
]
