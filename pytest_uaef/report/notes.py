"""What is said beside the table: repeats, doubts, and what was not compared."""

from collections.abc import Iterator, Mapping
from typing import Any

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.models import Comparison, Run
from pytest_uaef.models.trial import (
    by_case,
    by_test,
    counted_trials,
    function_name,
    pass_counts,
)
from pytest_uaef.report.case_changes import agent_runs, other_cases, state_between_trials
from pytest_uaef.report.table import COLOURS, verdict_of
from pytest_uaef.report.text import Line
from pytest_uaef.report.usage import usage_lines


def unpaired(comparison: Comparison) -> list[tuple[str, list[str]]]:
    missing = "not run" if comparison.current.is_narrowed else "missing"
    kinds = comparison.new_cases, comparison.missing_cases, comparison.edited_cases
    return [(k, list(map(str, v))) for k, v in zip(("new", missing, "edited"), kinds, strict=True)]


def remarks(run: Run, comparison: Comparison | None) -> list[Line]:
    """What the summary says beside its table and its cases, for the reports to say too."""
    lines = [*usage_lines(run, comparison), *on_repeats(run, 10)]
    if comparison is not None:
        lines += [*doubtful(comparison, False), *not_compared(comparison, False)]
        lines += other_cases(comparison, 10)
    return lines + list(about(run))


def about(run: Run) -> Iterator[Line]:
    yield from state_between_trials(run)
    yield from agent_runs(run)
    yield from _cassettes(run)
    if run.judge_usage:
        yield _judge_usage(run.judge_usage)
    if run.status != "complete":
        yield Line(f"this run is {run.status}: {run.status_reason}", "yellow")


def _cassettes(run: Run) -> Iterator[Line]:
    sent = {t.key for t in run.trials if t.cassette and t.cassette.outcome == "sent"}
    played = {t.key for t in run.trials if t.was_played_back} - sent
    if run.settings.get("cassettes", "off") != "off" and any(t.nodeid for t in run.trials):
        cases = pluralize(len({trial.key for trial in run.trials}), "case")
        drift = ", which cannot show a provider's drift" * bool(played)
        live = f"; {len(sent)} called the model" * bool(sent)
        yield Line(f"cassettes: {len(played)} of {cases} played back{drift}{live}")


def _judge_usage(used: Mapping[str, Any]) -> Line:
    cost = "price unknown" if used["cost"] is None else f"${used['cost']:.4f}"
    tokens = f"{used['input_tokens']:,} tokens in, {used['output_tokens']:,} out"
    return Line(
        f"judge: {pluralize(used['requests'], 'request')}, {used['cached']} cached; "
        f"{tokens}; {cost}"
    )


def on_repeats(run: Run, most: int) -> Iterator[Line]:
    """pass^k and pass@k of what can pass or fail, and the case whose repeats differ most."""
    lines, spreads = [], []
    for test, trials in by_test(counted_trials(run.trials)).items():
        if len({trial.case_id for trial in trials}) == len(trials) or not (
            cases := by_case(trials)
        ):
            continue
        floors = {name for trial in trials for name in run.rules[trial.rules].floors}
        scored = {name for trial in trials for name in trial.scores}
        binary = {n for n in scored if all(t.scores.get(n, 0) in (0, 1) for t in trials)}
        for name in floors or binary:
            counts = pass_counts(cases.values(), name, run.rules)
            if (k := min((n for _, n in counts), default=0)) > 1:
                part = run.model_copy(update={"trials": trials})
                steps = sorted({*range(1, min(k, 4) + 1), k})
                hats = " ".join(f"pass^{n} {part.pass_hat_k(name, n):.3f}" for n in steps)
                label = f"{function_name(test)} {name}".strip()
                text = f"{label}: {hats}, pass@{k} {part.pass_at_k(name, k):.3f}"
                # Nobody asked for a baseline's trials, so only their misses are news.
                if (hat := part.pass_hat_k(name, k)) < 1 or not any(t.extra for t in trials):
                    lines.append((hat, text))
        for key, repeats in cases.items():
            for name in floors or scored:
                values = [score for t in repeats if (score := t.score(name)) is not None]
                if values and (spread := max(values) - min(values)) >= 0.005:
                    passes = pass_counts([repeats], name, run.rules)[0]
                    text = f"{key} {name} {min(values):.2f}..{max(values):.2f}"
                    spreads.append(
                        (-spread, text + (", {} of {} pass".format(*passes) if floors else ""))
                    )
    yield from (Line(text) for _, text in sorted(lines)[:most])
    if spreads:
        yield Line(f"widest spread: {min(spreads)[1]}")


def doubtful(comparison: Comparison, full: bool) -> Iterator[Line]:
    """Drops that the table does not show as regressions."""
    rows = [
        row
        for row in (comparison.rows if full else comparison.distinct_rows)
        if row.test is not None and row.verdict in ("regression", "inconclusive")
    ]
    rows.sort(key=lambda row: (not row.is_regression, row.percent_change))
    for row in rows[: None if full else 2]:
        scores = f"{row.baseline_score:.3f} -> {row.current_score:.3f} ({row.percent_change:+.1f}%)"
        text = f"{function_name(row.test or '')}: {row.metric_name} {scores} {verdict_of(row)}"
        yield Line(text, COLOURS[row.verdict])
    needed = [r.repeats_needed for r in (*comparison.metric_comparisons, *rows) if r.repeats_needed]
    if needed and not (comparison.regressions or comparison.broken_cases):
        repeats = f"--uaef-repeat={min(needed)}" if min(needed) <= 50 else "over 50 repeats"
        yield Line(
            f"inconclusive: it may be noise; {repeats} in both runs would likely tell", "yellow"
        )


def not_compared(comparison: Comparison, full: bool) -> Iterator[Line]:
    most = 1000 if full else 2
    kinds = [f"{kind}: {join_truncated(keys, most)}" for kind, keys in unpaired(comparison) if keys]
    kinds = [kind for kind in kinds if not kind.startswith("not run")]
    yield from map(Line, kinds if full else filter(None, ["; ".join(kinds)]))
    pairs = ((old or "a batch", new or "a batch") for new, old in comparison.renamed_tests.items())
    if renamed := list(map(" -> ".join, pairs)):
        yield Line(f"renamed: {join_truncated(renamed, most)}")
    # Missing and edited cases, which cost every metric the same, are counted in the title.
    away = len(comparison.edited_cases)
    away += 0 if comparison.current.is_narrowed else len(comparison.missing_cases)
    lost = [
        f"{name} is left with {kept} of {had} cases" if had else name
        for name, kept, had, _ in comparison.lost_coverage
        if had - kept > away or kept == 0
    ]
    if lost:
        yield Line(f"lost coverage: {join_truncated(lost, most)}", "yellow")
    if comparison.not_comparable:
        names = join_truncated(comparison.not_comparable, most)
        yield Line(f"not comparable (version, options or judge changed): {names}", "yellow")
    if comparison.baseline.status != "complete":
        baseline = comparison.baseline
        yield Line(f"{baseline.name} is {baseline.status}: {baseline.status_reason}", "yellow")
