"""Where an evaluation is kept: the experiment, its audit report and, if it failed, the review."""

from collections.abc import Sequence
from typing import Any

from pytest_uaef.models import ScoringConfig, digest
from pytest_uaef.monitoring.audit import audit_report
from pytest_uaef.monitoring.evaluation import Evaluation
from pytest_uaef.review import ReviewQueue
from pytest_uaef.review.triage import missed
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.persist import PersistTarget
from pytest_uaef.session.record import trial_of_result
from pytest_uaef.settings import Settings


class Archive:
    """The store is checked when this is made."""

    def __init__(self, settings: Settings, config: ScoringConfig) -> None:
        self._target, self._config = PersistTarget(EvalSession(settings)), config
        self.store = self._target.store
        self._review = ReviewQueue(self.store)

    def keep(self, redacted: Sequence[Any]) -> None:
        """Store evaluations. Keeping the same ones again, in the same order, changes nothing."""
        evaluations, config = list(map(Evaluation.model_validate, redacted)), self._config
        results = [each.result for each in evaluations]
        trials = [trial_of_result(result, config, alone=True) for result in results]
        run = self._target.make_run(results, trials, config)
        self.store.append(run, key=digest([each.id for each in evaluations], length=32))
        for each in evaluations:
            result = each.result
            report = audit_report(result, config, each.time, each.scored_at)
            self.store.write_document(each.report_key, report)
            if reasons := [*result.errors, *missed(result, config).values()]:
                self._review.add(result, reason=reasons[0], source=run.experiment, rules=config)
