"""The best one-to-one pairing of two lists (the Hungarian method, by shortest paths).

Columns of equal gain and price are handled as one set, so a row costs a few steps however many
columns there are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from typing import Any

from pytest_uaef.metrics.matching.places import Places, each

# For a row, the columns that give each gain. Every column is in exactly one set.
Gains = Callable[[int], Mapping[Any, Places]]


def best_pairs(rows: int, columns: int, gains: Gains) -> list[tuple[int, int, float]]:
    """Find as many (row, column, gain) as the shorter side has, with the greatest total gain."""
    if not rows or not columns:
        return []
    # Searches return to the same rows. The bound keeps memory linear in the columns.
    gains = lru_cache(maxsize=8192)(gains)
    pairing = _Pairing(rows, columns, gains)
    # Rows with the most to gain choose first, so that few have to move.
    for row in sorted(range(rows), key=lambda row: -max(gains(row))):
        pairing.add(row)
    return sorted((row, c, gain) for c, (row, gain) in pairing.owner.items() if c < columns)


class _Pairing:
    def __init__(self, rows: int, columns: int, gains: Gains) -> None:
        self._gains = gains
        self._free = self._all = (1 << max(rows, columns)) - 1
        # Rows that are left over get a column that does not exist.
        self._spare = self._all >> columns << columns
        self._price: dict[int, float] = defaultdict(int)
        self._priced: dict[float, Places] = {0: self._all}
        self.owner: dict[int, tuple[int, float]] = {}

    def add(self, start: int) -> None:
        """Give `start` a column, moving other rows along the cheapest path to a free one."""
        came_from: dict[int, tuple[int | None, float]] = {}
        distances: dict[int, float] = {}
        for end, distance, via, gain in self._nearest_first(start):
            came_from[end], distances[end] = (via, gain), distance
        for column, reached in distances.items():
            if reached < distance:
                self._raise_price(column, distance - reached)
        self._free ^= 1 << end
        at: int | None = end
        while at is not None:
            via, gain = came_from[at]
            self.owner[at], at = (start if via is None else self.owner[via][0], gain), via

    def _nearest_first(self, start: int) -> Iterator[tuple[int, float, int | None, float]]:
        """Yield (column, distance, the column before it, gain), up to the first free column."""
        queue: list[tuple[float, bool, int, Places, int | None, float]] = []
        unreached, turn = self._all, count()

        def offer(row: int, base: float, via: int | None) -> None:
            for gain, columns in (*self._gains(row).items(), (-1, self._spare)):
                for price, priced in self._priced.items():
                    if some := columns & priced & unreached:
                        # Among equals a free column comes first, and ends the search.
                        free = some & self._free
                        cost = base + price - gain
                        heappush(queue, (cost, not free, next(turn), free or some, via, gain))

        offer(start, 0, None)
        while True:
            distance, taken, _, columns, via, gain = heappop(queue)
            for column in each(columns & unreached):
                yield column, distance, via, gain
                if not taken:
                    return
                unreached ^= 1 << column
                row, held = self.owner[column]
                offer(row, distance + held - self._price[column], column)
                if queue[0][:2] <= (distance, False) and not queue[0][1]:
                    break

    def _raise_price(self, column: int, by: float) -> None:
        old, bit = self._price[column], 1 << column
        self._priced[old] ^= bit
        if not self._priced[old]:
            del self._priced[old]
        self._price[column] = new = old + by
        self._priced[new] = self._priced.get(new, 0) | bit
