"""Metrics by name."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, overload

from pytest_uaef import hooks
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.metrics.base import Metric, MetricWithOptions, PerTurn
from pytest_uaef.models import AgentTrace, Expectation
from pytest_uaef.models.dimensions import DIMENSIONS, OVERALL, dimension_key
from pytest_uaef.models.trial import Budget

_RESERVED = {OVERALL, "pass_rate", "blocking", "tags", *DIMENSIONS}

_built_in: dict[str, Metric] = {}
_declared: dict[str, Metric] = {}


@overload
def metric(function: Callable[..., Any], /) -> Metric: ...
@overload
def metric(
    *,
    name: str | None = None,
    dimension: str = "custom",
    version: int | str = 1,
    needs: Sequence[str] = (),
    per_turn: PerTurn = False,
    budget: Budget | None = None,
    settings: Sequence[str] = (),
    by_name_only: bool = False,
    depends_on: Callable[[], object] | None = None,
) -> Callable[[Callable[..., Any]], Metric]: ...
def metric(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    dimension: str = "custom",
    version: int | str = 1,
    needs: Sequence[str] = (),
    per_turn: PerTurn = False,
    budget: Budget | None = None,
    settings: Sequence[str] = (),
    by_name_only: bool = False,
    depends_on: Callable[[], object] | None = None,
) -> Metric | Callable[[Callable[..., Any]], Metric]:
    """Declare a metric: a function of the trace and, if it takes one, of `ground_truth`.

    It returns a bool or a number from 0 to 1, alone, as `(score, reason)` or as
    `(score, reason, metadata)`. None skips. Its other parameters are its options.

    `needs` lists fields of the trace or the ground truth without which it is skipped. `per_turn`
    scores a conversation turn by turn, and takes the mean or, if it is "worst", the lowest. A
    parameter named `earlier` is then given the turns before, or None for a whole trace.

    A `budget` metric is gated only when it is named, and one that is `by_name_only` is left out
    when its dimension is named. Raise `version` when its meaning changes. A change to the named
    `settings`, or to what `depends_on()` returns, also makes its scores not comparable.

    It is not shown the calls that the setting `ignore_tools` matches if its dimension is
    "tool_calling", if it needs `expected_tool_calls`, or if `settings` names that setting.
    """

    def declare(function: Callable[..., Any]) -> Metric:
        known = [*AgentTrace.model_fields, *Expectation.model_fields]
        for field in set(needs).difference(known):
            called = name or function.__name__
            raise ConfigError(f"{called} needs no such field. {suggest(field, known)}")
        named = (name or function.__name__, function, dimension_key(dimension), version)
        fields = (*named, tuple(needs), per_turn, budget, tuple(settings))
        kind = MetricWithOptions if Metric(*fields).defaults else Metric
        return register_metric(
            kind(
                *fields,
                by_name_only=by_name_only,
                depends_on=depends_on,
                origin=function.__module__,
            )
        )

    return declare(function) if function else declare


def register_metric(new: Metric) -> Metric:
    """Offer a metric by its name. It replaces an earlier one of the user's, but none of ours."""
    if not isinstance(new, Metric):
        raise ConfigError(f"{new!r} is not a metric. Declare it with @metric.")
    _check_name(new)
    (_built_in if new.is_built_in and not new.options else _declared)[new.name] = new
    return new


def users_metric(name: str, function: Callable[..., Any], dimension: str, **fields: Any) -> Metric:
    """A metric that one of our functions makes on the user's call. It is theirs, and unlisted."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise ConfigError(f"name={name!r}: use a name that a keyword floor can have.")
    made = Metric(name, function, dimension_key(dimension), **fields)
    _check_name(made)
    return made


def _check_name(new: Metric) -> None:
    if new.name in _RESERVED or new.name == new.dimension or _built_in.get(new.name, new) != new:
        raise ConfigError(f"The name {new.name!r} is taken. Pass another as name=...")


def from_hook(results: Iterable[Iterable[Metric] | Metric]) -> list[Metric]:
    """Register what the implementations of `pytest_uaef_metrics` returned."""
    groups = ([result] if isinstance(result, Metric) else result for result in results)
    return [register_metric(each) for group in groups for each in group]


@cache
def _installed() -> list[Metric]:
    return from_hook(hooks.installed().pytest_uaef_metrics())


def standard_metrics() -> dict[str, Metric]:
    """The built-in metrics and those of installed packages."""
    return _built_in | {each.name: each for each in _installed()}


def all_metrics() -> dict[str, Metric]:
    return standard_metrics() | _declared


def by_dimension(metrics: Iterable[Metric]) -> dict[str, list[Metric]]:
    """UAEF's dimensions come first."""
    groups: dict[str, list[Metric]] = {key: [] for key in DIMENSIONS}
    for each in sorted(metrics, key=lambda each: (each.dimension, each.name)):
        groups.setdefault(each.dimension, []).append(each)
    return {key: members for key, members in groups.items() if members}


def list_metrics() -> list[str]:
    """The name of every metric that can be scored here, sorted.

    Those of an extra, such as RAGAS, are listed once its package is installed.
    """
    return sorted(name for name, m in all_metrics().items() if m.is_available)


def get_metric(name: str, **options: Any) -> Metric:
    """The metric of that name, with the given options."""
    known = all_metrics()
    if name not in known:
        raise ConfigError(f"Unknown metric {name!r}. {suggest(name, known)}")
    found = known[name]
    if found.extra:
        found.extra.load(name)
    return found.with_options(**options) if options else found
