"""The report of a stored run, which must agree with the build that made it."""

from collections.abc import Callable, Collection

from pytest_uaef.comparison.compare import compare
from pytest_uaef.errors import StoreError
from pytest_uaef.models import Run
from pytest_uaef.report.content import Report
from pytest_uaef.report.text import Line
from pytest_uaef.settings import Settings
from pytest_uaef.settings.schema import GATE_SETTINGS
from pytest_uaef.store.format import validate_stored

_NOT_COMPARED = "not compared: its baseline cannot be read"


def stored_report(
    run: Run,
    baseline: Run | None,
    load: Callable[[str], Run],
    settings: Settings,
    flags: Collection[str] = (),
) -> tuple[Report, str | None]:
    """The report, and why the run's own baseline is not in it, if that cannot be read.

    With no `baseline`, `load` is asked for the one that the run was gated with. The gate is the
    run's own too, except for the settings that `flags` names.
    """
    problem = None
    if baseline is None and run.baseline_id:
        try:
            baseline = load(run.baseline_id)
        except StoreError as error:
            problem = f"{_NOT_COMPARED}. {error}"
    comparison = compare(baseline, run, as_gated(run, settings, flags)) if baseline else None
    report = Report(run, comparison, settings)
    if problem:
        report.remarks.append(Line(_NOT_COMPARED, "yellow"))
    return report, problem


def as_gated(run: Run, settings: Settings, flags: Collection[str]) -> Settings:
    """Give the settings with the run's own gate, except for those that `flags` names."""
    names = [name for name in GATE_SETTINGS if name in run.settings and name not in flags]
    own = validate_stored(Settings, {name: run.settings[name] for name in names}, run.name)
    return settings.model_copy(update={name: getattr(own, name) for name in names})
