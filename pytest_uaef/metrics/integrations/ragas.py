"""RAGAS's metrics."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from pytest_uaef.metrics.base import Skip
from pytest_uaef.metrics.integrations.extra import Extra, completed, refuse_empty
from pytest_uaef.metrics.judge_input import TurnView
from pytest_uaef.metrics.tool_calling import require_arguments
from pytest_uaef.models import AgentTrace, GroundTruth, ToolCall, to_plain

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge

RAGAS = Extra("ragas", (0, 4), "ragas.metrics.collections", {"RAGAS_DO_NOT_TRACK": "true"})

_against_expected = RAGAS.judged(["expected_output"])


@RAGAS.judged()
def ragas_faithfulness(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the reply's statements that the context supports."""
    sample = {"retrieved_contexts": scene.required_sources(), "response": scene.reply()}
    sample["user_input"] = scene.question()
    return _measure("Faithfulness", judge, sample, claims_due=False)


@_against_expected
def ragas_context_precision(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The context that helps to reach the expected output is ranked first."""
    return _measure("ContextPrecisionWithReference", judge, _retrieval(scene))


@_against_expected
def ragas_context_recall(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the expected output that the context supports."""
    return _measure("ContextRecall", judge, _retrieval(scene))


@_against_expected
def ragas_answer_precision(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the reply's claims that the expected output supports."""
    return _measure("FactualCorrectness", judge, _answers(scene), mode="precision")


@_against_expected
def ragas_answer_recall(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """Supported claims / those plus the expected claims that the reply lacks."""
    return _measure("FactualCorrectness", judge, _answers(scene), mode="recall")


@_against_expected
def ragas_answer_correctness(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The F1 of the reply's statements against the expected ones. It uses no embeddings."""
    sample = {**_answers(scene), "user_input": scene.question()}
    return _measure("AnswerCorrectness", judge, sample, weights=[1.0, 0.0])


@RAGAS.metric(["expected_tool_calls", "tool_calls"])
def ragas_tool_call_accuracy(trace: AgentTrace, ground_truth: GroundTruth) -> tuple[float, str]:
    """The share of expected arguments that were given, or 0 if the sequence of names differs."""
    collections = RAGAS.load("ragas_tool_call_accuracy")
    from ragas import messages

    expected, actual = ground_truth.expected_tool_calls or [], trace.tool_calls or []
    if [call.name for call in expected] != [call.name for call in actual]:
        # RAGAS gives 0 too, but with a warning.
        return 0.0, "the calls are not the expected ones in the expected order"
    if any(call.arguments is None for call in expected):
        raise Skip("an expected call states no arguments, and RAGAS cannot leave them unchecked")
    require_arguments(expected, actual)

    def theirs(calls: list[ToolCall]) -> list[Any]:
        return [messages.ToolCall(name=c.name, args=to_plain(c.arguments or {})) for c in calls]

    said = [messages.AIMessage(content="", tool_calls=theirs(actual))]
    return _finished(collections.ToolCallAccuracy().ascore(said, theirs(expected))), ""


def _retrieval(scene: TurnView) -> dict[str, Any]:
    sample = {"reference": scene.required_goal(), "retrieved_contexts": scene.required_sources()}
    return {**sample, "user_input": scene.question()}


def _answers(scene: TurnView) -> dict[str, Any]:
    return {"reference": scene.required_goal(), "response": scene.reply(due=True)}


def _measure(
    kind: str, judge: Judge, sample: dict[str, Any], *, claims_due: bool = True, **options: Any
) -> tuple[float, str]:
    theirs = getattr(RAGAS.load(kind), kind)
    llm = _llm_class()(judge, claims_due)
    return _finished(theirs(llm=llm, **options).ascore(**sample)), " ".join(llm.objections)


def _finished(scoring: Any) -> float:
    """Our judge blocks, so the coroutine never waits, and needs no event loop."""
    try:
        scoring.send(None)
    except StopIteration as done:
        # RAGAS divides by n + 1e-10, which would put a perfect score under a floor of 1.
        return round(float(done.value.value), 6)
    scoring.close()
    raise RuntimeError("this version of RAGAS needs an event loop, which is not supported")


@cache
def _llm_class() -> Any:
    from ragas.llms.base import InstructorBaseRagasLLM

    class OurJudge(InstructorBaseRagasLLM):  # type: ignore[misc, unused-ignore]
        def __init__(self, judge: Judge, claims_due: bool) -> None:
            self._judge, self._claims_due = judge, claims_due
            self.objections: list[str] = []

        def generate(self, prompt: str, response_model: Any) -> Any:
            answer = completed(self._judge, prompt, response_model)
            refuse_empty(answer, claims_due=self._claims_due)
            self.objections += _objections(answer.model_dump())
            return answer

        async def agenerate(self, prompt: str, response_model: Any) -> Any:
            return self.generate(prompt, response_model)

    return OurJudge


def _objections(answer: dict[str, Any]) -> list[str]:
    """The judge's reasons for each no. RAGAS itself returns only a number."""
    found = [answer, *answer.get("statements", ()), *answer.get("classifications", ())]
    noes = [
        e for e in found if isinstance(e, dict) and 0 in (e.get("verdict"), e.get("attributed"))
    ]
    return [each["reason"] for each in (*noes, *answer.get("FP", ()), *answer.get("FN", ()))]
