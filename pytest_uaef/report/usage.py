"""The agent's dollars, tokens and latency in a few lines, and what changed in its design."""

from collections.abc import Iterable, Iterator
from math import inf
from typing import Literal

from pytest_uaef.models import Comparison, Run
from pytest_uaef.models.trial import by_case
from pytest_uaef.models.usage import (
    QUANTITIES,
    UsageComparison,
    UsageFigures,
    fill_usage,
    format_amount,
    known_values,
)
from pytest_uaef.report.text import Line, truncate
from pytest_uaef.store.serialize import strip_trace_text

_LABEL = "per agent run: "


def usage_lines(run: Run, comparison: Comparison | None) -> Iterator[Line]:
    """At most three lines. A quantity that neither run knows is left out."""
    if comparison is None or not comparison.shared_cases:
        lines = [_joined(_alone(run))]
    else:
        known = [row for row in comparison.usage if row.baseline or row.current]
        lines = [
            _joined(_compared(row, comparison.shared_cases) for row in rows)
            for rows in (
                [row for row in known if row.quantity != "latency"],
                [row for row in known if row.quantity == "latency"],
            )
        ]
    lines = list(filter(None, lines))
    lines[:1] = [_LABEL + text for text in lines[:1]]
    if comparison and (changed := _joined(_design_changes(comparison.baseline, run))):
        lines[1:] = ["; ".join([*lines[1:], f"changed: {changed}"])]
    yield from map(Line, lines)
    rows = comparison.usage if comparison else []
    if doubts := [row.describe_rise() for row in rows if row.verdict == "inconclusive"]:
        more = f" (and {len(doubts) - 1} more)" if doubts[1:] else ""
        hint = "it may be noise; more cases or repeats would tell"
        yield Line(f"in doubt: {doubts[0]}{more}: {hint}", "yellow")


def _joined(parts: Iterable[str]) -> str:
    return ", ".join(parts)


def _alone(run: Run) -> Iterator[str]:
    fill_usage(run)
    cases = by_case(run.trials).values()
    for quantity in QUANTITIES:
        if figures := UsageFigures.of(known_values(trials, quantity) for trials in cases):
            text = format_amount(quantity, figures.mean)
            if quantity == "latency":
                median, p95 = (format_amount(quantity, v) for v in (figures.median, figures.p95))
                text = f"median {median}, p95 {p95}"
            some = f" ({figures.cases} of {len(cases)} cases)" * (figures.cases < len(cases))
            yield f"{quantity} {text}{some}"


def _compared(row: UsageComparison, shared: int) -> str:
    def change(figure: Literal["mean", "median", "p95"]) -> str:
        return " -> ".join(
            format_amount(row.quantity, getattr(side, figure)) if side else "unknown"
            for side in (row.baseline, row.current)
        )

    notes = []
    if row.quantity == "latency":
        text = f"median {change('median')}, p95 {change('p95')}"
    else:
        text = change("mean")
        if (percent := row.percent_change) is not None and percent < inf:
            notes.append(f"{percent:+,.0f}%" if round(percent) else "0%")
    if not row.cases and row.baseline and row.current:
        notes.append("on different cases")
    elif (cases := max(side.cases for side in (row.baseline, row.current) if side)) < shared:
        notes.append(f"{cases} of {shared} cases")
    if row.first_trials_only:
        notes.append("first trials")
    return f"{row.quantity} {text}{f' ({_joined(notes)})' if notes else ''}"


def _design_changes(baseline: Run, current: Run) -> Iterator[str]:
    """Only what both runs recorded can be known to have changed."""
    # An encrypted run keeps only a digest of its prompt, so both are compared in that form.
    old, new = (strip_trace_text(run).agent_design for run in (baseline, current))
    if old.model and new.model and old.model != new.model:
        yield f"model {truncate(old.model, 50)} -> {truncate(new.model, 50)}"
    if old.system_prompt and new.system_prompt and old.system_prompt != new.system_prompt:
        yield "system prompt"
