"""How a trial travels on its test report, from a worker or within one process.

It is one ASCII string, which execnet cannot refuse and JUnit does not copy. Its lines are the
set-up, the tallies, the trial and its results, already redacted and in their stored form.
"""

import json
from collections.abc import Callable
from dataclasses import astuple
from functools import lru_cache
from typing import NamedTuple
from uuid import uuid4

from pytest_uaef.models import (
    AgentDesign,
    EvaluationResult,
    ScoringConfig,
    Trial,
    to_json,
    to_plain,
)
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.judges import Judges
from pytest_uaef.store.redaction import RunRedactor

SKIPPED = "skipped"


def keeps_results(context: Context) -> bool:
    """Whether anything will read the traces."""
    settings = context.settings
    listeners = context.config.hook.pytest_uaef_run_finished.get_hookimpls()
    return bool(settings.store != "none" or settings.report or settings.baseline or listeners)


class TrialEncoder:
    def __init__(self, context: Context) -> None:
        self.settings = context.settings
        self.privacy = RunRedactor(self.settings)
        self.judges = Judges(context.config, self.settings)
        self._context, self._name = context, uuid4().hex
        self._design = AgentDesign()
        self._set_ups: dict[tuple[str, str | None], str] = {}

    def stored(self, result: EvaluationResult) -> tuple[str, Callable[[str], str]]:
        if keeps_results(self._context):
            return self.privacy.result(result)
        return "", lambda text: self.privacy.result(result)[1](text)

    def pack(
        self,
        trial: Trial,
        rules: ScoringConfig,
        design: AgentDesign | None,
        dataset: str | None,
        results: list[str],
    ) -> str:
        # All but the trial is sent whole every time, since a rerun may discard any one report.
        if design and (merged := self._design.merged(design)) != self._design:
            self._design, self._set_ups = merged, {}
        if (key := (rules.id, dataset)) not in self._set_ups:
            set_up = [to_plain(rules), self.privacy.value(self._design), dataset]
            self._set_ups[key] = to_json(set_up)
        judged = {self._name: astuple(used)} if (used := self.judges.used()) else {}
        tallies = to_json([self.privacy.counts, judged])
        self.privacy.counts.clear()
        stored = to_json(to_plain(self.privacy.trial(trial)))
        return "\n".join([self._set_ups[key], tallies, stored, *results])


class Received(NamedTuple):
    rules: ScoringConfig
    design: AgentDesign
    dataset: str | None
    redacted: dict[str, int]
    judged_by_process: dict[str, JudgeUsage]
    trial: Trial
    trial_line: str
    result_lines: list[str]


def unpack(payload: str) -> Received:
    set_up, tallies, trial_line, *rest = payload.split("\n", 3)
    redacted, judged = json.loads(tallies)
    trial = Trial.model_validate(json.loads(trial_line))
    usage = {process: JudgeUsage(*fields) for process, fields in judged.items()}
    # With a limit, the last and usually only one is not searched.
    results = rest[0].split("\n", trial.evaluations - 1) if rest else []
    return Received(*_set_up(set_up), redacted, usage, trial, trial_line, results)


@lru_cache(maxsize=16)
def _set_up(line: str) -> tuple[ScoringConfig, AgentDesign, str | None]:
    rules, design, dataset = json.loads(line)
    return ScoringConfig.model_validate(rules), AgentDesign.model_validate(design), dataset
