"""Reading a test's markers."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple, TypeVar

import pytest

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.judge import Judge
from pytest_uaef.metrics.selection import MetricResolver, as_list, floor_name
from pytest_uaef.models import Floor, ScoringConfig
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.verdict import check_fraction
from pytest_uaef.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class DatasetMarker:
    source: Any
    agent: Any = None
    adapter: AdapterSpec = None
    columns: dict[str, str] | None = None
    sheet: str | int | None = None
    ahead: bool = False


class RepeatMarker(NamedTuple):
    n: int = 1
    need: int | None = None


def _bound(shape: Callable[..., T], mark: pytest.Mark) -> T:
    signature = inspect.signature(shape)
    for name in mark.kwargs.keys() - signature.parameters.keys():
        hint = suggest(name, signature.parameters)
        raise ConfigError(f"{mark.name} takes no argument {name!r}. {hint}")
    try:
        signature.bind(*mark.args, **mark.kwargs)
    except TypeError as error:
        raise ConfigError(f"{mark.name}: {error}.") from None
    return shape(*mark.args, **mark.kwargs)


def dataset_marker(node: pytest.Item) -> DatasetMarker | None:
    mark = node.get_closest_marker("uaef_dataset")
    return mark and _bound(DatasetMarker, mark)


def repeats_of(node: pytest.Item, settings: Settings) -> RepeatMarker:
    """The setting overrides the marker's count, and `need` keeps its share."""
    mark = node.get_closest_marker("uaef_repeat")
    n, need = _bound(RepeatMarker, mark) if mark else RepeatMarker()
    if type(n) is not int or n < 1:
        raise ConfigError(f"uaef_repeat({n!r}): nothing is scored. Use a whole number from 1.")
    if need is not None and (type(need) is not int or not 1 <= need <= n):
        raise ConfigError(f"uaef_repeat({n}, need={need!r}): need must be from 1 to {n}.")
    count = settings.repeat or n
    return RepeatMarker(count, need and ceil(need * count / n))


class MarkerConfig:
    """What a stack of `uaef` markers asks for. Tests with the same markers share one."""

    def __init__(
        self,
        marks: Sequence[pytest.Mark],
        repeats: RepeatMarker,
        resolver: MetricResolver,
        settings: Settings,
    ) -> None:
        self.marked = bool(marks)
        self._repeats, self._resolver, self._settings = repeats, resolver, settings
        self._specs = [
            spec for m in marks for spec in as_list(s for a in m.args for s in as_list(a))
        ]
        self.floors: dict[str, Floor] = {}
        # Farthest first, so that the nearest floor wins.
        for number, mark in enumerate(reversed(marks)):
            self.floors |= _floors(number, **mark.kwargs)
        counted = repeats.need or any(mark.kwargs.get("pass_rate") is not None for mark in marks)
        if marks and counted and not self.floors:
            raise ConfigError(
                "pass_rate and need count the cases that hold their floors, and there is no floor. "
                "Add one, such as uaef(tool_trajectory=1)."
            )
        self.scorer = self.scorer_with([])
        self.config = lru_cache(maxsize=8)(self._config)

    def scorer_with(self, more: list[Any]) -> Scorer:
        selection = self._resolver.select([*more, *self._specs], self.floors)
        return Scorer(selection, self.floors, self._settings)

    def _config(self, *used: tuple[Scorer, Judge | None]) -> ScoringConfig:
        infos = {name: info for scorer, judge in used for name, info in scorer.infos(judge).items()}
        n, need = self._repeats
        return ScoringConfig(metrics=infos, floors=self.floors, repeats=n, need=need)


def _floors(
    marker: int, /, *, pass_rate: Any = None, blocking: Any = True, **floors: Any
) -> dict[str, Floor]:
    if not isinstance(blocking, bool):
        raise ConfigError(f"blocking={blocking!r}: use True or False.")
    rate = None if pass_rate is None else check_fraction("pass_rate", pass_rate)
    return {
        floor_name(name): Floor(
            minimum=check_fraction(name, value), pass_rate=rate, blocking=blocking, marker=marker
        )
        for name, value in floors.items()
    }
