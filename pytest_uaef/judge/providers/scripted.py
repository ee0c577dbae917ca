"""A judge that answers from a script, for tests."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from pytest_uaef.errors import suggest
from pytest_uaef.judge.errors import JudgeError
from pytest_uaef.judge.prompt import Question, sendable
from pytest_uaef.judge.providers.base import Provider, Reply, Request

Answer = int | str | Mapping[str, Any]


class ScriptedJudge(Provider):
    """Give it a level from 1 to 5, levels by metric name, or a function of the `Question`.

    In place of a level, a dict overrides fields of the reply (`score`, `reasoning`,
    `evidence_quote`), and a string is the raw reply. Replies are validated like a model's.
    `complete(system, prompt, schema)` answers general calls. `questions` lists what was asked;
    an identical question is asked only once, and one with a bad reply is asked again.
    """

    identity = "scripted"

    def __init__(
        self,
        script: int | Mapping[str, Answer] | Callable[[Question], Answer] = 5,
        *,
        complete: Callable[[str, str, Any], Any] | None = None,
    ) -> None:
        self._script = script
        self._complete = complete
        self.questions: list[Question] = []

    def send(self, request: Request) -> Reply:
        if request.question:
            self.questions.append(request.question)
            answer = self._verdict(request.question)
        elif self._complete:
            answer = self._complete(request.system, request.prompt, request.schema)
        else:
            raise JudgeError("The scripted judge got a general call. Give it `complete=`.")
        return Reply(answer if isinstance(answer, str) else json.dumps(answer), 0, 0)

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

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
