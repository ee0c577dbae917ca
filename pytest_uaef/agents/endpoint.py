"""An agent behind an HTTP endpoint."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

from pytest_uaef._util.urls import check_url, hidden, secrets_in, shown
from pytest_uaef.agents.base import Ask, Reply, Turn
from pytest_uaef.agents.exchange import exchange, request
from pytest_uaef.agents.remote import SESSION_HEADER, RemoteAgent, check_header, request_body
from pytest_uaef.agents.replies import as_reply
from pytest_uaef.errors import ConfigError, suggest

_FIELDS = {"query": "query", "session_id": "session_id", "turn_id": "turn_id", "history": None}


@dataclass(frozen=True, repr=False)
class HttpAgent(RemoteAgent):
    """POSTs `{"query", "session_id", "turn_id"}` as JSON, and reads JSON, SSE or plain text.

    `field_map` gives those fields other keys, with dots for nesting; None leaves one out. Mapping
    "history" sends the earlier turns. `extra` is added to every body. A path that ends in
    /invocations also gets the input as "prompt", unless `field_map` places it.
    """

    url: str
    _: KW_ONLY
    field_map: Mapping[str, str | None] | None = None
    headers: Mapping[str, str] | None = None
    extra: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_url(self.url, "The agent's address")
        for name in ("field_map", "headers", "extra"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise ConfigError(f"HttpAgent: {name} must be a mapping.")
        for name, value in (self.headers or {}).items():
            check_header(name, value)
        for name, key in (self.field_map or {}).items():
            if name not in _FIELDS:
                raise ConfigError(f"field_map has no field {name!r}. {suggest(str(name), _FIELDS)}")
            if not (key is None or (isinstance(key, str) and all(key.split(".")))):
                raise ConfigError(f"field_map: {name} must go to a key such as 'input.text'.")
        keys = sorted(f"{key}." for key in self._fields.values() if key)
        for key, following in pairwise(keys):
            if following.startswith(key):
                raise ConfigError(f"field_map puts two fields at {key[:-1]!r}. Move or drop one.")

    def __repr__(self) -> str:
        return f"HttpAgent({shown(self.url)!r})"

    @property
    def _fields(self) -> dict[str, str | None]:
        chosen = self.field_map or {}
        is_agentcore = urlsplit(self.url).path.rstrip("/").endswith("/invocations")
        also = {"prompt": "prompt"} if is_agentcore and "query" not in chosen else {}
        return {**_FIELDS, **also, **chosen}

    def conversation(self, session_id: str) -> nullcontext[Ask]:
        import_module("urllib3")  # Here, it does not count as the first call's latency.
        return nullcontext(self._ask)

    def without_secrets(self, error: str) -> str:
        return hidden(error, secrets_in(self.url, self.headers or {}))

    def _ask(self, turn: Turn) -> Reply:
        body = request_body(turn, self._fields, self.extra or {})
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            SESSION_HEADER: turn.session_id,
            **(self.headers or {}),
        }
        secrets = secrets_in(self.url, self.headers or {})
        result = exchange(
            lambda: request(self.url, headers, body, self.seconds, secrets), self.seconds
        )
        return as_reply(result, shown(self.url))
