"""One case, ready for `case.html`: its scores, and its transcript beside the baseline's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_uaef.diagnosis.call_changes import Results, first_difference
from pytest_uaef.errors import StoreError
from pytest_uaef.metrics.matching.calls import format_call
from pytest_uaef.metrics.steps import Step, steps_of
from pytest_uaef.models import MetricScore, Run, Trial
from pytest_uaef.report.failure import call_diff

LONGEST_TEXT = 20_000

# The judge is shown a transcript with "[assistant]" before each step, and may quote that too.
_SPEAKER = re.compile(r"^\s*\[(?:system|user|assistant|reasoning|tool \w+)(?::[^\]]*)?\]", re.M)


class Entry(NamedTuple):
    """One step. `parts` is its text, in which every second part is quoted by the judge."""

    kind: str
    agent: str | None
    parts: list[str]
    left_out: int = 0
    error: str | None = None
    folded: bool = False


class Side(NamedTuple):
    """One trial. `entries` are parted at `fork`, the first call that the other side lacks.

    `problem` says why there is no transcript.
    """

    run: str
    trial: Trial
    trials: Sequence[Trial]
    results: Results
    problem: str | None
    entries: Sequence[Entry] = ()
    fork: int | None = None

    @property
    def scores(self) -> list[MetricScore]:
        return [score for result in self.results for score in result.scores.values()]

    @property
    def question(self) -> str:
        return next(("".join(each.parts) for each in self.entries if each.kind == "user"), "")

    @property
    def expected_answers(self) -> list[str]:
        truths = (result.ground_truth for result in self.results if result.ground_truth)
        return [t.expected_output[:LONGEST_TEXT] for t in truths if t.expected_output is not None]

    @property
    def call_diff(self) -> list[str]:
        return [line[:LONGEST_TEXT] for r in self.results for line in call_diff(r, most=50)]


class CaseView(NamedTuple):
    now: Side
    before: Side | None


def side(run: Run, trial: Trial, trials: Sequence[Trial] = (), omit: str | None = None) -> Side:
    """`trials` are all the case's repeats. `omit` is a reason not to read the results."""
    try:
        return Side(run.name, trial, trials, [] if omit else run.results_of(trial), omit)
    except StoreError as error:
        return Side(run.name, trial, trials, [], f"The transcript cannot be read. {error}")


def case_view(now: Side, before: Side | None = None) -> CaseView:
    sides = [now, before] if before else [now]
    known = all(s.results and all(r.trace.tool_calls is not None for r in s.results) for s in sides)
    shared = first_difference(before.results, now.results) if before and known else None
    old, new = shared or (None, None)
    now, before = _with_entries(now, new), before and _with_entries(before, old)
    if before is None or shared is None:
        return CaseView(now, before)
    return CaseView(_with_gap(now, before), _with_gap(before, now))


def _with_entries(side: Side, shared_calls: int | None) -> Side:
    entries: list[Entry] = []
    for result in side.results:
        quotes = [score.metadata.get("evidence_quote") for score in result.scores.values()]
        passages = list(dict.fromkeys(_passages(quotes)))
        entries += (_entry(step, passages) for step in steps_of(result.trace))
    later = [] if shared_calls is None else _places(entries, "call")[shared_calls:]
    return side._replace(entries=entries, fork=later[0] if later else None)


def _with_gap(side: Side, other: Side) -> Side:
    """A side that made no further call shows a gap, in the turn where the other made one."""
    if side.fork is not None:
        return side
    entries, turns = side.entries, len(_places(other.entries[: other.fork], "user"))
    behind = _places(entries, "call", "result") + _places(entries, "user")[:turns]
    fork = max(behind, default=-1) + 1
    gap = Entry("gap", None, [""])
    return side._replace(entries=[*entries[:fork], gap, *entries[fork:]], fork=fork)


def _places(entries: Sequence[Entry], *kinds: str) -> list[int]:
    return [at for at, entry in enumerate(entries) if entry.kind in kinds]


def _passages(quotes: list[object]) -> Iterator[str]:
    """A quote that runs over several steps is looked for a step at a time."""
    for quote in quotes:
        parts = _SPEAKER.split(quote) if isinstance(quote, str) else []
        yield from filter(None, map(str.strip, parts))


def _entry(step: Step, passages: list[str]) -> Entry:
    text = format_call(step.call) if step.call else step.text
    error = step.call.error if step.call else None
    shown = text[:LONGEST_TEXT]
    parts = highlighted(shown, passages) if passages and step.kind != "system" else [shown]
    left_out = max(len(text) - LONGEST_TEXT, 0)
    aside = step.kind == "system" or (step.kind in ("result", "reasoning") and len(text) > 300)
    folded = aside and len(parts) == 1
    return Entry(step.kind, step.who, parts, left_out, error and error[:LONGEST_TEXT], folded)


def highlighted(text: str, passages: Sequence[str]) -> list[str]:
    """The text cut so that every second part is a passage.

    A model changes case, spacing and punctuation as it copies, so only the words must agree.
    """
    parts, done = [], 0
    for start, end in sorted(filter(None, (_span(text, each) for each in passages))):
        if end > done:
            parts += [text[done : max(start, done)], text[max(start, done) : end]]
            done = end
    return [*parts, text[done:]]


def _span(text: str, passage: str) -> tuple[int, int] | None:
    if (start := text.find(passage)) >= 0:
        return start, start + len(passage)
    words = re.findall(r"\w+", re.sub(r"\\[nrt]", " ", passage).casefold())
    if not words or not all(map(text.casefold().__contains__, words)):
        return None
    places = list(re.finditer(r"\w+", text))
    spaced = f" {' '.join(word[0].casefold() for word in places)} "
    if (at := spaced.find(f" {' '.join(words)} ")) < 0:
        return None
    first = spaced.count(" ", 0, at)
    return places[first].start(), places[first + len(words) - 1].end()
