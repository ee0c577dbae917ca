"""One evaluation as Markdown. Text that is not ours stands only in code, where nothing is read."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from pytest_uaef.metrics.steps import render, steps_of
from pytest_uaef.models import EvaluationResult, ScoringConfig
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.report.markdown import table_cell
from pytest_uaef.report.text import printable


def audit_report(
    result: EvaluationResult, rules: ScoringConfig, time: float, scored_at: float
) -> str:
    """`result` must be redacted already. Nothing in it is cut short."""
    trace = result.trace
    facts = {
        "Session": result.case_id,
        "Trace": trace.trace_id,
        "Model": trace.model,
        "Took place": _utc(time),
        "Scored": _utc(scored_at),
    }
    reasons = (f"{name}: {s.reasoning}" for name, s in result.scores.items() if s.reasoning)
    sections = {
        "Failures": _block(result.failures),
        "Scores": "\n".join(_table(result, rules)),
        "Reasons": _block(reasons),
        "Conversation": _block(render(steps_of(trace)).split("\n")),
    }
    blocks = [
        f"# Evaluation results: {'passed' if result.passed else 'failed'}",
        _block(f"{name}: {value}" for name, value in facts.items() if value),
        *(f"## {title}\n\n{text}" for title, text in sections.items() if text.strip()),
    ]
    return "\n\n".join(blocks) + "\n"


def _utc(time: float) -> str:
    return f"{datetime.fromtimestamp(max(time, 0), UTC):%Y-%m-%d %H:%M:%S} UTC"


def _block(lines: Iterable[str]) -> str:
    # Unlike a fence, an indented block cannot be closed from inside.
    return "\n".join(f"    {printable(line)}" for line in lines)


def _table(result: EvaluationResult, rules: ScoringConfig) -> Iterator[str]:
    yield "| Metric | Score | Floor | Fingerprint |\n|---|--:|--:|---|"
    rollups = {**result.dimensions, OVERALL: result.overall_score}
    rows = {name: s.status if s.score is None else s.score for name, s in result.scores.items()}
    for name, score in (rows | {k: v for k, v in rollups.items() if v is not None}).items():
        shown = score if isinstance(score, str) else f"{score:.3f}"
        floor = f"{rules.floors[name].minimum:g}" if name in rules.floors else ""
        version = rules.metrics[name].fingerprint if name in rules.metrics else ""
        yield f"| {table_cell(name)} | {shown} | {floor} | {version} |"
