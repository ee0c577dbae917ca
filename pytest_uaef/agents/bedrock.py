"""An agent of Bedrock Agents."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from pytest_uaef._util import aws
from pytest_uaef.agents.base import Ask, Reply, Turn
from pytest_uaef.agents.exchange import exchange
from pytest_uaef.agents.remote import RemoteAgent
from pytest_uaef.errors import ConfigError
from pytest_uaef.settings import Settings, ambient_settings

_THROTTLED = (429,)


@dataclass(frozen=True)
class BedrockAgent(RemoteAgent):
    """Calls InvokeAgent with tracing on. `session_state` is sent as `sessionState` each turn."""

    agent_id: str
    alias_id: str
    _: KW_ONLY
    region: str | None = None
    session_state: dict[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for value in (self.agent_id, self.alias_id):
            if not (isinstance(value, str) and re.fullmatch(r"[0-9A-Za-z]{1,10}", value)):
                raise ConfigError(
                    f"{value!r} is no id of a Bedrock agent or alias. Use the id of up to 10 "
                    "letters and digits, not the name."
                )

    def configured(self, settings: Settings | None) -> Self:
        settings = settings or ambient_settings()
        return replace(super().configured(settings), region=self.region or settings.aws.region)

    @contextmanager
    def conversation(self, session_id: str) -> Iterator[Ask]:
        client = aws.shared_client("bedrock-agent-runtime", self.region, self.seconds, attempts=1)

        def invoke(text: str) -> Generator[Any, None, None]:
            response = client.invoke_agent(
                agentId=self.agent_id,
                agentAliasId=self.alias_id,
                sessionId=session_id,
                inputText=text,
                enableTrace=True,
                **{"sessionState": self.session_state} if self.session_state else {},
            )
            with closing(response["completion"]) as events:
                yield from events

        def ask(turn: Turn) -> Reply:
            result = exchange(lambda: invoke(turn.text), self.seconds, _THROTTLED)
            ended = any(event.keys() & {"chunk", "returnControl"} for event in result.pieces)
            error = result.error or (None if ended else "the stream ended with no answer")
            named = error and f"the Bedrock agent {self.agent_id}: {error}"
            return Reply(result.pieces or None, result.latency, named)

        yield ask
