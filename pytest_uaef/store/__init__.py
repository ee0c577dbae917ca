"""Where runs are kept."""

from os import PathLike, fspath

from pytest_uaef.models import Run
from pytest_uaef.settings import Settings, ambient_settings
from pytest_uaef.store.base import Store
from pytest_uaef.store.local import LocalStore

__all__ = ["RunOrRef", "Store", "as_run", "load_run", "open_store"]

RunOrRef = Run | str | PathLike[str]


def open_store(settings: Settings) -> Store:
    """The store to read from. With "none" nothing is written, but the default folder is read."""
    if settings.store == "aws":
        from pytest_uaef.store.aws.store import AwsStore

        return AwsStore(settings)
    return LocalStore(settings)


def as_run(run: RunOrRef, settings: Settings) -> Run:
    return run if isinstance(run, Run) else open_store(settings).load(fspath(run))


def load_run(
    ref: str | PathLike[str],
    store: str | PathLike[str] | None = None,
    *,
    experiment: str | None = None,
) -> Run:
    """A stored run, by name, id, `latest`, `baseline`, `git:REVISION` or a file's path."""
    settings = ambient_settings(store=store and fspath(store), experiment=experiment)
    return as_run(ref, settings)
