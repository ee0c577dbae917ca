"""Gathers what the readers find, and makes the trace."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pytest_uaef.adapters import pauses
from pytest_uaef.adapters.blocks import Entry
from pytest_uaef.adapters.open_calls import OpenCalls
from pytest_uaef.adapters.usage import Spend, total, usage_of
from pytest_uaef.adapters.values import Data, decoded, dig
from pytest_uaef.errors import TraceError
from pytest_uaef.models import AgentTrace, Handoff, Message, ToolCall, ToolSchema, as_text

# What Pydantic AI, LangChain and Strands reply to the call that carries a structured answer.
_ANSWER_RECEIPT = re.compile(
    r"Final result processed\.$|Returning structured response:"
    r"|Successfully validated \S+ structured output$"
)


def several_conversations(count: int | str) -> TraceError:
    return TraceError(
        f"The data holds {count} conversations where one is expected. Pass one at a time, or "
        "read them all with load_traces() or `uaef score`."
    )


class TraceBuilder:
    """One conversation in the making. `facts` are the trace's other fields."""

    def __init__(self) -> None:
        self.timeline: list[Message | Spend] = []
        self.facts: Data = {}
        self.open = OpenCalls()
        self.call_ids: set[str] = set()
        self.message_ids: set[str] = set()
        self.tells_calls = False
        self.unplaced_calls: list[ToolCall] | None = None
        self.answer: str | None = None
        self.tools: dict[str, ToolSchema] = {}
        self.handoffs: list[Handoff] = []
        self.agent: str | None = None
        self._caller: ToolCall | None = None
        self._briefed = False
        self._user: Entry | None = None
        self._system: str | None = None
        self._has_agents = False
        self._successor: str | None = None
        # The calls that have not run, with the reason, and what the run waits to hear.
        self._not_run: dict[int, str] = {}
        self._asked: list[Any] | None = None
        # By the call that they work under: who spoke last, and the calls they have made.
        self._speakers: dict[int, tuple[str | None, list[ToolCall]]] = {}

    @contextmanager
    def within(
        self, agent: str | None, caller: ToolCall | None = None, *, briefed: bool = False
    ) -> Iterator[None]:
        """Read one agent's work, done for the call `caller` if it is a sub-agent.

        What a sub-agent or a `briefed` agent is told does not come from the user.
        """
        outer = self.agent, self._caller, self._briefed
        self.agent, self._caller = agent or self.agent, caller or self._caller
        self._briefed = briefed or self._briefed
        try:
            yield
        finally:
            self.agent, self._caller, self._briefed = outer

    @property
    def nested(self) -> bool:
        return self._caller is not None

    def note(self, **facts: Any) -> None:
        """Keep facts about the run. The first word on each stands."""
        for name, value in facts.items():
            if value is not None and value != "":
                self.facts.setdefault(name, value)

    def join_session(self, session_id: Any) -> None:
        if session_id is None or self.nested or self._briefed:
            return
        if self.facts.setdefault("session_id", str(session_id)) != str(session_id):
            raise several_conversations("several")

    def offer(self, tools: Iterable[ToolSchema]) -> None:
        for tool in tools:
            known = self.tools.get(tool.name)
            if known is None or (known.parameters is None and tool.parameters is not None):
                self.tools[tool.name] = tool

    def charge(self, spend: Spend | None, model: str | None = None) -> None:
        if spend is not None:
            spend.model = spend.model or model
            self.timeline.append(spend)

    def instruct(self, prompt: str | None) -> None:
        """Put the system prompt first, unless the conversation has one."""
        if prompt and self._system is None and not self.nested:
            self._system = prompt

    def extend(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        # A graph may hand on an agent's work as a human message that bears the agent's name.
        if entry.role == "user" and entry.agent and self._user and not self._user.agent:
            entry = replace(entry, role="assistant")
        if entry.role == "assistant":
            self._add_reply(entry)
        elif entry.role == "tool":
            self.settle(self.open.find(entry.call_id, entry.tool), entry)
        elif self._hears_the_user() and (entry.text or entry.role == "user"):
            if entry.role == "user":
                self._user = self._user or entry
                self.start_turn()
            self.timeline.append(
                Message(role=entry.role, content=entry.text, timestamp=entry.timestamp)
            )

    def _hears_the_user(self) -> bool:
        return not (self.nested or (self._briefed and self._user))

    def ask(self, question: str, since: int) -> None:
        """Open what was read `since` with the user's words, unless it has them."""
        if self._hears_the_user() and all(m.role != "user" for m in self.messages(since)):
            self._user = self._user or Entry("user", question)
            self.timeline.insert(since, Message(role="user", content=question))

    def start_turn(self) -> None:
        self._speakers.clear()
        self._successor = None

    def _add_reply(self, entry: Entry) -> None:
        self._asked = None
        agent = entry.agent or self.agent or self._successor
        if agent is not None:
            self.speaks(agent).extend(entry.calls)
        for call in entry.calls:
            if agent or entry.timestamp:
                call.agent, call.timestamp = call.agent or agent, call.timestamp or entry.timestamp
            if call.id is not None:
                self.call_ids.add(call.id)
        self.open.add(entry.calls)
        self.timeline.append(
            Message(
                role="assistant",
                content=entry.text,
                tool_calls=entry.calls,
                agent=agent,
                reasoning=entry.reasoning,
                timestamp=entry.timestamp,
            )
        )
        self.charge(entry.spend, entry.model)
        if not self.nested:
            self.answer = None if entry.calls else entry.text
            if entry.model:
                self.note(model=entry.model)

    def speaks(self, agent: str) -> list[ToolCall]:
        """Give an agent the floor, which is a handoff if another had it. Returns its calls."""
        self._has_agents = True
        caller = self._caller
        before = (caller.agent, [caller]) if caller else (agent, [])
        speaker, calls = self._speakers.setdefault(id(caller), before)
        if speaker != agent:
            self._hand_off(speaker, agent, calls)
            calls = self._speakers[id(caller)][1]
        return calls

    def _hand_off(self, source: str | None, target: str, calls: list[ToolCall]) -> None:
        naming = (
            call
            for call in reversed(calls)
            if call is self._caller or target in call.name or target in _texts(call)
        )
        call = next(naming, None)
        texts = [text for text in _texts(call) if text != target] if call else []
        message = texts[0] if texts else None
        self.handoffs.append(Handoff(from_agent=source, to_agent=target, message=message))
        self._speakers[id(self._caller)] = (target, [])
        self._has_agents = True

    def settle(self, call: ToolCall | None, result: Entry) -> None:
        """Give a result to its call."""
        declined = result.declined or pauses.REFUSAL.match(result.text) is not None
        if call is None and result.tool and result.call_id not in self.call_ids:
            # The history was trimmed, but a named result proves that the call was made.
            call = ToolCall(name=result.tool, id=result.call_id)
            self._add_reply(Entry("assistant", calls=[call]))
        if call is not None:
            self.open.close(call)
            self._not_run.pop(id(call), None)
            if declined:
                self._not_run[id(call)] = pauses.DECLINED
                return
            if _ANSWER_RECEIPT.match(result.text) and not result.failed:
                self.answer_with(call)
                return
            if result.failed:
                call.error = result.text or "failed"
            else:
                call.result = result.result
                if result.text.startswith('{"assistant":'):
                    self._follow(call, dig(decoded(result.text), "assistant"))
        outcome = "declined" if declined else "failed" if result.failed else "succeeded"
        self.timeline.append(
            Message(
                role="tool",
                metadata={} if call else {pauses.OUTCOME: outcome},
                content=result.text,
                tool_call_id=call.id if call else result.call_id,
                timestamp=result.timestamp,
            )
        )

    def pause(self, asked: Iterable[Any] = ()) -> None:
        """Note that the run waits for an answer. Calls that get no result later never ran."""
        self._not_run |= {id(call): pauses.WAITING for call in self.open.named(None)}
        known = self._asked or []
        self._asked = known + [each for each in asked if each not in known]

    def waits(self, call: ToolCall) -> bool:
        return self._not_run.get(id(call)) == pauses.WAITING

    def resume(self) -> None:
        """Note that the run went on, or has ended."""
        self._asked = None

    def _follow(self, call: ToolCall, target: Any) -> None:
        """The OpenAI Agents SDK names the next speaker only in the handoff's result."""
        if isinstance(target, str):
            self._hand_off(call.agent, target, [call])
            self._successor = target

    def answer_with(self, call: ToolCall) -> None:
        """Take a call for what it is: the model's way to give a structured answer."""
        self.open.close(call)
        for item in reversed(self.timeline):
            if isinstance(item, Message) and any(each is call for each in item.tool_calls):
                item.tool_calls = [each for each in item.tool_calls if each is not call]
                item.content = as_text(call.arguments)
                self.answer = self.answer if self.nested else item.content
                return

    def conclude(self, text: str, since: int) -> None:
        """End on the answer that the caller was given, if the model's last words were others."""
        said = any(message.role == "assistant" for message in self.messages(since))
        if not said or self.answer is None or not _same(text, self.answer):
            speaker = self._speakers.get(id(self._caller), (None,))[0]
            self.add(Entry("assistant", text, agent=self.agent or speaker))

    def messages(self, since: int = 0) -> list[Message]:
        return [item for item in self.timeline[since:] if isinstance(item, Message)]

    def state_totals(self, stated: Spend, since: int) -> None:
        """Let the totals that a source states replace the sum of its parts."""
        parts = [item for item in self.timeline[since:] if isinstance(item, Spend)]
        stated.of_one_turn = sum(message.role == "user" for message in self.messages(since)) < 2
        # Parts that add up say more than the total does: they have turns and models.
        if all(
            getattr(stated, name) == total(getattr(part, name) for part in parts)
            for name in ("input_tokens", "output_tokens")
        ):
            stated.input_tokens = stated.output_tokens = None
        for part in parts:
            if stated.has_tokens:
                part.input_tokens = part.output_tokens = None
            if stated.latency is not None:
                part.latency = None
            if stated.cost is not None:
                part.cost, part.paid_elsewhere = None, True
        self.timeline.append(stated)

    def time_turns(self, since: int) -> None:
        """Where messages bear times, a turn lasts from the user's to the last of its own."""
        timed: list[Message | Spend] = []
        asked, turn = None, Spend()
        for item in self.timeline[since:]:
            timed.append(item)
            if isinstance(item, Message) and item.role == "user":
                asked, turn = item.timestamp, Spend()
                timed.append(turn)
            elif isinstance(item, Message) and item.timestamp and asked:
                turn.latency = max((item.timestamp - asked).total_seconds(), 0)
        self.timeline[since:] = timed

    def finish(self) -> AgentTrace:
        messages = self.messages()
        if self._system and not (messages and messages[0].role == "system"):
            messages.insert(0, Message(role="system", content=self._system))
        if self._asked is not None:
            waiting = [call for m in messages for call in m.tool_calls if self.waits(call)]
            self.answer = pauses.question(self._asked, waiting)
            marked = {pauses.PAUSED: True}
            messages.append(Message(role="assistant", content=self.answer, metadata=marked))
        if self._not_run:
            pauses.set_aside(messages, self._not_run)
            self.tells_calls = True
        calls = self.unplaced_calls or [call for m in messages for call in m.tool_calls]
        fields = {
            "messages": messages,
            "tool_calls": calls if calls or self.tells_calls else None,
            "final_answer": self.answer,
            "handoffs": self.handoffs if self._has_agents else None,
            "tools": list(self.tools.values()) or None,
        }
        usage = usage_of(self.timeline, self.facts.get("model"))
        return AgentTrace(**(fields | usage | self.facts))


def _texts(call: ToolCall) -> list[str]:
    return [value for value in (call.arguments or {}).values() if isinstance(value, str)]


def _same(one: str, other: str) -> bool:
    return "".join(one.split()) == "".join(other.split()) or decoded(one) == decoded(other)
