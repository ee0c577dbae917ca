"""The digests of a trial, which tell an edited case and a repeatable agent.

A digest of real text is stored only if all of that text is stored in the clear. Otherwise it is
made from the redacted text, and starts with `MASKED`.
"""

from collections.abc import Sequence
from typing import Any

from pytest_uaef.models import AgentTrace, EvaluationResult, Expectation, GroundTruth, digest
from pytest_uaef.models.base import to_json
from pytest_uaef.models.trial import MASKED, Trial
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.privacy.wildcards import WILDCARD, as_pattern

Plain = dict[str, Any]

_STATED = (*Expectation.model_fields, "tool_stubs")


def real_digests(results: Sequence[EvaluationResult]) -> dict[str, str]:
    """Digest the real text. The case's digest never changes with the trace."""
    truths = sorted({(result.ground_truth or GroundTruth()).digest for result in results})
    return {
        "case_digest": digest([results[0].inputs or [None], truths]),
        "behaviour_digest": digest([behaviour_of(result.trace) for result in results]),
    }


def behaviour_of(trace: AgentTrace) -> Any:
    """Give the replies and calls of a trace, without what differs in every run."""
    replies = [message.content for message in trace.messages if message.role == "assistant"]
    calls = [(call.name, call.arguments, call.raw_arguments) for call in trace.tool_calls or ()]
    return replies, calls, trace.final_answer


def stored_digests(trial: Trial, redacted: Sequence[Plain]) -> dict[str, str | None]:
    """Give the digests to store beside these redacted results. With no result, they are unknown."""
    if not redacted:
        return {"case_digest": None, "behaviour_digest": None}
    inputs = redacted[0].get("inputs")
    case = [as_pattern(inputs), *truth_patterns([each.get("ground_truth") for each in redacted])]
    # Format 1 did not store the inputs, so any value of the result may have been in them.
    case_is_masked = WILDCARD in "".join(case) or (inputs is None and has_placeholder(redacted))
    behaviour = [_plain_behaviour(each["trace"]) for each in redacted]
    return {
        "case_digest": MASKED + digest(case) if case_is_masked else trial.case_digest,
        "behaviour_digest": (
            MASKED + digest(behaviour) if has_placeholder(behaviour) else trial.behaviour_digest
        ),
    }


def truth_patterns(truths: Sequence[Plain | None]) -> list[str]:
    """Give what each distinct ground truth expects, as a pattern."""
    return list(dict.fromkeys(as_pattern(_expected(truth or {})) for truth in truths))


def has_placeholder(plain: Any) -> bool:
    return PLACEHOLDER.search(to_json(plain)) is not None


def contents(trace: Plain, role: str) -> list[str]:
    return [each.get("content", "") for each in trace.get("messages", ()) if each["role"] == role]


def _expected(truth: Plain) -> Plain:
    stated = {name: truth[name] for name in _STATED if name in truth}
    return stated | {"turns": list(map(_expected, truth.get("turns", ())))}


def _plain_behaviour(trace: Plain) -> Any:
    in_messages = (c for each in trace.get("messages", ()) for c in each.get("tool_calls", ()))
    calls = [
        [call.get(name) for name in ("name", "arguments", "raw_arguments")]
        for call in trace.get("tool_calls") or in_messages
    ]
    return contents(trace, "assistant"), calls, trace.get("final_answer")
