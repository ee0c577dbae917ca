"""Doing at construction what would otherwise slow the first evaluation.

Importing a module and building a pydantic model also take a lock, on which a child would hang if it
was forked meanwhile. So neither is left to the background threads.
"""

from importlib import import_module

from pytest_uaef.adapters import to_trace
from pytest_uaef.metrics import Metric
from pytest_uaef.models import GroundTruth, Model
from pytest_uaef.monitoring.evaluation import Evaluation, independent_copy
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.scoring.inputs import ScoringInput
from pytest_uaef.store.redaction import RunRedactor

_CALL = {"id": "1", "type": "function", "function": {"name": "count", "arguments": '{"n": 1}'}}
_SAMPLE = {
    "model": "us.anthropic.claude-sonnet-4-6",
    "usage": {"input_tokens": 1, "output_tokens": 1},
    "tools": [{"name": "count", "parameters": {"type": "object"}}],
    "messages": [
        {"role": "user", "content": "How many are left?"},
        {"role": "assistant", "tool_calls": [_CALL]},
        {"role": "tool", "tool_call_id": "1", "content": '{"left": 1500}'},
        {"role": "assistant", "content": "1,500 are left. Ask help@example.com."},
    ],
}


def warm_up(scorer: StagedScorer) -> None:
    """Run a sample through the readers, the built-in metrics and redaction, but no user's code."""
    for name in ("filelock", "tenacity"):
        import_module(name)
    trace = to_trace(_SAMPLE, "generic")
    truth = GroundTruth.model_validate(
        {"expected_output": "1500", "expected_tool_calls": ["count"]}
    )
    theirs = [metric.name for metric in scorer.metrics if _runs_users_code(metric)]
    result = StagedScorer(scorer, theirs).quick(ScoringInput(trace, truth, []))
    if any(metric.dimension == "business" for metric in scorer.metrics):
        for name in ("arithmetic", "decision", "grounding.check", "route"):
            import_module(f"pytest_uaef.metrics.business.{name}")
    evaluation = Evaluation(id="sample", time=0, scored_at=0, result=independent_copy(result))
    evaluation.redacted(RunRedactor(scorer.settings))
    _build(Model)


def _build(model: type[Model]) -> None:
    model.model_rebuild()
    for subclass in model.__subclasses__():
        _build(subclass)


def _runs_users_code(metric: Metric) -> bool:
    return not metric.is_built_in or any(metric.options.get(name) for name in ("rules", "model"))
