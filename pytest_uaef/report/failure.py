"""Why one evaluation failed: the verdict on the first line, then the reasons and the calls."""

from collections.abc import Callable, Iterable, Sequence

from pytest_uaef._util.text import truncate_list
from pytest_uaef.metrics.matching.recorded import differences_of
from pytest_uaef.models import EvaluationResult, MetricScore
from pytest_uaef.report.text import truncate

Redact = Callable[[str], str]

_WIDTH, _REASONS = 200, 5
_SIGNS = {"missing": "-", "unexpected": "+", "changed": "~", "misplaced": ">"}


def failure_message(
    result: EvaluationResult,
    verdicts: Sequence[str],
    missed: Iterable[str],
    redact: Redact,
) -> str:
    """Word a failure. `missed` names the floors."""
    floors = [result.covered_by(name) for name in missed]
    behind = {each.metric_name: each for scores in floors for each in scores}
    # Every floor gets its own lowest reason, however many of the others are lower.
    own = {each.metric_name: each for scores in floors for each in _reasoned(scores)[:1]}
    others = [each for each in _reasoned(behind.values()) if each.metric_name not in own]
    shown = _reasoned([*own.values(), *others[: max(_REASONS - len(own), 0)]])
    lines = [f"  {each.metric_name}: {each.reasoning}" for each in shown]
    if any(each.dimension == "tool_calling" for each in behind.values()):
        lines += call_diff(result, list(behind.values()))
    lines += state_diff(behind.values())
    # Redact first: a value that has been cut would not be recognised.
    first = truncate(redact("; ".join(verdicts)), 5 * _WIDTH)
    return "\n".join([first, *(truncate(redact(line), _WIDTH) for line in lines)])


def _reasoned(scores: Iterable[MetricScore]) -> list[MetricScore]:
    """Those short of 1 that say why, the lowest first."""
    short = (each for each in scores if each.score is not None and each.score < 1)
    return sorted((s for s in short if s.reasoning), key=lambda s: (s.score, s.metric_name))


def state_diff(scores: Iterable[MetricScore], most: int = 8) -> list[str]:
    """List how the state differs, where the metric's one line of reasons may not hold it all."""
    own = (each for each in scores if each.metric_name == "final_state")
    diff = [line for each in own for line in each.metadata.get("diff", ())]
    return ["state:", *(f"  {line}" for line in truncate_list(diff, most))] if diff[1:] else []


def call_diff(
    result: EvaluationResult, scores: Sequence[MetricScore] = (), most: int = 8
) -> list[str]:
    """List the calls that `scores` object to, or else those that the failed metrics do."""
    differences = differences_of(result, scores)
    signed = [f"{_SIGNS[each.kind]} {each.describe()}" for each in differences]
    lines = [f"  {line}" for line in truncate_list(signed, most)]
    heading = "calls (- missing, + unexpected, ~ other arguments, > out of order):"
    return [heading, *lines] if lines else []
