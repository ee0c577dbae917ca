"""The summary's table of metrics."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from pytest_uaef._util.text import pluralize
from pytest_uaef.comparison.pairing import Cases
from pytest_uaef.diagnosis.diagnose import Diagnoses
from pytest_uaef.models import Comparison, MetricComparison, Run
from pytest_uaef.models.dimensions import DIMENSIONS, OVERALL, dimension
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.trial import (
    case_means,
)
from pytest_uaef.report.text import Colour, Line, aligned

TABLE_LINES = 11

COLOURS: dict[str, Colour] = {
    "regression": "red",
    "inconclusive": "yellow",
    "improvement": "green",
}


class _Row(NamedTuple):
    """When the table is too long, the rows of least `interest` are left out."""

    dimension: str | None
    cells: list[str]
    interest: tuple[float, ...]
    colour: Colour | None = None


def score_table(
    run: Run, comparison: Comparison | None, diagnoses: Diagnoses, *, full: bool
) -> list[Line]:
    if comparison and comparison.metric_comparisons:
        return _table(*_comparison_rows(comparison), full)
    return _table(*_run_rows(run, diagnoses.cases), full)


def _table(rows: list[_Row], heading: list[str], full: bool) -> list[Line]:
    def place(row: _Row) -> tuple[int, str]:
        order = [*DIMENSIONS, row.dimension, None]
        return order.index(row.dimension) + (row.dimension is None), row.dimension or ""

    shown = sorted(rows, key=lambda row: row.interest, reverse=True)
    while not full and len(shown) + len({row.dimension for row in shown} - {None}) > TABLE_LINES:
        shown.pop()
    shown.sort(key=lambda row: (place(row), row.cells[0]))
    cells: list[list[str]] = []
    colours: list[Colour | None] = []
    for key, members in groupby(shown, lambda row: row.dimension):
        if key or not cells:
            cells.append([dimension(key).title if key else "", *([] if cells else heading)])
            colours.append("bold")
        for row in members:
            cells.append([f"{' ' if key else ''}{row.cells[0]}", *row.cells[1:]])
            colours.append(row.colour)
    align = "<" + ">" * (len(heading) - 1) + "<<"
    lines = list(map(Line, aligned(cells, align), colours))
    if hidden := len(rows) - len(shown):
        lines.append(Line(f"and {pluralize(hidden, 'more metric')}; -v shows all"))
    return lines


def _run_rows(run: Run, cases: Cases) -> tuple[list[_Row], list[str]]:
    means, infos = case_means(cases.values()), run.metrics
    asked = dict.fromkeys(infos, 0)
    for rules_id, count in Counter(trials[0].rules for trials in cases.values()).items():
        for name in run.rules[rules_id].metrics:
            asked[name] += count
    floors = {name for rules in run.rules.values() for name in rules.floors}
    rows = []
    for name, info in infos.items():
        if values := means.get(name):
            covered = f" {len(values)} of {max(asked[name], len(values))} scored"
            cells = [
                name,
                f" {mean(values):.3f}",
                f" {min(values):.2f}..{max(values):.2f}",
                covered,
            ]
            rows.append(_Row(info.dimension, cells, (name in floors, -mean(values))))
        elif name in floors or (info.named and not run.average_scores):
            cells = [name, "-", "-", f" 0 of {asked[name]} scored"]
            rows.append(_Row(info.dimension, cells, (2,), "yellow"))
    if not run.trials:
        rows = [_Row(None, [name, f" {v:.3f}"], (-v,)) for name, v in run.average_scores.items()]
    if len(rows) > 1 and run.overall_average_score is not None:
        rows.append(_Row(None, [OVERALL, f" {run.overall_average_score:.3f}"], (2,)))
    return rows, ["mean", "range", " cases"]


def _comparison_rows(comparison: Comparison) -> tuple[list[_Row], list[str]]:
    rows = []
    for each in comparison.metric_comparisons:
        interest = (each.is_regression, each.verdict == "inconclusive", abs(each.percent_change))
        cells = [each.metric_name, *figures(each), verdict_of(each)]
        rows.append(_Row(each.dimension, cells, interest, COLOURS.get(each.verdict)))
    names = [comparison.baseline.name, comparison.current.name]
    if max(map(len, names)) > 8 or names[0] == names[1]:
        names = ["before", "after"]
    return rows, [*names, "change", "95% interval"]


def figures(row: MetricComparison) -> list[str]:
    """Both means, the change and its interval."""
    change = "0%" if abs(row.percent_change) < 0.05 else f"{row.percent_change:+.1f}%"
    span = "{:+.2f}..{:+.2f}".format(*row.interval) if row.interval else "-"
    means = [f"{row.baseline_score:.3f}", f"{row.current_score:.3f}"]
    return [*means, change, span if row.worse or row.better else ""]


def verdict_of(row: MetricComparison) -> str:
    if row.is_regression:
        return f"REGRESSION {row.severity}"
    if row.severity:
        return f"{row.severity}, {row.verdict}"
    if row.verdict == "noise":
        return "within noise"
    return "improved" if row.is_improvement else ""
