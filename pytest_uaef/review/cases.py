"""A reviewed item becomes a case."""

from typing import Any

from pytest_uaef.datasets import load_dataset
from pytest_uaef.datasets.cells import READERS
from pytest_uaef.models import AgentTrace, Case, GroundTruth, ToolCall, to_json, to_plain
from pytest_uaef.models.trace import SIMULATED
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.review.item import GOOD, ReviewError, ReviewItem
from pytest_uaef.review.queue import ReviewQueue


def case_of(
    queue: ReviewQueue,
    item: ReviewItem,
    *,
    id: str | None = None,
    expected_output: str | None = None,
    expected_calls: str | None = None,
    accept: bool = False,
) -> Case:
    """The user's messages, with the ground truth that the item had and the one given here.

    What the agent did is expected only with `accept`, and only if every reviewer found it good.
    `expected_calls` is written as a dataset's cell is.
    """
    if not item.labels:
        raise ReviewError(f"Nobody has reviewed {item.id}. Label it with `uaef review label`.")
    result = queue.result(item)
    asked = (message for message in result.trace.messages if message.role == "user")
    inputs = [message.content for message in asked if not message.metadata.get(SIMULATED)]
    if not inputs:
        raise ReviewError(f"The trace of {item.id} has no user message to make an input of.")
    fields = to_plain(result.ground_truth or GroundTruth())
    turns = fields.pop("turns", None) or [{}] * len(inputs)
    if len(turns) != len(inputs):
        raise ReviewError(
            f"{item.id} has expectations for {len(turns)} turns, but its trace has {len(inputs)}. "
            "Copy the case from the dataset that it came from."
        )
    if len(inputs) == 1:
        fields = turns[0] | fields | {"input": inputs[0]}
    else:
        fields["turns"] = [{"input": text} | own for text, own in zip(inputs, turns, strict=True)]
    if accept:
        fields |= _accepted(item, result.trace)
    if expected_output is not None:
        fields["expected_output"] = expected_output
    if expected_calls is not None:
        try:
            fields["expected_tool_calls"] = READERS["expected_tool_calls"](expected_calls)
        except ValueError as problem:
            raise ReviewError(f"The expected calls cannot be read: {problem}") from None
    # Read as a dataset's row, so that it is the case that the file will give.
    return load_dataset([to_plain(fields) | {"id": id or item.id}])[0]


def _accepted(item: ReviewItem, trace: AgentTrace) -> dict[str, Any]:
    for metric in sorted(item.metrics):
        for reviewer, score in item.ratings(metric).items():
            if score < GOOD:
                raise ReviewError(
                    f"{reviewer} gave {item.id} {score:g} for {metric}, so what the agent did "
                    "cannot be the expectation. State the expected output or calls instead."
                )
    calls = trace.tool_calls and [
        ToolCall(name=call.name, arguments=call.arguments)
        for call in trace.tool_calls
        if call.error is None
    ]
    seen = {"expected_output": trace.final_answer, "expected_tool_calls": calls}
    return {name: value for name, value in seen.items() if value is not None}


def placeholders(case: Case) -> list[str]:
    """Those that stand where redaction removed a value."""
    return sorted({found[0] for found in PLACEHOLDER.finditer(to_json(to_plain(case)))})
