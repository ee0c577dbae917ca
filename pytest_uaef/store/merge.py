"""Joining the parts of a suite that ran on several machines."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

from pytest_uaef.errors import StoreError
from pytest_uaef.models import AgentDesign, CaseKey, Run
from pytest_uaef.models.judge_usage import summed_usage
from pytest_uaef.settings import Settings
from pytest_uaef.store.result_lines import StoredLine
from pytest_uaef.store.results import StoredResults, as_stored, sort_trials

# The settings that decide what is scored, and how.
_SCORING = (
    "repeat",
    "metrics",
    "dimension_weights",
    "tool_error_pattern",
    "ignore_tools",
    "judge",
    "by",
)


def merge_runs(parts: Sequence[tuple[str, Run]], settings: Settings) -> Run:
    """One run from stored parts, each with the reference that named it. It has no verdict yet."""
    _check_whole(parts)
    _check_alike(parts)
    _check_shards(parts)
    _check_apart(parts)
    runs = [run for _, run in parts]
    if not any(run.trials for run in runs):
        raise _refusal("no part scored anything", "Check which tests the jobs selected")
    first = runs[0]
    run = Run(
        format=min(each.format for each in runs),
        name=settings.run or "this run",
        experiment=first.experiment,
        experiment_objective=first.experiment_objective,
        git_commit=next(filter(None, (each.git_commit for each in runs)), None),
        git_dirty=any(each.git_dirty for each in runs) or first.git_dirty,
        confirm_cap=sum(each.confirm_cap for each in runs),
        datasets=sorted({name for each in runs for name in each.datasets}),
        redacted=dict(sorted(sum((Counter(r.redacted) for r in runs), Counter[str]()).items())),
        judge_usage=summed_usage(each.judge_usage for each in runs),
        agent_design=reduce(AgentDesign.merged, (each.agent_design for each in runs)),
        settings=first.settings | {"keep_pii": any(r.settings.get("keep_pii") for r in runs)},
        rules={key: rules for each in runs for key, rules in each.rules.items()},
        trials=[trial for each in runs for trial in each.trials],
    )
    # Parts that were split by other means are narrowed by that very split.
    for each in runs:
        if each.shard and each.status == "narrowed":
            run.status, run.status_code = each.status, each.status_code
            run.status_reason = each.status_reason
            run.deselected = sorted({*run.deselected, *each.deselected})
        elif each.replay_of:
            run.status, run.status_code, run.replay_of = "replayed", "replay", each.replay_of
            run.status_reason = f"it scored the traces of {each.replay_of} again"
    results = [(cast(StoredResults, r.results), at) for r in runs for at in range(len(r.results))]
    order = sort_trials(run)

    def line(index: int) -> tuple[StoredLine, str]:
        part, at = results[order[index]]
        return part.line(at)

    return as_stored(run, StoredResults(line, len(order), settings)).with_totals()


def _refusal(problem: str, hint: str) -> StoreError:
    return StoreError(f"Nothing was merged: {problem}. {hint}.")


def _check_whole(parts: Sequence[tuple[str, Run]]) -> None:
    for ref, run in parts:
        if run.status == "incomplete" or run.status_code == "max_failures":
            raise _refusal(f"{ref} did not finish, as {run.status_reason}", "Run that part again")
        if not run.trials and (run.average_scores or run.evaluation_count):
            raise _refusal(f"{ref} holds only averages", "Name whole runs")


def _check_alike(parts: Sequence[tuple[str, Run]]) -> None:
    seen: dict[str, tuple[str, Any]] = {}
    for ref, run in parts:
        facts: dict[str, Any] = {
            "the experiment": run.experiment,
            "the number of shards": _shard(run)[1],
        }
        if run.git_commit:
            facts["the commit"] = run.git_commit[:10]
        if run.shard:
            facts |= {f"the setting {name}": run.settings.get(name) for name in _SCORING}
            facts["the choice of tests"] = run.status_reason if run.status == "narrowed" else "all"
        for fact, value in facts.items():
            other, theirs = seen.setdefault(fact, (ref, value))
            if theirs != value:
                problem = f"{fact} is {theirs!r} in {other}, but {value!r} in {ref}"
                raise _refusal(problem, "Name only the parts of one run")


def _shard(run: Run) -> tuple[str, int]:
    number, _, count = (run.shard or "").partition("/")
    return number, int(count) if count.isdecimal() else 0


def _check_shards(parts: Sequence[tuple[str, Run]]) -> None:
    given: dict[str, str] = {}
    for ref, run in parts:
        if (part := f"shard {run.shard}" if run.shard else run.id) in given:
            problem = f"{given[part]} and {ref} are both {part if run.shard else run.name}"
            raise _refusal(problem, "Name each part once")
        given[part] = ref
    count = _shard(parts[0][1])[1]
    for number in range(1, count + 1):
        if f"shard {number}/{count}" not in given:
            problem = f"shard {number}/{count} is missing ({len(given)} of {count} were given)"
            raise _refusal(problem, "Check that its job ran, and name every shard")


def _check_apart(parts: Sequence[tuple[str, Run]]) -> None:
    owners: dict[tuple[CaseKey, int], str] = {}
    for ref, run in parts:
        own = {(trial.key, trial.repeat): ref for trial in run.trials}
        for key, repeat in sorted(own.keys() & owners.keys()):
            problem = f"{key} is in both {owners[key, repeat]} and {ref}"
            raise _refusal(problem, "Split the tests so that each runs once")
        owners |= own
