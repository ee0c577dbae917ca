"""The ways in which one case does worse than in the baseline: in a score, or in its tools."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_uaef.comparison.chance import Fall, allowed_misses
from pytest_uaef.comparison.shared_cases import SharedCase, scores_in
from pytest_uaef.models import MetricInfo, Trial
from pytest_uaef.models.comparison import ChangeKind
from pytest_uaef.models.numbers import TOLERANCE, mean

# An agent can score 1 in these and still do the wrong thing.
_BLIND_DIMENSIONS = ("responsible_ai", "performance", "explainability")
_BLIND_METRICS = ("tool_success", "mcp_compliance", "agent_tone", "naturalness", "sentiment")


class Suspicion(NamedTuple):
    """One way in which a case fell. `subject` is a metric or a tool.

    `ways` counts the metrics or tools that were looked at, any of which could have fallen by
    chance. It `has_recovered` if an extra trial did as well as the baseline.
    """

    kind: ChangeKind
    subject: str
    before: list[float]
    now: list[float]
    fall: Fall
    ways: int
    has_recovered: bool

    @property
    def p_value(self) -> float:
        return self.fall.p_value * self.ways

    @property
    def is_weak(self) -> bool:
        """Whether the case often fell short in the baseline too."""
        return self.fall.misses > self.fall.before / 4

    def values_in(self, trials: Sequence[Trial]) -> list[float]:
        """Give each trial's score or, for a tool, 1 where it was called."""
        if self.kind == "score":
            return scores_in(trials, self.subject)
        return [float(self.subject in t.tools) for t in trials if t.tools is not None]

    def trials_to_reach(self, p_value: float) -> int | None:
        return self.fall.trials_to_reach(p_value / self.ways)


def score_falls(case: SharedCase, name: str, threshold: float) -> Iterator[Suspicion]:
    """Find each level that most baseline trials reached, and that this run clearly misses.

    Each trial must miss it by more than `threshold` percent, though one planned trial in five may
    reach it. Their mean must miss it by the spread of those baseline trials, or by half.
    """
    before, planned, now = (scores_in(side, name) for side in (case.before, case.after, case.now))
    best = sorted(before, reverse=True)
    if not (planned and best) or min(planned) > best[0] - TOLERANCE:
        return
    for misses in allowed_misses(len(best)):
        level = best[-1 - misses]
        reached = level * (1 - threshold / 100) - TOLERANCE
        clear = level - min(best[0] - level, level / 2) + TOLERANCE
        if _is_below(planned, reached, clear, len(planned) // 5):
            hits = sum(score > reached for score in now)
            fall = Fall(len(best), misses, len(now), hits, level > 1 - TOLERANCE)
            has_recovered = not _is_below(now, reached, clear, len(planned) // 5)
            yield Suspicion("score", name, before, now, fall, len(case.compared), has_recovered)


def _is_below(scores: list[float], reached: float, clear: float, tolerated: int) -> bool:
    return sum(score > reached for score in scores) <= tolerated and mean(scores) <= clear


def tool_changes(case: SharedCase, tools: set[str]) -> Iterator[Suspicion]:
    """Find each of `tools` that the case always called and now does not, or the reverse."""
    before, planned, now = (
        [trial.tools for trial in side if trial.tools is not None]
        for side in (case.before, case.after, case.now)
    )
    if not (before and planned):
        return
    for tool in sorted(tools & (set(before[0]) ^ set(planned[0]))):
        old, first, new = ([float(tool in e) for e in side] for side in (before, planned, now))
        if len(set(old)) == len(set(first)) == 1:
            kind: ChangeKind = "dropped_tool" if old[0] else "added_tool"
            fall = Fall(len(old), 0, len(new), new.count(old[0]))
            yield Suspicion(kind, tool, old, new, fall, 2 * len(tools), fall.hits > 0)


def is_checked(case: SharedCase) -> bool:
    """Tell whether some compared metric measures whether the case is right."""
    return any(_measures_rightness(name, case.metrics.infos[name]) for name in case.compared)


def _measures_rightness(name: str, info: MetricInfo) -> bool:
    return not (info.budget or info.dimension in _BLIND_DIMENSIONS or name in _BLIND_METRICS)
