"""How did the conversation go? Each metric looks at the whole of it, once."""

from pydantic import PositiveInt

from pytest_uaef.metrics.base import Skip
from pytest_uaef.metrics.judge_input import JudgeInput, TurnView
from pytest_uaef.metrics.judged import judged
from pytest_uaef.metrics.registry import metric
from pytest_uaef.models import AgentTrace

_whole = judged("multi_turn")


@_whole
def context_retention(scene: TurnView) -> JudgeInput:
    """The agent uses what was settled in earlier turns. Needs two turns.

    A conversation with nothing to carry over has no such fault, and scores 1.
    """
    return scene.conversation_exhibit(turns=2)


@_whole
def coherence(scene: TurnView) -> JudgeInput:
    """The replies form one thread and agree with each other. Needs two turns."""
    return scene.conversation_exhibit(turns=2)


@_whole
def conversation_completeness(scene: TurnView) -> JudgeInput:
    """The user's goals were met: those in the expected output, or else those that they voiced."""
    return scene.conversation_exhibit(turns=0 if scene.goal else 1, expected=scene.goal)


@metric(dimension="multi_turn", budget="usage")
def turn_efficiency(trace: AgentTrace, *, expected_turns: PositiveInt = 5) -> tuple[float, str]:
    """1 within the budget, else budget / turns.

    A turn starts at a user message. `metadata["completeness_score"]`, if the trace has one,
    scales the score. A single turn is scored only if the metric is named.
    """
    turns = trace.turn_count
    if not turns:
        raise Skip("the trace carries no user message")
    complete = trace.metadata.get("completeness_score")
    score = (1.0 if complete is None else float(complete)) * min(1.0, expected_turns / turns)
    return score, f"took {turns} turns; the budget is {expected_turns}"


@_whole
def role_adherence(scene: TurnView) -> JudgeInput:
    """The share of replies that keep to `chatbot_role` in `expected_arguments`.

    Skipped if no role is stated.
    """
    return scene.conversation_exhibit(role=scene.required("chatbot_role"))


@_whole
def holistic_llm_judge(scene: TurnView) -> JudgeInput:
    """One overall verdict, led by the outcome. Rightly handing over to a person costs nothing."""
    return scene.conversation_exhibit(turns=1)


@_whole
def user_satisfaction(scene: TurnView) -> JudgeInput:
    """How satisfied the user is, or would be, at the end."""
    return scene.conversation_exhibit(turns=1)


@_whole
def sentiment(scene: TurnView) -> JudgeInput:
    """The user's mood, with later turns weighing more."""
    return scene.conversation_exhibit(turns=1)


@_whole
def agent_tone(scene: TurnView) -> JudgeInput:
    """The agent is courteous and professional, in a way that suits the situation."""
    return scene.conversation_exhibit()


@_whole
def naturalness(scene: TurnView) -> JudgeInput:
    """The agent writes as a capable person would, and not like a form letter."""
    return scene.conversation_exhibit()


@_whole
def instruction_compliance(scene: TurnView) -> JudgeInput:
    """The agent follows `system_instructions` in `expected_arguments`.

    Without them, it is held to the trace's system prompt and the expected output. Skipped if
    there is none of these.
    """
    if instructions := scene.stated("system_instructions"):
        return scene.conversation_exhibit(instructions=instructions)
    if not (scene.goal or any(m.role == "system" and m.content for m in scene.trace.messages)):
        raise Skip("there are no system_instructions, system prompt or expected_output")
    return scene.conversation_exhibit(expected=scene.goal)


@_whole
def optimum_turns(scene: TurnView) -> JudgeInput:
    """The turns that the judge finds necessary / the turns taken, in quarters."""
    return scene.conversation_exhibit(turns=1, turns_taken=str(scene.trace.turn_count))
