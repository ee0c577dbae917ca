"""How likely an unchanged case is to fall as far as it did, whatever its true chances are."""

from bisect import bisect_left
from functools import lru_cache
from math import comb, exp, lgamma, log
from typing import NamedTuple

# More trials than this are never asked for.
MOST_TRIALS = 5000

# A case can fall in many ways. Each gets a fraction of the risk, and the fractions sum to 1.
_FROM_FULL_SCORE, _WITHOUT_RECOVERY = 0.7, 0.8


class Fall(NamedTuple):
    """Of the baseline's `before` trials, all but `misses` reached some score.

    Of this run's `now` trials only `hits` reach it. It is `from_full_score` if that score is 1.
    """

    before: int
    misses: int
    now: int
    hits: int = 0
    from_full_score: bool = True

    @property
    def p_value(self) -> float:
        """The chance of this, corrected for the other ways in which the case could have fallen.

        It holds however the number of trials was chosen: the chance shrinks with every trial, so
        to reach it at any time is to reach it in a fixed number of trials.
        """
        weight = _FROM_FULL_SCORE if self.from_full_score else 1 - _FROM_FULL_SCORE
        hits = self.hits
        weight *= (1 - _WITHOUT_RECOVERY) / (hits * (hits + 1)) if hits else _WITHOUT_RECOVERY
        return _chance(self) * len(allowed_misses(self.before)) / weight

    def trials_to_reach(self, p_value: float) -> int | None:
        """Count the further trials that would have to fall. None stands for too many."""
        return _trials_to_reach(self, p_value)


def allowed_misses(baseline_trials: int) -> range:
    """A case is held to a score only if most of its baseline trials reached it."""
    return range((baseline_trials + 1) // 2)


def steady_trials(before: int, fallen: int, low: int, alpha: float) -> int | None:
    """Count the trials that `fallen` cases must each fail, in a test that shows no other noise.

    The `low` cases that failed in both runs count against them: any of those, too, could have
    been lucky in the baseline.
    """
    ways = _log_comb(fallen + low, fallen)

    def is_enough(now: int) -> bool:
        failures = fallen * now + low * (before + 1)
        return ways + _log_peak(fallen * before, failures) <= log(alpha)

    found = 1 + bisect_left(range(1, MOST_TRIALS), True, key=is_enough)
    return found if found < MOST_TRIALS else None


@lru_cache(maxsize=4096)
def _trials_to_reach(fall: Fall, p_value: float) -> int | None:
    def is_enough(more: int) -> bool:
        return fall._replace(now=fall.now + more).p_value <= p_value

    found = bisect_left(range(MOST_TRIALS), True, key=is_enough)
    return found if found < MOST_TRIALS else None


@lru_cache(maxsize=4096)
def _chance(fall: Fall) -> float:
    before, misses, now, hits, from_full_score = fall
    kept = before - misses
    if from_full_score:
        # Each trial has some chance p of a full score. Take the p that makes the record likeliest.
        logs = (
            _log_comb(before, misses) + _log_comb(now, i) + _log_peak(kept + i, misses + now - i)
            for i in range(hits + 1)
        )
        return sum(map(exp, logs))
    # All orders of the trials by score are equally likely. Ties only make this one rarer.
    orders = (comb(i + kept - 1, i) * comb(now - i + misses, misses) for i in range(hits + 1))
    return sum(orders) / comb(before + now, before)


def _log_peak(passes: int, failures: int) -> float:
    """Give the logarithm of the greatest value of p^passes (1-p)^failures."""
    return sum(count * log(count / (passes + failures)) for count in (passes, failures) if count)


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
