"""Whether a session ran all of its tests."""

from contextlib import suppress
from fnmatch import fnmatch

import pytest

from pytest_uaef.errors import StoreError
from pytest_uaef.models import Run
from pytest_uaef.models.run import CUT_SHORT, REPLAYED, Status
from pytest_uaef.plugin.activation import LazyPlugin
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.judges import JUDGE_STOPPED

DESELECTED = "some of its tests were deselected"


def status_of(
    session: pytest.Session, plugin: LazyPlugin, context: Context, *, stopped: bool
) -> tuple[Status, str | None]:
    config = session.config
    most = config.getoption("maxfail", 0)
    if plugin.crashed:
        return "incomplete", f"a worker crashed in {plugin.crashed[0]}"
    if plugin.uncollected:
        return "incomplete", f"{plugin.uncollected[0]} could not be collected"
    if stopped and most and session.testsfailed >= most:
        return "narrowed", CUT_SHORT
    if stopped and session.shouldfail == JUDGE_STOPPED:
        return "incomplete", "the judge could not go on"
    if stopped:
        return "incomplete", "it was interrupted"
    replay = f"{REPLAYED} {context.replayed.name} again" if context.replayed else None
    if reason := _narrowing(context) or (DESELECTED if plugin.deselected else None):
        return "narrowed", f"{reason}, and {replay}" if replay else reason
    if replay:
        return "replayed", replay
    if context.settings.shard:
        return "partial", f"it is shard {context.settings.shard}; `uaef merge` decides the gate"
    return "complete", None


def _narrowing(context: Context) -> str | None:
    if context.config.getoption("lf", False):
        return "--lf chose its tests"
    if any("::" in argument for argument in context.config.args):
        return "its tests were chosen by id"
    left_out = _file_left_out(context)
    return left_out and f"it left out {left_out}"


def _file_left_out(context: Context) -> str | None:
    """A test file of the reference run that still exists, but that pytest was not pointed at."""
    config = context.config
    here = config.invocation_params.dir
    given, ignored = (
        [(here / p).resolve() for p in paths or ()] for paths in (config.args, config.option.ignore)
    )
    globs = [str(here / glob) for glob in config.option.ignore_glob or ()]
    if config.option.pyargs or (config.rootpath.resolve() in given and not (ignored or globs)):
        return None
    reference = _reference(context)
    for name in sorted(files_of(reference) if reference else ()):
        file = (config.rootpath / name).resolve()
        places = (file, *file.parents)
        excluded = any(p in ignored or any(fnmatch(str(p), glob) for glob in globs) for p in places)
        if file.is_file() and (excluded or not any(place in given for place in places)):
            return name
    return None


def _reference(context: Context) -> Run | None:
    """The run that shows what the whole suite is."""
    if context.baseline or context.settings.store == "none":
        return context.baseline
    for ref in ("baseline", "latest"):
        with suppress(StoreError):
            return context.store.load(ref)
    return None


def files_of(run: Run) -> set[str]:
    return {trial.test.partition("::")[0] for trial in run.trials}
