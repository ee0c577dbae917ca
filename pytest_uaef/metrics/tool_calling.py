"""Did the agent make the right calls?"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from pytest_uaef.metrics.base import Skip, TraceLacksData
from pytest_uaef.metrics.matching.arguments import Matching, fits_any
from pytest_uaef.metrics.matching.calls import diff_calls, summarise
from pytest_uaef.metrics.matching.order import in_order, is_unbroken_run
from pytest_uaef.metrics.matching.pairing import pair_calls
from pytest_uaef.metrics.matching.recorded import record
from pytest_uaef.metrics.registry import metric
from pytest_uaef.models import AgentTrace, GroundTruth, ToolCall, to_plain

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_against_expected = metric(
    dimension="tool_calling", needs=["expected_tool_calls", "tool_calls"], per_turn=True
)


def _calls(trace: AgentTrace, truth: GroundTruth) -> tuple[list[ToolCall], list[ToolCall]]:
    return truth.expected_tool_calls or [], trace.tool_calls or []


def _listed(label: str, names: Iterable[str]) -> list[str]:
    counted = [name if n == 1 else f"{name} x{n}" for name, n in Counter(names).items()]
    return [f"{label} {', '.join(counted)}"] if counted else []


def require_arguments(expected: list[ToolCall], actual: list[ToolCall]) -> None:
    checked = {call.name for call in expected if call.arguments is not None}
    for call in actual:
        if call.name in checked and call.lacks_arguments:
            raise TraceLacksData(f"the trace carries no arguments for {call.name}")


@_against_expected
def tool_selection_accuracy(
    trace: AgentTrace, ground_truth: GroundTruth
) -> tuple[float, str, dict[str, float]]:
    """The right tools, in any order: matched / (expected + actual - matched), by name."""
    expected, actual = (Counter(c.name for c in calls) for calls in _calls(trace, ground_truth))
    matched, either = (expected & actual).total(), (expected | actual).total()
    faults = _listed("missing", (expected - actual).elements())
    faults += _listed("unexpected", (actual - expected).elements())
    shares = {
        "recall": matched / expected.total() if expected else 1.0,
        "precision": matched / actual.total() if actual else 1.0,
    }
    return matched / either if either else 1.0, "; ".join(faults), shares


@_against_expected
def tool_sequence_correctness(trace: AgentTrace, ground_truth: GroundTruth) -> tuple[float, str]:
    """The right order: the longest common subsequence of names / the longer list."""
    expected, actual = ([call.name for call in calls] for calls in _calls(trace, ground_truth))
    if expected == actual:
        return 1.0, ""
    kept = in_order(expected, actual)
    spare = Counter(actual) - Counter(expected[index] for index in kept)
    faults = []
    for index, name in enumerate(expected):
        if index not in kept:
            faults.append(
                f"step {index + 1}, {name}, is {'misplaced' if spare[name] > 0 else 'missing'}"
            )
            spare[name] -= 1
    faults = faults[:3] + _listed("unexpected", spare.elements())
    return len(kept) / max(len(expected), len(actual)), "; ".join(faults)


@_against_expected
def parameter_quality(
    trace: AgentTrace, ground_truth: GroundTruth, *, unordered: Sequence[str] = ()
) -> tuple[float, str, dict[str, Any]]:
    """The right arguments: equal ones / all keys, averaged over the expected calls.

    Calls are paired for the best total. A missing call scores 0, and more calls than expected
    scale the mean by expected / actual. Skipped if no expected call states its arguments.
    """
    expected, actual = _calls(trace, ground_truth)
    if expected and all(call.arguments is None for call in expected):
        raise Skip("the expected calls state no arguments")
    require_arguments(expected, actual)
    matching = Matching(unordered=unordered)
    total = sum(pair.gain for pair in pair_calls(expected, actual, matching))
    score = total / max(len(expected), len(actual)) if expected or actual else 1.0
    differences = [] if score == 1 else diff_calls(expected, actual, matching, ordered=False)
    return score, summarise(differences), record(differences)


@metric(
    dimension="tool_calling",
    needs=["expected_tool_calls", "tool_calls"],
    per_turn=True,
    settings=["tool_error_pattern"],
)
def tool_trajectory(
    trace: AgentTrace,
    ground_truth: GroundTruth,
    *,
    order: Literal["any", "in_order", "exact"] = "any",
    arguments: Literal["exact", "subset", "ignore"] = "exact",
    extra: bool = False,
    ignore: Sequence[str] = (),
    unordered: Sequence[str] = (),
) -> tuple[bool, str, dict[str, Any]]:
    """Pass or fail: every expected call was made, and succeeded.

    Failed calls, and tools that match a glob in `ignore`, are left out. `extra` allows other
    calls: anywhere, or with the order "exact" only before and after the expected ones.
    """
    stated, made = _calls(trace, ground_truth)
    rows, columns = (
        [at for at, call in enumerate(calls) if not fits_any(call.name, ignore)]
        for calls in (stated, made)
    )
    failed = [made[at].name for at in columns if made[at].error is not None]
    columns = [at for at in columns if made[at].error is None]
    expected, actual = (
        [
            calls[at].model_copy(update={"arguments": None}) if arguments == "ignore" else calls[at]
            for at in places
        ]
        for calls, places in ((stated, rows), (made, columns))
    )
    require_arguments(expected, actual)
    matching = Matching(subset=arguments == "subset", unordered=unordered)
    differences = diff_calls(expected, actual, matching, ordered=order != "any")
    if faults := [each for each in differences if not (extra and each.kind == "unexpected")]:
        reason = "; ".join([summarise(faults), *_listed("left out as failed:", failed)])
        return False, reason, record(faults, rows, columns)
    if order == "exact" and not is_unbroken_run(expected, actual, matching):
        used = set(range(len(actual))) - {each.actual for each in differences}
        span = range(min(used), max(used))
        between = [each for each in differences if each.actual in span]
        return False, "other calls come between the expected ones", record(between, rows, columns)
    return True, "", record([])


@metric(dimension="tool_calling", needs=["tool_calls"], settings=["tool_error_pattern"])
def tool_success(trace: AgentTrace) -> tuple[float, str]:
    """The share of calls that did not fail. Skipped if there were none."""
    if not trace.tool_calls:
        raise Skip("the agent made no calls")
    failed = [call for call in trace.tool_calls if call.error is not None]
    reason = "; ".join(f"{call.name} failed: {call.error}" for call in failed[:3])
    return 1 - len(failed) / len(trace.tool_calls), reason


@metric(dimension="tool_calling", needs=["tool_calls"])
def mcp_compliance(
    trace: AgentTrace, *, schemas: dict[str, dict[str, Any]] | None = None
) -> tuple[float, str]:
    """The share of calls to an offered tool whose arguments fit its JSON Schema.

    Schemas come from the trace, or from `schemas` by tool name. Skipped if there are none.
    """
    offered = {tool.name: tool.parameters for tool in trace.tools or ()} | (schemas or {})
    if not any(offered.values()):
        raise Skip("the trace carries no tool schemas")
    verdicts = []
    for call in trace.tool_calls or ():
        if call.raw_arguments is not None:
            verdicts.append(f"the arguments of {call.name} are not a JSON object")
        elif call.name not in offered:
            # `schemas` may cover only some of the tools.
            verdicts += [f"{call.name} is not an offered tool"] if trace.tools else []
        elif call.arguments is not None and (schema := offered[call.name]):
            errors = _validator(json.dumps(to_plain(schema))).iter_errors(to_plain(call.arguments))
            verdicts.append(next((f"{call.name}: {error.message}" for error in errors), ""))
    if not verdicts:
        raise Skip("no call can be checked against a schema")
    faults = [verdict for verdict in verdicts if verdict]
    return 1 - len(faults) / len(verdicts), "; ".join(faults[:3])


@lru_cache(maxsize=512)
def _validator(schema: str) -> "Validator":
    import jsonschema_rs

    def refuse(uri: str) -> NoReturn:
        raise ValueError("a schema may not refer to a file or a URL")

    return jsonschema_rs.validator_for(json.loads(schema), retriever=refuse)
