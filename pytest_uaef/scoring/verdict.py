"""Holding scores to floors."""

from collections.abc import Mapping
from typing import Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.models import EvaluationResult
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import TOLERANCE, rounded_down


def check_fraction(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ConfigError(f"{name}={value!r}: use a number from 0 to 1.")
    return float(value)


def format_score(score: float) -> str:
    return f"{rounded_down(score):.3f}"


def score_of(result: EvaluationResult, name: str) -> float | None:
    """The score of a metric, a dimension or `overall`."""
    if name in result.scores:
        return result.scores[name].score
    return result.overall_score if name == OVERALL else result.dimensions.get(name)


def missed_floors(result: EvaluationResult, floors: Mapping[str, float]) -> dict[str, str]:
    """Each floor that does not hold, with a sentence that says so.

    A floor with nothing to check it against holds. One that the trace cannot show does not.
    """
    missed = {}
    for name, minimum in floors.items():
        score = score_of(result, name)
        blind = next((s for s in result.covered_by(name) if s.trace_lacks_data), None)
        if score is not None and score < minimum - TOLERANCE:
            missed[name] = f"{name} {format_score(score)} is below its floor of {minimum:g}"
        elif blind:
            missed[name] = f"{name} cannot be held to its floor of {minimum:g}: {blind.reasoning}"
    return missed
