"""Web addresses: checking one, keeping its secrets out of messages, and connecting to it."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_web_address(url: object) -> bool:
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:  # Its message may repeat a password.
        return False


def without_login(parts: SplitResult) -> SplitResult:
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="")


def shown(url: str) -> str:
    """The URL without its password and query."""
    return without_login(urlsplit(url))._replace(query="").geturl()


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def login(parts: SplitResult, header: str = "Authorization") -> dict[str, str]:
    """The header for the user and the password in a URL, if it has them."""
    if parts.username is None:
        return {}
    return {header: basic(unquote(parts.username), unquote(parts.password or ""))}


def secrets_in(url: str, headers: Mapping[str, str]) -> list[str]:
    parts = urlsplit(url)
    values = [parts.password or "", *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    return [*headers.values(), *login(parts).values(), *values, *map(unquote, values)]


def hidden(text: str, secrets: Iterable[str], shortest: int = 7) -> str:
    """The text without any word of the secrets that is long enough to be a credential."""
    words = {word for secret in secrets for word in secret.split() if len(word) >= shortest}
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "***")
    return text


def connections_to(parts: SplitResult, **options: Any) -> Any:
    """A urllib3 pool, through the environment's proxy unless the host is this machine."""
    import urllib3

    options |= {"ssl_context": _tls()} if parts.scheme == "https" else {}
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
    """Loading the system's certificates is slow, so all connections share them."""
    import ssl

    return ssl.create_default_context()
