"""Did the agent leave things as it should?"""

from collections.abc import Iterator, Mapping
from typing import Any

from pytest_uaef._util.text import join_clauses, pluralize
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.base import Skip
from pytest_uaef.metrics.matching.arguments import Matching, Unordered, as_json, finite
from pytest_uaef.metrics.matching.assignment import best_pairs
from pytest_uaef.metrics.matching.places import by_value
from pytest_uaef.metrics.registry import metric
from pytest_uaef.models import AgentTrace, GroundTruth, readable_json

_MOST_DIFFERENCES = 50


@metric(dimension="task_outcome", needs=["expected_state"])
def final_state(trace: AgentTrace, ground_truth: GroundTruth) -> tuple[bool, str, dict[str, Any]]:
    """Pass or fail: the snapshot taken after the run has every field of `expected_state`.

    Other fields are free, at any depth. A list must have just the expected items, and an empty
    mapping must be empty. With no snapshot it is an error.
    """
    if lacks_snapshot(trace, ground_truth):
        raise ConfigError(
            "the case has expected_state, but no snapshot was taken. Define the uaef_state "
            "fixture and evaluate a live run, or give the trace a final_state."
        )
    if trace.final_state is None:
        raise Skip("the agent failed")
    found = list(_differences(*finite(ground_truth.expected_state, trace.final_state), ""))
    return not found, join_clauses(found), {"diff": found[:_MOST_DIFFERENCES]} if found else {}


def lacks_snapshot(trace: AgentTrace, truth: GroundTruth | None) -> bool:
    is_expected = truth is not None and truth.expected_state is not None
    return is_expected and trace.final_state is None and trace.error is None


class _StateMatching(Matching):
    """`refunds: {}` means that there are none. A snapshot's keys are text, as in JSON."""

    def _values(self, expected: Any, actual: Any, key: str = "") -> bool:
        if isinstance(expected, Mapping) and isinstance(actual, Mapping):
            if not expected:
                return not actual
            expected, actual = _by_text(expected), _by_text(actual)
        return super()._values(expected, actual, key)


_fits = _StateMatching(subset=True).values


def _by_text(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in mapping.items()}


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    """Every value keeps its label, by which redaction knows a birth date or a password."""
    if _fits(expected, actual):
        return
    expected, actual = as_json(expected), as_json(actual)
    if isinstance(expected, Mapping) and isinstance(actual, Mapping) and expected:
        actual = _by_text(actual)
        for key, wanted in _by_text(expected).items():
            place = f"{path}.{key}" if path else key
            if key in actual:
                yield from _differences(wanted, actual[key], place)
            else:
                yield f"no {place}, expected {place}={readable_json(wanted)}"
    elif isinstance(expected, list | tuple | set | Unordered) and isinstance(actual, list | tuple):
        yield from _list_differences(expected, actual, path)
    else:
        yield f"{path}={readable_json(actual)}, expected {path}={readable_json(expected)}"


def _list_differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    wanted = list(expected.items if isinstance(expected, Unordered) else expected)
    if isinstance(expected, list | tuple) and len(wanted) == len(actual):
        for index, pair in enumerate(zip(wanted, actual, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
        return
    if len(wanted) != len(actual):
        yield f"{path} has {pluralize(len(actual), 'item')}, expected {len(wanted)}"
    fits = [by_value([_fits(each, item) for item in actual]) for each in wanted]
    pairs = {r: c for r, c, gain in best_pairs(len(fits), len(actual), fits.__getitem__) if gain}
    for row in sorted(set(range(len(wanted))) - pairs.keys()):
        yield f"missing {path}={readable_json([wanted[row]])}"
    for column in sorted(set(range(len(actual))) - set(pairs.values())):
        yield f"unexpected {path}[{column}]={readable_json(actual[column])}"
