"""The table with a column for each variant, and the line that names variants which have none."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.comparison.variants import Column, Variants, blended_names
from pytest_uaef.models import Run
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.trial import Quantity
from pytest_uaef.privacy.ids import REDACTED
from pytest_uaef.report.text import Line, aligned, truncate

# The lines that the table of scores and this one may take together.
_SCREEN = 20
_VALUE_WIDTH, _NAME_WIDTH, _INTERVAL_WIDTH = 24, 30, 12

_USAGE: dict[Quantity, tuple[str, Callable[[list[float]], str]]] = {
    "cost": (
        "cost per trial",
        lambda values: _dollars(mean(values)),
    ),
    "tokens": ("tokens per trial", lambda values: f"{mean(values):,.0f}"),
    "latency": ("median latency", lambda values: f"{median(values):.2f} s"),
}


class VariantTable:
    """The cells of the table, whatever its format. A row is its label, then a cell a column."""

    def __init__(self, run: Run, name: str) -> None:
        self.variants = Variants(run.trials, name)
        self.name, self.columns = name, self.variants.columns
        floors = {each for rules in run.rules.values() for each in rules.floors}
        scored = {each for column in self.columns for each in column.scores}
        names = sorted(scored & run.metrics.keys())
        names += [OVERALL] if len(names) > 1 and OVERALL in scored else []
        # Those with a floor come first, and then those in which the variants differ most.
        self.metrics = sorted(names, key=lambda each: (each not in floors, -self._spread(each)))

    def _spread(self, metric: str) -> float:
        means = [value for column in self.columns if (value := column.mean(metric)) is not None]
        return max(means) - min(means)

    def counts(self, columns: Sequence[Column]) -> list[list[str]]:
        errors = [sum(trial.outcome == "error" for trial in each.trials) for each in columns]
        rows = [["cases", *(str(len(each.cases)) for each in columns)]]
        return rows + [["errors", *map(str, errors)]] * any(errors)

    def means(self, columns: Sequence[Column], metric: str) -> list[str]:
        return ["-" if (value := each.mean(metric)) is None else f"{value:.3f}" for each in columns]

    def intervals(self, columns: Sequence[Column], metric: str) -> list[str]:
        """`columns` start with the first, which has no interval."""
        spans = (self.variants.difference(each, metric).interval for each in columns[1:])
        return ["", *("{:+.2f}..{:+.2f}".format(*span) if span else "-" for span in spans)]

    def usage(self, columns: Sequence[Column]) -> list[list[str]]:
        rows = [[_USAGE[q][0], *(_used(each, q) for each in columns)] for q in _USAGE]
        return rows[:1] + [row for row in rows[1:] if set(row[1:]) != {"unknown"}]

    def notes(self, columns: Sequence[Column], metrics: Sequence[str]) -> Iterator[str]:
        """How to read the intervals of these columns, and what the columns leave out."""
        found = (self.variants.difference(c, metric) for c in columns[1:] for metric in metrics)
        if pairs := {each.pairs for each in found if each.interval}:
            counts = sorted(pairs - {0})
            cases = " to ".join(map(str, dict.fromkeys(counts[:1] + counts[-1:])))
            kinds = [f"paired on {cases} cases"] * bool(counts) + ["unpaired"] * (0 in pairs)
            first = truncate(columns[0].value, _VALUE_WIDTH)
            yield f"95% intervals: the difference from {first}, {' or '.join(kinds)}"
        if left_out := self.variants.left_out:
            yield f"left out: {pluralize(left_out, 'case')} with no {self.name}"
        # Values that are redacted before the run are numbered, and so stay apart.
        if any(REDACTED in each.value and "~" not in each.value for each in columns):
            yield "values that read alike once redacted share a column"

    def hidden(self, columns: Sequence[Column], metrics: Sequence[str]) -> Iterator[str]:
        counts = len(self.columns) - len(columns), len(self.metrics) - len(metrics)
        nouns = zip(counts, ("more value", "more metric"), strict=True)
        if more := [pluralize(count, noun) for count, noun in nouns if count]:
            yield f"and {' and '.join(more)}"


def _dollars(amount: float) -> str:
    return f"${amount:.6f}" if 0 < amount < 0.001 else f"${amount:.4f}"


def _used(column: Column, quantity: Quantity) -> str:
    values = [trial.usage[quantity] for trial in column.trials if quantity in trial.usage]
    if not values:
        return "unknown"
    known = f" ({len(values)} of {len(column.trials)})" if len(values) < len(column.trials) else ""
    return _USAGE[quantity][1](values) + known


def variant_table(run: Run) -> VariantTable | None:
    """The table that the run's setting `by` asks for, if any case has a value."""
    table = VariantTable(run, name) if (name := run.settings.get("by")) else None
    return table if table and table.columns else None


def variant_notes(run: Run, table: VariantTable | None) -> list[Line]:
    """Name the variants that share a mean, and a `by` that no case has."""
    by, lines = run.settings.get("by"), []
    if by and table is None:
        lines.append(Line(f"by={by}: no case of this run has such a value", "yellow"))
    if names := blended_names(run.trials, by if table else None):
        blends = "; ".join(_blend(run, name) for name in names[:2])
        more = f" and {pluralize(len(names) - 2, 'more parameter')}" if names[2:] else ""
        name = shlex.quote(names[0])
        hint = f"--uaef-by={name} or `uaef show --by={name}` compares them"
        lines.append(Line(f"the means blend {blends}{more}; {hint}", "yellow"))
    return lines


def _blend(run: Run, name: str) -> str:
    values = [truncate(each.value, _VALUE_WIDTH) for each in Variants(run.trials, name).columns]
    return f"{name} ({join_truncated(values)})"


def variant_lines(run: Run, *, width: int, full: bool, above: int) -> list[Line]:
    """The table and its notes for a terminal, where `above` lines of the screen are taken."""
    table = variant_table(run)
    notes = variant_notes(run, table)
    if table is None:
        return notes
    blocks = list(_blocks(table, width))
    columns, metrics = table.columns if full else blocks[0], table.metrics
    if not full:
        fixed = len([*table.counts(columns), *table.usage(columns), *notes]) + 3
        metrics = metrics[: max((_SCREEN - above - fixed) // 2, 1)]
    lines = [
        line for block in blocks[: None if full else 1] for line in _block(table, block, metrics)
    ]
    lines += map(Line, table.notes(columns, metrics))
    lines += (Line(f"{text}; -v shows all") for text in table.hidden(columns, metrics))
    return lines + notes


def _blocks(table: VariantTable, width: int) -> Iterator[list[Column]]:
    """As many columns as fit the width. Each block starts with the first column."""

    def room(column: Column, least: int) -> int:
        cells = [truncate(column.value, _VALUE_WIDTH), *(row[1] for row in table.usage([column]))]
        return max(least, *map(len, cells)) + 2

    labels = [f"by {table.name}", *table.metrics, *(label for label, _ in _USAGE.values())]
    first, *others = table.columns
    free = width - min(max(map(len, labels)), _NAME_WIDTH) - 1 - room(first, len("unknown"))
    block, used = [first], 0
    for column in others:
        needed = room(column, _INTERVAL_WIDTH)
        if used and used + needed > free:
            yield block
            block, used = [first], 0
        block.append(column)
        used += needed
    yield block


def _block(table: VariantTable, columns: list[Column], metrics: Sequence[str]) -> list[Line]:
    rows = table.counts(columns)
    for metric in metrics:
        rows.append([truncate(metric, _NAME_WIDTH), *table.means(columns, metric)])
        rows += [[" 95% interval", *table.intervals(columns, metric)]] if columns[1:] else []
    values = (f" {truncate(each.value, _VALUE_WIDTH)}" for each in columns)
    heading = [truncate(f"by {table.name}", _NAME_WIDTH), *values]
    indented = ([f" {cell}" for cell in row] for row in rows + table.usage(columns))
    first, *rest = aligned([heading, *indented], "<" + ">" * len(columns))
    return [Line(first, "bold"), *map(Line, rest)]
