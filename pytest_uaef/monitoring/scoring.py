"""Scoring in two stages: the quick metrics, then the slow."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace

from pytest_uaef.judge import Judge
from pytest_uaef.metrics import Metric
from pytest_uaef.metrics.business.declaring import BusinessMetric
from pytest_uaef.metrics.selection import Selection
from pytest_uaef.models import EvaluationResult
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import minimums
from pytest_uaef.scoring.inputs import ScoringInput
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.verdict import require_scores
from pytest_uaef.settings import Settings

_PENDING = "it is scored in the background"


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
        # Until the slow scores are in, a floor on them, their dimension or `overall` is undecided.
        undecided = {name for m in self.slow for name in (m.name, m.dimension, OVERALL)}
        floors = {
            name: floor.model_copy(update={"blocking": name not in undecided})
            for name, floor in self.floors.items()
        }
        self._early = Scorer(selection, floors, self.settings)

    def quick(self, given: ScoringInput) -> EvaluationResult:
        """Score the quick metrics, and mark the others as pending."""
        pending = {metric.name: metric.skipped(_PENDING) for metric in self.slow}
        for score in pending.values():
            score.code = "pending"
        return _alone(self._early.start(given, None, pending)(), self._early)

    def start_all(self, given: ScoringInput, judge: Judge | None) -> Callable[[], EvaluationResult]:
        """Start every metric. The function that is returned waits for the result."""
        finish = self.start(given, judge)
        return lambda: _alone(finish(), self)

    def unfinished(self, result: EvaluationResult) -> set[str]:
        """Name the slow metrics that have not been asked yet, or that failed."""
        return {
            metric.name
            for metric in self.slow
            if (score := result.scores.get(metric.name)) is None
            or score.status == "error"
            or score.code == "pending"
        }

    def resume(
        self, result: EvaluationResult, judge: Judge | None
    ) -> Callable[[], EvaluationResult]:
        """Start the unfinished metrics. The function that is returned waits for the result."""
        left = self.unfinished(result)
        known = {name: score for name, score in result.scores.items() if name not in left}
        given = ScoringInput(result.trace, result.ground_truth, result.inputs)
        finish = self.start(given, judge, known)
        return lambda: _alone(finish(), self).model_copy(update={"case_id": result.case_id})


def _alone(result: EvaluationResult, scorer: Scorer) -> EvaluationResult:
    """No other case can make up for a floor that this conversation has no score for."""
    require_scores([result], scorer.floors)
    return result


def _waits(metric: Metric) -> bool:
    calls_out = metric.extra or metric.options.get("database")
    return bool(calls_out or inspect.iscoroutinefunction(metric.function))


def _without_warnings(metric: Metric) -> Metric:
    """A line for each missed soft rule would flood a log. The score still tells of it."""
    return replace(metric, warns=False) if isinstance(metric, BusinessMetric) else metric
