"""`uaef copy`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from pytest_uaef.cli.common import REF, add_keep_pii, settings_from, write
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import Run
from pytest_uaef.settings.schema import DEFAULT_FOLDER
from pytest_uaef.store import Store, open_store
from pytest_uaef.store.appendable import snapshot


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("refs", nargs="*", metavar="RUN", help=f"{REF} or folder")
    add("--all", action="store_true", help="every run of the store, or of --experiment")
    add("--to", metavar="DIR|aws", required=True, help="the store to copy to, from --store")
    add("--run", metavar="NAME", help="name the copy")
    add("--set-baseline", action="store_true", help="mark the copy as its experiment's baseline")
    add("--append", action="store_true", help="add the results to the experiment, as persist does")
    add_keep_pii(add)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    # A named table makes AWS the default store, which is no place to copy to itself from.
    if arguments.to == settings.store == "aws" and "store" not in arguments:
        settings = settings.model_copy(update={"store": DEFAULT_FOLDER})
    source = open_store(settings)
    target = open_store(settings_from(Namespace(**vars(arguments) | {"store": arguments.to})))
    if bool(arguments.refs) == arguments.all:
        raise ConfigError("Name the runs to copy, or else pass --all.")
    if arguments.to in ("", "none"):
        raise ConfigError("--to: name a folder, or aws.")
    if (arguments.run or arguments.set_baseline) and (len(arguments.refs) != 1 or arguments.append):
        raise ConfigError("--run and --set-baseline are for one run, copied without --append.")
    target.check()
    runs = map(source.load, arguments.refs) if arguments.refs else _every_run(source, arguments)
    for each in runs:
        write([_copied(snapshot(each), target, arguments)])


def _every_run(source: Store, arguments: Namespace) -> Iterator[Run]:
    """The oldest first, so that their new numbers keep their order."""
    runs = source.listing().whole()
    experiment = source.settings.experiment if "experiment" in arguments else None
    return (source.open(run) for run in runs[::-1] if experiment in (None, run.experiment))


def _copied(run: Run, target: Store, arguments: Namespace) -> str:
    name = run.name
    if arguments.append:
        return f"{name} is now part of {target.append(run).name} in {target}."
    target.put(run, (arguments.run and target.settings.run) or target.name_for_copy(run))
    if arguments.set_baseline:
        target.mark(run)
    marked = ", and marked as the baseline" if arguments.set_baseline else ""
    return f"{name} is stored as {run.name} in {target}{marked}."
