"""Scoring in two stages: the quick metrics, then the slow."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace

from pytest_uaef.judge import Judge
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.business.declaring import BusinessMetric
from pytest_uaef.metrics.selection import Selection
from pytest_uaef.models import AgentTrace, EvaluationResult, GroundTruth
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import minimums
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.settings import Settings

PENDING = "it is scored in the background"


def _for_production(settings: Settings) -> Settings:
    """Unless an experiment is named, live traffic is kept apart from the runs of tests."""
    named = "experiment" in settings.model_fields_set
    return settings if named else settings.model_copy(update={"experiment": "production"})


class StagedScorer(Scorer):
    """Metrics that are async, query a database or run another package count as slow too."""

    def __init__(self, whole: Scorer, background: Collection[str] = ()) -> None:
        selection = Selection(list(map(_without_warnings, whole.metrics)), whole.named)
        slow = {*background, *(metric.name for metric in whole.metrics if _waits(metric))}
        super().__init__(selection, whole.floors, _for_production(whole.settings), slow)
        self.minimums = minimums(self.floors)
        # Until the slow scores are in, a floor on their dimension or on `overall` is undecided.
        undecided = {name for metric in self.slow for name in (metric.dimension, OVERALL)}
        floors = {
            name: floor.model_copy(update={"blocking": name not in undecided})
            for name, floor in self.floors.items()
        }
        self._early = Scorer(selection, floors, self.settings)

    def quick(self, trace: AgentTrace, truth: GroundTruth | None) -> EvaluationResult:
        pending = {metric.name: metric.skipped(PENDING) for metric in self.slow}
        return self._early.start(trace, truth, None, pending)()

    def unfinished(self, result: EvaluationResult) -> set[str]:
        """The slow metrics that have not been asked yet, or that failed."""
        return {
            metric.name
            for metric in self.slow
            if (score := result.scores.get(metric.name)) is None
            or score.status == "error"
            or score.reasoning == PENDING
        }

    def resume(
        self, result: EvaluationResult, judge: Judge | None
    ) -> Callable[[], EvaluationResult]:
        """Start the unfinished metrics. The function that is returned waits for the result."""
        left = self.unfinished(result)
        known = {name: score for name, score in result.scores.items() if name not in left}
        finish = self.start(result.trace, result.ground_truth, judge, known)
        return lambda: finish().model_copy(update={"case_id": result.case_id})


def _waits(metric: Metric) -> bool:
    calls_out = metric.extra or metric.options.get("database")
    return bool(calls_out or inspect.iscoroutinefunction(metric.function))


def _without_warnings(metric: Metric) -> Metric:
    """A line for each missed soft rule would flood a log. The score still tells of it."""
    return replace(metric, warns=False) if isinstance(metric, BusinessMetric) else metric
