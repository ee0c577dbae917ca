"""The best one-to-one pairing of two lists (the Hungarian method, by shortest paths).

SciPy has this, but takes over a second to import.
"""

from collections.abc import Sequence
from math import inf


def best_pairs(gain: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """As many (row, column) pairs as the shorter side has, with the greatest total gain."""
    if not gain or not gain[0]:
        return []
    if len(gain) > len(gain[0]):
        return sorted((row, column) for column, row in best_pairs(list(zip(*gain, strict=True))))
    row_price = [0.0] * len(gain)
    column_price = [0.0] * len(gain[0])
    owner: dict[int, int] = {}
    for row in range(len(gain)):
        _seat(row, gain, owner, row_price, column_price)
    return sorted((row, column) for column, row in owner.items())


def _seat(
    start: int,
    gain: Sequence[Sequence[float]],
    owner: dict[int, int],
    row_price: list[float],
    column_price: list[float],
) -> None:
    """Give `start` a column, moving seated rows along the cheapest path to a free one."""
    distance = dict.fromkeys(range(len(column_price)), inf)
    came_from: dict[int, int | None] = {}
    reached: dict[int, float] = {}
    row, via, so_far = start, None, 0.0
    while True:
        for column, known in distance.items():
            cost = so_far - gain[row][column] - row_price[row] - column_price[column]
            if cost < known:
                distance[column], came_from[column] = cost, via
        # Among equals a free column ends the search, which keeps many identical calls cheap.
        end = min(distance, key=lambda column: (distance[column], column in owner))
        so_far = distance.pop(end)
        if end not in owner:
            break
        reached[end], row, via = so_far, owner[end], end
    row_price[start] += so_far
    for column, cost in reached.items():
        row_price[owner[column]] += so_far - cost
        column_price[column] -= so_far - cost
    while (previous := came_from[end]) is not None:
        owner[end], end = owner[previous], previous
    owner[end] = start
