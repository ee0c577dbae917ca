"""One run's trials by variant, and how far each variant's scores lie from the first one's."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.models import Trial
from pytest_uaef.models.numbers import mean, mean_by_name
from pytest_uaef.models.trial import TAG, by_test, counted_trials

UNTAGGED = "(no tag)"


class Column:
    """The trials of one value. The keys of `cases` are the same in every column."""

    def __init__(self, value: str, cases: dict[Hashable, list[Trial]]) -> None:
        self.value, self.cases = value, cases
        self.trials = [trial for trials in cases.values() for trial in trials]

    @cached_property
    def scores(self) -> dict[str, dict[Hashable, float]]:
        """For each metric and rollup, the mean of each case that has it."""
        scores: dict[str, dict[Hashable, float]] = defaultdict(dict)
        for key, trials in self.cases.items():
            for name, score in mean_by_name(t.scores | t.rollups for t in trials).items():
                scores[name][key] = score
        return dict(scores)

    def mean(self, name: str) -> float | None:
        return mean(list(self.scores[name].values())) if name in self.scores else None


class Difference(NamedTuple):
    """`interval` is the 95% one for a column's mean less the first's. It may have no `pairs`."""

    interval: tuple[float, float] | None
    pairs: int


class Variants:
    """A column for each value of `name`, in the order of the parameters or of the dataset."""

    def __init__(self, trials: Iterable[Trial], name: str) -> None:
        counted = _in_order(trials)
        having = [trial for trial in counted if name in trial.variant]
        self.name, self._by_tag = name, name == TAG and not having
        if self._by_tag and any(trial.tags for trial in counted):
            having = counted
        self.left_out = len({t.key for t in counted} - {t.key for t in having})
        groups: dict[str, dict[Hashable, list[Trial]]] = defaultdict(dict)
        for test, own in by_test(having).items():
            others = _free_names(own, name)
            for trial in own:
                # Without a dataset, the other parameters say which case it is.
                case = tuple(map(trial.variant.get, others)) if trial.row is None else trial.row
                key = trial.key if self._by_tag and trial.row is None else (test, case)
                for value in self._values(trial):
                    groups[value].setdefault(key, []).append(trial)
        cases = list(groups.values())
        if not self._by_tag and len(set().union(*cases)) == sum(map(len, cases)):
            groups = {value: _by_content(each) for value, each in groups.items()}
        self.columns = [Column(v, groups[v]) for v in sorted(groups, key=UNTAGGED.__eq__)]

    def _values(self, trial: Trial) -> Iterable[str]:
        if self._by_tag:
            return dict.fromkeys(trial.tags or [UNTAGGED])
        return [trial.variant[self.name]]

    def difference(self, column: Column, metric: str) -> Difference:
        """Paired if the two share at least half of the smaller one's cases."""
        import numpy as np  # A slow import, which a summary without intervals does not pay for.

        from pytest_uaef.comparison.statistics import interval, unpaired_interval

        sides = self.columns[0], column
        first, other = (side.scores.get(metric, {}) for side in sides)
        # A case with two tags is one trial in two columns, and no pair.
        shared = [] if self._by_tag else [key for key in first if key in other]
        pairs = len(shared) if 2 * len(shared) >= min(len(first), len(other)) else 0
        if (pairs or min(len(first), len(other))) < 2:
            return Difference(None, pairs)
        # A few passes and fails show too little spread. One more of each fixes that (Agresti and
        # Caffo 2000; for pairs, Bonett and Price 2012).
        binary = all(t.score(metric) in (0, 1, None) for side in sides for t in side.trials)
        if pairs:
            changes = [other[key] - first[key] for key in shared]
            return Difference(interval(np.array(changes + [-1, 1] * binary)), pairs)
        samples = (np.array([*side.values()] + [0, 1] * binary) for side in (first, other))
        return Difference(unpaired_interval(*samples), 0)


def blended_names(trials: Iterable[Trial], by: str | None) -> list[str]:
    """The parameters of dataset tests whose values share a mean, even when grouped `by` a name."""
    tests = by_test(trial for trial in counted_trials(trials) if trial.row is not None)
    return list(dict.fromkeys(name for own in tests.values() for name in _free_names(own, by)))


def _in_order(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(counted_trials(trials), key=lambda trial: (trial.test, trial.position or 0))


def _free_names(trials: Sequence[Trial], by: str | None) -> list[str]:
    """The names that take several values for one value of `by`."""
    values: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for trial in trials:
        for name, text in trial.variant.items():
            values[name, trial.variant.get(by or "")].add(text)
    return list(dict.fromkeys(name for (name, _), texts in values.items() if len(texts) > 1))


def _by_content(cases: dict[Hashable, list[Trial]]) -> dict[Hashable, list[Trial]]:
    """Rows of a dataset with the same input and ground truth are variants of one case."""
    contents = {
        key: (trials[0].test, next(filter(None, (t.case_digest for t in trials)), None))
        for key, trials in cases.items()
    }
    counts = Counter(contents.values())
    return {
        content if content[1] and counts[content] == 1 else key: cases[key]
        for key, content in contents.items()
    }
