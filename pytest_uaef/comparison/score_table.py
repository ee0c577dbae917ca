"""The shared cases' scores as arrays, with what may be compared and what is gated."""

from collections import defaultdict

import numpy as np

from pytest_uaef.comparison.shared_cases import SharedCase
from pytest_uaef.comparison.statistics import Flags, Floats, Ints, Samples, ratio
from pytest_uaef.models import MetricInfo
from pytest_uaef.models.dimensions import OVERALL, dimension_weights
from pytest_uaef.settings import Settings


class ScoreTable:
    """Arrays have a row for each of the `cases` and a column for each metric in `names`.

    `before` and `after` are the cases' means, NaN unless both runs scored the case by the same
    metric. The last column is the overall score, worked out from the gated metrics alone.
    """

    def __init__(self, cases: list[SharedCase], settings: Settings) -> None:
        self.cases = cases
        baseline, current = cases[0].runs
        self.infos: dict[str, MetricInfo] = baseline.metrics | current.metrics
        self.names = [*sorted(self.infos), OVERALL]
        self.tests = sorted({case.key.test for case in cases})
        numbers = {test: number for number, test in enumerate(self.tests)}
        self.test_of: Ints = np.array([numbers[case.key.test] for case in cases], dtype=np.intp)
        self.changed: Flags = np.array(
            [[n in c.metrics.changed for n in self.names] for c in cases]
        )
        self.gated: Flags = np.array([[n in c.metrics.gated for n in self.names] for c in cases])
        self.gated[:, -1] = True
        self.samples = self._read_scores(settings)
        self.before, self.after = self.samples.means()

    def _read_scores(self, settings: Settings) -> Samples:
        rows = [
            [trial.scores.get(name, np.nan) for name in self.names]
            for case in self.cases
            for trial in (*case.before, *case.after)
        ]
        samples = Samples(
            np.array(rows, dtype=np.float64).reshape(len(rows), len(self.names)),
            np.array([len(case.before) for case in self.cases], dtype=np.intp),
            np.array([len(case.after) for case in self.cases], dtype=np.intp),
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
