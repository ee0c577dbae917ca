"""DeepEval's metrics. In the versions that we accept, 1 is best in all of them."""

from __future__ import annotations

import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from pytest_uaef.metrics.base import Skip
from pytest_uaef.metrics.integrations.extra import Extra, completed, refuse_empty
from pytest_uaef.metrics.judge_input import TurnView
from pytest_uaef.models import AgentTrace, GroundTruth

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge

DEEPEVAL = Extra(
    "deepeval",
    (4, 3),
    "deepeval.metrics",
    {
        "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
        "DEEPEVAL_DISABLE_DOTENV": "1",
        "DEEPEVAL_DISABLE_LEGACY_KEYFILE": "1",
    },
)


@DEEPEVAL.judged(["expected_output"])
def deepeval_contextual_precision(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The context that helps to reach the expected output is ranked first."""
    case = _case(
        scene, expected_output=scene.required_goal(), retrieval_context=scene.required_sources()
    )
    return _measure("ContextualPrecisionMetric", judge, case)


@DEEPEVAL.judged(["expected_output"])
def deepeval_contextual_recall(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the expected output that the context supports."""
    case = _case(
        scene, expected_output=scene.required_goal(), retrieval_context=scene.required_sources()
    )
    return _measure("ContextualRecallMetric", judge, case)


@DEEPEVAL.judged()
def deepeval_contextual_relevancy(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the context's statements that bear on the question."""
    case = _case(scene, retrieval_context=scene.required_sources())
    return _measure("ContextualRelevancyMetric", judge, case)


@DEEPEVAL.judged()
def deepeval_hallucination(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the context's documents that the reply does not contradict. 1 is best."""
    case = _case(scene, context=scene.required_sources(), actual_output=scene.reply())
    return _measure("HallucinationMetric", judge, case)


@DEEPEVAL.judged()
def deepeval_faithfulness(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the reply's claims that the context does not contradict."""
    case = _case(scene, retrieval_context=scene.required_sources(), actual_output=scene.reply())
    return _measure("FaithfulnessMetric", judge, case, claims_due=False)


@DEEPEVAL.judged()
def deepeval_answer_relevancy(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of the reply's statements that bear on the question."""
    return _measure("AnswerRelevancyMetric", judge, _case(scene, actual_output=scene.reply()))


@DEEPEVAL.metric(["expected_tool_calls", "tool_calls"])
def deepeval_tool_correctness(trace: AgentTrace, ground_truth: GroundTruth) -> tuple[float, str]:
    """The share of the expected tools that were called, by name."""
    theirs = _test_case()
    called, expected = (
        [theirs.ToolCall(name=call.name) for call in calls or ()]
        for calls in (trace.tool_calls, ground_truth.expected_tool_calls)
    )
    case = theirs.LLMTestCase(input="", tools_called=called, expected_tools=expected)
    return _measure("ToolCorrectnessMetric", None, case)


@DEEPEVAL.judged(per_turn=False)
def deepeval_role_adherence(scene: TurnView, judge: Judge) -> tuple[float, str]:
    """The share of replies that keep to `chatbot_role` in `expected_arguments`."""
    role = scene.required("chatbot_role")
    spoken = [s for s in scene.steps if s.kind in ("user", "assistant") and s.text.strip()]
    if not any(step.kind == "assistant" for step in spoken):
        raise Skip("the agent said nothing")
    theirs = _test_case()
    turns = [theirs.Turn(role=step.kind, content=_as_text(step.text)) for step in spoken]
    case = theirs.ConversationalTestCase(turns=turns, chatbot_role=_as_text(role))
    return _measure("RoleAdherenceMetric", judge, case, claims_due=None)


def _test_case() -> Any:
    DEEPEVAL.load("deepeval")
    from deepeval import test_case

    return test_case


def _case(scene: TurnView, **fields: str | list[str]) -> Any:
    fields["input"] = scene.question()
    return _test_case().LLMTestCase(**{name: _as_text(value) for name, value in fields.items()})


def _as_text(value: Any) -> Any:
    """DeepEval takes this marker for an image or a PDF to load."""
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value.replace("[DEEPEVAL:", "[DEEPEVAL :")


def _measure(
    kind: str, judge: Judge | None, case: Any, *, claims_due: bool | None = True
) -> tuple[float, str]:
    """With `claims_due=None`, an empty list from the judge is a real answer."""
    theirs = getattr(DEEPEVAL.load(kind), kind)
    warnings.filterwarnings("ignore", "'HallucinationMetric' now scores", DeprecationWarning)
    # Its async mode patches asyncio, and its other eval modes send the case to another service.
    metric = theirs(model=_llm_class()(judge, claims_due), async_mode=False, eval_mode="llm")
    return metric.measure(case, _show_indicator=False), (metric.reason or "").strip()


@cache
def _llm_class() -> Any:
    from deepeval.models import DeepEvalBaseLLM

    class OurJudge(DeepEvalBaseLLM):  # type: ignore[misc, no-untyped-call, unused-ignore]
        def __init__(self, judge: Judge, claims_due: bool | None) -> None:
            self._judge, self._claims_due = judge, claims_due
            super().__init__("uaef")

        def load_model(self) -> Any:
            return self

        def get_model_name(self) -> str:
            return "uaef"

        def generate(self, prompt: str, schema: Any) -> Any:
            answer = completed(self._judge, prompt, schema)
            if self._claims_due is not None:
                refuse_empty(answer, claims_due=self._claims_due)
            return answer

        async def a_generate(self, prompt: str, schema: Any) -> Any:
            return self.generate(prompt, schema)

    return OurJudge
