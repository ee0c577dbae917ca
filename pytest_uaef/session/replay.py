"""Scoring a stored run's traces again, without the agent."""

from typing import Any, NamedTuple

from pytest_uaef.comparison.case_matching import match_cases
from pytest_uaef.errors import StoreError
from pytest_uaef.judge import Judge
from pytest_uaef.models import (
    AgentTrace,
    EvaluationResult,
    GroundTruth,
    MetricScore,
    Model,
    Run,
    ScoringConfig,
    Trial,
    to_plain,
)
from pytest_uaef.privacy.ids import format_1_id
from pytest_uaef.privacy.wildcards import as_pattern
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.settings import Settings
from pytest_uaef.store.case_identity import CaseIdentity, CaseText
from pytest_uaef.store.case_ids import CaseIds, CaseRef, is_redacted
from pytest_uaef.store.digests import has_placeholder
from pytest_uaef.store.redaction import RunRedactor


class Replayed(NamedTuple):
    """A stored trial, with its results and what they were scored by."""

    trial: Trial
    results: list[EvaluationResult]
    config: ScoringConfig

    @property
    def trace(self) -> AgentTrace:
        return self.results[0].trace

    def result(self, evaluation: int) -> EvaluationResult:
        return self.results[min(evaluation, len(self.results) - 1)]

    def ground_truth(self, evaluation: int, live: GroundTruth | None) -> GroundTruth | None:
        """Give the stored ground truth, whose placeholders agree with the stored trace's."""
        truth: GroundTruth | None = _with_matchers(self.result(evaluation).ground_truth, live)
        return truth

    def kept_scores(
        self, evaluation: int, scorer: Scorer, judge: Judge | None
    ) -> dict[str, MetricScore]:
        """Give the stored scores of unchanged metrics, if they saw values that are now redacted."""
        stored = self.result(evaluation)
        if not has_placeholder(to_plain([stored.trace, stored.ground_truth])):
            return {}
        before, now = self.config.metrics, scorer.infos(judge)
        # Without a digest of its code, a user's metric is not known to be unchanged.
        unknown = {
            m.name for m in scorer.metrics if m.has_users_code and not now[m.name].source_digest
        }
        return {
            name: score
            for name, score in stored.scores.items()
            if score.status != "error" and name in before and name in now
            if before[name].fingerprint == now[name].fingerprint
            if before[name].source_digest == now[name].source_digest and name not in unknown
        }


class Replay:
    """Finds the stored trial of each test, also where its id was redacted."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self.run, self._settings = run, settings
        self._redactor = RunRedactor(settings)
        self._tests: dict[str, dict[str, list[Trial]]] = {}
        for trial in run.trials:
            self._tests.setdefault(trial.test, {}).setdefault(trial.case_id, []).append(trial)
        self._matches: dict[str, dict[str, list[Trial]]] = {}

    def find_trial(self, test: str, case_id: str, repeat: int, ids: CaseIds) -> Trial | None:
        """`ids` knows all cases of the test."""
        if test not in self._matches:
            self._matches[test] = self._match(test, ids)
        return next((t for t in self._matches[test].get(case_id, ()) if t.repeat == repeat), None)

    def load(self, trial: Trial) -> Replayed:
        if not (results := self.run.results_of(trial)):
            raise StoreError(f"{self.run.name} has no trace for {trial.key}: {trial.error}")
        return Replayed(trial, results, self.run.rules[trial.rules])

    def _match(self, test: str, ids: CaseIds) -> dict[str, list[Trial]]:
        names = test, self._redactor.id(test), format_1_id(test, self._settings.pii_patterns)
        stored = next((self._tests[name] for name in names if name in self._tests), {})
        if not any(map(is_redacted, stored)):
            return stored
        old = (CaseIdentity.in_run(self.run, trials) for trials in stored.values())
        live = {self._identity(case, ids): case.id for case in ids.cases}
        real_ids = {identity.id: case_id for identity, case_id in live.items()}
        matches = match_cases(old, live, all_ran=not self.run.is_narrowed)
        return {real_ids[new]: stored[old] for old, new in matches.items()}

    def _identity(self, case: CaseRef, ids: CaseIds) -> CaseIdentity:
        trial = Trial(
            case_id=self._redactor.case_id(case, ids, []),
            position=ids.positions[case.id],
            format_1_identity=(format_1_id(case.id, self._settings.pii_patterns), None),
            outcome="passed",
            rules="",
        )
        return CaseIdentity([trial], lambda: CaseText(as_pattern(to_plain(case.inputs))))


def _with_matchers(stored: Any, live: Any) -> Any:
    """A matcher is stored as its repr. Where the dataset still has that matcher, put it back."""
    if isinstance(stored, Model) and type(stored) is type(live):
        return stored.model_copy(update=_with_matchers(dict(stored), dict(live)))
    if isinstance(stored, dict) and isinstance(live, dict):
        live = {str(key): item for key, item in live.items()}
        return {key: _with_matchers(item, live.get(key)) for key, item in stored.items()}
    if isinstance(stored, list) and isinstance(live, list | tuple) and len(stored) == len(live):
        return [_with_matchers(*pair) for pair in zip(stored, live, strict=True)]
    return live if not isinstance(stored, Model) and to_plain(live) == stored else stored
