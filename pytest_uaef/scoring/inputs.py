"""What the user passes in, as the trace and the ground truth that metrics see."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from pytest_uaef.adapters import AdapterSpec, load_trace, to_trace
from pytest_uaef.errors import DatasetError, first_problem
from pytest_uaef.models import (
    AgentTrace,
    Case,
    GroundTruth,
    ToolCall,
    as_text,
    to_json,
    to_plain,
)
from pytest_uaef.models.copying import copy_data
from pytest_uaef.settings import Settings

Truth = GroundTruth | Case | Mapping[str, Any] | None


class ScoringInput(NamedTuple):
    """What metrics see, and the `inputs` of the case, as in `EvaluationResult`."""

    trace: AgentTrace
    truth: GroundTruth | None
    inputs: list[Any] | None


def prepare_input(
    native: Any, truth: Truth, adapter: AdapterSpec, settings: Settings
) -> ScoringInput:
    trace = prepare_trace(native, adapter, settings, truth)
    return ScoringInput(trace, as_ground_truth(truth), inputs_of(truth))


def inputs_of(case: Truth) -> list[Any]:
    return copy_data(case.inputs) if isinstance(case, Case) else []


def as_ground_truth(truth: Truth) -> GroundTruth | None:
    """Give a copy, so that nothing that is done to a result can change the dataset."""
    if isinstance(truth, Case):
        return copy_data(truth.ground_truth)
    try:
        return None if truth is None else copy_data(GroundTruth.model_validate(truth))
    except ValidationError as error:
        fields = ", ".join(GroundTruth.model_fields)
        problem = first_problem(error)
        raise DatasetError(f"Bad ground truth: {problem}. Its fields are {fields}.") from None


def recorded_trace(case: Case, adapter: AdapterSpec, folder: Path = Path()) -> AgentTrace:
    """The case's own trace, which is native data or a file's path."""
    if isinstance(case.trace, str | PathLike):
        return load_trace(folder / case.trace, adapter=adapter)
    return to_trace(copy_data(case.trace), adapter)


def prepare_trace(
    native: Any, adapter: AdapterSpec, settings: Settings, case: Truth = None
) -> AgentTrace:
    """The trace as metrics see it. A trace that the user passed in is not changed.

    A bare reply gets the question from its `Case`.
    """
    trace = to_trace(native, adapter)
    replied = trace.messages or trace.final_answer is not None
    if replied and isinstance(case, Case) and case.input is not None:
        trace = trace.with_question(as_text(case.input))
    if trace.cost is None and isinstance(cost := trace.metadata.get("cost_usd"), int | float):
        trace = trace.model_copy(update={"cost": cost})
    if settings.tool_error_pattern and trace.tool_calls:
        return _with_errors_flagged(trace, re.compile(settings.tool_error_pattern))
    return trace


def _with_errors_flagged(trace: AgentTrace, pattern: re.Pattern[str]) -> AgentTrace:
    copies: dict[int, ToolCall] = {}

    def flagged(call: ToolCall) -> ToolCall:
        if id(call) not in copies:
            result = call.result
            text = result if isinstance(result, str) else to_json(to_plain(result))
            failed = call.error is None and result is not None and pattern.search(text)
            copies[id(call)] = call.model_copy(update={"error": text}) if failed else call
        return copies[id(call)]

    calls = [flagged(call) for call in trace.tool_calls or ()]
    if all(id(copy) == original for original, copy in copies.items()):
        return trace
    messages = [
        message.model_copy(update={"tool_calls": [flagged(call) for call in message.tool_calls]})
        if message.tool_calls
        else message
        for message in trace.messages
    ]
    return trace.model_copy(update={"tool_calls": calls, "messages": messages})
