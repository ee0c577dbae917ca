"""`uaef show`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from pytest_uaef._util.text import truncate_list
from pytest_uaef.cli.common import REF, add_by, add_verbose, settings_from, terminal_width, write
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.models import Run, Trial
from pytest_uaef.report.summary import summary, title
from pytest_uaef.report.text import MORE, Line, short_commit, truncate
from pytest_uaef.report.transcript import trial_lines
from pytest_uaef.session.variants import group_stored
from pytest_uaef.store import open_store

_FAULTS_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ref", nargs="?", default="latest", metavar="RUN", help=REF)
    parser.add_argument("case", nargs="?", metavar="CASE", help="a case id, or test[id]")
    add_by(parser)
    add_verbose(parser)


def run(arguments: Namespace) -> None:
    run = open_store(settings_from(arguments)).load(arguments.ref)
    if arguments.case is None:
        group_stored(run, arguments.by)
        write(_overview(run, arguments.verbose))
        return
    if arguments.by:
        raise ConfigError("--by groups a whole run. Leave out the case, or --by.")
    names = [
        {trial.case_id, str(trial.key), trial.nodeid, trial.nodeid.partition("::")[2]}
        for trial in run.trials
    ]
    chosen = [
        trial for trial, known in zip(run.trials, names, strict=True) if arguments.case in known
    ]
    if not chosen:
        hint = suggest(arguments.case, (trial.case_id or str(trial.key) for trial in run.trials))
        raise ConfigError(f"{run.name} has no case {arguments.case!r}. {hint}")
    for trial in chosen:
        write(trial_lines(run, trial, full=arguments.verbose))


def _overview(run: Run, verbose: bool) -> Iterator[Line]:
    width, design = terminal_width(), run.agent_design
    yield Line(title(run), "bold")
    yield Line(f"experiment {run.experiment}, id {run.id}, commit {short_commit(run)}")
    if about := list(filter(None, [design.framework, design.model, ", ".join(design.tools)])):
        yield Line(truncate(f"agent: {'; '.join(about)}", 2 * width))
    yield from summary(run, width=width, full=True)
    faults = [f"{trial.key}: {_why(trial)}" for trial in run.trials if trial.has_failed]
    for text in truncate_list(faults, None if verbose else _FAULTS_SHOWN, MORE):
        yield Line(truncate(text, 2 * width), "red")


def _why(trial: Trial) -> str:
    return trial.error or (f"missed {', '.join(trial.missed)}" if trial.missed else "failed")
