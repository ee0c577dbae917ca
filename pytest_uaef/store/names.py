"""What runs and experiments are called in a store."""

import re
from collections.abc import Iterator
from itertools import chain, count

from pytest_uaef.privacy.ids import format_1_id, redact_id
from pytest_uaef.settings import Settings

REFERENCES = ("latest", "baseline")

_NUMBERED = re.compile(r"run-(\d+)")
_UNCHOSEN = re.compile(r"run-\d+|unsent-\w{8}|this run")


def run_name(name: str, settings: Settings) -> str:
    """Give a run's name without personal data, even under `keep_pii`."""
    return redact_id(name, settings.pii_patterns)


def experiment_name(name: str, settings: Settings) -> str:
    """Give the name under which format 1 stored an experiment.

    It differs from `name` only if that holds personal data, and then `Store.check` refuses it
    unless the experiment exists. Redacting it instead could merge two experiments.
    """
    # Most have the default name, and need not wait for the patterns to compile.
    return name if name == "default" else format_1_id(name, settings.pii_patterns)


def with_stored_names(settings: Settings) -> Settings:
    """Give the settings with the names of the run and the experiment as they are stored."""
    names = {
        "run": settings.run and run_name(settings.run, settings),
        "experiment": experiment_name(settings.experiment, settings),
    }
    is_same = names == {"run": settings.run, "experiment": settings.experiment}
    return settings if is_same else settings.model_copy(update=names)


def is_chosen(name: str) -> bool:
    """Whether somebody chose it, and any store can take it."""
    return not _UNCHOSEN.fullmatch(name) and 0 < len(name.encode()) <= 90


def free_names(wanted: str | None, taken: set[str]) -> Iterator[str]:
    """Names to try in turn: the next `run-N`, or the wanted name and then it with a suffix."""
    if wanted is None:
        numbers = [int(found[1]) for name in taken if (found := _NUMBERED.fullmatch(name))]
        return (f"run-{number}" for number in count(max(numbers, default=0) + 1))
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return (name for name in names if name not in taken and name not in REFERENCES)
