"""The cassette that the running code belongs to."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_uaef.cassettes.cassette import Cassette

Finder = Callable[[], "Cassette | None"]

# Unset in a thread that was started without its caller's context.
FINDER: ContextVar[Finder | None] = ContextVar("uaef_cassette", default=None)


@contextmanager
def using(finder: Finder) -> Iterator[None]:
    token = FINDER.set(finder)
    try:
        yield
    finally:
        FINDER.reset(token)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Model calls in this block are not the agent's, so no cassette sees them."""
    with using(lambda: None):
        yield


def current() -> Cassette | None:
    finder = FINDER.get()
    return finder() if finder else None


def ignore_in_requests(text: str) -> None:
    """Name a text that is new in every run, such as a session id."""
    if cassette := current():
        cassette.ignore(text)


def with_recorded_time(seconds: float) -> float:
    """Give a turn's latency as if its played-back calls had been sent."""
    cassette = current()
    return cassette.latency(seconds) if cassette else seconds
