"""A store's runs, and which of them a reference means."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from pytest_uaef.errors import RunNotFoundError, StoreError, suggest
from pytest_uaef.models import RunHeader
from pytest_uaef.privacy.ids import format_1_id
from pytest_uaef.settings import Settings
from pytest_uaef.store.appendable import is_appendable
from pytest_uaef.store.git import commit_of
from pytest_uaef.store.names import run_name


class Listing(NamedTuple):
    """`runs` has the newest first. `damaged` holds, by name, the error of each unreadable one."""

    runs: list[RunHeader]
    damaged: dict[str, StoreError]

    @classmethod
    def of(cls, runs: Iterable[RunHeader], damaged: dict[str, StoreError]) -> "Listing":
        return cls(sorted(runs, key=lambda run: run.created_at, reverse=True), damaged)

    @property
    def names(self) -> set[str]:
        return {*(run.name for run in self.runs), *self.damaged}

    def whole(self) -> list[RunHeader]:
        """The runs, for work that must not pass over one that is unreadable."""
        for error in self.damaged.values():
            raise error
        return self.runs

    def find(self, ref: str, settings: Settings, store: object) -> RunHeader:
        """By a name, an id, latest or git:REV."""
        if ref == "latest" or ref.startswith("git:"):
            # The unreadable one may be the newest, and an older one is another answer.
            complete = [
                r
                for r in self.whole()
                if r.experiment == settings.experiment and r.status == "complete"
            ]
            # Results that were added one by one are `latest` only for want of a finished run.
            return _newest(ref, sorted(complete, key=is_appendable), settings, store)
        runs, damaged = self
        matches = [run for run in runs if ref in (run.name, run.id)]
        if not matches and (redacted := run_name(ref, settings)) != ref:
            # A name that was taken got a suffix, and any of those may be the one that is meant.
            alike = re.compile(rf"{re.escape(redacted)}(-\d+)?")
            hashed = format_1_id(ref, settings.pii_patterns)
            matches = [run for run in runs if run.name == hashed]
            matches = matches or [run for run in runs if alike.fullmatch(run.name)]
        if len(matches) > 1:
            ids = " and ".join(run.id for run in matches)
            raise StoreError(f"Several runs in {store} are named {ref!r}. Use an id: {ids}.")
        if matches:
            return matches[0]
        if ref in damaged:
            raise damaged[ref]
        names = [run.name for run in runs]
        hint = suggest(ref, ["baseline", "latest", *names]) if names else "It holds no runs yet."
        raise RunNotFoundError(
            f"No run or file is named {ref!r} in {store}. {hint} `uaef runs` lists them."
        )


def _newest(ref: str, runs: list[RunHeader], settings: Settings, store: object) -> RunHeader:
    wanted = "complete run"
    if ref != "latest":
        commit = commit_of(settings.root, ref.removeprefix("git:"))
        if commit is None:
            raise RunNotFoundError(
                f"{ref}: git knows no such revision in {settings.root}. "
                "In a shallow clone, fetch it first."
            )
        runs = [run for run in runs if run.git_commit == commit and not run.git_dirty]
        wanted += f" of commit {commit[:10]} without uncommitted changes"
    if not runs:
        raise RunNotFoundError(
            f"{ref}: the experiment {settings.experiment!r} has no {wanted} in {store}. "
            "Make one by running pytest, or pick another from `uaef runs`."
        )
    return runs[0]
