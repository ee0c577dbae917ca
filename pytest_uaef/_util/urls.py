"""Web addresses: checking one, and keeping its secrets out of messages."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from pytest_uaef.errors import ConfigError


def is_web_address(url: object) -> bool:
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:  # Its message may repeat a password.
        return False


def check_url(url: object, what: str) -> None:
    if not is_web_address(url):
        raise ConfigError(f"{what} is not a URL of the form http(s)://host[:port]/path.")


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
