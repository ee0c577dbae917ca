"""The scores that a test gives itself with `uaef.record`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.presets import PRESETS
from pytest_uaef.metrics.registry import standard_metrics, users_metric
from pytest_uaef.models import AgentTrace, EvaluationResult, MetricInfo, MetricScore

__tracebackhide__ = True

DIMENSION = "recorded"
INFO = MetricInfo(dimension=DIMENSION, fingerprint=DIMENSION, named=True)


def as_metric(name: str, value: Any = None) -> Metric:
    """A metric that returns the value, so that a recorded score is read as any other."""
    return Metric(name, lambda trace: value, DIMENSION)


class OwnScores:
    """They wait here until the test body ends, and then join its results."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._waiting: list[tuple[int, MetricScore]] = []
        self._seen: Counter[str] = Counter()

    def add(
        self,
        values: Mapping[str, Any],
        evaluated: int,
        metrics: Iterable[Metric],
        replayed: Sequence[EvaluationResult] | None,
    ) -> None:
        """`evaluated` counts the test's evaluations so far, and `metrics` are its markers'."""
        if not values:
            raise ConfigError("uaef.record needs a score, as in uaef.record(refunded=True).")
        known = [*metrics, *standard_metrics().values()]
        taken = {*PRESETS, *(each.name for each in known), *(each.dimension for each in known)}
        for name, value in values.items():
            _check_name(name, taken)
            score = _read(name, value) if replayed is None else self._stored(name, replayed)
            self.names.add(name)
            self._waiting.append((max(evaluated - 1, 0), score))

    def _stored(self, name: str, results: Sequence[EvaluationResult]) -> MetricScore:
        """In a replay the agent changed nothing, so what the test finds now says nothing of it."""
        scores = [each.scores[name] for each in results if name in each.scores]
        self._seen[name] += 1
        if self._seen[name] <= len(scores):
            return scores[self._seen[name] - 1]
        return as_metric(name).skipped("the replayed run did not record it")

    def require(self, names: Iterable[str]) -> None:
        """Make an error of each of a marker's names that was not recorded."""
        for name in sorted(set(names) - self.names - {DIMENSION}):
            hint = suggest(name, {*self.names, *standard_metrics()})
            reason = f"it is no metric, and the test did not record it. {hint}"
            update = {"status": "error", "reasoning": reason}
            self._waiting.append((0, as_metric(name).skipped("").model_copy(update=update)))

    def take(self, results: Sequence[EvaluationResult]) -> dict[int, dict[str, MetricScore]]:
        """Give the waiting scores by the place of their result, which may not exist yet.

        A score joins the latest evaluation, or else the first later one that lacks its name.
        """
        places: dict[int, dict[str, MetricScore]] = {}
        waiting, self._waiting = self._waiting, []
        for earliest, score in waiting:
            at, name = earliest, score.metric_name
            while name in places.get(at, ()) or (at < len(results) and name in results[at].scores):
                at += 1
            places.setdefault(at, {})[name] = score
        return dict(sorted(places.items()))


def _check_name(name: str, taken: set[str]) -> None:
    try:
        users_metric(name, bool, DIMENSION)
        is_free = name not in taken
    except ConfigError:
        is_free = False
    if not is_free:
        raise ConfigError(
            f"uaef.record cannot use the name {name!r}. Choose an identifier that is not that of "
            "a metric, a dimension, a preset or an option of the marker."
        )


def _read(name: str, value: Any) -> MetricScore:
    is_explained = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], str)
    number, reason = value if is_explained else (value, "")
    reason = reason or ("the test recorded None" if number is None else "")
    score = as_metric(name, (number, reason)).score(AgentTrace())
    if score.status == "error":
        shown = number if isinstance(number, int | float) else f"a {type(number).__name__}"
        raise ConfigError(
            f"uaef.record({name}=...) takes a bool, a number from 0 to 1, or None where it does "
            f"not apply, not {shown}."
        )
    return score
