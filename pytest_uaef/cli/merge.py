"""`uaef merge`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from pytest_uaef._util.text import join_truncated
from pytest_uaef.cli.common import (
    REF,
    add_conclusion_arguments,
    print_outcome,
    settings_from,
)
from pytest_uaef.errors import ConfigError, RunNotFoundError
from pytest_uaef.models import Failure, Run
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.setup import require_baseline
from pytest_uaef.session.variants import group_stored
from pytest_uaef.settings import Settings
from pytest_uaef.settings.schema import GATE_SETTINGS
from pytest_uaef.store import Store, open_store
from pytest_uaef.store.format import validate_stored
from pytest_uaef.store.merge import merge_runs
from pytest_uaef.store.redaction import RunRedactor

_INHERITED = (*GATE_SETTINGS, "fail_under")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("refs", nargs="+", metavar="PART", help=REF)
    add("--parts", metavar="N", type=int, help="how many there must be, if they are not shards")
    add("--baseline", metavar="REF", help="the run to compare with (default: that of the parts)")
    add_conclusion_arguments(parser)


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    if arguments.parts not in (None, len(arguments.refs)):
        raise ConfigError(
            f"Nothing was merged: {len(arguments.refs)} of {arguments.parts} parts were given. "
            "Check that every job ran."
        )
    store = open_store(settings)
    store.check()
    parts = [(ref, store.load(ref)) for ref in arguments.refs]
    joined = merge_runs(parts, store.settings)
    if "experiment" in arguments and store.settings.experiment != joined.experiment:
        raise ConfigError(f"The parts belong to the experiment {joined.experiment!r}.")
    settings = _as_the_parts_ran(settings, [part for _, part in parts])
    joined.settings |= settings.model_dump(include=set(_INHERITED))
    group_stored(joined, arguments.by)
    session = EvalSession(settings)
    session.baseline = _baseline(session.store, parts)
    require_baseline(vars(arguments), session.baseline, settings)
    if session.baseline and any(part.baseline_id != session.baseline.id for _, part in parts):
        joined.confirm_cap = 0  # Their extra trials were chosen for another baseline.
    failures = list(_failed_tests(parts, session.redactor))
    return print_outcome(session.check().finish_merged(joined, failures), arguments)


def _as_the_parts_ran(settings: Settings, parts: list[Run]) -> Settings:
    """A limit that was given to pytest holds here too, unless this command is given another."""
    theirs: dict[str, Any] = {k: v for k, v in parts[0].settings.items() if k in _INHERITED}
    ours = {name: getattr(settings, name) for name in settings.model_fields_set}
    floors = sorted(item for part in parts for item in part.settings.get("fail_under", {}).items())
    ours |= {"experiment": parts[0].experiment, "fail_under": dict(floors) | settings.fail_under}
    ours["max_increase"] = theirs.get("max_increase", {}) | settings.max_increase
    return validate_stored(Settings, theirs | ours, f"The settings of {parts[0].name}")


def _baseline(store: Store, parts: list[tuple[str, Run]]) -> Run | None:
    """A baseline that was given to pytest holds here too, unless this command is given another."""
    settings = store.settings
    given = {part.baseline_id: ref for ref, part in parts if part.baseline_id}
    if settings.baseline or settings.gate == "off" or not given:
        return store.baseline(settings.baseline)
    (run_id, ref), *others = given.items()
    hint = "Name one with --baseline, or pass --gate=off."
    if others:
        raise ConfigError(f"{ref} and {others[0][1]} were given different baselines. {hint}")
    try:
        return store.load(run_id)
    except RunNotFoundError:
        raise ConfigError(f"{ref} was given a baseline that is not in {store}. {hint}") from None


def _failed_tests(parts: list[tuple[str, Run]], redactor: RunRedactor) -> Iterator[Failure]:
    """A part's verdict on shares and means is made anew, but a test that failed stays failed."""
    for ref, part in parts:
        if failed := [
            trial.key for trial in redactor.run(part).trials if trial.outcome == "failed"
        ]:
            yield Failure(message=f"tests failed in {ref}: {join_truncated(failed)}")
        elif part.other_tests_failed:
            yield Failure(message=f"tests failed in {ref}; its own log names them")
