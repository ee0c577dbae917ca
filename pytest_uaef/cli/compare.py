"""`uaef compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from math import inf

from pytest_uaef.cli.common import (
    REF,
    add_gate_arguments,
    add_verbose,
    settings_from,
    terminal_width,
    write,
)
from pytest_uaef.comparison.compare import compare
from pytest_uaef.models import Comparison, Run
from pytest_uaef.models.usage import QUANTITIES
from pytest_uaef.report.stored import as_gated
from pytest_uaef.report.summary import summary, title, verdict
from pytest_uaef.report.text import Line, aligned
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from pytest_uaef.store.redaction import RunRedactor


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="BASELINE", help=REF)
    parser.add_argument(
        "refs", nargs="*", default=["latest"], metavar="RUN", help="default: latest"
    )
    add_gate_arguments(parser)
    add_verbose(parser)


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    store, width = open_store(settings), terminal_width()
    loaded = map(store.load, [arguments.before, *arguments.refs])
    baseline, *runs = map(RunRedactor(settings).run, loaded)
    comparisons = [compare(baseline, run, _gate_of(run, baseline, settings)) for run in runs]
    for each in comparisons:
        write([Line(title(each.current, each), "bold")])
        write(summary(each.current, each, width=width, full=arguments.verbose))
        write(verdict(each, [], each.failures, width=width, full=True))
        write([""] if len(comparisons) > 1 else [])
    if len(comparisons) > 1:
        write(aligned(_side_by_side(comparisons), "<" + ">" * len(comparisons)))
    return 0 if all(each.passed for each in comparisons) else 1


def _gate_of(run: Run, baseline: Run, settings: Settings) -> Settings:
    """Against its own baseline a run keeps its own limits, unless others are set or it had none."""
    if run.baseline_id != baseline.id or run.settings.get("gate") == "off":
        return settings
    return as_gated(run, settings, settings.model_fields_set)


def _side_by_side(comparisons: list[Comparison]) -> Iterator[list[str]]:
    changes = [
        {row.metric_name: f"{row.percent_change:+.1f}%" for row in each.metric_comparisons}
        for each in comparisons
    ]
    yield [f"against {comparisons[0].baseline.name}", *(f" {c.current.name}" for c in comparisons)]
    for name in dict.fromkeys(name for change in changes for name in change):
        yield [name, *(f" {change.get(name, '-')}" for change in changes)]
    spent = [{row.quantity: row.percent_change for row in each.usage} for each in comparisons]
    for quantity in QUANTITIES:
        rises = [each.get(quantity) for each in spent]
        if any(rise is not None for rise in rises):
            yield [f"mean {quantity}", *(f" {_rise(rise)}" for rise in rises)]
    yield ["gate", *(" passed" if each.passed else " FAILED" for each in comparisons)]


def _rise(percent: float | None) -> str:
    return "-" if percent is None else "from 0" if percent == inf else f"{percent:+.1f}%"
