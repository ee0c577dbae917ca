"""Scores as numbers: their range, their means and how they are compared."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import fsum
from typing import Annotated

from pydantic import Field

Fraction = Annotated[float, Field(ge=0, le=1)]
# Sums of floats must not make 0.7 miss a floor of 0.7.
TOLERANCE = 1e-9


def mean(values: Sequence[float]) -> float:
    """The same whatever the order of the values."""
    return fsum(values) / len(values)


def mean_by_name(rows: Iterable[Mapping[str, float | None]]) -> dict[str, float]:
    """The mean of each name over the rows that have a number for it."""
    columns: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if value is not None:
                columns[name].append(value)
    return {name: mean(values) for name, values in columns.items()}


def rounded_down(score: float) -> float:
    """To three places, so that a near miss never reads as the floor itself."""
    return int(score * 1000 + TOLERANCE) / 1000
