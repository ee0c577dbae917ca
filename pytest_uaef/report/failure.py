"""Why one evaluation failed: the verdict on the first line, then the reasons and the calls."""

from collections.abc import Callable, Iterable, Sequence

from pytest_uaef._util.text import truncate_list
from pytest_uaef.metrics.matching.arguments import fits_any
from pytest_uaef.metrics.matching.calls import diff_calls
from pytest_uaef.models import EvaluationResult, MetricScore, ToolCall
from pytest_uaef.report.text import truncate

Redact = Callable[[str], str]

_WIDTH, _REASONS = 200, 5
_SIGNS = {"missing": "-", "unexpected": "+", "changed": "~", "misplaced": ">"}


def failure_message(
    result: EvaluationResult,
    verdicts: Sequence[str],
    missed: Iterable[str],
    redact: Redact,
    ignore: Sequence[str] = (),
) -> str:
    """`missed` names the floors. Tools that match `ignore` stay out of the diff."""
    floors = [result.covered_by(name) for name in missed]
    behind = {each.metric_name: each for scores in floors for each in scores}
    # Every floor gets its own lowest reason, however many of the others are lower.
    own = {each.metric_name: each for scores in floors for each in _reasoned(scores)[:1]}
    others = [each for each in _reasoned(behind.values()) if each.metric_name not in own]
    shown = _reasoned([*own.values(), *others[: max(_REASONS - len(own), 0)]])
    lines = [f"  {each.metric_name}: {each.reasoning}" for each in shown]
    if any(each.dimension == "tool_calling" for each in behind.values()):
        lines += call_diff(result, ignore)
    # Redact first: a value that has been cut would not be recognised.
    first = truncate(redact("; ".join(verdicts)), 5 * _WIDTH)
    return "\n".join([first, *(truncate(redact(line), _WIDTH) for line in lines)])


def _reasoned(scores: Iterable[MetricScore]) -> list[MetricScore]:
    """Those short of 1 that say why, the lowest first."""
    short = (each for each in scores if each.score is not None and each.score < 1)
    return sorted((s for s in short if s.reasoning), key=lambda s: (s.score, s.metric_name))


def call_diff(result: EvaluationResult, ignore: Sequence[str] = (), most: int = 8) -> list[str]:
    expected = result.ground_truth.all_expected_calls if result.ground_truth else None
    actual = result.trace.tool_calls
    if expected is None or actual is None:
        return []

    def kept(calls: list[ToolCall]) -> list[ToolCall]:
        return [call for call in calls if not fits_any(call.name, ignore)]

    differences = diff_calls(kept(expected), kept(actual))
    signed = [f"{_SIGNS[each.kind]} {each.describe()}" for each in differences]
    lines = [f"  {line}" for line in truncate_list(signed, most)]
    heading = "calls (- missing, + unexpected, ~ other arguments, > out of order):"
    return [heading, *lines] if lines else []
