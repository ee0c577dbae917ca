"""One call to a remote service, held to a deadline and a size limit."""

import random
import threading
from collections.abc import Callable, Container, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from time import perf_counter, sleep
from typing import Any

from pytest_uaef.errors import describe_exception
from pytest_uaef.models.base import without_addresses

MAX_REPLY_BYTES = 100_000_000

_READ_BYTES = 1 << 16
_FIRST_PAUSE = 0.25
_ATTEMPTS = 8


class CallError(Exception):
    """A failure put in our own words. `status` is that of an HTTP refusal."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Exchange:
    """One call: the pieces that arrived in time, and why it ended early if it did."""

    pieces: list[Any]
    latency: float
    error: str | None = None
    status: int | None = None


def exchange(
    call: Callable[[], Generator[Any, None, None]], seconds: float, retry: Container[int] = ()
) -> Exchange:
    """Make a call, which yields the reply in pieces, and give up on it after `seconds` in all.

    It is made again only after a status in `retry`, which must mean that it was turned away.
    """
    deadline = perf_counter() + seconds
    for attempt in range(_ATTEMPTS):
        result = _attempt(call, deadline, seconds)
        pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
        last = attempt == _ATTEMPTS - 1 or perf_counter() + pause >= deadline
        if result.pieces or result.status not in retry or last:
            break
        sleep(pause)
    return result


def _attempt(
    call: Callable[[], Generator[Any, None, None]], deadline: float, seconds: float
) -> Exchange:
    # Sockets only time out between bytes, so the reading is left to a thread that we can abandon.
    pieces: list[Any] = []
    failures: list[Exception] = []

    def read() -> None:
        size = 0
        try:
            with closing(call()) as stream:
                for piece in stream:
                    size += len(piece if isinstance(piece, bytes) else repr(piece))
                    if size > MAX_REPLY_BYTES:
                        pieces.clear()
                        raise CallError(f"the reply is over {MAX_REPLY_BYTES / 1e6:g} MB")
                    if perf_counter() >= deadline:
                        raise TimeoutError
                    pieces.append(piece)
        except Exception as error:
            failures.append(error)

    started = perf_counter()
    reader = threading.Thread(target=read, name="uaef-call", daemon=True)
    reader.start()
    reader.join(deadline - started)
    unfinished, ended = reader.is_alive(), perf_counter()
    result = Exchange(list(pieces), ended - started)
    if unfinished or (failures and ended >= deadline):
        result.error = f"timed out after {seconds:g} s"
    elif failures:
        result.error, result.status = _explained(failures[0])
    return result


def _explained(error: Exception) -> tuple[str, int | None]:
    if isinstance(error, CallError):
        return str(error), error.status
    from_aws = getattr(error, "response", None)
    details = from_aws.get("ResponseMetadata", {}) if isinstance(from_aws, dict) else {}
    # An object's address would make equal failures look different.
    return without_addresses(describe_exception(error)), details.get("HTTPStatusCode")


def chunks_of(response: Any) -> Iterable[bytes]:
    """The bytes of a urllib3 response as they arrive. Unlike `read`, a cut loses none."""
    return iter(lambda: response.read1(_READ_BYTES, decode_content=True), b"")
