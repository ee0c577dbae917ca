"""Which cases of a run are in trouble, and what each of them shows."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest
from random import Random
from typing import Literal, NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.comparison.pairing import Cases, Pairing, pair_cases
from pytest_uaef.diagnosis.call_changes import Results, fault_shifts, faults, shifts
from pytest_uaef.diagnosis.causes import Cause, low_scores
from pytest_uaef.diagnosis.clusters import Cluster, Group, Seen, clusters_of
from pytest_uaef.errors import StoreError
from pytest_uaef.models import CaseKey, Comparison, Run, Trial
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.models.trial import by_case, case_means, function_name
from pytest_uaef.scoring.verdict import required_scores

# The trials that are read from each run: of the cases in trouble, of the others, and of one case.
TROUBLED_TRIALS, OTHER_TRIALS, REPEATS = 200, 100, 4

Trouble = Literal["fell", "fall short", "failed", "scored low"]

_WORDS_ALIKE = 24
_VARIES = re.compile(r"(?!\W*[45]\d\d\W*$).*\d")


class Diagnosis(NamedTuple):
    """Of `total` cases in trouble, `sampled` were read. No case is in two clusters.

    Clear clusters come first, and then those that fix most. `unreadable` says why some traces
    could not be used.
    """

    trouble: Trouble
    total: int
    sampled: int
    clusters: list[Cluster]
    unreadable: str | None

    def cause(self, cluster: Cluster, quote: Callable[[str], str] = str) -> str:
        return cluster.cause.worded(compared=self.trouble in ("fell", "fall short"), quote=quote)

    def extent(self, cluster: Cluster) -> str:
        cases = "case" if self.total == 1 else "cases"
        trouble = self.trouble.replace("fall ", "falls ") if self.total == 1 else self.trouble
        whole = f"{self.total:,} {cases} that {trouble}"
        sample = f"a sample of {self.sampled} of the " if self.sampled < self.total else ""
        doubt = "" if cluster.clear else "; it may be chance"
        return f"{len(cluster.cases)} of {sample}{whole}{doubt}"


class Diagnoses:
    """Each is worked out on first use, from a bounded sample that is the same every time."""

    def __init__(self, run: Run, comparison: Comparison | None = None) -> None:
        self._run, self._comparison, self._infos = run, comparison, run.metrics
        self._unreadable: str | None = None

    @cached_property
    def pairing(self) -> Pairing | None:
        return pair_cases(self._comparison.baseline, self._run) if self._comparison else None

    @cached_property
    def cases(self) -> Cases:
        return self.pairing.after if self.pairing else by_case(self._run.trials)

    @cached_property
    def any_failed(self) -> bool:
        return any(trial.has_failed for trial in self._run.trials)

    @cached_property
    def leading(self) -> Diagnosis | None:
        """What to look at first. A real change is news, while failures may be of long standing."""
        comparison, fell = self._comparison, self.fell
        rows = comparison.rows if comparison else []
        verdicts = {row.verdict for row in rows}
        errors = len(
            {trial.key for trial in self._run.trials if trial.counts and trial.outcome == "error"}
        )
        if self.shortfall and self.shortfall.clusters[0].cases_explained >= errors:
            return self.shortfall
        if fell and ("regression" in verdicts or fell.clusters[0].clear):
            return fell if fell.total >= errors else self.failed
        if self.any_failed:
            return self.failed
        return fell if "inconclusive" in verdicts else None

    @cached_property
    def shortfall(self) -> Diagnosis | None:
        """Clear new faults in the calls, if the cases that fell show no clear cause.

        A score that was low already, or is gone, cannot fall. So the cases that failed, score low
        or lost a score are held to the baseline too.
        """
        comparison = self._comparison
        if not (comparison and (comparison.fallen or comparison.lost_coverage or self.any_failed)):
            return None
        if self.fell and self.fell.clusters[0].clear:
            return None
        fallen = {case.key for case in comparison.fallen}
        shared = self._shared(lambda trial: trial.outcome != "error")

        def falls_short(key: CaseKey) -> bool:
            had, has = ({n for trial in side for n in trial.scores} for side in shared[key])
            return (
                key in fallen
                or (bool(had - has) and self._concerns_calls(had - has))
                or any(
                    self._concerns_calls(names)
                    if (names := self._held_against(t))
                    else t.has_failed
                    for t in shared[key][1]
                )
            )

        def seen(key: CaseKey) -> Seen:
            before, after = shared[key]
            if {t.behaviour_digest for t in before} == {t.behaviour_digest for t in after} - {None}:
                return Seen(key, set(), set())
            old, new = self._read(comparison.baseline, before), self._read(self._run, after)
            return Seen(key, *(fault_shifts(old, new) if old and new else (set(), set())))

        short = dict.fromkeys(filter(falls_short, shared))
        others = [key for key in shared if key not in short]
        found = self._diagnosis("fall short", list(short), others, seen, _repeats(shared))
        clear = [each for each in found.clusters if each.clear]
        return found._replace(clusters=clear) if clear else None

    @cached_property
    def fell(self) -> Diagnosis | None:
        comparison = self._comparison
        # A case that only changed its tools, or lost its scores, has no fall to explain.
        cases = [c for c in comparison.fallen if c.worst_now.scores] if comparison else []
        fallen = {c.key: c.metric_name for c in cases if c.current_score < c.baseline_score}
        if comparison is None or not fallen:
            return None
        scored = self._shared(lambda trial: bool(trial.scores))

        def seen(key: CaseKey) -> Seen:
            before, after = scored[key]
            old, new = self._read(comparison.baseline, before), self._read(self._run, after)
            told = old and new and (key not in fallen or self._concerns_calls([fallen[key]]))
            gained, lost = shifts(old, new) if told else (set(), set())
            was, now = case_means([before]), case_means([after])
            changes = {n: now[n][0] - was[n][0] for n in was.keys() & now.keys() & compared}
            rose = {Cause("score", name) for name, by in changes.items() if by > TOLERANCE}
            fell = {Cause("score", name) for name, by in changes.items() if by < -TOLERANCE}
            # An argument that merely differs is a fault of whichever run scored lower.
            either = gained & lost
            if key in fallen:
                gained, lost = gained | {Cause("score", fallen[key])}, lost - either
            else:
                gained, lost = gained - either, lost if rose else lost - either
            return Seen(key, gained | fell | _tags(after), lost | rose)

        rows = comparison.metric_comparisons
        compared = {row.metric_name for row in rows if row.gated} & self._infos.keys()
        others = [key for key in scored if key not in fallen]
        return self._diagnosis("fell", list(fallen), others, seen, _repeats(scored))

    @cached_property
    def failed(self) -> Diagnosis | None:
        """The cases that failed or, if none did, those that scored low."""
        cases = self.cases
        trouble: Trouble = "failed"
        bad = {key: found for key in cases if (found := [t for t in cases[key] if t.has_failed])}
        if not bad:
            trouble = "scored low"
            low = {k: [t for t in cases[k] if low_scores(t.scores, self._infos)] for k in cases}
            bad = {key: trials for key, trials in low.items() if trials}
        gists = _gists(trials[0].error for trials in bad.values())

        def seen(key: CaseKey) -> Seen:
            trial = bad.get(key, cases[key])[0]
            if trial.outcome == "error":
                return Seen(key, {Cause("error", gists[trial.error])}, set())
            names = self._held_against(trial)
            causes = {Cause("score", name) for name in names} | _tags([trial])
            # Only in a test's dataset can other cases make up for a floor that has no score.
            alone = trial.outcome == "failed" and not (key.test and key.case_id)
            required = required_scores(self._run.rules[trial.rules].floors) if alone else []
            if unscored := [n for n in required if trial.score(n) is None and n not in names]:
                causes.add(Cause("unscored", unscored[-1]))
            elif key in bad and not names:
                causes.add(Cause("assert", function_name(key.test) or "the batch"))
            if key not in bad or self._concerns_calls(names):
                causes.update(*map(faults, self._read(self._run, [trial])))
            return Seen(key, causes, set())

        worst_first = sorted(bad, key=lambda key: (bad[key][0].score("overall") or 0, key))
        others = sorted(cases.keys() - bad.keys())
        return self._diagnosis(trouble, worst_first, others, seen, 1) if bad else None

    def _shared(self, counts: Callable[[Trial], bool]) -> dict[CaseKey, list[list[Trial]]]:
        """The baseline's trials that count and this run's, for the cases that have both."""
        assert self.pairing is not None
        both = self.pairing.before, self.pairing.after
        return {
            key: sides
            for key in self.pairing.shared
            if all(sides := [list(filter(counts, side[key])) for side in both])
        }

    def _held_against(self, trial: Trial) -> list[str]:
        """The floors that it missed, or else its low scores."""
        # A pytest test that failed with no floor missed did so by an assertion.
        asserted = trial.nodeid and trial.has_failed
        return trial.missed or ([] if asserted else list(low_scores(trial.scores, self._infos)))

    def _concerns_calls(self, names: Iterable[str]) -> bool:
        """A slow or an unsafe reply is not put down to whichever call also differs."""
        infos = [self._infos.get(name) for name in names]
        return not infos or any(
            info is None or not (info.budget or info.dimension == "responsible_ai")
            for info in infos
        )

    def _read(self, run: Run, trials: list[Trial]) -> list[Results]:
        try:
            return [run.results_of(trial) for trial in trials[:REPEATS]]
        except StoreError as error:
            self._unreadable = self._unreadable or str(error)
            return []

    def _diagnosis(
        self,
        trouble: Trouble,
        troubled: list[CaseKey],
        others: list[CaseKey],
        seen: Callable[[CaseKey], Seen],
        repeats: int,
    ) -> Diagnosis:
        self._unreadable = None
        groups = [
            Group(list(map(seen, _sample(keys, most // min(repeats, REPEATS)))), len(keys))
            for keys, most in ((troubled, TROUBLED_TRIALS), (others, OTHER_TRIALS))
        ]
        clusters = clusters_of(groups[0], groups[1], self._infos)
        return Diagnosis(trouble, len(troubled), len(groups[0].cases), clusters, self._unreadable)


def _repeats(cases: Mapping[CaseKey, list[list[Trial]]]) -> int:
    return max((len(side) for sides in cases.values() for side in sides), default=1)


def _tags(trials: Iterable[Trial]) -> set[Cause]:
    return {Cause("tag", tag) for trial in trials for tag in trial.tags}


def _gists(errors: Iterable[str | None]) -> dict[str | None, str]:
    """Each error's first line, with "..." for the words in which errors like it differ.

    Errors are alike if they start the same but for their numbers and ids. A status code counts.
    """
    alike: dict[tuple[str, ...], dict[str | None, list[str]]] = {}
    for error in set(errors):
        text = (error or "").removeprefix("the agent failed: ").strip() or "unknown"
        words = text.partition("\n")[0][:1000].split()
        start = tuple("" if _VARIES.match(word) else word for word in words[:_WORDS_ALIKE])
        alike.setdefault(start, {})[error] = words
    gists: dict[str | None, str] = {}
    for group in alike.values():
        shared = (each[0] if len({*each}) == 1 else "..." for each in zip_longest(*group.values()))
        gists |= dict.fromkeys(group, re.sub(r"\.\.\.( \.\.\.)+", "...", " ".join(shared)))
    return gists


def _sample(keys: list[CaseKey], most: int) -> list[CaseKey]:
    if len(keys) <= most:
        return keys
    return [keys[index] for index in sorted(Random(0).sample(range(len(keys)), most))]
