"""What remote agents share: their timeout, and what they are sent."""

import math
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pytest_uaef.agents.base import Agent, Turn
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import to_json, to_plain
from pytest_uaef.settings import Settings, ambient_settings
from pytest_uaef.settings.schema import AGENT_TIMEOUT

SESSION_HEADER = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


@dataclass(frozen=True)
class RemoteAgent(Agent):
    """`timeout` is the seconds that one turn may take in all; by default, `agent_timeout`."""

    has_own_deadline = True

    timeout: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        seconds = self.timeout
        if seconds is not None and not (type(seconds) in (int, float) and 0 < seconds < math.inf):
            raise ConfigError(f"timeout={seconds!r}: use a number of seconds above 0.")

    def configured(self, settings: Settings | None) -> Self:
        return replace(self, timeout=self.timeout or (settings or ambient_settings()).agent_timeout)

    @property
    def seconds(self) -> float:
        return self.timeout or AGENT_TIMEOUT


def request_body(turn: Turn, fields: Mapping[str, str | None], extra: Mapping[str, Any]) -> bytes:
    """`fields` says under which dotted key each part of the turn goes. None leaves it out."""
    body = deepcopy(dict(extra))
    if fields["query"] is None:
        if not isinstance(turn.input, dict):
            raise ConfigError("With no key for the input, each case's input must be a mapping.")
        body |= turn.input
    for name, path in fields.items():
        if path is not None:
            *outer, key = path.split(".")
            place = body
            for step in outer:
                place = place.setdefault(step, {})
            place[key] = getattr(turn, name if name in Turn._fields else "input")
    return to_json(to_plain(body)).encode()


def check_header(name: object, value: object) -> None:
    """The value may be a secret, so the message does not show it."""
    if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
        raise ConfigError("A header's name must be one word, such as Authorization.")
    if not (isinstance(value, str) and value.isascii() and value.isprintable()):
        raise ConfigError(f"The header {name} must be one line of ASCII text. Is it unset?")
