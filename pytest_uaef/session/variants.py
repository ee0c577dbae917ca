"""Giving trials the values that the setting `by` groups them by."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pytest_uaef.errors import ConfigError, StoreError, suggest
from pytest_uaef.models import Case, GroundTruth, Run, as_text
from pytest_uaef.models.trial import TAG
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.privacy.ids import REDACTED
from pytest_uaef.store.redaction import RunRedactor

Variant = dict[str, str]


def column_of(case: object, name: str | None) -> Variant:
    """The case's value in that column of its dataset, if it has one."""
    text = as_text(case.metadata.get(name)) if name and isinstance(case, Case | GroundTruth) else ""
    return {name: text} if name and text else {}


def names_of(cases: Iterable[object]) -> set[str]:
    """What these cases can be grouped by."""
    own = [case for case in cases if isinstance(case, Case | GroundTruth)]
    columns = {name for case in own for name in case.metadata if column_of(case, name)}
    return columns | ({TAG} if any(case.tags for case in own) else set())


def check_name(name: str | None, known: set[str], spelling: str) -> None:
    """`spelling` is how the user wrote the setting, such as "--by"."""
    if name is None or name in known:
        return
    kind = "a tag" if name == TAG else f"a pytest parameter or a dataset column named {name!r}"
    raise ConfigError(f"{spelling}={name}: no case has {kind}. {suggest(name, known)}")


def redacted_apart(variants: Sequence[Variant], redactor: RunRedactor) -> list[Variant]:
    """Redact the values. Those that change are numbered, so that two never become one."""
    pairs = list(dict.fromkeys(pair for variant in variants for pair in variant.items()))
    # A value goes with its name, which may be the label that shows it to be personal.
    labelled = redactor.value([{name: text} for name, text in pairs]) if pairs else []
    shown, counts = {}, dict.fromkeys((name for name, _ in pairs), 0)
    for (name, text), redacted in zip(pairs, labelled, strict=True):
        (value,) = redacted.values()
        value = redactor.id(value if value == text else PLACEHOLDER.sub(REDACTED, value))
        counts[name] += value != text
        shown[name, text] = text if value == text else f"{value}~{counts[name]}"
    return [{name: shown[name, text] for name, text in each.items()} for each in variants]


def column_values(
    cases: Sequence[object], name: str | None, redactor: RunRedactor
) -> list[Variant]:
    return redacted_apart([column_of(case, name) for case in cases], redactor)


def group_stored(run: Run, name: str | None) -> None:
    """Make a stored run's summary group by `name`. A column is read from its ground truths."""
    if name is None:
        return
    known = {each for trial in run.trials for each in trial.variant}
    known |= {TAG} if any(trial.tags for trial in run.trials) else set()
    if name not in known:
        truths = _truths(run, name)
        check_name(name, known | names_of(truths.values()), "--by")
        for trial in run.trials:
            for text in column_of(truths.get(trial.key), name).values():
                trial.variant = trial.variant | {name: PLACEHOLDER.sub(REDACTED, text)}
                trial.row = trial.position if trial.row is None else trial.row
    run.settings = run.settings | {"by": name}


def _truths(run: Run, name: str) -> Mapping[Any, GroundTruth | None]:
    evaluated = {trial.key: trial for trial in run.trials if trial.evaluations}
    try:
        return {key: run.results_of(trial)[0].ground_truth for key, trial in evaluated.items()}
    except StoreError as error:
        raise ConfigError(f"--by={name}: the dataset's columns cannot be read. {error}") from None
