"""A short summary for a pull request or a job's page.

Text that is not ours stands only in code, where no link, image, tag or mention is read.
"""

from collections.abc import Iterator
from textwrap import fill

from pytest_uaef._util.text import pluralize, truncate_list
from pytest_uaef.diagnosis.recommendations import recommendations
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.report.content import Report
from pytest_uaef.report.summary import WORST_CASES
from pytest_uaef.report.table import figures, verdict_of
from pytest_uaef.report.text import truncate
from pytest_uaef.report.variants import variant_notes, variant_table

_ROWS, _ITEMS, _COLUMNS = 20, 5, 8


def markdown(report: Report) -> Iterator[str]:
    """Whole blocks, the most important first. In all they fit a GitHub comment."""
    blocks = [_headline, _table, _variants, _causes, _worst, _remarks, _explanation]
    return (text + "\n\n" for block in blocks if (text := "\n".join(block(report)).strip()))


def _plain(text: str, width: int) -> str:
    return truncate(text, width).replace("`", "'")


def _code(text: str, width: int = 300) -> str:
    return f"`{_plain(text, width).strip() or ' '}`"


def table_cell(text: str) -> str:
    # Renderers differ on a bar that follows a backslash, so no bar is left to escape.
    return _code(text.replace("|", "\N{BROKEN BAR}"), 60)


def _listed(texts: list[str], most: int = _ITEMS) -> Iterator[str]:
    return (f"- {text}" for text in truncate_list(list(map(_code, texts)), most))


def _headline(report: Report) -> Iterator[str]:
    yield f"### {report.verdict}: {_code(report.title)}\n"
    if leading := report.diagnoses.leading:
        first = leading.clusters[0]
        yield f"**Leading cause:** {leading.cause(first, _code)} ({leading.extent(first)})\n"
    yield from _listed(report.reasons)


def _table(report: Report) -> Iterator[str]:
    run, comparison = report.run, report.comparison
    if comparison and comparison.metric_comparisons:
        names = table_cell(comparison.baseline.name), table_cell(run.name)
        heading, align = [*names, "Change", "95% interval", "Verdict"], "--:|--:|--:|--:|---|"
        compared = sorted(
            comparison.metric_comparisons,
            key=lambda row: (not row.is_regression, row.percent_change),
        )
        rows = [[table_cell(row.metric_name), *figures(row), verdict_of(row)] for row in compared]
    else:
        heading, align = ["Mean"], "--:|"
        means = sorted(run.average_scores.items(), key=lambda item: item[1])
        if len(means) > 1 and run.overall_average_score is not None:
            means.insert(0, (OVERALL, run.overall_average_score))
        rows = [[table_cell(name), f"{value:.3f}"] for name, value in means]
    if rows:
        yield f"| Metric | {' | '.join(heading)} |\n|---|{align}"
        yield from (f"| {' | '.join(row)} |" for row in rows[:_ROWS])
    if len(rows) > _ROWS:
        yield f"\nAnd {pluralize(len(rows) - _ROWS, 'more metric')}."


def _variants(report: Report) -> Iterator[str]:
    table = variant_table(report.run)
    notes = [line.text for line in variant_notes(report.run, table)]
    if table:
        columns, metrics = table.columns[:_COLUMNS], table.metrics[:_ROWS]
        rows = table.counts(columns)
        for name in metrics:
            cells = zip(table.means(columns, name), table.intervals(columns, name), strict=True)
            shown = (mean if span in ("", "-") else f"{mean} ({span})" for mean, span in cells)
            rows.append([table_cell(name), *shown])
        values = " | ".join(table_cell(column.value) for column in columns)
        yield f"| By {table_cell(table.name)} | {values} |\n|---|{'--:|' * len(columns)}"
        yield from (f"| {' | '.join(row)} |" for row in rows + table.usage(columns))
        yield ""
        notes = [*table.notes(columns, metrics), *table.hidden(columns, metrics), *notes]
    yield from _listed(notes, 2 * _ITEMS)


def _causes(report: Report) -> Iterator[str]:
    for diagnosis in report.ranked_diagnoses:
        found = recommendations(diagnosis, report.infos, _code)
        if clear := [each for each in found if each.cluster.clear][:3]:
            yield f"\n**What to try for the cases that {diagnosis.trouble}**\n"
        for number, (cluster, advice, cases_explained) in enumerate(clear, start=1):
            cause, gain = diagnosis.cause(cluster, _code), pluralize(cases_explained, "case")
            yield f"{number}. {cause[0].upper()}{cause[1:]}. {advice} That could fix about {gain}."


def _worst(report: Report) -> Iterator[str]:
    if report.comparison and report.comparison.fallen:
        yield "**Cases that fell most**\n"
        for case in report.comparison.fallen[:WORST_CASES]:
            fall = f"{case.baseline_score:.2f} to {case.current_score:.2f}"
            change = _code(report.changes(case)[0], 140)
            yield f"- {_code(str(case.key))}, {_code(case.metric_name)} {fall}: {change}"


def _remarks(report: Report) -> Iterator[str]:
    if parts := [change.part for change in report.design_changes]:
        yield f"**Changed in the agent's design:** {', '.join(parts)}\n"
    if report.remarks:
        yield "**Notes**\n"
        warnings_first = sorted(report.remarks, key=lambda line: line.colour is None)
        yield from _listed([line.text for line in warnings_first], 2 * _ITEMS)


def _explanation(report: Report) -> Iterator[str]:
    if (explanation := report.explanation) is None:
        return
    if explanation.problem:
        yield f"**No model's reading:** {_code(explanation.problem)}"
        return
    yield f"**A model's reading** by {_code(explanation.model)}. It may be wrong.\n\n```text"
    for topic, points in explanation.points.items():
        yield from [topic.title()] * bool(points)
        for point in points:
            yield fill(_plain(point, 400), 96, initial_indent="- ", subsequent_indent="  ")
    yield "```"
