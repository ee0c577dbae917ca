"""A report's cases, the worst first. Only `view` reads a transcript."""

from typing import Any, NamedTuple

from markupsafe import Markup

from pytest_uaef.models import CaseKey, Trial
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import case_means
from pytest_uaef.report.case_view import CaseView, case_view, side
from pytest_uaef.report.content import Report
from pytest_uaef.report.pages import environment
from pytest_uaef.report.text import printable, truncate


class CaseRow(NamedTuple):
    """`before` and `now` are overall scores."""

    name: str
    labels: list[str]
    before: float | None
    now: float | None
    cause: str


def _overall(trial: Trial) -> float:
    return trial.score(OVERALL) or 0


class CaseList:
    """`places` gives each case's position, and is in that order."""

    def __init__(self, report: Report) -> None:
        self._report, comparison = report, report.comparison
        pairing = report.diagnoses.pairing
        self._before = pairing.before if pairing else {}
        self._fallen = {case.key: case for case in comparison.fallen} if comparison else {}
        self._labels = dict.fromkeys(pairing.edited, "edited") if pairing else {}
        if pairing and pairing.before:
            self._labels |= dict.fromkeys(pairing.new, "new")
        expected_failures = (trial for trial in report.run.trials if trial.key not in report.cases)
        self.trials = dict(report.cases)
        for trial in expected_failures:
            self.trials.setdefault(trial.key, []).append(trial)
        self.places = {key: place for place, key in enumerate(self._worst_first())}

    def _worst_first(self) -> list[CaseKey]:
        def interest(key: CaseKey) -> tuple[bool, float]:
            trials = self.trials[key]
            return not any(trial.has_failed for trial in trials), min(map(_overall, trials))

        rest = sorted((key for key in self.trials if key not in self._fallen), key=interest)
        # An error leaves no score to fall, and is worse than any fall.
        ended = {
            trial.key
            for trials in self.trials.values()
            for trial in trials
            if trial.outcome == "error"
        }
        return sorted([*self._fallen, *rest], key=lambda key: key not in ended)

    def row(self, key: CaseKey) -> CaseRow:
        sides = self._before.get(key, []), self.trials[key]
        means = (case_means([each]).get(OVERALL) for each in sides)
        before, now = (round(found[0], 3) if found else None for found in means)
        cause = truncate(self._report.cause_of(key), 300)
        return CaseRow(printable(str(key)) or "(no id)", self.labels(key), before, now, cause)

    def view(self, key: CaseKey, omit: str | None = None) -> tuple[CaseView, Markup]:
        """The case's worst trial beside the baseline's best, and its HTML.

        `omit` is a reason not to read the transcripts.
        """
        report, fallen = self._report, self._fallen.get(key)
        trials, earlier = self.trials[key], self._before.get(key, [])
        worst = min(trials, key=lambda trial: (not trial.has_failed, _overall(trial)))
        now, before = side(report.run, fallen.worst_now if fallen else worst, trials, omit), None
        if report.comparison and earlier:
            best = fallen.best_before if fallen else max(earlier, key=_overall)
            before = side(report.comparison.baseline, best, earlier, omit)
        view = case_view(now, before)
        changes = []
        if fallen and before and not (now.problem or before.problem):
            changes = report.changes(fallen, (before.results, now.results))
        macros: Any = environment().get_template("case.html").module
        return view, macros.case(view, self.labels(key), changes)

    def labels(self, key: CaseKey) -> list[str]:
        trials = self.trials[key]
        outcomes = {trial.outcome for trial in trials}
        worst: str = next(o for o in ("error", "failed", "passed", "xfail") if o in outcomes)
        if worst == "passed" and any(trial.has_failed for trial in trials):
            worst = "missed"
        labels = [worst]
        if key in self._fallen:
            labels = ["fell"] if worst == "passed" else ["fell", worst]
        return [*labels, self._labels[key]] if key in self._labels else labels
