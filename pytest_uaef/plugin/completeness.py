"""Whether a session ran all of its tests."""

from contextlib import suppress
from fnmatch import fnmatch

import pytest

from pytest_uaef.errors import StoreError
from pytest_uaef.models import Run
from pytest_uaef.plugin.activation import LazyPlugin
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.judges import JUDGE_STOPPED
from pytest_uaef.session.eval_session import COMPLETE, RunStatus


def status_of(
    session: pytest.Session, plugin: LazyPlugin, context: Context, *, stopped: bool
) -> RunStatus:
    most = session.config.getoption("maxfail", 0)
    if plugin.crashed:
        test = plugin.crashed[0].partition("[")[0]  # Only the worker could redact its case's id.
        return RunStatus("incomplete", "worker_crashed", f"a worker crashed in {test}")
    if plugin.uncollected:
        reason = f"{plugin.uncollected[0]} could not be collected"
        return RunStatus("incomplete", "collection_error", reason)
    if stopped and most and session.testsfailed >= most:
        return RunStatus("narrowed", "max_failures", "-x or --maxfail stopped it")
    if stopped and session.shouldfail == JUDGE_STOPPED:
        return RunStatus("incomplete", "judge_stopped", "the judge could not go on")
    if stopped:
        return RunStatus("incomplete", "interrupted", "it was interrupted")
    replay = f"it scored the traces of {context.replayed.name} again" if context.replayed else None
    if narrowed := _narrowing(plugin, context):
        return narrowed._replace(reason=f"{narrowed.reason}, and {replay}") if replay else narrowed
    if replay:
        return RunStatus("replayed", "replay", replay)
    if shard := context.settings.shard:
        return RunStatus("partial", "shard", f"it is shard {shard}; `uaef merge` decides the gate")
    return COMPLETE


def _narrowing(plugin: LazyPlugin, context: Context) -> RunStatus | None:
    if context.config.getoption("lf", False):
        return RunStatus("narrowed", "last_failed", "--lf chose its tests")
    if any("::" in argument for argument in context.config.args):
        return RunStatus("narrowed", "chosen_by_id", "its tests were chosen by id")
    if left_out := _file_left_out(context):
        return RunStatus("narrowed", "file_left_out", f"it left out {left_out}")
    if plugin.deselected:
        return RunStatus("narrowed", "deselected", "some of its tests were deselected")
    return None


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
