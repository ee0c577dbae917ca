"""What the requests share: the store, the runs that were opened lately, and the jobs."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from flask import current_app

from pytest_uaef._util.caching import cached_property
from pytest_uaef.diagnosis.trends import history, trends
from pytest_uaef.errors import ConfigError, RunNotFoundError
from pytest_uaef.models import CaseKey, Run, RunHeader, digest
from pytest_uaef.report.case_list import CaseList
from pytest_uaef.report.content import Report
from pytest_uaef.report.html import sections
from pytest_uaef.report.stored import stored_report
from pytest_uaef.review.queue import ReviewQueue
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from pytest_uaef.store.appendable import is_appendable
from pytest_uaef.store.listing import Listing
from pytest_uaef.web.jobs import Jobs

NO_BASELINE = "none"
_KEPT_OPEN = 4


def without_side_effects(settings: Settings) -> Settings:
    """What a project sets for its builds must not make a click write files or pay a model."""
    return settings.model_copy(update={"report": [], "set_baseline": False, "explain": False})


class Opened:
    """A run's report, with what its pages need. Each part is worked out on first use."""

    def __init__(self, report: Report) -> None:
        self.report = report

    @cached_property
    def sections(self) -> dict[str, Any]:
        return sections(self.report)

    @cached_property
    def cases(self) -> CaseList:
        return CaseList(self.report)

    @cached_property
    def index(self) -> dict[CaseKey, tuple[list[str], list[str]]]:
        """Each case's labels, and the texts that a search looks through."""
        return {
            key: (self.cases.labels(key), [str(key), self.report.cause_of(key), *trials[0].tags])
            for key in self.cases.places
            for trials in [self.cases.trials[key]]
        }

    @cached_property
    def keys(self) -> dict[str, CaseKey]:
        """By their digests, which fit in an address whatever the ids hold."""
        return {digest(key): key for key in self.cases.places}


class Workspace:
    def __init__(self, settings: Settings, given: Mapping[str, Any]) -> None:
        if settings.store == "none":
            raise ConfigError("The page needs a store, not none. Pass --store DIR or --store aws.")
        self.settings, self.given = without_side_effects(settings), given
        self.store = open_store(self.settings)
        self.store.check()
        self.queue, self.jobs = ReviewQueue(self.store), Jobs()
        self.listing = Listing([], {})
        self._lock = threading.RLock()
        self._opened = lru_cache(_KEPT_OPEN)(self._open)

    def refresh(self) -> Listing:
        """Read the store's list anew. If it has changed, the opened runs are forgotten."""
        with self._lock:
            listing = self.store.listing()
            if listing.runs != self.listing.runs:
                self._opened.cache_clear()
            self.listing = listing
            return listing

    def header(self, run_id: str) -> RunHeader:
        """Only an id finds a run. `Store.load` would also take the path of any file."""
        known = any(run.id == run_id for run in self.listing.runs)
        for run in (self.listing if known else self.refresh()).runs:
            if run.id == run_id:
                return run
        raise RunNotFoundError(f"{self.store} holds no run with the id {run_id[:40]!r}.")

    def load(self, run_id: str) -> Run:
        return self.store.open(self.header(run_id))

    def mark(self, run_id: str) -> None:
        with self._lock:
            self.store.mark(self.load(run_id))
            # The earlier baseline may have moved to another folder.
            self._opened.cache_clear()
            self.refresh()

    def opened(self, run_id: str, baseline: str | None, *, fresh: bool = False) -> Opened:
        """`baseline` is an id, `NO_BASELINE`, or None for the one that the run was gated with.

        With `fresh`, a run that may have grown is read again.
        """
        with self._lock:
            header = self.header(run_id)
            if fresh and (is_appendable(header) or header.status == "incomplete"):
                self._opened.cache_clear()
                self.refresh()
            return self._opened(run_id, baseline)

    def _open(self, run_id: str, baseline: str | None) -> Opened:
        run = self.load(run_id)
        if baseline == NO_BASELINE:
            report = Report(run, None, self.settings)
        else:
            chosen = self.load(baseline) if baseline else None
            report, _ = stored_report(run, chosen, self.load, self.settings)
        report.trends = trends(history(report.run, self.listing.runs))
        return Opened(report)


def workspace() -> Workspace:
    found: Workspace = current_app.extensions["workspace"]
    return found
