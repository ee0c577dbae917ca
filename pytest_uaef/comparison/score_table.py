"""The shared cases' scores as arrays, with what may be compared and what is gated."""

from collections import defaultdict
from functools import cache

import numpy as np

from pytest_uaef.comparison.case_matching import behaves_alike
from pytest_uaef.comparison.pairing import Pairing
from pytest_uaef.comparison.statistics import Flags, Floats, Ints, Samples, ratio
from pytest_uaef.models import CaseKey, MetricInfo, Run, Trial
from pytest_uaef.models.dimensions import OVERALL, dimension_weights
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.settings import Settings


class ScoreTable:
    """Arrays have a row for each case in `keys` and a column for each metric in `names`.

    `before` and `after` are the cases' means, NaN unless both runs scored the case by the same
    metric. The last column is the overall score, worked out from the gated metrics alone.
    """

    def __init__(self, pairing: Pairing, baseline: Run, current: Run, settings: Settings) -> None:
        self._runs = baseline, current
        self.infos: dict[str, MetricInfo] = baseline.metrics | current.metrics
        self.names = [*sorted(self.infos), OVERALL]
        self.keys: list[CaseKey] = []
        self.trials: list[tuple[list[Trial], list[Trial]]] = []
        for key in pairing.shared:
            before = [trial for trial in pairing.before[key] if trial.scores]
            after = [trial for trial in pairing.after[key] if trial.scores]
            if before and after:
                self.keys.append(key)
                self.trials.append((before, after))
        self.tests = sorted({key.test for key in self.keys})
        numbers = {test: number for number, test in enumerate(self.tests)}
        self.test_of: Ints = np.array([numbers[key.test] for key in self.keys], dtype=np.intp)
        self.changed, self.gated = self._read_rules(baseline, current)
        self.samples = self._read_scores(settings)
        self.before, self.after = self.samples.means()

    def _read_rules(self, baseline: Run, current: Run) -> tuple[Flags, Flags]:
        @cache
        def flags(old_ids: frozenset[str], new_ids: frozenset[str]) -> list[tuple[bool, bool]]:
            row = []
            for name in self.names:
                old = [r.metrics[name] for i in old_ids if name in (r := baseline.rules[i]).metrics]
                new = [r.metrics[name] for i in new_ids if name in (r := current.rules[i]).metrics]
                changed = {info.fingerprint for info in old} != {info.fingerprint for info in new}
                gated = name == OVERALL or any(info.gated for info in new)
                row.append((bool(old and new) and changed, gated))
            return row

        rows = [flags(*(frozenset(t.rules for t in side) for side in case)) for case in self.trials]
        both = np.array(rows, dtype=np.bool_).reshape(len(rows), len(self.names), 2)
        return both[:, :, 0], both[:, :, 1]

    def _read_scores(self, settings: Settings) -> Samples:
        rows = [
            [trial.scores.get(name, np.nan) for name in self.names]
            for case in self.trials
            for side in case
            for trial in side
        ]
        samples = Samples(
            np.array(rows, dtype=np.float64).reshape(len(rows), len(self.names)),
            np.array([len(before) for before, _ in self.trials], dtype=np.intp),
            np.array([len(after) for _, after in self.trials], dtype=np.intp),
        )
        before, after = samples.means()
        samples.values[samples.per_row(np.isnan(before + after) | self.changed)] = np.nan
        samples.values[:, -1] = self._overall(self.gated_only(samples).values, settings)
        return samples

    def gated_only(self, samples: Samples) -> Samples:
        return samples._replace(
            values=np.where(samples.per_row(self.gated), samples.values, np.nan)
        )

    def _overall(self, values: Floats, settings: Settings) -> Floats:
        columns = defaultdict(list)
        for column in np.flatnonzero(np.isfinite(values).any(axis=0)):
            columns[self.infos[self.names[column]].dimension].append(column)
        total, weight_used = np.zeros(len(values)), np.zeros(len(values))
        # The overall score of a single metric is that metric again.
        if sum(map(len, columns.values())) > 1:
            for key, weight in dimension_weights(columns, settings.dimension_weights).items():
                part = values[:, columns[key]]
                counts = np.isfinite(part).sum(axis=1).astype(np.float64)
                total += weight * ratio(np.nansum(part, axis=1), counts, 0)
                weight_used += weight * (counts > 0)
        return ratio(total, weight_used)

    @property
    def timed(self) -> Flags:
        """The columns that move with the machine's speed, even for a deterministic agent."""
        own = np.array([self.infos[name].budget == "time" for name in self.names[:-1]], np.bool_)
        counted = self.gated & np.isfinite(self.before)
        return np.append(own, counted[:, :-1][:, own].any())

    def repeatable(self) -> Flags:
        """For each case, whether its test shows an agent that has no noise to allow for.

        Most cases with unchanged scores must have the same replies and calls too. A test with no
        such case goes by the whole run. Repeats that disagree prove noise, whatever else holds.
        """
        steady = self.gated & ~self.timed & np.isfinite(self.before)
        unchanged = steady.any(axis=1) & ~(
            steady & (abs(self.after - self.before) > TOLERANCE)
        ).any(axis=1)
        baseline, current = self._runs
        same = np.array(
            [
                is_unchanged and behaves_alike(baseline, before, current, after)
                for is_unchanged, (before, after) in zip(
                    np.ravel(unchanged), self.trials, strict=True
                )
            ]
        )
        highest = self.samples.halves(np.fmax, self.samples.values)
        lowest = self.samples.halves(np.fmin, self.samples.values)
        spread = np.fmax(highest[0] - lowest[0], highest[1] - lowest[1])
        noisy = (steady & (spread > TOLERANCE)).any(axis=1)
        alike, calm, unsteady = (
            np.bincount(self.test_of, flags, len(self.tests)) for flags in (same, unchanged, noisy)
        )
        by_test = np.where(calm > 0, alike > calm / 2, same.sum() > unchanged.sum() / 2)
        verdicts: Flags = (by_test & (unsteady == 0))[self.test_of]
        return verdicts
