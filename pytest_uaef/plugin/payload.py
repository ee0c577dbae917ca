"""How a trial's record travels on its test report, from a worker or within one process.

It is one ASCII string, which execnet cannot refuse and JUnit does not copy. Its lines are the
set-up, the trial with its tallies, and then each result followed by its long texts.
"""

import json
from dataclasses import astuple
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from uuid import uuid4

from pytest_uaef.models import AgentDesign, CaseKey, ScoringConfig, Trial, to_json, to_plain
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.session.record import TrialRecord
from pytest_uaef.store.result_lines import EncodedResult

SKIPPED = "skipped"


class TrialEncoder:
    def __init__(self) -> None:
        self._process = uuid4().hex
        self._design = AgentDesign()
        self._set_ups: dict[tuple[str, str | None], str] = {}

    def encode(self, record: TrialRecord, judge_usage: JudgeUsage) -> str:
        """`judge_usage` is this process's total so far."""
        # The set-up is sent every time, since a rerun may discard any one report.
        if record.design is not self._design:
            self._design, self._set_ups = record.design, {}
        if (key := (record.trial.rules, record.dataset)) not in self._set_ups:
            self._set_ups[key] = to_json(to_plain([record.config, record.design, record.dataset]))
        trial = [
            to_plain(record.trial),
            record.trial.format_1_identity,
            record.real_key,
            record.redacted_counts,
            {self._process: astuple(judge_usage)} if judge_usage else {},
            [len(result.texts) for result in record.results],
        ]
        results = (line for result in record.results for line in (result.body, *result.texts))
        return "\n".join([self._set_ups[key], to_json(trial), *results])


class Received(NamedTuple):
    record: TrialRecord
    judge_usage_by_process: dict[str, JudgeUsage]


def decode(payload: str) -> Received:
    lines = iter(payload.split("\n"))
    config, design, dataset = _decode_set_up(next(lines))
    fields, format_1_identity, real_key, counts, usage, sizes = json.loads(next(lines))
    trial = Trial.model_validate(fields | {"format_1_identity": format_1_identity})
    results = [EncodedResult(next(lines), list(islice(lines, size))) for size in sizes]
    record = TrialRecord(trial, CaseKey(*real_key), config, design, dataset, counts, results)
    return Received(record, {process: JudgeUsage(*used) for process, used in usage.items()})


@lru_cache(maxsize=16)
def _decode_set_up(line: str) -> tuple[ScoringConfig, AgentDesign, str | None]:
    config, design, dataset = json.loads(line)
    return ScoringConfig.model_validate(config), AgentDesign.model_validate(design), dataset
