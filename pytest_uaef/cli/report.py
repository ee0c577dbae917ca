"""`uaef report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pytest_uaef.cli.common import REF, add_gate_arguments, settings_from, write
from pytest_uaef.report import files
from pytest_uaef.report.stored import stored_report
from pytest_uaef.report.text import Line
from pytest_uaef.session.setup import require_baseline
from pytest_uaef.store import open_store


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("ref", nargs="?", default="latest", metavar="RUN", help=REF)
    add(
        *("-o", "--output"),
        nargs="+",
        action="extend",
        required=True,
        type=Path,
        metavar="FILE",
        help="the suffix picks the format: .html, .md, .csv or .json",
    )
    add("--baseline", metavar="REF", help="default: the run that RUN was gated with")
    add("--explain", action="store_true", default=None, help="add a model's reading of the run")
    add("--judge", metavar="SPEC", help="the model that explains: bedrock:MODEL or openai:MODEL")
    add_gate_arguments(parser)


def run(arguments: Namespace) -> None:
    """The exit status does not tell the run's verdict, so a red run's report can be published."""
    settings = settings_from(arguments)
    for path in arguments.output:
        files.report_format(path)
    store = open_store(settings)
    run = store.load(arguments.ref)
    chosen = store.load(settings.baseline or arguments.baseline) if arguments.baseline else None
    flags = [name for name, value in vars(arguments).items() if value]
    report, problem = stored_report(run, chosen, store.load, settings, flags)
    if report.comparison is None:
        require_baseline(vars(arguments), None, settings)
    notes = [Line(problem, "yellow")] if problem else []
    for path in arguments.output:
        files.write(path, report)
        write([f"wrote {path}"])
    if report.explanation and report.explanation.problem:
        notes.append(Line(f"no model's reading: {report.explanation.problem}", "yellow"))
    write(notes)
