"""Sets of places in a list, as the bits of an integer: one operation then covers every place."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

Places = int


def first(places: Places) -> int:
    return (places & -places).bit_length() - 1


def each(places: Places) -> Iterator[int]:
    while places:
        yield first(places)
        places &= places - 1


def by_value(values: Iterable[T]) -> dict[T, Places]:
    """Group the places of a list by what stands there."""
    groups: dict[T, Places] = defaultdict(int)
    for place, value in enumerate(values):
        groups[value] |= 1 << place
    return groups


class PlaceIndex:
    """The places of many keys. A rare key's are kept as a list, so that memory stays linear."""

    _RARE = 16

    def __init__(self, entries: Iterable[tuple[Hashable, int]]) -> None:
        self._lists: dict[Hashable, list[int]] = defaultdict(list)
        self._common: dict[Hashable, Places] = {}
        for key, place in entries:
            self._lists[key].append(place)

    def __getitem__(self, key: Hashable) -> Places:
        if key in self._common:
            return self._common[key]
        listed, places = self._lists.get(key, ()), 0
        for place in listed:
            places |= 1 << place
        if len(listed) > self._RARE:
            self._common[key] = places
        return places
