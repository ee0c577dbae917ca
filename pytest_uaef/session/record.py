"""Results become a trial, and a trial becomes what is stored of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.models import (
    AgentDesign,
    AgentTrace,
    CaseKey,
    EvaluationResult,
    ScoringConfig,
    Trial,
    to_plain,
)
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import mean_by_name
from pytest_uaef.models.trial import Source, minimums
from pytest_uaef.models.usage import trial_usage
from pytest_uaef.scoring.ignored_calls import all_expected_ignored
from pytest_uaef.scoring.verdict import lower_floors_held, missed_floors, trial_outcome
from pytest_uaef.store.digests import real_digests
from pytest_uaef.store.redaction import RedactedResult, RunRedactor
from pytest_uaef.store.result_lines import EncodedResult


class Evaluation:
    """A result in real text, and its redacted form, which is made when it is first needed."""

    def __init__(self, result: EvaluationResult, redactor: RunRedactor) -> None:
        self.result, self._redactor = result, redactor

    @cached_property
    def redacted(self) -> RedactedResult:
        return self._redactor.result(self.result)

    def redact(self, text: str) -> str:
        """Redact other text by all that this result reveals, with the same placeholders."""
        return self.redacted.text(text)

    def rescore(self, result: EvaluationResult) -> None:
        """Take the result with more scores. What is redacted stays: the trace may have changed."""
        added = result.scores.keys() - self.result.scores.keys()
        self.result = result
        if "redacted" in vars(self):
            data = self.redacted.data
            for name in sorted(added):
                reasoning = self.redact(result.scores[name].reasoning)
                data["scores"][name] = to_plain(result.scores[name]) | {"reasoning": reasoning}
            data.update(
                result.model_dump(include={"dimensions", "overall_score", "passed", "missed"})
            )
            data["failures"] = list(map(self.redact, result.failures))


class TrialRecord(NamedTuple):
    """A trial on its way to the store. All is redacted but `real_key`, which is never written."""

    trial: Trial
    real_key: CaseKey
    config: ScoringConfig
    design: AgentDesign
    dataset: str | None
    redacted_counts: dict[str, int]
    results: list[EncodedResult]


def design_of(trace: AgentTrace) -> AgentDesign:
    """Describe the agent. Its tools are those offered or, if none are listed, those called."""
    prompts = (message.content for message in trace.messages if message.role == "system")
    return AgentDesign(
        framework=trace.framework,
        model=trace.model,
        tools=sorted({tool.name for tool in trace.tools or trace.tool_calls or ()}),
        system_prompt=next(prompts, None),
    )


def make_trial(
    results: Sequence[EvaluationResult], config: ScoringConfig, *, alone: bool, **fields: Any
) -> Trial:
    """Average the evaluations of one test for each metric. An error leaves no number behind.

    The trial holds real text. `alone` is as for `trial_outcome`, and `fields` are the trial's own.
    """
    errors = [error for result in results for error in result.errors]
    crashed = any(result.trace.error is not None for result in results)
    broken = {n for r in results for n, score in r.scores.items() if score.status == "error"}
    scores = mean_by_name(
        {n: each.score for n, each in result.scores.items() if not crashed and n not in broken}
        for result in results
    )
    rollups = ({**r.dimensions, OVERALL: r.overall_score} for r in results if not errors)
    floors = minimums(config.floors)
    return Trial(
        outcome=trial_outcome(results, config, alone=alone),
        error=errors[0] if errors else None,
        scores=scores,
        rollups=mean_by_name(rollups),
        missed=sorted({name for result in results for name in missed_floors(result, floors)}),
        unshown=sorted({n for r in results for n, s in r.scores.items() if s.trace_lacks_data}),
        held=lower_floors_held(results, config.floors),
        all_expected_ignored=all_expected_ignored(results),
        evaluations=len(results),
        tools=_unchecked_tools(results),
        rules=config.id,
        usage=trial_usage(results),
        **(real_digests(results) if results else {}),
        **fields,
    )


def _unchecked_tools(results: Sequence[EvaluationResult]) -> list[str] | None:
    """Name the tools that were called, if all calls are known and none is expected."""
    truths = (part for r in results if r.ground_truth for part in r.ground_truth.parts)
    if any(truth.expected_tool_calls is not None for truth in truths):
        return None
    if not results or any(result.trace.tool_calls is None for result in results):
        return None
    return sorted({call.name for result in results for call in result.trace.tool_calls or ()})


def trial_of_result(
    result: EvaluationResult,
    config: ScoringConfig,
    tags: Sequence[str] = (),
    *,
    alone: bool,
    source: Source = "test",
) -> Trial:
    """Make the trial of a result that carries its own ids."""
    ids = {name: getattr(result, name) for name in ("test", "case_id", "repeat", "position")}
    return make_trial([result], config, alone=alone, tags=list(tags), source=source, **ids)
