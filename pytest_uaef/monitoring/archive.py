"""Where an evaluation is kept: the experiment, its audit report and, if it failed, the review."""

from collections.abc import Sequence
from typing import Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.models import ScoringConfig, digest
from pytest_uaef.monitoring.audit import audit_report
from pytest_uaef.monitoring.evaluation import Evaluation
from pytest_uaef.review import ReviewQueue
from pytest_uaef.review.triage import missed
from pytest_uaef.session.persisting import run_of
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store


class Archive:
    """The store is checked when this is made."""

    def __init__(self, settings: Settings, rules: ScoringConfig) -> None:
        if settings.store == "none":
            raise ConfigError("Results cannot be kept in the store none. Name a folder, or aws.")
        self.store, self._rules = open_store(settings), rules
        self.store.check()
        self._review = ReviewQueue(self.store)

    def keep(self, redacted: Sequence[Any]) -> None:
        """Keeping the same evaluations again, in the same order, changes nothing."""
        evaluations = list(map(Evaluation.model_validate, redacted))
        settings, rules = self.store.settings, self._rules
        run = run_of([each.result for each in evaluations], rules, settings)
        self.store.append(run, key=digest([each.id for each in evaluations], length=32))
        for each in evaluations:
            result = each.result
            report = audit_report(result, rules, each.time, each.scored_at)
            self.store.write_document(each.report_key, report)
            if faults := [*result.errors, *missed(result, rules).values()]:
                self._review.add(result, reason=faults[0], source=settings.experiment, rules=rules)
