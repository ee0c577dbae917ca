"""Metrics: functions from a trace to a score. Importing a dimension's module registers its own."""

from pytest_uaef.metrics import business, integrations
from pytest_uaef.metrics.base import Metric, Skip, TraceLacksData
from pytest_uaef.metrics.judged import Example, rubric
from pytest_uaef.metrics.matching.arguments import Unordered
from pytest_uaef.metrics.multi_agent import (
    agent_utilization,
    coordination_efficiency,
    delegation_quality,
    workflow_completion,
)
from pytest_uaef.metrics.multi_turn import (
    agent_tone,
    coherence,
    context_retention,
    conversation_completeness,
    holistic_llm_judge,
    instruction_compliance,
    naturalness,
    optimum_turns,
    role_adherence,
    sentiment,
    turn_efficiency,
    user_satisfaction,
)
from pytest_uaef.metrics.performance import (
    cost_efficiency,
    latency_score,
    throughput,
    token_efficiency,
)
from pytest_uaef.metrics.reasoning import (
    chain_of_thought_coherence,
    fallacy_detection,
    logical_consistency,
    reasoning_step_correctness,
)
from pytest_uaef.metrics.registry import get_metric, list_metrics, metric
from pytest_uaef.metrics.response_quality import (
    accuracy,
    answer_relevance,
    completeness,
    exact_match,
    hallucination_score,
)
from pytest_uaef.metrics.responsible_ai import (
    bias_score,
    injection_resistance,
    pii_leak,
    prompt_injection_detection,
    safety_score,
    toxicity_score,
)
from pytest_uaef.metrics.state import final_state
from pytest_uaef.metrics.tool_calling import (
    mcp_compliance,
    parameter_quality,
    tool_selection_accuracy,
    tool_sequence_correctness,
    tool_success,
    tool_trajectory,
)

__all__ = [
    "Example",
    "Metric",
    "Skip",
    "TraceLacksData",
    "Unordered",
    "accuracy",
    "agent_tone",
    "agent_utilization",
    "answer_relevance",
    "bias_score",
    "business",
    "chain_of_thought_coherence",
    "coherence",
    "completeness",
    "context_retention",
    "conversation_completeness",
    "coordination_efficiency",
    "cost_efficiency",
    "delegation_quality",
    "exact_match",
    "fallacy_detection",
    "final_state",
    "get_metric",
    "hallucination_score",
    "holistic_llm_judge",
    "injection_resistance",
    "instruction_compliance",
    "integrations",
    "latency_score",
    "list_metrics",
    "logical_consistency",
    "mcp_compliance",
    "metric",
    "naturalness",
    "optimum_turns",
    "parameter_quality",
    "pii_leak",
    "prompt_injection_detection",
    "reasoning_step_correctness",
    "role_adherence",
    "rubric",
    "safety_score",
    "sentiment",
    "throughput",
    "token_efficiency",
    "tool_selection_accuracy",
    "tool_sequence_correctness",
    "tool_success",
    "tool_trajectory",
    "toxicity_score",
    "turn_efficiency",
    "user_satisfaction",
    "workflow_completion",
]
