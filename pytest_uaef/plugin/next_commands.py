"""The commands that the summary suggests."""

import os
import re
import shlex
from collections.abc import Iterator

import pytest

from pytest_uaef.models import Comparison, Trial
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.options import flag, given_flags, ini_overrides
from pytest_uaef.report.summary import WORST_CASES
from pytest_uaef.report.text import Line

# Flags without which a suggested command would mean something else.
_CARRIED = (
    "config",
    "store",
    "experiment",
    "repeat",
    "agent",
    "judge",
    "gate",
    "threshold",
    "confirm",
)
_SECTIONS_WITH_SECRETS = ("llm_judge", "encryption")
_URL_LOGIN, _URL_QUERY = re.compile(r"://[^/?#]*@"), re.compile(r"(://[^?#]*)[?#].*")
_MASK = "***"


def next_steps(
    context: Context, comparison: Comparison | None, missing: list[Trial]
) -> Iterator[Line]:
    """`missing` has a trial of each case that fell short of its `need` or `pass_rate`."""
    config, worst = context.config, missing
    flags = _carried_flags(context)
    if comparison is not None:
        ref = _lasting_ref(context, comparison)
        if comparison.not_comparable:
            command = shlex.join(["pytest", *flags, f"--uaef-replay={ref}"])
            yield Line(f"score the baseline again: {command}")
        if not comparison.passed and comparison.fallen:
            worst = [case.worst_now for case in comparison.fallen]
            flags.append(f"--uaef-baseline={ref}")
    if worst:
        ids = dict.fromkeys(_from_here(config, trial.nodeid) for trial in worst[:WORST_CASES])
        yield Line(f"rerun: {shlex.join(['pytest', *ids, *flags])}")


def _carried_flags(context: Context) -> list[str]:
    config = context.config
    given = given_flags(config)

    def masked(name: str, value: object) -> str:
        if name in _SECTIONS_WITH_SECRETS:
            return _MASK
        text = _URL_QUERY.sub(rf"\1?{_MASK}", _URL_LOGIN.sub(rf"://{_MASK}@", str(value)))
        return text if name in ("config", "store") else str(context.session.redactor.value(text))

    own = {"--config-file": config.option.inifilename, "--rootdir": config.option.rootdir}
    return [
        *(f"{name}={value}" for name, value in own.items() if value),
        *(
            f"--override-ini={key}={masked(key.removeprefix('uaef_'), value)}"
            for key, value in ini_overrides(config).items()
        ),
        *(f"{flag(name)}={masked(name, given[name])}" for name in _CARRIED if name in given),
    ]


def _lasting_ref(context: Context, comparison: Comparison) -> str:
    """By the next run, `latest` is this one."""
    ref, baseline = context.settings.baseline or "", comparison.baseline
    if ref != "latest":
        return ref
    namesakes = [run for run in context.store.listing().runs if run.name == baseline.name]
    return baseline.name if len(namesakes) == 1 else baseline.id


def _from_here(config: pytest.Config, nodeid: str) -> str:
    file, _, test = nodeid.partition("::")
    here = config.invocation_params.dir
    # Outside the root directory, pytest names a file from the argument that led to it.
    places = [folder / file for folder in (config.rootpath, *(here / each for each in config.args))]
    path = next((place for place in places if place.is_file()), places[0])
    return f"{os.path.relpath(path, here)}::{test}"
