"""The background steps of `OnlineEvaluator`, and what they hold open in one process."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pytest_uaef._util.async_bridge import run_sync
from pytest_uaef.errors import UaefError
from pytest_uaef.judge import Judge, make_judge
from pytest_uaef.models import EvaluationResult
from pytest_uaef.monitoring.archive import Archive
from pytest_uaef.monitoring.cloudwatch import (
    OLDEST,
    Publisher,
    UnconfirmedError,
    gathered,
    points_of,
    requests,
)
from pytest_uaef.monitoring.delivery import Step
from pytest_uaef.monitoring.evaluation import Evaluation, independent_copy
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.session.setup import JudgeSpec
from pytest_uaef.store.redaction import RunRedactor

T = TypeVar("T")


class SinkConfig(NamedTuple):
    judge: JudgeSpec
    persist: bool
    namespace: str | None
    on_result: Callable[[EvaluationResult], object] | None

    @property
    def steps(self) -> list[Step]:
        chosen: dict[Step, bool] = {
            "score": True,
            "store": self.persist,
            "cloudwatch": self.namespace is not None,
            "callback": self.on_result is not None,
        }
        return [step for step, wanted in chosen.items() if wanted]

    @property
    def has_sink(self) -> bool:
        return self.steps != ["score"]


class Sinks:
    """Clients are made on first use, so in a forked child the application does not wait."""

    def __init__(self, scorer: StagedScorer, wanted: SinkConfig) -> None:
        self._scorer, self._sink_config = scorer, wanted
        self._made: dict[str, Any] = {}
        self._making = threading.RLock()

    def check(self) -> None:
        if self._scorer.judged:
            self._judge().check()
        if self._sink_config.persist:
            self._archive()
        if self._sink_config.namespace is not None:
            self._publisher()

    def close(self) -> None:
        self._scorer.pool.cancel_waiting()
        if (judge := self._made.get("judge")) and judge is not self._sink_config.judge:
            judge.close()

    def perform(self, step: Step, evaluation: Evaluation) -> None:
        result, scorer = evaluation.result, self._scorer
        if step not in self._sink_config.steps:
            raise UaefError("this evaluator is not set up for that step")
        if step == "score":
            evaluation.result = scorer.resume(result, self._judge() if scorer.judged else None)()
            if scorer.unfinished(evaluation.result):
                raise UaefError("; ".join(evaluation.result.errors))
        elif step == "store":
            archive, plain = self._archive(), evaluation.redacted(RunRedactor(scorer.settings))[0]
            archive.keep([plain])
        elif step == "cloudwatch":
            if evaluation.time < time.time() - OLDEST:
                raise UnconfirmedError("CloudWatch takes nothing that is over two weeks old.")
            for batch in requests(gathered(points_of(result, scorer.minimums, evaluation.time))):
                self._publisher().put(batch)
        elif self._sink_config.on_result:
            run_sync(self._sink_config.on_result(independent_copy(result)))

    def _once(self, name: str, make: Callable[[], T]) -> T:
        with self._making:
            if name not in self._made:
                self._made[name] = make()
        made: T = self._made[name]
        return made

    def _judge(self) -> Judge:
        return self._once(
            "judge", lambda: make_judge(self._sink_config.judge, self._scorer.settings)
        )

    def _archive(self) -> Archive:
        scorer = self._scorer
        judge = self._judge() if scorer.judged else None
        return self._once("archive", lambda: Archive(scorer.settings, scorer.config(judge)))

    def _publisher(self) -> Publisher:
        namespace: Any = self._sink_config.namespace
        return self._once("publisher", lambda: Publisher(namespace, self._scorer.settings))
