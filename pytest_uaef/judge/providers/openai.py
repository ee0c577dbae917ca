"""Any server that speaks OpenAI's chat completions: llama.cpp, Ollama, vLLM or a gateway."""

import json
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple
from urllib.parse import unquote, urlsplit

from pytest_uaef._util.http import HttpClient, new_pool
from pytest_uaef._util.prices import Listing
from pytest_uaef._util.urls import hidden, login, without_login
from pytest_uaef.judge.errors import DeniedError, JudgeError, UnavailableError
from pytest_uaef.judge.providers.base import Reply, Request
from pytest_uaef.judge.providers.hosted import NO_TEMPERATURE, TOO_LONG, HostedModel
from pytest_uaef.models import to_json
from pytest_uaef.settings.judge import JudgeSettings

NEW_LIMIT_NAME = "sent max_completion_tokens for max_tokens"
NO_SCHEMA = "sent without a response format"
LONGEST_REPLY = 8_000_000
SMALLEST_CONTEXT = 1024


class _Answer(NamedTuple):
    status: int
    data: bytes
    headers: Mapping[str, str]


class OpenAiCompatible(HostedModel):
    service = "openai"
    denial_hint = (
        "Check the model's name, UAEF_LLM_API_KEY and UAEF_LLM_BASE_URL, which usually ends in "
        "/v1. Redirects are not followed."
    )
    fallbacks: ClassVar = {
        NO_TEMPERATURE: "temperature",
        NEW_LIMIT_NAME: "max_completion_tokens",
        NO_SCHEMA: "response_format|json_schema|structured output",
    }

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        super().__init__(model, settings)
        self._http = HttpClient()
        self._given = given = urlsplit(settings.base_url or "")
        origin = f"{given.scheme}://{without_login(given).netloc}"
        path = given.path.rstrip("/").removesuffix("/chat/completions")
        self._address = f"{origin}{path or '/v1'}"
        # A host given alone serves under /v1, or now and then at its root.
        self._routes = [self._address, *([] if path else [origin])]
        # Some servers ignore the model's name, so only the address tells two models apart.
        self.cache_scope = f"{self.cache_scope} {self._address}"

    def check(self) -> None:
        if not self.settings.base_url:
            raise DeniedError(
                f"The judge {self.identity} has no server. Set UAEF_LLM_BASE_URL, such as "
                "http://localhost:11434/v1, and UAEF_LLM_API_KEY if the server wants a key."
            )
        new_pool(self._given)  # Loads urllib3 and the certificates before threads race to.

    def _listings(self) -> tuple[Listing, ...]:
        return Listing(self.model, provider_api_url=self._address), Listing(self.model, "openai")

    def _post(self, request: Request, fallbacks: set[str]) -> Reply:
        body = to_json(self._body(request, fallbacks)).encode()
        route, *others = self._routes
        answer = self._exchange(route, body)
        if answer.status == 404 and others:
            at_root = self._exchange(others[0], body)
            if at_root.status != 404:
                self._routes, answer = others, at_root
        if answer.status != 200:
            raise self._failure(answer.status, self._reason(answer.data), answer.headers)
        reply = self._reply(answer.data)
        # Ollama drops what does not fit, and says nothing. Words take a token or more each.
        if SMALLEST_CONTEXT <= (read := reply.input_tokens or 0) < len(request.prompt.split()):
            raise JudgeError(f"The judge's server read only {read:,} tokens of more. {TOO_LONG}")
        return reply

    def _exchange(self, route: str, body: bytes) -> _Answer:
        from urllib3.exceptions import HTTPError

        url = f"{route}/chat/completions?{self._given.query}".removesuffix("?")
        key = self.settings.api_key
        headers = {"Authorization": f"Bearer {key}"} if key else login(self._given)
        headers["Content-Type"] = "application/json"
        try:
            with self._http.request(
                url, headers, body, self.connect_timeout, self.read_timeout
            ) as response:
                if len(data := response.read(LONGEST_REPLY)) == LONGEST_REPLY:
                    raise JudgeError(
                        f"The judge at {self._address} sent over {LONGEST_REPLY:,} bytes."
                    )
        except HTTPError as error:
            raise UnavailableError(
                f"The judge at {self._address} is out of reach: {self._scrubbed(str(error))}. "
                "Check that it is running."
            ) from None
        return _Answer(response.status, data, response.headers)

    def _body(self, request: Request, fallbacks: set[str]) -> dict[str, Any]:
        messages = {"system": request.system, "user": request.prompt}
        limit = "max_completion_tokens" if NEW_LIMIT_NAME in fallbacks else "max_tokens"
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": r, "content": text} for r, text in messages.items() if text],
            limit: self.settings.max_tokens,
        }
        if NO_TEMPERATURE not in fallbacks:
            body["temperature"] = self.settings.temperature
        if request.schema and NO_SCHEMA not in fallbacks:
            # Strict mode takes only some schemas. The verdict's is one of them.
            wanted = {"name": "answer", "schema": request.schema, "strict": bool(request.question)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        return body

    def _reply(self, data: bytes) -> Reply:
        try:
            completion = json.loads(data)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            text = choice["message"].get("content") or ""
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part["type"] == "text")
            stop = choice.get("finish_reason")
            counts = [usage.get(name) for name in ("prompt_tokens", "completion_tokens")]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnavailableError(
                f"The judge at {self._address} sent no chat completion: {self._reason(data)}."
            ) from None
        read, written = (n if isinstance(n, int) and n >= 0 else None for n in counts)
        unfinished = stop if stop in ("length", "content_filter", "error") else None
        return Reply(str(text), read, written, unfinished)

    def _reason(self, data: bytes) -> str:
        text = self._scrubbed(" ".join(data.decode(errors="replace").split()))
        return (text if len(text) <= 600 else text[:600].rpartition(" ")[0]) or "no reason given"

    def _scrubbed(self, text: str) -> str:
        """Servers repeat what they were sent."""
        secrets = [self.settings.api_key, unquote(self._given.password or ""), self._given.query]
        return hidden(text, filter(None, secrets), shortest=1)
