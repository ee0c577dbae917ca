"""From the names in a marker or a call to the metrics to score."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.metrics.base import Metric
from pytest_uaef.metrics.presets import PRESETS
from pytest_uaef.metrics.registry import all_metrics, standard_metrics
from pytest_uaef.models.dimensions import DIMENSIONS, OVERALL, dimension_key
from pytest_uaef.settings import Settings

MetricSpec = str | Metric


class Selection(NamedTuple):
    """`named` is false for the default set, which the user did not ask for.

    `optional` names the opt-in metrics that came only with that set, a dimension or a preset.
    """

    metrics: list[Metric]
    named: bool
    optional: frozenset[str] = frozenset()

    def configured(self, settings: Settings) -> list[Metric]:
        wanted = [
            each
            for each in self.metrics
            if each.name not in self.optional or each.options or settings.options_for(each.name)
        ]
        return [each.configured(settings) for each in wanted or self.metrics]


@dataclass(frozen=True)
class MetricResolver:
    """The metrics that names can mean.

    `provided` come from conftest hooks, and join the default set. `local` are those of the test's
    own module, which win over others of the same name. What is declared only in `other_modules`
    is left out of a dimension, or its score would depend on which tests were collected.
    """

    provided: Mapping[str, Metric] = field(default_factory=dict)
    local: Mapping[str, Metric] = field(default_factory=dict)
    other_modules: Collection[str] = ()

    def select(self, specs: Iterable[Any], floors: Iterable[str] = ()) -> Selection:
        """The metrics that the specs and floors name, or else the deterministic ones.

        A metric object stands for its name throughout, and of two the first wins.
        """
        specs = list(specs)
        for spec in specs:
            if not isinstance(spec, MetricSpec):
                raise ConfigError(f"{spec!r} is not a metric or a name. Declare it with @metric.")
        objects = {spec.name: spec for spec in reversed(specs) if isinstance(spec, Metric)}
        names = [spec.name if isinstance(spec, Metric) else spec for spec in specs]
        floors = [name for name in floors if name != OVERALL]
        declared = {
            name: each
            for name, each in all_metrics().items()
            if name in names or name in floors or each.origin not in self.other_modules
        }
        known = {**declared, **self.provided, **self.local, **objects}
        _refuse_floors_on_presets(floors, known)
        names += floors
        if not names:
            offered = {**standard_metrics(), **self.provided}.values()
            free = [
                _unasked(each) for each in offered if not (each.judged or each.remote or each.extra)
            ]
            return Selection(free, False, frozenset(each.name for each in free if each.opt_in))
        chosen = {each.name: each for name in names for each in _expand(name, known)}
        for each in chosen.values():
            if each.extra:
                each.extra.load(each.name)
        optional = (name for name, each in chosen.items() if each.opt_in and name not in names)
        return Selection(list(chosen.values()), True, frozenset(optional))

    def unknown(self, specs: Iterable[Any]) -> list[str]:
        """Those names among the specs that are no metric, dimension or preset."""
        specs = list(specs)
        objects = [spec for spec in specs if isinstance(spec, Metric)]
        metrics = [*all_metrics().values(), *self.provided.values(), *self.local.values(), *objects]
        names = {OVERALL, *(each.name for each in metrics)}
        groups = {*PRESETS, *(each.dimension for each in metrics)}
        given = dict.fromkeys(spec for spec in specs if isinstance(spec, str))
        return [name for name in given if name not in names and dimension_key(name) not in groups]

    def check(self, settings: Settings, in_use: Iterable[Metric] = ()) -> None:
        """Refuse settings that name a metric, an option or a dimension that does not exist."""
        known = {**all_metrics(), **self.provided, **{each.name: each for each in in_use}}
        dimensions = {*DIMENSIONS, *(each.dimension for each in known.values())}
        _refuse_floors_on_presets(settings.fail_under, known)
        for setting, names, allowed in (
            ("metrics", settings.metrics, {*known, OVERALL}),
            ("fail_under", settings.fail_under, {*known, *dimensions, OVERALL}),
            ("dimension_weights", settings.dimension_weights, dimensions),
        ):
            for name in names.keys() - allowed:
                hint = suggest(name, allowed)
                raise ConfigError(f"The setting {setting} has the unknown name {name!r}. {hint}")
        for name in settings.metrics.keys() & known.keys():
            known[name].configured(settings)


def as_list(specs: Any) -> list[Any]:
    """One spec, several or none as a list. Two metrics of one name would hide each other."""
    several = isinstance(specs, Iterable) and not isinstance(specs, str)
    given = list(specs) if several else [] if specs is None else [specs]
    seen: dict[str, Metric] = {}
    for spec in given:
        if isinstance(spec, Metric) and seen.setdefault(spec.name, spec) is not spec:
            raise ConfigError(
                f"Two metrics are named {spec.name!r}. Rename one with the option name=..."
            )
    return given


def floor_name(name: str) -> str:
    """UAEF's users write a dimension as "Tool Calling"."""
    return key if (key := dimension_key(name)) in DIMENSIONS else name


def _unasked(metric: Metric) -> Metric:
    """A single exchange earns no marks as a conversation, unless the user asks for them."""
    return replace(metric, conversations_only=True) if metric.dimension == "multi_turn" else metric


def _expand(name: str, known: Mapping[str, Metric]) -> list[Metric]:
    """A metric, a dimension or a preset. A user's own name wins over a preset's."""
    if name in known:
        return [known[name]]
    key = dimension_key(name)
    if members := [each for each in known.values() if each.dimension == key]:
        return [each for each in members if not each.by_name_only] or members
    if key in PRESETS:
        return [each for part in PRESETS[key] for each in _expand(part, known)]
    choices = [*known, *(each.dimension for each in known.values()), *PRESETS, OVERALL]
    if keyword := get_close_matches(name, ["pass_rate", "blocking"], cutoff=0.8):
        choices = keyword
    raise ConfigError(f"Unknown metric {name!r}. {suggest(name, set(choices) - {name})}")


def _refuse_floors_on_presets(floors: Iterable[str], known: Mapping[str, Metric]) -> None:
    for name in floors:
        key = dimension_key(name)
        if key in PRESETS and not any(key in (m.name, m.dimension) for m in known.values()):
            raise ConfigError(
                f"{name!r} is a preset, which has no score to hold to a floor. Name it without "
                f"one, and put the floor on overall or on {', '.join(PRESETS[key])}."
            )
