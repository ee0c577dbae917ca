"""Grouping cases by a cause that they share.

A noisy agent shows many faults in every run, so the commonest fault is seldom the cause. A fault
counts only as far as it is commoner than its background: in the cases that did well and, against
a baseline, in the opposite direction.
"""

from collections import Counter
from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from pytest_uaef.diagnosis.causes import WORDS, Cause
from pytest_uaef.models import CaseKey, MetricInfo

_KINDS = list(WORDS)
# A case goes to the most specific cause that it has. Calls are 1.
_VAGUENESS = {"error": 0, "tag": 2, "score": 3, "unscored": 3, "assert": 4}


class Cluster(NamedTuple):
    """`cases` are of the sample, worst first. `cases_explained` is an estimate for the whole run.

    A cause is `clear` if it stands out from its background.
    """

    cause: Cause
    cases: list[CaseKey]
    cases_explained: float
    clear: bool


class Seen(NamedTuple):
    """One case. `lost` holds what the baseline showed and this run does not."""

    key: CaseKey
    causes: set[Cause]
    lost: set[Cause]


class Group:
    """A sample, in which each case stands for `weight` cases."""

    def __init__(self, cases: list[Seen], total: int) -> None:
        self.cases, self.weight = cases, total / max(len(cases), 1)
        self.causes = Counter(cause for case in cases for cause in case.causes)
        self.lost = Counter(cause for case in cases for cause in case.lost)

    def rate(self, cause: Cause) -> float:
        return self.causes[cause] / max(len(self.cases), 1)


def clusters_of(troubled: Group, others: Group, infos: Mapping[str, MetricInfo]) -> list[Cluster]:
    groups = troubled, others
    gains = sum(g.weight * n for g in groups for c, n in g.causes.items() if c.kind != "tag")
    is_noisy = sum(g.weight * g.lost.total() for g in groups) > gains / 4

    def background(cause: Cause) -> float:
        """The share of its troubled cases that would have had it anyway."""
        gained = sum(group.weight * group.causes[cause] for group in groups)
        lost = sum(group.weight * group.lost[cause] for group in groups)
        return min(max(lost / gained, others.rate(cause) / troubled.rate(cause)), 1)

    def is_clear(cause: Cause) -> bool:
        if background(cause) > 0.5 or is_symptom(cause):
            return False
        if cause.kind == "tag":
            return _is_enriched(cause, troubled, others)
        # McNemar's test, at two standard errors.
        net = sum(g.weight * (g.causes[cause] - g.lost[cause]) for g in groups)
        variance = sum(g.weight**2 * (g.causes[cause] + g.lost[cause]) for g in groups)
        return not is_noisy or net >= 2 * sqrt(variance)

    def is_symptom(cause: Cause) -> bool:
        """Where calls can be blamed, a low tool score only repeats that they differ."""
        info = infos.get(cause.subject) if cause.kind == "score" else None
        return saw_calls and info is not None and info.dimension == "tool_calling"

    saw_calls = any(cause.kind not in _VAGUENESS for cause in troubled.causes)
    usual = {cause: count * background(cause) for cause, count in troubled.causes.items()}
    clear = set(filter(is_clear, usual))

    def priority(cause: Cause) -> tuple[bool, bool, int, float, int, Cause]:
        excess = troubled.causes[cause] - usual[cause]
        useless = cause not in clear and (excess <= 0 or cause.kind == "tag")
        vagueness = _VAGUENESS.get(cause.kind, 1)
        # Every case has a cause that is this vague, so a useless one never takes a case.
        last = useless and vagueness in (1, 2)
        return cause not in clear, last, vagueness, -excess, _KINDS.index(cause.kind), cause

    places = {cause: place for place, cause in enumerate(sorted(usual, key=priority))}
    members: dict[Cause, list[CaseKey]] = {}
    for case in (case for case in troubled.cases if case.causes):
        members.setdefault(min(case.causes, key=places.__getitem__), []).append(case.key)
    clusters = []
    for cause, keys in members.items():
        # Cases that a likelier cause took explain this one away before its background does.
        excess = max(len(keys) - usual[cause], 0)
        stands_out = cause in clear and excess >= len(keys) / 2
        clusters.append(Cluster(cause, keys, excess * troubled.weight, stands_out))
    return sorted(
        clusters, key=lambda each: (not each.clear, -each.cases_explained, places[each.cause])
    )


def _is_enriched(cause: Cause, troubled: Group, others: Group) -> bool:
    """Whether the two groups' rates differ by two standard errors."""
    if not others.cases or troubled.causes[cause] < 2:
        return False
    sizes = len(troubled.cases), len(others.cases)
    pooled = (troubled.causes[cause] + others.causes[cause]) / sum(sizes)
    error = sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
    return troubled.rate(cause) - others.rate(cause) >= 2 * error
