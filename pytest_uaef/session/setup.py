"""Settings, metrics and floors for the entry points that have no pytest markers."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pytest_uaef.errors import ConfigError
from pytest_uaef.judge import Judge, Provider, make_judge
from pytest_uaef.metrics.selection import MetricResolver, MetricSpec, as_list, floor_name
from pytest_uaef.models import Floor, Run
from pytest_uaef.scoring.scorer import Scorer
from pytest_uaef.scoring.verdict import check_fraction
from pytest_uaef.settings import Settings
from pytest_uaef.settings.sources import spelt
from pytest_uaef.store.names import with_stored_names

Metrics = MetricSpec | Iterable[MetricSpec] | None
JudgeSpec = str | Judge | Provider | None

# Settings that only some entry points can honour, with what to do instead.
OF_PYTEST = dict.fromkeys(("shard", "replay"), "Only pytest can do that.")
OF_AN_AGENT = dict.fromkeys(
    ("agent", "agent_timeout", "repeat"), "It scores what an agent has already done."
)
OF_A_RUN = dict.fromkeys(
    ("fail_under", "set_baseline", "report", "explain", "run", "by"), "Use batch_evaluate."
)
OF_A_COMPARISON = {
    "baseline": "Use batch_evaluate, or assert_no_regression.",
    "gate": "Pass it to compare_runs.",
    "max_increase": "Use batch_evaluate, or compare_runs.",
    "threshold": "It is the drop that counts against a baseline. For floors, pass thresholds=.",
}
OF_THE_GATE = {"gate": "Name a baseline.", "threshold": OF_A_COMPARISON["threshold"]}


def refuse_variables(command: str, unusable: Mapping[str, str]) -> None:
    """Raise for a variable that would have no effect. A project's files also serve pytest."""
    for name, hint in unusable.items():
        if os.environ.get(variable := f"UAEF_{name.upper()}"):
            raise ConfigError(f"{command} cannot honour {variable}. {hint} Unset it.")


def refuse_settings(
    entry_point: str, given: Mapping[str, Any], unusable: Mapping[str, str]
) -> None:
    """Raise for a setting that was given and would have no effect."""
    for name, hint in unusable.items():
        if given.get(name) is not None:
            raise ConfigError(f"{entry_point} cannot honour the setting {name}. {hint}")


def require_baseline(
    given: Mapping[str, Any], baseline: Run | None, settings: Settings, spelling: str = "--{}"
) -> None:
    """Raise if `max_increase` was given as a flag or keyword, and has nothing to limit.

    `spelling` shows how the user writes a setting, such as "--uaef-{}".
    """
    if given.get("max_increase") and baseline is None and not settings.set_baseline:
        limit, ref = (spelt(name, spelling) for name in ("max_increase", "baseline"))
        raise ConfigError(f"{limit} limits a rise against a baseline. Name one with {ref}=REF.")


def make_scorer(
    settings: Settings,
    metrics: Metrics,
    thresholds: Mapping[str, float] | None,
    given: Mapping[str, Any],
) -> Scorer:
    """Choose the metrics, with `thresholds` as their floors.

    Only the settings in `given` must name known metrics: a project's files may name those that a
    conftest declares.
    """
    floors = {
        floor_name(name): Floor(minimum=check_fraction(name, value))
        for name, value in (thresholds or {}).items()
    }
    resolver = MetricResolver()
    selection = resolver.select(as_list(metrics), floors)
    named = {
        name: getattr(settings, name)
        for name in ("dimension_weights", "fail_under")
        if given.get(name)
    }
    if named:
        resolver.check(Settings(**named), selection.metrics)
    return Scorer(selection, floors, with_stored_names(settings))


@contextmanager
def open_judge(spec: JudgeSpec, scorer: Scorer) -> Iterator[Judge | None]:
    """Give the judge, if a metric needs one. After an interrupt nothing more is sent."""
    judge = make_judge(spec, scorer.settings) if scorer.judged else None
    try:
        yield judge
    finally:
        scorer.pool.cancel_waiting()
        if judge and judge is not spec:
            judge.close()
