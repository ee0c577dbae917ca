"""`uaef prune`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from pytest_uaef._util.text import pluralize
from pytest_uaef.cli.common import settings_from, write
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import RunHeader
from pytest_uaef.store import Store, open_store
from pytest_uaef.store.appendable import is_appendable

_DAY = 86_400


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("refs", nargs="*", metavar="RUN", help="delete these runs, by name or id")
    add("--keep", metavar="N", type=int, help="spare the newest N runs of each experiment")
    add("--older-than", metavar="DAYS", type=float, help="spare the runs that are younger")
    add("--dry-run", action="store_true", help="only say what would be deleted")


def run(arguments: Namespace) -> None:
    limits = [each for each in (arguments.keep, arguments.older_than) if each is not None]
    if bool(limits) == bool(arguments.refs):
        raise ConfigError("Say what to delete: name runs, or else pass --keep or --older-than.")
    if not all(limit >= 0 for limit in limits):
        raise ConfigError("--keep and --older-than take a number of 0 or more.")
    settings = settings_from(arguments)
    if settings.store == "none":
        raise ConfigError("The store is set to none. Name one with --store.")
    store = open_store(settings)
    chosen = {run.id: run for run in [*map(store.find, arguments.refs), *_old(store, arguments)]}
    baselines, errors = store.baselines(chosen.values())
    if errors:
        raise errors[0]
    done, count = "would delete" if arguments.dry_run else "deleted", 0
    for each in chosen.values():
        gone = each.id not in baselines and (arguments.dry_run or store.delete(each))
        write([f"{done} {each.name}" if gone else f"kept {each.name}, a baseline"])
        count += gone
    write([f"{done} {pluralize(count, 'run')} from {store}"])


def _old(store: Store, arguments: Namespace) -> Iterator[RunHeader]:
    places: Counter[str] = Counter()
    for run in () if arguments.refs else store.listing().runs:
        age = (datetime.now(UTC) - run.created_at).total_seconds() / _DAY
        # These may be in use however old they are, or belong to UAEF itself.
        running = run.status == "incomplete" and age < 1
        if running or is_appendable(run) or (run.evaluation_count and not run.trial_count):
            continue
        places[run.experiment] += 1
        old = places[run.experiment] > (arguments.keep or 0) and age >= (arguments.older_than or 0)
        if old and ("experiment" not in arguments or run.experiment == store.settings.experiment):
            yield run
