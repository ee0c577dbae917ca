"""One call to a remote service, held to a deadline and a size limit."""

from collections.abc import Callable, Container, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from pytest_uaef._util.http import HttpClient
from pytest_uaef._util.retry import retry
from pytest_uaef._util.threads import DeadlineError, run_with_deadline
from pytest_uaef._util.urls import hidden
from pytest_uaef.errors import describe_exception
from pytest_uaef.models.plain import without_addresses

MAX_REPLY_BYTES = 100_000_000

_READ_BYTES = 1 << 16
_FIRST_PAUSE = 0.25
_ATTEMPTS = 8
_ERROR_SHOWN = 500

# Servers close idle connections, gunicorn after 2 s. A request that crosses the close is lost, and
# we could not tell it from one that the agent got. So older connections are not used again.
_http = HttpClient(max_idle=1)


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
    call: Callable[[], Generator[Any, None, None]], seconds: float, retry_on: Container[int] = ()
) -> Exchange:
    """Make a call, which yields the reply in pieces, and give up on it after `seconds` in all.

    It is made again only after a status in `retry_on`, which must mean that it was turned away.
    """
    deadline = perf_counter() + seconds
    return retry(
        lambda: _attempt(call, deadline, seconds),
        lambda result: (
            isinstance(result, Exchange) and not result.pieces and result.status in retry_on
        ),
        first_pause=_FIRST_PAUSE,
        attempts=_ATTEMPTS,
        seconds=seconds,
    )


def _attempt(
    call: Callable[[], Generator[Any, None, None]], deadline: float, seconds: float
) -> Exchange:
    pieces: list[Any] = []

    def read() -> None:
        size = 0
        with closing(call()) as stream:
            for piece in stream:
                size += len(piece if isinstance(piece, bytes) else repr(piece))
                if size > MAX_REPLY_BYTES:
                    pieces.clear()
                    raise CallError(f"the reply is over {MAX_REPLY_BYTES / 1e6:g} MB")
                if perf_counter() >= deadline:
                    raise DeadlineError
                pieces.append(piece)

    started = perf_counter()
    try:
        # A socket's own timeout only covers the gap between two bytes.
        run_with_deadline(read, deadline - started)
    except Exception as error:
        ended = perf_counter()
        if isinstance(error, DeadlineError) or ended >= deadline:
            return Exchange(list(pieces), ended - started, f"timed out after {seconds:g} s")
        return Exchange(pieces, ended - started, *_explained(error))
    return Exchange(pieces, perf_counter() - started)


def _explained(error: Exception) -> tuple[str, int | None]:
    if isinstance(error, CallError):
        return str(error), error.status
    from_aws = getattr(error, "response", None)
    details = from_aws.get("ResponseMetadata", {}) if isinstance(from_aws, dict) else {}
    # An object's address would make equal failures look different.
    return without_addresses(describe_exception(error)), details.get("HTTPStatusCode")


def request(
    url: str, headers: Mapping[str, str], body: bytes | None, seconds: float, secrets: list[str]
) -> Generator[Any, None, None]:
    """POST the body, or else GET. Yield the content type, and then the reply's bytes."""
    with _http.request(url, headers, body, connect=seconds, read=seconds) as response:
        if not 200 <= response.status < 300:
            raise CallError(_refusal(response, secrets), response.status)
        yield response.headers.get("Content-Type", "")
        yield from chunks_of(response)


def _refusal(response: Any, secrets: list[str]) -> str:
    if target := response.get_redirect_location():
        target = target.partition("?")[0].rpartition("@")[2]
        return f"HTTP {response.status}, a redirect to {target}, which is not followed"
    # Secrets go before the text is cut short, so that no half of one is left.
    text = hidden(response.read(_READ_BYTES).decode("utf-8", "replace"), secrets)
    return f"HTTP {response.status} {' '.join(text.split())[:_ERROR_SHOWN]}".strip()


def chunks_of(response: Any) -> Iterable[bytes]:
    """The bytes of a urllib3 response as they arrive. Unlike `read`, a cut loses none."""
    return iter(lambda: response.read1(_READ_BYTES, decode_content=True), b"")
