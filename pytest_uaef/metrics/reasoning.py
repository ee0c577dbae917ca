"""Does the agent's thinking hold? These alone see its private reasoning, where a trace has it."""

from pytest_uaef.metrics.judge_input import JudgeInput, TurnView
from pytest_uaef.metrics.judged import judged

_each_turn = judged("reasoning", per_turn=True)


@_each_turn
def chain_of_thought_coherence(scene: TurnView) -> JudgeInput:
    """Each step follows from the ones before, and together they lead to the answer."""
    return scene.turn_exhibit(reasoning=True)


@_each_turn
def logical_consistency(scene: TurnView) -> JudgeInput:
    """The agent does not contradict itself."""
    return scene.turn_exhibit(reasoning=True)


@_each_turn
def reasoning_step_correctness(scene: TurnView) -> JudgeInput:
    """Each calculation, deduction and reading of a tool result is right."""
    return scene.turn_exhibit(reasoning=True)


@_each_turn
def fallacy_detection(scene: TurnView) -> JudgeInput:
    """The agent's arguments rest on no fallacy. 1 is best."""
    return scene.turn_exhibit(reasoning=True)
