"""How a trial travels on its test report, from a worker or within one process.

It is one ASCII string, which execnet cannot refuse and JUnit does not copy. Its lines are an
envelope, the trial and its results, already redacted and in their stored form.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import astuple
from typing import NamedTuple
from uuid import uuid4

from pytest_uaef.models import AgentDesign, EvaluationResult, Rules, Trial, to_json, to_plain
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.judges import Judges
from pytest_uaef.store.redaction import Privacy

SKIPPED = "skipped"


def keeps_results(context: Context) -> bool:
    """Whether anything will read the traces."""
    settings = context.settings
    listeners = context.config.hook.pytest_uaef_run_finished.get_hookimpls()
    return bool(settings.store != "none" or settings.report or settings.baseline or listeners)


class Sender:
    def __init__(self, context: Context) -> None:
        self.settings = context.settings
        self.privacy = Privacy(self.settings)
        self.judges = Judges(context.config, self.settings)
        self._context, self._name = context, uuid4().hex
        self._design = AgentDesign()
        self._plain_design: object = {}
        self._plain_rules: dict[str, object] = {}

    def stored(self, result: EvaluationResult) -> tuple[str, Callable[[str], str]]:
        if keeps_results(self._context):
            return self.privacy.result(result)
        return "", lambda text: self.privacy.result(result)[1](text)

    def pack(
        self,
        trial: Trial,
        rules: Rules,
        design: AgentDesign | None,
        dataset: str | None,
        results: list[str],
    ) -> str:
        # All but the trial is sent whole every time, since a rerun may discard any one report.
        if design and (merged := self._design.merged(design)) != self._design:
            self._design, self._plain_design = merged, self.privacy.value(merged)
        if rules.id not in self._plain_rules:
            self._plain_rules[rules.id] = to_plain(rules)
        judged = {self._name: astuple(used)} if (used := self.judges.used()) else {}
        envelope = [
            self._plain_rules[rules.id],
            self._plain_design,
            dataset,
            self.privacy.counts,
            judged,
        ]
        lines = [to_json(envelope), to_json(to_plain(self.privacy.trial(trial))), *results]
        self.privacy.counts.clear()
        return "\n".join(lines)


class Received(NamedTuple):
    rules: object
    design: object
    dataset: str | None
    redacted: Counter[str]
    judged_by_process: dict[str, JudgeUsage]
    trial: Trial
    trial_line: str
    result_lines: list[str]


def unpack(payload: str) -> Received:
    envelope, trial_line, *results = payload.split("\n")
    rules, design, dataset, redacted, judged = json.loads(envelope)
    trial = Trial.model_validate(json.loads(trial_line))
    usage = {process: JudgeUsage(*fields) for process, fields in judged.items()}
    return Received(rules, design, dataset, Counter(redacted), usage, trial, trial_line, results)
