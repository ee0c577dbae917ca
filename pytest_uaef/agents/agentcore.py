"""An agent on the AgentCore runtime."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any

from pytest_uaef._util import aws
from pytest_uaef._util.urls import hidden
from pytest_uaef.agents.base import Ask, Reply, Turn
from pytest_uaef.agents.cloudwatch import POLL_SECONDS, WAIT_SECONDS, Logs, Runtime, session_trace
from pytest_uaef.agents.exchange import chunks_of, exchange
from pytest_uaef.agents.remote import RemoteAgent, check_header, request_body
from pytest_uaef.agents.replies import as_reply
from pytest_uaef.errors import ConfigError
from pytest_uaef.models import AgentTrace

# Throttled, or the session is being set up. Either way the agent was not reached.
_TURNED_AWAY = (429, 409)
_STOP_SECONDS = 10


@dataclass(frozen=True)
class AgentCoreAgent(RemoteAgent):
    """Invokes a runtime in its ARN's region with `{payload_key: input}`, one session a case.

    `qualifier` names an endpoint. `payload_key` may be dotted; with None, the input is itself the
    payload. `extra` is added to every payload. `bearer_token` is for a runtime that takes OAuth.
    Spans, when they are needed, are looked for every `span_poll` seconds for up to `span_wait`.
    """

    arn: str
    _: KW_ONLY
    qualifier: str | None = None
    payload_key: str | None = "prompt"
    extra: Mapping[str, Any] | None = field(default=None, repr=False)
    bearer_token: str | None = field(default=None, repr=False)
    span_wait: float = WAIT_SECONDS
    span_poll: float = POLL_SECONDS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._runtime.arn is None:
            raise ConfigError(f"{self.arn!r} is only an id. Give the runtime's whole ARN.")
        if self.bearer_token is not None:
            check_header("Authorization", self.bearer_token or None)

    @property
    def _runtime(self) -> Runtime:
        return Runtime.named(self.arn, self.qualifier)

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        runtime = self._runtime
        client = aws.shared_client(
            "bedrock-agentcore", runtime.region, self.seconds, attempts=1, token=self.bearer_token
        )
        session = {
            "agentRuntimeArn": runtime.arn,
            "qualifier": runtime.endpoint,
            "runtimeSessionId": session_id,
        }

        def invoke(payload: bytes) -> Generator[Any, None, None]:
            response = client.invoke_agent_runtime(
                **session,
                payload=payload,
                contentType="application/json",
                accept="application/json, text/event-stream",
            )
            with response["response"] as body:
                yield response.get("contentType", "")
                yield from chunks_of(body)

        def stop() -> Generator[Any, None, None]:
            yield client.stop_runtime_session(**session)

        def ask(turn: Turn) -> Reply:
            payload = request_body(turn, {"query": self.payload_key}, self.extra or {})
            result = exchange(lambda: invoke(payload), self.seconds, _TURNED_AWAY)
            return as_reply(result, f"the runtime {runtime.id}")

        try:
            yield ask
        finally:
            # An open session is billed, and counts against a quota, until it idles out. That is
            # all that is lost if we may not stop it.
            exchange(stop, min(self.seconds, _STOP_SECONDS))

    def recorded(self, session_id: str, since: datetime, turns: int) -> AgentTrace:
        logs = Logs(self._runtime)
        return session_trace(logs, session_id, since, self.span_wait, self.span_poll, turns=turns)

    def without_secrets(self, error: str) -> str:
        return hidden(error, [self.bearer_token or ""])
