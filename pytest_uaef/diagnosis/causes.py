"""The names of what goes wrong: causes that cases can share, and a category for every metric."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pytest_uaef.models import CaseKey, MetricInfo, Run
from pytest_uaef.models.dimensions import dimension
from pytest_uaef.models.numbers import TOLERANCE, mean
from pytest_uaef.models.trial import counted_trials

Kind = Literal[
    "error",
    "failed",
    "missing",
    "unrecorded",
    "malformed",
    "changed",
    "unexpected",
    "misplaced",
    "tag",
    "score",
    "unscored",
    "assert",
]

# Each kind by itself, and against a baseline. Of equally likely causes, the earlier kind is named.
WORDS: dict[Kind, tuple[str, str]] = {
    "error": ("ends in the error {}", "now ends in the error {}"),
    "failed": ("calls to {} fail", "calls to {} now fail"),
    "missing": ("does not call {}", "no longer calls {}"),
    "unrecorded": ("records no arguments for {}", "no longer records the arguments of {}"),
    "malformed": ("calls {} with malformed arguments", "now calls {} with malformed arguments"),
    "changed": ("calls {} with a wrong {}", "now calls {} with a different {}"),
    "unexpected": ("calls {} unexpectedly", "now also calls {}"),
    "misplaced": ("calls {} out of order", "now calls {} out of order"),
    "tag": ("fails on cases tagged {}", "is worse on cases tagged {}"),
    "score": ("scores low on {}", "scores lower on {}"),
    "unscored": ("has no score for {}", "now has no score for {}"),
    "assert": ("fails an assertion in {}", "now fails an assertion in {}"),
}

_CATEGORY_OF_DIMENSION = {
    "tool_calling": "tool selection",
    "response_quality": "response",
    "responsible_ai": "safety",
    "performance": "performance",
    "multi_turn": "conversation",
    "multi_agent": "coordination",
    "reasoning": "reasoning",
}
_CATEGORY_OF_METRIC = {
    "parameter_quality": "tool arguments",
    "mcp_compliance": "tool arguments",
    "tool_trajectory": "trajectory",
    "tool_success": "tool errors",
    "hallucination_score": "context",
    "context_retention": "context",
    "coherence": "context",
}


class Cause(NamedTuple):
    """`subject` is a tool, a tag, a metric, a test or an error. `argument` is a tool's."""

    kind: Kind
    subject: str
    argument: str = ""

    def worded(self, *, compared: bool, quote: Callable[[str], str] = str) -> str:
        """`quote` marks up the names, which are the user's or the agent's text."""
        return WORDS[self.kind][compared].format(quote(self.subject), quote(self.argument))


class RootCause(NamedTuple):
    """The cases that are low on any metric of a category, and the mean of those low scores."""

    category: str
    metrics: list[str]
    cases: int
    mean: float

    @property
    def severity(self) -> str:
        return "critical" if self.mean <= 0.3 else "high" if self.mean <= 0.5 else "medium"


def category_of(metric: str, info: MetricInfo) -> str:
    """A metric of a dimension that UAEF lacks has that dimension as its category."""
    by_dimension = _CATEGORY_OF_DIMENSION.get(info.dimension, info.dimension.replace("_", " "))
    return _CATEGORY_OF_METRIC.get(metric, by_dimension)


def low_scores(scores: Mapping[str, float], infos: Mapping[str, MetricInfo]) -> dict[str, float]:
    """The gated scores that are under UAEF's threshold for their dimension."""
    return {
        name: score
        for name, score in scores.items()
        if (info := infos.get(name)) and info.gated
        if score < dimension(info.dimension).threshold - TOLERANCE
    }


def root_causes(run: Run) -> list[RootCause]:
    """The heaviest first, by cases times the shortfall of their scores. It reads no trace."""
    infos = run.metrics
    found: dict[str, list[tuple[CaseKey, str, float]]] = defaultdict(list)
    for trial in counted_trials(run.trials):
        for name, score in low_scores(trial.scores, infos).items():
            found[category_of(name, infos[name])].append((trial.key, name, score))
    causes = []
    for category, rows in found.items():
        keys, names, scores = zip(*rows, strict=True)
        causes.append(RootCause(category, sorted(set(names)), len(set(keys)), mean(scores)))
    return sorted(causes, key=lambda each: (-each.cases * (1 - each.mean), each.category))
