"""What a judged metric can show the judge."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.metrics.base import Skip, TraceLacksData
from pytest_uaef.metrics.steps import Step, escalates, render, steps_of
from pytest_uaef.models import AgentTrace, GroundTruth

NO_ANSWER = "the agent gave no answer"

_BY_THE_AGENT = ("assistant", "reasoning", "call")


class NoAnswer(Exception):  # noqa: N818 - it is an outcome, not an error.
    """The agent gave nothing to judge where an answer was due. That scores 0, with no request."""


class JudgeInput(NamedTuple):
    """Labelled text for the judge. It must quote from `scored`; `context` is background.

    `failed` halves the score.
    """

    scored: dict[str, str]
    context: dict[str, str]
    failed: bool = False


class TurnView:
    """A whole trace, or one turn with the `earlier` ones."""

    def __init__(
        self, trace: AgentTrace, truth: GroundTruth | None, earlier: AgentTrace | None
    ) -> None:
        self.trace, self.truth, self._earlier = trace, truth or GroundTruth(), earlier

    @cached_property
    def steps(self) -> list[Step]:
        if steps := steps_of(self.trace):
            return steps
        raise TraceLacksData("the trace carries no messages")

    @cached_property
    def _cut(self) -> tuple[list[Step], list[Step]]:
        """The steps up to the last request that the agent took up, and those since."""
        steps = self.steps
        end = _after_last(steps, (*_BY_THE_AGENT, "result")) or len(steps)
        start = _after_last(steps[:end], ("user",)) or _after_last(steps[:1], ("system",))
        before = steps_of(self._earlier) if self._earlier else []
        return before + steps[:start], steps[start:end]

    def _skip_if_unanswered(self) -> None:
        """A user's message may only close a conversation, or add to their next one."""
        if self._earlier and not self._cut[1]:
            raise Skip("the agent did not speak in this turn")

    @property
    def request(self) -> str:
        before = self._cut[0]
        return before[-1].text if before and before[-1].kind == "user" else ""

    def required_request(self) -> str:
        self._skip_if_unanswered()
        if not self.request.strip():
            raise TraceLacksData("the trace carries no user message to compare the reply with")
        return self.request

    def question(self) -> str:
        """The request as one text, which in a conversation is a transcript that ends with it."""
        request = self.required_request()
        spoken = [step for step in self._cut[0] if step.kind in ("user", "assistant")]
        return render(spoken) if len(spoken) > 1 else request

    @property
    def results(self) -> list[str]:
        """What the tools have returned so far."""
        return [step.text for part in self._cut for step in part if step.kind == "result"]

    @property
    def documents(self) -> list[str]:
        return [document for document in self.truth.context_documents or () if document.strip()]

    def required_sources(self) -> list[str]:
        """The context documents, or else what the tools returned."""
        if sources := self.documents or [result for result in self.results if result.strip()]:
            return sources
        raise Skip("there are no context_documents or tool results")

    def reply(self, *, due: bool = False) -> str:
        """The agent's last words, or the call by which it silently handed over to a person.

        If a reply is `due`, even a closing turn must have one.
        """
        if not due:
            self._skip_if_unanswered()
        said = [step.text for step in self._cut[1] if step.kind == "assistant"]
        reply = said[-1] if said else ""
        if self.trace.final_answer and self.trace.final_answer.strip():
            reply = self.trace.final_answer
        if reply.strip():
            return reply
        made = [step.call for step in self._cut[1] if step.call]
        if made and made[-1].error is None and escalates(made[-1]):
            return render([Step("call", call=made[-1])])
        raise NoAnswer

    def background(self) -> dict[str, str]:
        """The request, and all that came before it."""
        before = self._cut[0][:-1] if self.request else self._cut[0]
        return {"earlier_turns": shown(before), "request": self.request}

    def reply_exhibit(self, *, due: bool = False, **context: str) -> JudgeInput:
        """The reply, with the steps that led to it as background."""
        reply = self.reply(due=due)
        work = [s for s in self._cut[1] if s.kind != "assistant" or s.text.strip() != reply.strip()]
        return JudgeInput({"reply": reply}, {**self.background(), "steps": shown(work), **context})

    def turn_exhibit(self, *, reasoning: bool = False) -> JudgeInput:
        """All that the agent said and did in this turn."""
        kinds = ("assistant", "reasoning") if reasoning else ("assistant", "call")
        work = self._cut[1]
        if not any(step.kind in kinds and (step.call or step.text.strip()) for step in work):
            raise Skip("the agent said nothing")
        return JudgeInput({"turn": (render if reasoning else shown)(work)}, self.background())

    def conversation_exhibit(self, *, turns: int = 0, **context: str) -> JudgeInput:
        """The whole conversation, which must have that many turns."""
        steps = self.steps
        if self.trace.turn_count < turns:
            if turns == 1:
                raise TraceLacksData("the trace carries no user message")
            raise Skip(f"the conversation has fewer than {turns} turns")
        if not any(step.call or (step.kind == "assistant" and step.text.strip()) for step in steps):
            raise NoAnswer
        system = [step for step in steps if step.kind == "system"]
        spoken = [step for step in steps if step.kind != "system"]
        return JudgeInput(
            {"conversation": shown(spoken)}, {"system_prompt": shown(system), **context}
        )

    @property
    def goal(self) -> str:
        """The expected output of the run, or else those of its turns."""
        numbered = enumerate((turn.expected_output for turn in self.truth.turns), start=1)
        return self.truth.expected_output or "\n".join(
            f"Turn {number}: {expected}" for number, expected in numbered if expected
        )

    def required_goal(self) -> str:
        if not self.goal.strip():
            raise Skip("the ground truth states no expected_output")
        return self.goal

    def stated(self, key: str) -> str:
        """The texts under a key of `expected_arguments`, of the run and its turns, a line each."""
        values = [(t.expected_arguments or {}).get(key) for t in self.truth.parts]
        texts = (str(e) for v in values if v for e in (v if isinstance(v, list) else [v]))
        return "\n".join(dict.fromkeys(text for text in texts if text.strip()))

    def required(self, key: str) -> str:
        if not (text := self.stated(key)):
            raise Skip(f"the ground truth states no {key} in expected_arguments")
        return text


def shown(steps: Sequence[Step]) -> str:
    """A transcript without the agent's private reasoning."""
    return render(step for step in steps if step.kind != "reasoning")


def _after_last(steps: Sequence[Step], kinds: Sequence[str]) -> int:
    return next((i for i in range(len(steps), 0, -1) if steps[i - 1].kind in kinds), 0)
