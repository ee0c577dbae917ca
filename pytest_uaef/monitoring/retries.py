"""The monitor's evaluations that wait for a judge or another service to recover."""

from typing import Any, NamedTuple

from pytest_uaef.errors import DamagedError
from pytest_uaef.models import to_json
from pytest_uaef.monitoring.evaluation import Evaluation
from pytest_uaef.store import Store

MOST_TRIES = 11
MOST_WAITING = 10_000


class Retry(NamedTuple):
    tries: int
    due: float


def next_retry(last: Retry | None, waiting: int, now: float) -> Retry | None:
    """At the next poll, then after 1, 3, 7 ... minutes. None if the error is to stand."""
    tries = last.tries + 1 if last else 1
    if tries >= MOST_TRIES or waiting >= MOST_WAITING:
        return None
    return Retry(tries, now + 60 * (2 ** (tries - 1) - 1))


class Unfinished:
    """Each has a redacted document of its own, so the state stays small in a long outage."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder

    def write(self, redacted: dict[str, Any]) -> None:
        self._store.write_document(self._key(redacted["id"]), to_json(redacted))

    def read(self, name: str) -> Evaluation | None:
        """None if it was removed or damaged."""
        try:
            return self._store.read_model(self._key(name), Evaluation, "")
        except DamagedError:
            return None

    def remove(self, name: str) -> None:
        self._store.delete_document(self._key(name))

    def _key(self, name: str) -> str:
        return f"{self._folder}/{name}.json"
