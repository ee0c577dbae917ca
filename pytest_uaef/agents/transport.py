"""One HTTP request, sent at most once, over a connection that is known to be fresh."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any
from urllib.parse import SplitResult, urlsplit

from pytest_uaef._util.urls import connections_to, hidden, is_web_address, login, without_login
from pytest_uaef.agents.exchange import CallError, chunks_of
from pytest_uaef.errors import ConfigError

# Servers close idle connections, gunicorn after 2 s. A request that crosses the close is lost, and
# we could not tell it from one that the agent got. So older connections are not used again.
_IDLE_SECONDS = 1.0
_ERROR_BYTES = 1 << 16
_ERROR_SHOWN = 500

_idle: dict[tuple[str, str], list[tuple[float, Any]]] = defaultdict(list)
_idle_lock = threading.Lock()


def check_url(url: object, what: str) -> None:
    if not is_web_address(url):
        raise ConfigError(f"{what} is not a URL of the form http(s)://host[:port]/path.")


def request(
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    seconds: float,
    secrets: list[str],
) -> Generator[Any, None, None]:
    """POST the body, or else GET. Yields the content type, and then the reply's bytes."""
    import urllib3

    parts = urlsplit(url)
    sent = urllib3.HTTPHeaderDict(login(parts))
    sent.update(headers)
    with _connection(parts) as connection:
        response = connection.urlopen(
            "GET" if body is None else "POST",
            without_login(parts).geturl(),
            body=body,
            headers=sent,
            timeout=seconds,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        try:
            if not 200 <= response.status < 300:
                raise CallError(_refusal(response, secrets), response.status)
            yield response.headers.get("Content-Type", "")
            yield from chunks_of(response)
        except BaseException:
            response.close()
            raise
        response.release_conn()


def _refusal(response: Any, secrets: list[str]) -> str:
    if target := response.get_redirect_location():
        target = target.partition("?")[0].rpartition("@")[2]
        return f"HTTP {response.status}, a redirect to {target}, which is not followed"
    # Secrets go before the text is cut short, so that no half of one is left.
    text = hidden(response.read(_ERROR_BYTES).decode("utf-8", "replace"), secrets)
    return f"HTTP {response.status} {' '.join(text.split())[:_ERROR_SHOWN]}".strip()


@contextmanager
def _connection(parts: SplitResult) -> Iterator[Any]:
    """A pool of one connection, for this call alone. After a failure it is not kept."""
    with _idle_lock:
        idle = _idle[parts.scheme, parts.netloc]
        while idle and monotonic() - idle[0][0] > _IDLE_SECONDS:
            idle.pop(0)[1].clear()
        pool = idle.pop()[1] if idle else None
    pool = pool or connections_to(parts)
    try:
        yield pool
    except BaseException:
        pool.clear()
        raise
    with _idle_lock:
        idle.append((monotonic(), pool))
