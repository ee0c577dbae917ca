"""Results become the trials of a run."""

from collections.abc import Callable, Sequence
from typing import Any

from pytest_uaef.models import (
    AgentDesign,
    AgentTrace,
    Case,
    EvaluationResult,
    GroundTruth,
    Run,
    ScoringConfig,
    Trial,
    digest,
    to_plain,
)
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.numbers import mean_by_name
from pytest_uaef.models.trial import minimums
from pytest_uaef.privacy import Redactor
from pytest_uaef.scoring.verdict import missed_floors
from pytest_uaef.settings import Settings
from pytest_uaef.store.git import commit_of, is_dirty
from pytest_uaef.store.redaction import RunRedactor


def new_run(settings: Settings) -> Run:
    """An empty run that knows its settings and its commit. A store may give it another name."""
    commit = commit_of(settings.root)
    dirty = is_dirty(settings.root, settings.folder) if commit else None
    return run_with_settings(
        settings, name=settings.run or "this run", git_commit=commit, git_dirty=dirty
    )


def run_with_settings(settings: Settings, **fields: Any) -> Run:
    """A run with these fields, and the experiment and redacted snapshot of the settings."""
    privacy = RunRedactor(settings)
    return Run(
        experiment=settings.experiment,
        experiment_objective=privacy.value(settings.experiment_objective),
        settings=privacy.value(settings.model_dump()),
        **fields,
    )


def design_of(trace: AgentTrace) -> AgentDesign:
    """The tools are those offered or, if the trace does not list them, those called."""
    prompts = (message.content for message in trace.messages if message.role == "system")
    return AgentDesign(
        framework=trace.framework,
        model=trace.model,
        tools=sorted({tool.name for tool in trace.tools or trace.tool_calls or ()}),
        system_prompt=next(prompts, None),
    )


def build_run(
    run: Run,
    results: Sequence[EvaluationResult],
    cases: Sequence[Case | None],
    rules: ScoringConfig,
    settings: Settings,
) -> Run:
    """An empty run, given one trial for each result. `cases` are the results' own, if known."""
    design = AgentDesign()
    for result, case in zip(results, cases, strict=True):
        names = {"test": result.test, "case_id": result.case_id, "repeat": result.repeat}
        run.trials.append(make_trial([result], rules, case, None, **names))
        design = design.merged(design_of(result.trace))
    run.agent_design = RunRedactor(settings).design(design)
    run.rules, run.results = {rules.id: rules}, results
    return run.with_totals()


def _case_digest(case: Case | None, results: Sequence[EvaluationResult]) -> str:
    """Changes when the question or the expectation is edited, and never with the trace."""
    truths = {(result.ground_truth or GroundTruth()).digest for result in results}
    return digest([case.inputs if case else [None], sorted(truths)])


def _behaviour(trace: AgentTrace) -> Any:
    replies = [message.content for message in trace.messages if message.role == "assistant"]
    calls = [(call.name, call.arguments, call.raw_arguments) for call in trace.tool_calls or ()]
    return replies, calls, trace.final_answer


def make_trial(
    results: Sequence[EvaluationResult],
    rules: ScoringConfig,
    case: Case | None = None,
    redact: Callable[[str], str] | None = None,
    **identity: Any,
) -> Trial:
    """The evaluations of one test, averaged per metric. An error leaves no number behind."""
    errors = [error for result in results for error in result.errors]
    if errors:
        # Only the trace's labels show that a value in the message is a password or a birth date.
        errors[0] = (
            redact(errors[0]) if redact else Redactor().redact(to_plain([results, errors[0]]))[1]
        )
    crashed = any(result.trace.error is not None for result in results)
    broken = {n for r in results for n, score in r.scores.items() if score.status == "error"}
    scores = mean_by_name(
        {n: each.score for n, each in result.scores.items() if not crashed and n not in broken}
        for result in results
    )
    rollups = mean_by_name(
        {**r.dimensions, OVERALL: r.overall_score} for r in results if not errors
    )
    floors = minimums(rules.floors)
    missed = sorted({name for result in results for name in missed_floors(result, floors)})
    return Trial(
        outcome="error" if errors else "passed" if all(r.passed for r in results) else "failed",
        error=errors[0] if errors else None,
        scores=scores,
        rollups=rollups,
        missed=missed,
        unshown=sorted({n for r in results for n, s in r.scores.items() if s.trace_lacks_data}),
        tags=case.tags if case else [],
        evaluations=len(results),
        case_digest=_case_digest(case, results) if results else None,
        behaviour_digest=digest([_behaviour(r.trace) for r in results]) if results else None,
        rules=rules.id,
        **identity,
    )
