"""One case in full: its scores, its conversation and its call diff."""

from collections.abc import Iterable, Iterator

from pytest_uaef.metrics.matching.calls import format_call
from pytest_uaef.metrics.steps import steps_of
from pytest_uaef.models import AgentTrace, MetricScore, Run, Trial
from pytest_uaef.report.failure import call_diff, state_diff
from pytest_uaef.report.text import Line, aligned, printable, truncate

_SHORT = 300


def trial_lines(run: Run, trial: Trial, *, full: bool = False) -> Iterator[Line]:
    """`full` shows system prompts, reasoning and tool results uncut."""
    repeat = (
        f" trial {trial.repeat + 1}" if trial.repeat or run.rules[trial.rules].repeats > 1 else ""
    )
    missed = f", missed {', '.join(trial.missed)}" if trial.missed else ""
    yield Line(printable(f"{trial.key}{repeat}: {ending(trial)}{missed}"), "bold")
    if trial.error:
        yield Line(printable(trial.error), "red")
    for result in run.results_of(trial):
        yield from score_lines(result.scores.values())
        yield Line("")
        yield from _conversation(result.trace, 10**9 if full else _SHORT)
        if result.ground_truth and result.ground_truth.expected_output is not None:
            yield from _speech("expected answer", result.ground_truth.expected_output)
        diffs = *call_diff(result, most=1000), *state_diff(result.scores.values(), most=1000)
        yield from (Line(printable(line)) for line in diffs)
        yield Line("")


def ending(trial: Trial) -> str:
    """Give its outcome. An extra trial is no test, and neither passes nor fails."""
    return "extra" if trial.extra and trial.outcome != "error" else trial.outcome


def score_lines(scores: Iterable[MetricScore]) -> Iterator[Line]:
    rows = [
        [f" {s.metric_name}", s.status if s.score is None else f"{s.score:.3f}", s.reasoning]
        for s in scores
    ]
    return map(Line, aligned(rows, "<><"))


def _conversation(trace: AgentTrace, width: int) -> Iterator[Line]:
    for step in steps_of(trace):
        kind, text, agent, call = step.kind, step.text, step.who, step.call
        role = {"call": "assistant", "result": "tool"}.get(kind, kind)
        speaker = f"{role} ({agent})" if agent else role
        if call:
            failed = f" failed: {truncate(call.error, width)}" if call.error is not None else ""
            yield Line(printable(f"{speaker} calls {format_call(call)}{failed}"))
        elif kind in ("system", "result", "reasoning"):
            yield Line(truncate(f"{speaker}: {text}", width))
        elif text:
            yield from _speech(speaker, text)


def _speech(speaker: str, text: str) -> Iterator[Line]:
    # Later lines are indented, so that no text can pose as another speaker.
    for line in f"{speaker}: {text}".replace("\n", "\n    ").split("\n"):
        yield Line(printable(line))
