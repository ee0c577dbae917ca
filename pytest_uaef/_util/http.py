"""The package's one HTTP client. urllib3 is imported only when it is used."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import Any
from urllib.parse import SplitResult, urlsplit

from pytest_uaef._util.urls import login, shown, without_login

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HttpClient:
    """Sends a request at most once, and follows no redirect.

    A connection is used again only if it has been idle for at most `max_idle` seconds.
    """

    def __init__(self, max_idle: float = float("inf")) -> None:
        self.max_idle = max_idle
        self._idle: dict[tuple[str, str], list[tuple[float, Any]]] = defaultdict(list)
        self._lock = threading.Lock()

    @contextmanager
    def request(
        self, url: str, headers: Mapping[str, str], body: bytes | None, connect: float, read: float
    ) -> Iterator[Any]:
        """POST the body, or else GET, and give urllib3's response. Read it to its end, or raise.

        `connect` and `read` are the socket's timeouts, in seconds.
        """
        import urllib3

        parts = urlsplit(url)
        sent = urllib3.HTTPHeaderDict(login(parts))
        sent.update(headers)
        # A pool serves one request at a time, so the age of its connection is known.
        with self._lock:
            idle = self._idle[parts.scheme, parts.netloc]
            while idle and monotonic() - idle[0][0] > self.max_idle:
                idle.pop(0)[1].clear()
            pool = idle.pop()[1] if idle else None
        pool = pool or new_pool(parts)
        try:
            with pool.urlopen(
                "GET" if body is None else "POST",
                without_login(parts).geturl(),
                body=body,
                headers=sent,
                timeout=urllib3.Timeout(connect=connect, read=read),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                yield response
                response.release_conn()
        except BaseException:
            pool.clear()
            raise
        with self._lock:
            idle.append((monotonic(), pool))


def new_pool(parts: SplitResult) -> Any:
    """Make a urllib3 pool, through the environment's proxy unless the host is this machine."""
    import urllib3

    options = {"ssl_context": _tls()} if parts.scheme == "https" else {}
    if (proxy := _proxy_for(parts)) is None:
        return urllib3.PoolManager(**options)
    headers = login(urlsplit(proxy), "Proxy-Authorization")
    return urllib3.ProxyManager(shown(proxy), proxy_headers=headers, **options)


def _proxy_for(parts: SplitResult) -> str | None:
    if parts.hostname in _LOOPBACK:
        return None
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.hostname or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _tls() -> Any:
    """Load the system's certificates, which is slow, once for all connections."""
    import ssl

    return ssl.create_default_context()
