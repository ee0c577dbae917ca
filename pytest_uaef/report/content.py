"""What a report says, whatever its format. Each part is worked out once, on first use."""

from collections.abc import Iterator
from difflib import unified_diff
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.text import pluralize
from pytest_uaef.diagnosis.call_changes import Results, changes_in
from pytest_uaef.diagnosis.causes import Cause, root_causes
from pytest_uaef.diagnosis.diagnose import Diagnoses, Diagnosis
from pytest_uaef.diagnosis.explain import Explanation, explain
from pytest_uaef.diagnosis.trends import Trend, history, trends
from pytest_uaef.errors import StoreError, UaefError
from pytest_uaef.models import AgentDesign, CaseKey, Comparison, Run, Trial
from pytest_uaef.models.comparison import FallenCase
from pytest_uaef.report.notes import remarks
from pytest_uaef.report.summary import title
from pytest_uaef.report.table import figures, verdict_of
from pytest_uaef.report.text import Line, truncate
from pytest_uaef.report.transcript import trial_lines
from pytest_uaef.scoring.checks import integrity_failures
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from pytest_uaef.store.redaction import RunRedactor

_CASES_EXPLAINED = 5
_OTHER_TESTS_FAILED = "its own session failed, through a test that is not shown here"


class DesignChange(NamedTuple):
    """`lines` start with "-" for the baseline, "+" for this run, " " for both, or "@" for a gap."""

    part: str
    lines: list[str]


class Report:
    """One run, perhaps against a baseline. `run` and `comparison` are redacted; `source` is not."""

    def __init__(self, run: Run, comparison: Comparison | None, settings: Settings) -> None:
        self.run = comparison.current if comparison else RunRedactor(settings).run(run)
        self.comparison = comparison
        self.source, self.settings = run, settings
        self.title = title(self.run, self.comparison).removeprefix("uaef: ")
        self.infos = self.run.metrics
        self.diagnoses = Diagnoses(self.run, self.comparison)

    @property
    def cases(self) -> dict[CaseKey, list[Trial]]:
        return self.diagnoses.cases

    @cached_property
    def reasons(self) -> list[str]:
        """Why it failed, with what no table of scores shows first. With none, it passed."""
        run, comparison = self.run, self.comparison
        failures = sorted(comparison.failures if comparison else [], key=lambda f: not f.shown)
        reasons = [each.message for each in failures]
        if not run.passed:
            reasons += run.failures or [each.message for each in integrity_failures(run)]
            reasons += [_OTHER_TESTS_FAILED] * run.other_tests_failed
            failed = sum(any(t.outcome == "failed" for t in ts) for ts in self.cases.values())
            reasons += [f"{failed:,} of {pluralize(len(self.cases), 'case')} failed"] * bool(failed)
        if run.passed is False and not reasons and not self._has_another_baseline:
            gate = "its gate against a baseline, or " if run.baseline_id and not comparison else ""
            reasons.append(f"its own session failed, through {gate}a test that is not shown here")
        return list(dict.fromkeys(reasons))

    @property
    def _has_another_baseline(self) -> bool:
        compared = self.comparison and self.comparison.baseline.id
        return bool(compared) and self.run.baseline_id not in (None, compared)

    @property
    def verdict(self) -> str:
        if self.reasons:
            return "Failed"
        if self.comparison is None:
            # Only the joined shards can pass.
            return "Passed" if self.run.passed and not self.run.shard else "No verdict"
        if self.comparison.gate == "off":
            return "Passed, with the gate off"
        if any(row.verdict == "inconclusive" for row in self.comparison.usage):
            return "Passed, with an inconclusive rise"
        rows = self.comparison.rows
        doubtful = self.comparison.doubtful_cases or any(r.verdict == "inconclusive" for r in rows)
        return "Passed, with an inconclusive drop" if doubtful else "Passed"

    @cached_property
    def remarks(self) -> list[Line]:
        lines = remarks(self.run, self.comparison)
        if self.run.passed is False and not self.reasons:
            lines.append(Line("its own session, against another baseline, failed", "yellow"))
        problems = dict.fromkeys(
            each.unreadable for each in self.ranked_diagnoses if each.unreadable
        )
        return lines + [Line(f"some traces cannot be read: {p}", "yellow") for p in problems]

    @cached_property
    def ranked_diagnoses(self) -> list[Diagnosis]:
        """The leading diagnosis first. Low scores are told only where nothing fell or failed.

        A later one leaves out the causes that an earlier one gave for the same cases.
        """
        found = self.diagnoses
        failed = found.failed if not found.fell or found.any_failed else None
        each_kind = filter(None, [found.shortfall, found.fell, failed])
        told: set[tuple[Cause, CaseKey]] = set()
        ranked_diagnoses = []
        for each in sorted(each_kind, key=lambda each: each is not found.leading):
            if news := [c for c in each.clusters if any((c.cause, k) not in told for k in c.cases)]:
                ranked_diagnoses.append(each._replace(clusters=news))
            told.update((c.cause, key) for c in news if c.clear for key in c.cases)
        return ranked_diagnoses

    def cause_of(self, key: CaseKey) -> str:
        """The cause of the case's cluster. A case outside the sample has none."""
        return self._causes.get(key, "")

    @cached_property
    def _causes(self) -> dict[CaseKey, str]:
        return {
            key: diagnosis.cause(cluster)
            for diagnosis in reversed(self.ranked_diagnoses)
            for cluster in diagnosis.clusters
            for key in cluster.cases
        }

    def changes(self, case: FallenCase, read: tuple[Results, Results] | None = None) -> list[str]:
        """What the agent does differently in a case that fell, or why that is unknown."""
        assert self.comparison is not None
        try:
            return changes_in(self.comparison, case, read)
        except StoreError as error:
            return [str(error)]

    @cached_property
    def trends(self) -> list[Trend]:
        try:
            stored = open_store(self.settings).listing().runs
        except UaefError as error:
            self.remarks.append(Line(f"earlier runs cannot be read: {error}", "yellow"))
            stored = []
        return trends(history(self.run, stored))

    @cached_property
    def design_changes(self) -> list[DesignChange]:
        if self.comparison is None or not self.comparison.baseline.trials:
            return []
        old, new = (design_parts(run.agent_design) for run in (self.comparison.baseline, self.run))
        return [
            DesignChange(part, list(unified_diff(old[part], new[part], lineterm=""))[3:])
            for part in new
            if old[part] != new[part]
        ]

    @cached_property
    def explanation(self) -> Explanation | None:
        if not self.settings.explain:
            return None
        findings = {
            label: "\n".join(truncate(line, 500) for line in lines[:80])
            for label, lines in self._findings()
            if lines
        }
        return explain(findings, self.settings)

    def _findings(self) -> Iterator[tuple[str, list[str]]]:
        run, comparison = self.run, self.comparison
        yield "verdict", [self.verdict, *self.reasons, *(line.text for line in self.remarks)]
        yield "objective", [run.experiment_objective] if run.experiment_objective else []
        yield "means", [f"{name} {value:.3f}" for name, value in run.average_scores.items()]
        yield (
            "against the baseline: metric, before, after, change, 95% interval",
            [
                " ".join([row.metric_name, *figures(row), verdict_of(row)])
                for row in (comparison.metric_comparisons if comparison else ())
            ],
        )
        yield "low scores", [f"{c.category}: {c.cases} cases" for c in root_causes(run)]
        for change in self.design_changes:
            yield f"change of the agent's {change.part}", change.lines
        clusters = [
            (each, cluster) for each in self.ranked_diagnoses for cluster in each.clusters[:8]
        ]
        yield "causes", [f"{each.cause(c)} ({each.extent(c)})" for each, c in clusters]
        for _, cluster in clusters[:_CASES_EXPLAINED]:
            try:
                trial = min(self.cases[cluster.cases[0]], key=lambda t: t.score("overall") or 0)
                yield f"case {trial.key}", [line.text for line in trial_lines(run, trial)]
            except StoreError:
                continue  # The remarks say so.


def design_parts(design: AgentDesign) -> dict[str, list[str]]:
    """Each part of an agent's design, as lines."""
    return {
        "framework": [design.framework] if design.framework else [],
        "model": [design.model] if design.model else [],
        "tools": design.tools,
        "parameters": [f"{name} = {value!r}" for name, value in sorted(design.parameters.items())],
        "system prompt": (design.system_prompt or "").splitlines(),
    }
