"""Telling whoever watches that the judge is slow or throttled, and the run has not hung."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from time import monotonic

# At warning level, which Python writes to stderr unless the program arranges otherwise.
LOG = logging.getLogger(__name__)

FIRST_PAUSE = 5.0
LONGEST_PAUSE = 30.0


@dataclass(eq=False)
class Waiting:
    """One request. `setback` is what its last try met, if it is being tried again."""

    since: float
    setback: str | None = None


class Progress:
    """Logs a line now and then. Only time spent waiting counts, so a quick judge says nothing."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[Waiting] = []
        self._answered = self._failed = 0
        self._pause = self._left = FIRST_PAUSE
        self._watched = False

    @contextmanager
    def waiting(self) -> Iterator[Waiting]:
        request, answered = Waiting(monotonic()), False
        with self._changed:
            if not self._watched:
                threading.Thread(target=self._watch, name="uaef-progress", daemon=True).start()
                self._watched = True
            self._waiting.append(request)
        try:
            yield request
            answered = True
        finally:
            with self._changed:
                self._waiting.remove(request)
                self._answered += answered
                self._failed += not answered
                self._changed.notify()

    def _watch(self) -> None:
        with self._changed:
            while self._waiting:
                began = monotonic()
                if self._changed.wait_for(lambda: not self._waiting, self._left):
                    self._left -= monotonic() - began
                else:
                    LOG.warning(self._line())
                    self._pause = self._left = min(2 * self._pause, LONGEST_PAUSE)
            self._watched = False

    def _line(self) -> str:
        setbacks = [request.setback for request in self._waiting if request.setback]
        parts = [
            f"{self._answered:,} answered",
            *([f"{self._failed:,} failed"] if self._failed else []),
            f"{len(self._waiting)} waiting for up to {monotonic() - self._waiting[0].since:.0f} s",
            *(f"{setbacks.count(each)} of them {each}" for each in sorted(set(setbacks))),
        ]
        return f"uaef judge: {', '.join(parts)}"


def quiet_judge() -> ExitStack:
    """Until this is closed, the judge's progress lines go only to handlers that were set up."""
    undo, handler = ExitStack(), logging.NullHandler()
    LOG.addHandler(handler)
    undo.callback(LOG.removeHandler, handler)
    return undo
