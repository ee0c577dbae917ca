"""A trace and its ground truth become a result."""

from collections.abc import Callable, Container, Iterable, Mapping
from types import MappingProxyType

from pytest_uaef._util.threads import Pool
from pytest_uaef.errors import ConfigError
from pytest_uaef.judge import Judge
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.ignored_tools import ignores_all_expected
from pytest_uaef.metrics.selection import Selection
from pytest_uaef.metrics.state import final_state, lacks_snapshot
from pytest_uaef.models import (
    AgentTrace,
    EvaluationResult,
    Floor,
    GroundTruth,
    MetricInfo,
    MetricScore,
    ScoringConfig,
)
from pytest_uaef.models.dimensions import OVERALL, dimension, dimension_weights
from pytest_uaef.models.numbers import mean_by_name
from pytest_uaef.models.trial import minimums
from pytest_uaef.scoring.inputs import ScoringInput
from pytest_uaef.scoring.stacked_floors import highest
from pytest_uaef.scoring.verdict import missed_floors, unscored_floors
from pytest_uaef.settings import Settings

Part = Callable[[], MetricScore]

NONE_KNOWN: Mapping[str, MetricScore] = MappingProxyType({})


class Scorer:
    """A set of metrics and floors, ready for any number of traces.

    The `slow` metrics are scored side by side: those that call a service, and any in `background`.
    """

    def __init__(
        self,
        selection: Selection,
        floors: Mapping[str, Floor],
        settings: Settings,
        background: Container[str] = (),
    ) -> None:
        self.metrics = selection.configured(settings)
        for metric in (each for each in self.metrics if each.name in floors):
            if (option := metric.needs_option) and metric.options.get(option) is None:
                raise ConfigError(
                    f"{metric.name} has a floor, but no {option}. Pass {metric.name}({option}=...) "
                    f"too, or set metrics.{metric.name}.{option} in uaef_config.yaml."
                )
        self.named = selection.named
        self.floors = floors
        self._blocking = minimums(highest(floors, lambda floor: floor.blocking))
        self.settings = settings
        self.judged = [metric for metric in self.metrics if metric.judged]
        self.slow = [m for m in self.metrics if m.judged or m.remote or m.name in background]
        self.pool = Pool(settings.concurrency)
        self._infos: dict[str | None, dict[str, MetricInfo]] = {}

    def infos(self, judge: Judge | None = None) -> dict[str, MetricInfo]:
        identity = judge.identity if judge and self.judged else None
        if identity not in self._infos:
            self._infos[identity] = {
                metric.name: MetricInfo(
                    dimension=metric.dimension,
                    fingerprint=metric.fingerprint(self.settings, judge),
                    budget=metric.budget,
                    named=self.named,
                    source_digest=metric.source_digest(self.settings),
                    judged=metric.judged,
                )
                for metric in self.metrics
            }
        return self._infos[identity]

    def config(self, judge: Judge | None) -> ScoringConfig:
        return ScoringConfig(metrics=self.infos(judge), floors=dict(self.floors))

    def needs_calls(self, truth: GroundTruth) -> bool:
        """Whether a trace without call data would cost a score that the user wants."""
        stated = any(part.expected_tool_calls is not None for part in truth.parts)
        return any(
            stated if "expected_tool_calls" in metric.needs else self.named
            for metric in self.metrics
            if "tool_calls" in metric.needs
        )

    def judged_parts(
        self, trace: AgentTrace, truth: GroundTruth | None, judge: Judge, known: Container[str]
    ) -> list[Part]:
        cached = (m for m in self._payable(trace) if m.judged and m.name not in known)
        return [part for metric in cached for part in metric.parts(trace, truth, judge)]

    def _payable(self, trace: AgentTrace) -> list[Metric]:
        # A run that failed keeps no score, so no service is paid to give one.
        return self.slow if trace.error is None else []

    def start(
        self,
        given: ScoringInput,
        judge: Judge | None,
        known: Mapping[str, MetricScore] = NONE_KNOWN,
    ) -> Callable[[], EvaluationResult]:
        """Start the slow metrics together. The function that is returned waits for the result.

        A metric with a `known` score keeps it, and is not scored.
        """
        trace, truth, _ = given
        asked = {
            metric.name: [self.pool.submit(part) for part in metric.parts(trace, truth, judge)]
            for metric in self._payable(trace)
            if metric.name not in known
        }

        def score_of(metric: Metric) -> MetricScore:
            if metric.name in known:
                return known[metric.name]
            if metric not in self.slow:
                return metric.score(trace, truth)
            if metric.name in asked:
                return metric.combined([future.result() for future in asked[metric.name]])
            return metric.skipped("the agent failed")

        return lambda: self.result_of({m.name: score_of(m) for m in self.metrics}, given)

    def result_of(self, scores: dict[str, MetricScore], given: ScoringInput) -> EvaluationResult:
        """Weigh the scores, and hold them to the floors."""
        if lacks_snapshot(given.trace, given.truth):  # An error, whichever metrics were chosen.
            scores = scores | {final_state.name: final_state.score(given.trace, given.truth)}
        dimensions = _dimension_means(scores.values())
        weights = dimension_weights(dimensions, self.settings.dimension_weights)
        total = sum(weights.values())
        weighted = sum(dimensions[key] * weight for key, weight in weights.items())
        result = EvaluationResult(
            scores=scores,
            dimensions=dimensions,
            overall_score=min(weighted / total, 1.0) if total else None,
            passed=False,
            trace=given.trace,
            ground_truth=given.truth,
            inputs=given.inputs,
        )
        if globs := self.settings.ignore_tools:
            result.ignore_tools = list(globs)
            matching = (scores.get(m.name) for m in self.metrics if m.ignored and m.takes_truth)
            if any(each and each.score is not None for each in matching):
                result.all_expected_ignored = ignores_all_expected(given.truth, globs)
        missed = self._shortfalls(result)
        result.missed, result.failures = list(missed), [*result.errors, *missed.values()]
        if not (dimensions or result.failures):
            result.failures = unscored_floors([result], [OVERALL])
        result.passed = not result.failures
        return result

    def _shortfalls(self, result: EvaluationResult) -> dict[str, str]:
        if self.floors:
            return missed_floors(result, self._blocking)
        # With no floor at all, `assert result.passed` could never fail. UAEF's thresholds stand
        # in for that field alone; they fail no test.
        unasked = {m.name for m in self.metrics if not self.named and (m.budget or m.by_name_only)}
        dimensions = _dimension_means(s for n, s in result.scores.items() if n not in unasked)
        thresholds = {key: dimension(key).threshold for key in dimensions}
        return missed_floors(result.model_copy(update={"dimensions": dimensions}), thresholds)


def _dimension_means(scores: Iterable[MetricScore]) -> dict[str, float]:
    return mean_by_name({each.dimension: each.score} for each in scores)
