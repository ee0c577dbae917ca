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
from pytest_uaef.metrics.registry import standard_metrics
from pytest_uaef.metrics.selection import MetricResolver, as_list, floor_name
from pytest_uaef.models import Floor, ScoringConfig
from pytest_uaef.plugin import own_scores
from pytest_uaef.plugin.node_ids import case_of
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.stacked_floors import stacked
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


def tags_of(mark: pytest.Mark) -> list[str]:
    """The tags to which a `uaef` marker keeps its floors. With none, they hold for every case."""
    if (given := mark.kwargs.get("tags")) is None:
        return []
    tags = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if not tags or not all(isinstance(tag, str) and tag for tag in tags):
        raise ConfigError(f'tags={given!r}: use a tag or a list of tags, such as "critical".')
    return sorted(set(tags))


def marked_tags(item: pytest.Item, marks: Sequence[pytest.Mark]) -> frozenset[str]:
    """Those tags of the item's case that the markers name."""
    case = case_of(item)
    return frozenset(tag for mark in marks for tag in tags_of(mark) if case and tag in case.tags)


class MarkerConfig:
    """What a stack of `uaef` markers asks of a case with these `tags`. Such tests share one.

    Every case is scored on the same metrics. Only its floors depend on its tags. `recorded` has the
    names that are no metric, and that the test must record. `recordable` gives those that it can.
    """

    def __init__(
        self,
        marks: Sequence[pytest.Mark],
        repeats: RepeatMarker,
        resolver: MetricResolver,
        settings: Settings,
        tags: frozenset[str],
        recordable: Callable[[], frozenset[str] | None],
    ) -> None:
        self.marked = bool(marks)
        self.repeats, self._resolver, self._settings = repeats, resolver, settings
        self._specs = [
            spec for m in marks for spec in as_list(s for a in m.args for s in as_list(a))
        ]
        # Farthest first, so that the nearest floor for a name and the same tags wins.
        stated = {
            (name, *floor.tags): floor
            for number, mark in enumerate(reversed(marks))
            for name, floor in _floors(number, **{**mark.kwargs, "tags": tags_of(mark)}).items()
        }
        self._floor_names = [name for name, *_ in stated]
        self.floors = stacked(
            (name, floor)
            for (name, *wanted), floor in stated.items()
            if not wanted or tags.intersection(wanted)
        )
        counted = repeats.need or any(mark.kwargs.get("pass_rate") is not None for mark in marks)
        if marks and counted and not stated:
            raise ConfigError(
                "pass_rate and need count the cases that hold their floors, and there is no floor. "
                "Add one, such as uaef(tool_trajectory=1)."
            )
        self.recorded = resolver.unknown([*self._specs, *self._floor_names])
        if self.recorded and (possible := recordable()) is not None:
            for name in set(self.recorded) - possible - {own_scores.DIMENSION} if possible else ():
                hint = suggest(name, {*possible, *standard_metrics()})
                raise ConfigError(f"{name!r} is no metric, and the test does not record it. {hint}")
            self.recorded = self.recorded if possible else []
        self._specs = [spec for spec in self._specs if spec not in self.recorded]
        self._floor_names = [name for name in self._floor_names if name not in self.recorded]
        self.scorer = self.scorer_with([])
        self.config = lru_cache(maxsize=8)(self._config)

    def scorer_with(self, more: list[Any]) -> Scorer:
        selection = self._resolver.select([*more, *self._specs], self._floor_names)
        return Scorer(selection, self.floors, self._settings)

    def _config(
        self, recorded: frozenset[str], *used: tuple[Scorer, Judge | None]
    ) -> ScoringConfig:
        infos = {name: info for scorer, judge in used for name, info in scorer.infos(judge).items()}
        infos |= dict.fromkeys(sorted(recorded), own_scores.INFO)
        n, need = self.repeats
        return ScoringConfig(metrics=infos, floors=self.floors, repeats=n, need=need)


def _floors(
    marker: int, /, *, tags: list[str], pass_rate: Any = None, blocking: Any = True, **floors: Any
) -> dict[str, Floor]:
    if not isinstance(blocking, bool):
        raise ConfigError(f"blocking={blocking!r}: use True or False.")
    if isinstance(floors.get("tag"), str | list | tuple):
        raise ConfigError("uaef takes no argument 'tag'. Did you mean 'tags'?")
    if tags and not floors:
        raise ConfigError(
            "tags chooses the cases that its marker's floors hold for, and there is no floor. "
            f"Add one, such as uaef(tool_trajectory=1, tags={tags[0]!r})."
        )
    rate = None if pass_rate is None else check_fraction("pass_rate", pass_rate)
    return {
        floor_name(name): Floor(
            minimum=check_fraction(name, value),
            pass_rate=rate,
            blocking=blocking,
            marker=marker,
            tags=tags,
        )
        for name, value in floors.items()
    }
