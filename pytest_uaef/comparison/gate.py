"""Why a comparison makes the build red."""

from math import comb

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.comparison.case_matching import unpaired_twins
from pytest_uaef.comparison.risk import RETRY_ALPHA
from pytest_uaef.comparison.usage import usage_failures
from pytest_uaef.models import CaseKey, Comparison, Failure, Run, Trial
from pytest_uaef.models.comparison import Coverage
from pytest_uaef.models.trial import by_case, function_name, gate_trials
from pytest_uaef.scoring.checks import integrity_failures
from pytest_uaef.settings import Settings

_CASES_NAMED = 3
ACCEPT = "pytest --uaef-set-baseline --uaef-gate=off"


def failures_of(comparison: Comparison, settings: Settings) -> list[Failure]:
    if settings.gate == "off":
        return []
    broken = _broken_cases(comparison) if comparison.gate == "evidence" else []
    return [
        *broken,
        *_regressions(comparison),
        *_doubts(comparison, settings),
        *usage_failures(comparison),
    ]


def _broken_cases(comparison: Comparison) -> list[Failure]:
    against, failures = f"against {comparison.baseline.name}", []
    broken = comparison.broken_cases
    for each in broken[:_CASES_NAMED]:
        message = f"{_named(each.key)} broke {against}: {each.record}"
        message += "; the agent is repeatable" * each.repeatable
        if each.kind != "score":
            message = (
                f"{_named(each.key)} changed its tools {against}: {each.record}, and no metric "
                f"checks this case. If that is meant, accept it with `{ACCEPT}`"
            )
        failures.append(Failure(message=message))
    if rest := [each.key for each in broken[_CASES_NAMED:]]:
        failures.append(Failure(message=f"and {len(rest)} more: {join_truncated(rest)}"))
    return failures


def _named(key: CaseKey) -> str:
    return str(key) if key.test else f"the case {key}"


def _regressions(comparison: Comparison) -> list[Failure]:
    rows = [row for row in comparison.distinct_rows if row.is_regression]
    return [
        Failure(
            message=f"{row.metric_name} fell {-row.percent_change:.1f}% "
            f"({row.baseline_score:.3f} to {row.current_score:.3f})"
            f"{f' in {function_name(row.test)}' if row.test else ''}"
            f" against {comparison.baseline.name}: {row.evidence}"
        )
        for row in sorted(rows, key=lambda row: row.percent_change)
    ]


def _doubts(comparison: Comparison, settings: Settings) -> list[Failure]:
    """Why the gate cannot vouch for the run, even though it may have seen no regression."""
    baseline, current = comparison.baseline, comparison.current
    failures = [
        *integrity_failures(current),
        *_failed_extra_trials(comparison),
        *_more_retries(comparison),
    ]
    if not any(row.gated for row in comparison.metric_comparisons):
        message = f"nothing can be compared with {baseline.name}: {_why_nothing(comparison)}"
        return [*failures, Failure(message=message)]
    if why := _why_baseline_is_unfit(comparison):
        message = f"{baseline.name} cannot vouch for this run: {why}. Compare with a complete run"
        failures.append(Failure(message=message))
    if twins := unpaired_twins(comparison):
        message = (
            f"{pluralize(twins, 'case')} cannot be paired with {baseline.name}: 0.1.0 did not "
            "store the order of cases that differ only in a redacted value. Mark a new baseline"
        )
        failures.append(Failure(message=message))
    infos = baseline.metrics | current.metrics
    for lost in comparison.lost_coverage:
        gated = lost.metric_name not in infos or infos[lost.metric_name].gated
        if gated and (why := _too_much_lost(lost, comparison, settings)):
            failures.append(Failure(message=f"{lost.metric_name} lost coverage: {why}"))
    return failures


def _failed_extra_trials(comparison: Comparison) -> list[Failure]:
    """An error is no trial. It leaves doubt if no trial replaced it, or if it used up the cap."""
    cases = gate_trials(comparison.current.trials).values()
    errors = [trial for trials in cases for trial in trials if trial.outcome == "error"]
    unreplaced = [trials[-1] for trials in cases if trials[-1].outcome == "error"]
    ran_out = any(each.obstacle == "cap" for each in comparison.doubtful_cases)
    if not (unreplaced or (errors and ran_out)):
        return []
    first, count = (unreplaced or errors)[0], pluralize(len(errors), "extra trial")
    problem = f"{count} ended in an error, first {first.key}: {first.error}"
    return [Failure(message=f"the gate could not settle its doubt: {problem}")]


def failed_attempts(run: Run) -> dict[CaseKey, Trial]:
    """Give each case's attempt that ended without scores, and that pytest-rerunfailures retried."""
    return {t.key: t for t in run.trials if t.extra == "retry" and t.outcome == "error"}


def _more_retries(comparison: Comparison) -> list[Failure]:
    """Such attempts leave no score to fall, so a sign test looks at how many cases had one."""
    old, new = failed_attempts(comparison.baseline), failed_attempts(comparison.current)
    gained, lost = len(new.keys() - old.keys()), len(old.keys() - new.keys())
    chance = sum(comb(gained + lost, n) for n in range(lost + 1)) / 2 ** (gained + lost)
    if chance > RETRY_ALPHA:
        return []
    counts = f"{len(new)} cases got scores only on a retry, against {len(old)}"
    return [Failure(message=f"{counts} in {comparison.baseline.name}")]


def _why_baseline_is_unfit(comparison: Comparison) -> str | None:
    """Cases that the baseline never scored look new, and so cannot be seen to fall."""
    baseline, new = comparison.baseline, len(comparison.new_cases)
    if baseline.status == "incomplete":
        return f"it is incomplete, as {baseline.status_reason}"
    # A suite that always leaves out the same tests is narrowed in every run.
    by_habit = comparison.current.is_narrowed and baseline.status_code not in (
        "max_failures",
        "shard",
    )
    if new and baseline.is_narrowed and not by_habit:
        return f"it lacks {pluralize(new, 'case')}, as {baseline.status_reason}"
    cases = by_case(baseline.trials).values()
    errors = sum(all(trial.outcome == "error" for trial in trials) for trials in cases)
    if errors > len(cases) / 2:
        return f"{errors} of its {len(cases)} cases ended in an error"
    return None


def _too_much_lost(lost: Coverage, comparison: Comparison, settings: Settings) -> str | None:
    name, kept, had, unshown = lost
    scored = f"{comparison.baseline.name} scored"
    # An agent that falls back to a bare apology shows no calls, and so no drop either.
    if 100 * unshown > had * settings.threshold_for(name):
        return f"the trace no longer carries its data in {unshown} of the {had} cases that {scored}"
    if comparison.current.is_narrowed:
        return None
    if kept < had / 2:
        hint = "If that is meant, mark a new baseline"
        return f"it is compared on {kept} of the {had} cases that {scored}. {hint}"
    # A baseline of averages may hold metrics that this suite never asked for.
    asked_for = name in comparison.current.metrics
    return f"{scored} it, and this run does not" if had == 0 and asked_for else None


def _why_nothing(comparison: Comparison) -> str:
    if not comparison.current.average_scores:
        return "nothing was scored in this run"
    if comparison.not_comparable:
        return f"{', '.join(comparison.not_comparable)} changed in version, options or judge"
    if comparison.metric_comparisons:
        return "only time, token and cost metrics are shared, and those are gated only when named"
    if comparison.shared_cases or not comparison.baseline.trials:
        return "the runs share no scored metric"
    if comparison.edited_cases:
        return "every shared case has another input or ground truth. Is this the right run?"
    return "the runs share no case. Check the experiment, or mark a new baseline"
