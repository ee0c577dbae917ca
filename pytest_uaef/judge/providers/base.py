"""What the judge needs from a model's service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pytest_uaef.judge.prompt import Question


class UserTurn(NamedTuple):
    """A simulated user's `number`th message, from 0, after the chat messages of `history`."""

    number: int
    history: Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Request:
    """`schema` describes the JSON that is wanted, if any. `question` is what a metric asked."""

    system: str
    prompt: str
    schema: Mapping[str, Any] | None = None
    question: Question | None = None
    user_turn: UserTurn | None = None


@dataclass(frozen=True)
class Reply:
    """`unfinished` is the service's reason when the model did not end by itself."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    unfinished: str | None = None
    notes: tuple[str, ...] = ()


class Provider(ABC):
    """One model. `send` is called from many threads at once.

    `identity` is stored with runs, so it holds no secret. `cache_scope` is whatever else decides
    the answers; while it is None, they are never kept on disk.
    """

    identity: str
    cache_scope: str | None = None

    @abstractmethod
    def send(self, request: Request) -> Reply: ...

    def check(self) -> None:  # noqa: B027 - a provider may have nothing to check.
        """Raise a `JudgeError` if it is plain, without sending, that no request can succeed."""

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """US dollars for one request, or None when the price is unknown."""
        return None
