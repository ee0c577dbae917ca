"""A judge that answers from a script, for tests."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pytest_uaef.errors import suggest
from pytest_uaef.judge.errors import JudgeError
from pytest_uaef.judge.prompt import Question, sendable
from pytest_uaef.judge.providers.base import Provider, Reply, Request, UserTurn

Answer = int | str | Mapping[str, Any]


class ScriptedJudge(Provider):
    """Give it a level from 1 to 5, levels by metric name, or a function of the `Question`.

    In place of a level, a dict overrides fields of the reply (`score`, `reasoning`,
    `evidence_quote`), and a string is the raw reply. Replies are validated like a model's.
    `complete(system, prompt, schema)` answers general calls. `questions` lists what was asked;
    an identical question is asked only once, and one with a bad reply is asked again.

    `user` plays a simulated user: its messages in order, or a function of the history that gives
    the next one, or None to stop.
    """

    identity = "scripted"

    def __init__(
        self,
        script: int | Mapping[str, Answer] | Callable[[Question], Answer] = 5,
        *,
        complete: Callable[[str, str, Any], Any] | None = None,
        user: Sequence[str] | Callable[[Any], str | None] | None = None,
    ) -> None:
        self._user = [user] if isinstance(user, str) else user
        self._script = script
        self._complete = complete
        self.questions: list[Question] = []

    def send(self, request: Request) -> Reply:
        if request.question:
            self.questions.append(request.question)
            answer = self._verdict(request.question)
        elif request.user_turn and (self._user is not None or not self._complete):
            answer = self._user_turn(request.user_turn)
        elif self._complete:
            answer = self._complete(request.system, request.prompt, request.schema)
        else:
            raise JudgeError("The scripted judge got a general call. Give it `complete=`.")
        return Reply(answer if isinstance(answer, str) else json.dumps(answer), 0, 0)

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def _user_turn(self, turn: UserTurn) -> dict[str, Any]:
        if self._user is None:
            raise JudgeError("The scripted judge is to play the user. Give it `user=`.")
        if callable(self._user):
            message = self._user(turn.history)
        else:
            message = next(iter(self._user[turn.number :]), None)
        return {"done": message is None, "message": "" if message is None else message}

    def _verdict(self, question: Question) -> Any:
        answer = self._answer(question)
        if isinstance(answer, str):
            return answer
        lines = (line for text in question.sources.values() for line in text.splitlines())
        return {
            "evidence_quote": sendable(next((line for line in lines if line.strip()), "")),
            "reasoning": "A scripted verdict.",
            **(answer if isinstance(answer, Mapping) else {"score": answer}),
        }

    def _answer(self, question: Question) -> Answer:
        script, name = self._script, question.metric
        if not isinstance(script, Mapping):
            return script(question) if callable(script) else script
        if name not in script:
            raise JudgeError(f"The scripted judge has no level for {name}. {suggest(name, script)}")
        return script[name]
