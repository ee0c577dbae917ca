"""What services that host models share: their refusals, their statuses and their prices."""

import re
import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from pytest_uaef._util.prices import Listing, list_price
from pytest_uaef.judge.errors import (
    DeniedError,
    JudgeError,
    RejectedError,
    ThrottledError,
    UnavailableError,
)
from pytest_uaef.judge.providers.base import Provider, Reply, Request
from pytest_uaef.settings.judge import JudgeSettings

NO_TEMPERATURE = "sent without temperature"
TOO_LONG = "The content is never cut: score a smaller trace, or use a model with a longer context."

_TOO_LONG = re.compile(r"too long|context[ _](length|size|window)|too many (input )?tokens", re.I)
_LASTING = re.compile(r"model identifier|on-demand throughput|insufficient_quota", re.I)


class HostedModel(Provider):
    """A model's name does not tell what it refuses, so its refusals are read and remembered."""

    service: ClassVar[str]
    denial_hint: ClassVar[str]
    # A note for each way to do without something, and the words of a refusal that call for it.
    fallbacks: ClassVar[Mapping[str, str]]

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        self.model = model
        self.settings = settings
        self.identity = f"{self.service}:{model} (temperature {settings.temperature:g})"
        self.cache_scope = f"max_tokens={settings.max_tokens}"
        self.connect_timeout = min(10, settings.timeout)
        # The caller keeps the time. This only frees a socket that it has given up on.
        self.read_timeout = settings.timeout + 1
        # Verdicts apart from general calls, whose odd schemas must not change how we ask.
        self._learnt: dict[bool, set[str]] = {True: set(), False: set()}
        self._first_request = threading.Lock()

    @abstractmethod
    def _post(self, request: Request, fallbacks: set[str]) -> Reply: ...

    @abstractmethod
    def _listings(self) -> tuple[Listing, ...]:
        """The best first."""

    def send(self, request: Request) -> Reply:
        if self.settings.input_price is None and self._first_request.acquire(blocking=False):
            # The price list is slow to import, so that is done while the model thinks.
            threading.Thread(target=self.cost, args=(1, 1), daemon=False).start()
        learnt = self._learnt[request.question is not None]
        used = learnt.copy()
        while True:
            try:
                reply = self._post(request, used)
            except RejectedError as error:
                for note, words in self.fallbacks.items():
                    if note not in used and re.search(words, error.reason, re.IGNORECASE):
                        used.add(note)
                        break
                else:
                    raise
            else:
                learnt |= used
                return replace(reply, notes=tuple(sorted(used)))

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        return list_price(self._listings(), input_tokens=input_tokens, output_tokens=output_tokens)

    def _failure(self, status: int, reason: str, headers: Mapping[str, str]) -> JudgeError:
        """The error for an HTTP status, with the service's `reason` in it."""
        said = f"The judge {self.identity} answered {status}: {reason.rstrip('. ')}."
        wait = headers.get("retry-after", "")
        if status in (401, 402, 403, 404, 405) or status < 400 or _LASTING.search(reason):
            return DeniedError(f"{said} {self.denial_hint}")
        if status in (429, 529) or (status == 503 and wait):
            hint = "Lower the concurrency, or raise llm_judge.deadline."
            return ThrottledError(f"{said} {hint}", float(wait) if wait.isdecimal() else 0)
        if status == 413 or _TOO_LONG.search(reason):
            return JudgeError(f"{said} {TOO_LONG}")
        if status in (408, 424) or status >= 500:
            return UnavailableError(said)
        return RejectedError(said, reason)
