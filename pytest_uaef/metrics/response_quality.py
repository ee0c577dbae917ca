"""Is the answer right?"""

import unicodedata

from pytest_uaef.metrics.base import Skip, TraceLacksData
from pytest_uaef.metrics.judge_input import NO_ANSWER, JudgeInput, TurnView
from pytest_uaef.metrics.judged import judged
from pytest_uaef.metrics.registry import metric
from pytest_uaef.models import AgentTrace, GroundTruth


@judged("response_quality", per_turn=True)
def answer_relevance(scene: TurnView) -> JudgeInput:
    """The reply addresses what the user asked, whether or not it is right."""
    exhibit = scene.reply_exhibit()
    scene.required_request()
    return exhibit


@judged("response_quality", needs=["expected_output"], per_turn=True)
def completeness(scene: TurnView) -> JudgeInput:
    """The reply makes every key point of the expected output."""
    return scene.reply_exhibit(due=True, expected=scene.required_goal())


@judged("response_quality", per_turn=True)
def hallucination_score(scene: TurnView) -> JudgeInput:
    """The reply's claims are supported by `context_documents` or by tool results. 1 is best.

    Skipped if there are neither.
    """
    documents = scene.documents
    if not (documents or scene.results):
        raise Skip("there are no context_documents or tool results to check the reply against")
    numbered = (f"Document {n}:\n{document}" for n, document in enumerate(documents, start=1))
    return scene.reply_exhibit(documents="\n\n".join(numbered))


@judged("response_quality", needs=["expected_output"], per_turn=True)
def accuracy(scene: TurnView) -> JudgeInput:
    """What the reply says agrees with the expected output, in whatever words."""
    return scene.reply_exhibit(due=True, expected=scene.required_goal())


@metric(dimension="response_quality", needs=["expected_output"], per_turn=True, by_name_only=True)
def exact_match(
    trace: AgentTrace, ground_truth: GroundTruth, *, ignore_case: bool = False
) -> tuple[bool, str]:
    """Pass or fail: the answer is the expected text, apart from spacing and Unicode form."""
    if trace.final_answer is None:
        if not trace.messages:
            raise TraceLacksData("the trace carries no final_answer")
        return False, NO_ANSWER

    def folded(text: str) -> list[str]:
        return unicodedata.normalize("NFC", text.casefold() if ignore_case else text).split()

    expected = ground_truth.expected_output or ""
    if folded(trace.final_answer) == folded(expected):
        return True, ""
    return False, f'expected "{expected}", got "{trace.final_answer}"'
