"""What the gate found in single cases, and what that cost."""

from collections import Counter
from collections.abc import Iterator

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.comparison.gate import failed_attempts
from pytest_uaef.comparison.trial_order import tests_with_state
from pytest_uaef.diagnosis.call_changes import changes_in
from pytest_uaef.errors import StoreError
from pytest_uaef.models import Comparison, Run, Trial
from pytest_uaef.models.comparison import CaseChange, FallenCase
from pytest_uaef.models.trial import Extra, function_name, gate_trials
from pytest_uaef.report.text import MORE, Line

_TOOL_CHANGES = {"added_tool": "now calls", "dropped_tool": "no longer calls"}
_EXTRAS: dict[Extra | None, str] = {
    "baseline": "for the baseline",
    "confirm": "to check cases that fell",
    "second_pass": "in a second pass",
    "retry": "retried",
}


def broken_cases(comparison: Comparison, most: int) -> Iterator[Line]:
    """List the proved cases, each with its record and with what the agent now does."""
    if not (broken := comparison.broken_cases):
        return
    fallen = {case.key: case for case in comparison.fallen}
    verb = "changed" if all(each.kind != "score" for each in broken) else "broke"
    reason = ", and the agent is repeatable" if all(each.repeatable for each in broken) else ""
    yield Line(
        f"{pluralize(len(broken), 'case')} of {comparison.shared_cases} {verb}{reason}:", "red"
    )
    for each in broken[:most]:
        yield Line(f" {each.key} {each.record}")
        if each.key in fallen:
            yield what_changed(comparison, fallen[each.key], 1 if each.kind == "score" else 2)
    if len(broken) > most:
        yield Line(f" {MORE.format(len(broken) - most)}")


def what_changed(comparison: Comparison, case: FallenCase, most: int = 1) -> Line:
    try:
        return Line(f"   {'; '.join(changes_in(comparison, case)[:most])}", "bold")
    except StoreError as error:
        return Line(f"   {error}", "bold")


def other_cases(comparison: Comparison, most: int) -> Iterator[Line]:
    """Say which cases are in doubt, which use other tools, and how many were flukes."""
    if doubtful := comparison.doubtful_cases:
        cases = join_truncated([f"{each.key} ({each.record})" for each in doubtful], most)
        yield Line(f"in doubt: {cases}", "yellow")
        yield Line(f" {_what_would_settle(comparison, doubtful)}", "yellow")
    yield from state_between_trials(comparison.baseline)
    yield from retries(comparison)
    changes = comparison.case_changes
    tools = Counter((c.kind, c.subject) for c in changes if c.status == "proved" and not c.fails)
    if tools:
        listed = [
            f"{_TOOL_CHANGES[kind]} {tool} in {pluralize(count, 'case')}"
            for (kind, tool), count in tools.most_common()
        ]
        yield Line(f"changed, with no effect on a score: {join_truncated(listed, most)}")
    if flukes := sum(each.fails and each.status == "recovered" for each in changes):
        yield Line(f"noise: {pluralize(flukes, 'case')} dipped, and recovered when run again")


def _what_would_settle(comparison: Comparison, doubtful: list[CaseChange]) -> str:
    obstacle, name = doubtful[0].obstacle, comparison.baseline.name
    if obstacle == "no_reruns":
        return "these traces cannot be run again; five or more of each case in both runs would tell"
    if obstacle == "not_asked":
        return f"it took no extra trials against {name}; pass --uaef-baseline, in every shard"
    if obstacle == "state":
        return "its test keeps state from trial to trial; give its fixtures function scope"
    if obstacle == "copies":
        return "its trials are all alike, so they may be copies; let uaef_trace call the agent"
    needed = [each.trials_needed for each in doubtful if each.trials_needed]
    if obstacle == "few_baseline_trials" or not needed:
        return f"{name} has too few trials to tell; mark a baseline with --uaef-baseline-trials=5"
    spent = sum(map(len, gate_trials(comparison.current.trials).values()))
    # A second pass may come first.
    cap, enough = comparison.current.confirm_cap, comparison.shared_cases + spent + sum(needed)
    return f"the cap of {cap} extra trials is too low; --uaef-confirm={enough} would tell"


def state_between_trials(run: Run) -> Iterator[Line]:
    if tests := tests_with_state(run):
        names = join_truncated([function_name(test) for test in tests])
        yield Line(
            f"{names}: later trials in {run.name} score unlike the first, so only first trials "
            "compare. Does a wider fixture keep state?",
            "yellow",
        )


def retries(comparison: Comparison) -> Iterator[Line]:
    if failed := failed_attempts(comparison.current):
        first, cases = next(iter(failed.values())), pluralize(len(failed), "case")
        yield Line(
            f"{cases} got scores only on a retry, first {first.key}: {first.error}", "yellow"
        )


def agent_runs(run: Run) -> Iterator[Line]:
    """Say how often the agent ran. A trace that was given, or replayed, cost no run."""
    live = [] if run.replay_of else [t for t in run.trials if _ran_agent(t)]
    if not (live or any(trial.source and trial.nodeid for trial in run.trials)):
        return  # Format 1 does not tell, and a batch of traces has no agent.
    ran = Counter(trial.extra for trial in live)
    extras = [f"{ran[extra]} {words}" for extra, words in _EXTRAS.items() if ran[extra]]
    yield Line(f"agent runs: {ran.total()}{f' ({join_truncated(extras, 4)})' if extras else ''}")


def _ran_agent(trial: Trial) -> bool:
    return trial.source == "agent" or (trial.source == "test" and bool(trial.nodeid))
