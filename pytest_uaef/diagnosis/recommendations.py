"""What to try for each cause, with the likeliest gain first."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pytest_uaef.diagnosis.causes import Cause, Kind, category_of
from pytest_uaef.diagnosis.clusters import Cluster
from pytest_uaef.diagnosis.diagnose import Diagnosis
from pytest_uaef.models import MetricInfo

_FOR_KIND: dict[Kind, str] = {
    "error": "Fix this error first: a run that ends in one cannot be scored.",
    "failed": "Read what {0} returns. Fix the tool, or tell the agent what it accepts.",
    "missing": "Check that {0} is offered, and that its description and the prompt say when to "
    "use it.",
    "unrecorded": "The trace shows that {0} ran, but not how it was called. Check that the call is "
    "still made, and that the trace holds it as well as its result.",
    "malformed": "The arguments of {0} are no JSON object. Check its schema, and the limit on "
    "output tokens.",
    "changed": "Check how {1} is worked out, and how the schema of {0} describes it.",
    "unexpected": "Tell the agent when not to use {0}. If the call is harmless, expect it or "
    "add it to ignore_tools.",
    "misplaced": "Say in the prompt what must come before {0}, or let the tool refuse until then.",
    "tag": "Find what the cases tagged {0} ask that the others do not, and cover it in the prompt.",
    "unscored": "Supply what {0} needs, or put floors only on what applies to every case.",
    "assert": "Read pytest's own output for {0}: no floor was missed.",
}
_FOR_CATEGORY = {
    "tool selection": "Make the tools' descriptions distinct, and say when each applies.",
    "tool arguments": "Describe each argument's format and source in the tool's schema.",
    "trajectory": "Say in the prompt which steps the task takes, and with what values.",
    "tool errors": "Fix the failing tools, or have their errors say how to call them.",
    "context": "Check that the facts reach the model, and tell it to keep to them.",
    "response": "Say in the prompt what a full and exact answer holds.",
    "safety": "Read every one of these cases, and add a guard outside the model.",
    "performance": "Look for repeated calls, long tool results and a larger model than is needed.",
    "conversation": "Say in the prompt how to carry a request through, and in what voice.",
    "coordination": "Give each agent one duty, and say what a handoff must pass on.",
    "reasoning": "Split the task into steps, and move calculations into tools.",
}


class Recommendation(NamedTuple):
    """`cases_explained` is how many cases it would win back, rounded."""

    cluster: Cluster
    advice: str
    cases_explained: int


def recommendations(
    diagnosis: Diagnosis, infos: Mapping[str, MetricInfo], quote: Callable[[str], str] = str
) -> list[Recommendation]:
    """One for each cluster, in their order. `quote` marks up the names."""
    return [
        Recommendation(
            cluster, _advice(cluster.cause, infos, quote), round(cluster.cases_explained)
        )
        for cluster in diagnosis.clusters
    ]


def _advice(cause: Cause, infos: Mapping[str, MetricInfo], quote: Callable[[str], str]) -> str:
    if cause.kind != "score":
        return _FOR_KIND[cause.kind].format(quote(cause.subject), quote(cause.argument))
    info = infos.get(cause.subject)
    general = _FOR_CATEGORY.get(category_of(cause.subject, info), "") if info else ""
    return f"Read the reasons given for {quote(cause.subject)}. {general}".strip()
