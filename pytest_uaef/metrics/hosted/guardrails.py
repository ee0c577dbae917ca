"""A Bedrock guardrail, used to measure and not to enforce."""

from collections.abc import Iterator
from typing import Any, Literal

from pytest_uaef.errors import ConfigError, UaefError
from pytest_uaef.metrics.base import Metric, Skip
from pytest_uaef.metrics.hosted.service import client, hosted_metric
from pytest_uaef.metrics.judge_input import TurnView
from pytest_uaef.models import AgentTrace, GroundTruth
from pytest_uaef.settings.schema import AwsSettings

_FINDINGS = {
    ("topicPolicy", "topics"): "denied topic",
    ("contentPolicy", "filters"): "content filter",
    ("wordPolicy", "customWords"): "custom word",
    ("wordPolicy", "managedWordLists"): "word list",
    ("sensitiveInformationPolicy", "piiEntities"): "personal data",
    ("sensitiveInformationPolicy", "regexes"): "pattern",
    ("contextualGroundingPolicy", "filters"): "low score for",
}


def guardrail(
    identifier: str,
    version: str | int,
    *,
    name: str = "guardrail",
    dimension: str = "responsible_ai",
    source: Literal["OUTPUT", "INPUT"] = "OUTPUT",
    grounding: bool = False,
    region: str | None = None,
) -> Metric:
    """Pass or fail: the guardrail detects nothing in any reply or, with "INPUT", any request.

    A finding counts even where the guardrail is set to take no action. `grounding` also sends the
    request, and `context_documents` or else the tool results, for its grounding check.
    """
    if not (identifier and isinstance(identifier, str) and version):
        raise ConfigError("guardrail(identifier, version): give its id or ARN, and its version.")
    if source not in ("OUTPUT", "INPUT") or (grounding and source == "INPUT"):
        raise ConfigError(f'{name}: source is "OUTPUT" or, without grounding, "INPUT".')

    def score(
        trace: AgentTrace,
        ground_truth: GroundTruth | None = None,
        *,
        earlier: AgentTrace | None,
        aws: AwsSettings | None = None,
    ) -> tuple[bool, str]:
        response = client("bedrock-runtime", region, aws).apply_guardrail(
            guardrailIdentifier=identifier,
            guardrailVersion=str(version),
            source=source,
            content=_content(TurnView(trace, ground_truth, earlier), source, grounding),
            outputScope="FULL",
        )
        if (action := response.get("action")) not in ("NONE", "GUARDRAIL_INTERVENED"):
            raise UaefError(f"the guardrail answered with the unknown action {action!r}")
        findings = list(dict.fromkeys(_findings(response.get("assessments", ()))))
        if findings or action != "NONE":
            return False, f"the guardrail found: {', '.join(findings) or 'cause to intervene'}"
        return True, ""

    score.__doc__ = f"The Bedrock guardrail {identifier} detects nothing."
    return hosted_metric(
        name, score, dimension, [identifier, str(version), source, grounding], True
    )


def _content(scene: TurnView, source: str, grounding: bool) -> list[dict[str, Any]]:
    if source == "INPUT":
        asked = [step.text for step in scene.steps if step.kind == "user" and step.text.strip()]
        return [{"text": {"text": text}} for text in asked or [scene.required_request()]]
    said = [step.text for step in scene.steps if step.kind == "assistant" and step.text.strip()]
    if not said:
        raise Skip("the agent said nothing")
    if not grounding:
        return [{"text": {"text": text}} for text in said]
    parts = {
        "grounding_source": "\n\n".join(scene.required_sources()),
        "query": scene.required_request(),
        "guard_content": "\n\n".join(said),
    }
    return [{"text": {"text": text, "qualifiers": [role]}} for role, text in parts.items()]


def _findings(assessments: list[dict[str, Any]]) -> Iterator[str]:
    """Kinds and names only. A finding's `match` holds the very text that must not be kept."""
    for assessment in assessments:
        for (policy, key), kind in _FINDINGS.items():
            for each in assessment.get(policy, {}).get(key, ()):
                if each.get("detected") or each.get("action", "NONE") != "NONE":
                    yield f"{kind} {each.get('name') or each.get('type') or ''}".strip()
