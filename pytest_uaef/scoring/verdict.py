"""The one rule for floors: when one is missed, when it was never scored, and how a trial ends."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pytest_uaef.errors import ConfigError
from pytest_uaef.models import EvaluationResult, Floor, ScoringConfig
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import TOLERANCE, rounded_down
from pytest_uaef.models.trial import minimums
from pytest_uaef.scoring.ignored_calls import NOTHING_LEFT, all_expected_ignored
from pytest_uaef.scoring.stacked_floors import highest, scope


def check_fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ConfigError(f"{name}={value!r}: use a number from 0 to 1.")
    return float(value)


def format_score(score: float) -> str:
    return f"{rounded_down(score):.3f}"


def is_below(score: float, minimum: float) -> bool:
    return score < minimum - TOLERANCE


def score_of(result: EvaluationResult, name: str) -> float | None:
    """Give the score of a metric, a dimension or `overall`."""
    if name in result.scores:
        return result.scores[name].score
    return result.overall_score if name == OVERALL else result.dimensions.get(name)


def missed_floors(result: EvaluationResult, floors: Mapping[str, float]) -> dict[str, str]:
    """Give each floor that does not hold, with a sentence that says so.

    A floor with nothing to check it against is not missed: see `unscored_floors`. One that the
    trace cannot show is.
    """
    missed = {}
    for name, minimum in floors.items():
        score = score_of(result, name)
        blind = next((s for s in result.covered_by(name) if s.trace_lacks_data), None)
        if score is not None and is_below(score, minimum):
            missed[name] = f"{name} {format_score(score)} is below its floor of {minimum:g}"
        elif blind:
            missed[name] = f"{name} cannot be held to its floor of {minimum:g}: {blind.reasoning}"
    return missed


def unscored_floors(results: Sequence[EvaluationResult], names: Iterable[str]) -> list[str]:
    """Give a sentence for each name that none of the results has a score for.

    In a dataset a case may have no ground truth, but some case must be scored.
    """
    unscored = (name for name in names if all(score_of(r, name) is None for r in results))
    return [_nothing_scored(results[0], name) for name in unscored]


def _nothing_scored(result: EvaluationResult, name: str) -> str:
    reasons = list(dict.fromkeys(score.reasoning for score in result.covered_by(name)))
    subject = "nothing was scored" if name == OVERALL else f"nothing was scored for {name}"
    return f"{subject}: {'; '.join(reasons[:3])}"


def required_scores(floors: Mapping[str, Floor]) -> list[str]:
    """Name what must be scored somewhere: anything at all, and each floor that blocks."""
    return list(dict.fromkeys([OVERALL, *(name for name, f in floors.items() if f.blocking)]))


def require_scores(results: Sequence[EvaluationResult], floors: Mapping[str, Floor]) -> None:
    """Fail the results that pass so far, if a floor was scored in none of them."""
    failures = unscored_floors(results, (n for n, floor in floors.items() if floor.blocking))
    if failures := failures or [NOTHING_LEFT] * bool(all_expected_ignored(results)):
        for result in (result for result in results if result.passed):
            result.passed, result.failures = False, list(failures)


def fatal_misses(result: EvaluationResult, config: ScoringConfig) -> dict[str, str]:
    """Give the missed floors that fail the trial, rather than warn or count toward a rate."""
    fatal = highest(config.floors, config.fails_trial)
    missed = missed_floors(result, minimums(fatal))
    return {name: text + scope(fatal[name]) for name, text in missed.items()}


def lower_floors_held(
    results: Sequence[EvaluationResult], floors: Mapping[str, Floor]
) -> dict[str, float]:
    """Give `Trial.held`."""

    def held(name: str, floor: Floor) -> bool:
        return not any(missed_floors(result, {name: floor.minimum}) for result in results)

    missed = {name: top for name, top in floors.items() if top.lower and not held(name, top)}
    return {n: f.minimum for n, top in missed.items() for f in reversed(top.lower) if held(n, f)}


def trial_outcome(
    results: Sequence[EvaluationResult], config: ScoringConfig, *, alone: bool
) -> Literal["passed", "failed", "error"]:
    """Decide a trial by the user's floors alone.

    A trial that stands `alone`, outside any dataset, also fails on a floor that was not scored.
    """
    if not results or any(result.errors for result in results):
        return "error"
    missed = any(fatal_misses(result, config) for result in results)
    unscored = alone and unscored_floors(results, required_scores(config.floors))
    return "failed" if missed or unscored else "passed"


def holds(result: EvaluationResult, name: str, floor: float) -> bool | None:
    """Tell whether a floor held, or give None if it had nothing to hold. An error is a miss."""
    broken = any(score.status == "error" for score in result.covered_by(name))
    if broken or result.trace.error is not None or missed_floors(result, {name: floor}):
        return False
    return None if score_of(result, name) is None else True
