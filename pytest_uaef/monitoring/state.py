"""All that a monitor remembers. It is one document, so it changes whole or not at all."""

from typing import Any

from pydantic import Field

from pytest_uaef.models import Model, to_json
from pytest_uaef.monitoring.alerts import Window
from pytest_uaef.monitoring.buffer import Progress
from pytest_uaef.monitoring.cloudwatch import Backlog
from pytest_uaef.monitoring.retries import Retry
from pytest_uaef.report.text import Line
from pytest_uaef.store import Store


class FileCursor(Model):
    """How far a file is consumed. Its `key` outlives a change of name.

    `stamp` stands for its size and time when nothing in it was left. `head`, and `tail` just before
    `length`, recognise its content. A line file is consumed up to `offset`, and any other as far
    as its `units` say.
    """

    key: str
    stamp: str = ""
    head: str = ""
    tail: str = ""
    length: int = 0
    offset: int = 0
    line: int = 0
    units: list[str] = Field(default_factory=list)
    gone_since: float | None = None

    @property
    def is_unredacted(self) -> bool:
        """Tell whether it is from an older state, whose shorter digests are of the raw bytes."""
        return len(self.head) == 12


class LogCursor(Model):
    """Log records have been read `until` a time. Those from `start` on are read again."""

    start: float = 0
    until: float | None = None


class State(Model):
    """`outbox` holds the redacted evaluations that are counted but may not be stored yet.

    Those that are in `retries` are unfinished. `retried` names documents that are no longer needed.
    """

    progress: Progress = Field(default_factory=Progress)
    files: dict[str, FileCursor] = Field(default_factory=dict)
    logs: LogCursor = Field(default_factory=LogCursor)
    windows: dict[str, Window] = Field(default_factory=dict)
    outbox: list[Any] = Field(default_factory=list)
    retries: dict[str, Retry] = Field(default_factory=dict)
    retried: list[str] = Field(default_factory=list)
    notices: list[Line] = Field(default_factory=list)
    backlog: Backlog = Field(default_factory=Backlog)


class Checkpoint:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self._saved: str | None = None

    def load(self) -> State:
        hint = "Restore it, or delete it to read the source again from the start."
        state = self._store.read_model(self._key, State, hint)
        self._saved = _text(state) if state else None
        return state or State()

    def save(self, state: State) -> None:
        if (text := _text(state)) != self._saved:
            self._store.write_document(self._key, text)
            self._saved = text


def _text(state: State) -> str:
    return to_json(state.model_dump(exclude_defaults=True))
