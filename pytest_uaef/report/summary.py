"""A run, or its comparison with a baseline, on one screen."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_uaef._util.text import join_truncated, pluralize, truncate_list
from pytest_uaef.diagnosis.diagnose import Diagnoses
from pytest_uaef.models import Comparison, Failure, Run
from pytest_uaef.models.trial import (
    counted_trials,
)
from pytest_uaef.report.case_changes import broken_cases, other_cases, what_changed
from pytest_uaef.report.notes import about, doubtful, not_compared, on_repeats, unpaired
from pytest_uaef.report.table import score_table
from pytest_uaef.report.text import MORE, Line, truncate
from pytest_uaef.report.usage import usage_lines
from pytest_uaef.report.variants import variant_lines

WORST_CASES = 3


def title(run: Run, comparison: Comparison | None = None) -> str:
    if comparison is None:
        counted = list(counted_trials(run.trials))
        cases = len({trial.key for trial in counted})
        trials = f", {len(counted)} trials" if len(counted) != cases else ""
        return f"uaef: {run.name} ({pluralize(cases, 'case')}{trials})"
    counts = [pluralize(comparison.shared_cases, "shared case")]
    counts += [f"{len(keys)} {kind}" for kind, keys in unpaired(comparison) if keys]
    scope = ", ".join(counts) if comparison.baseline.trials or not run.trials else "averages only"
    return f"uaef: {run.name} against {comparison.baseline.name} ({scope})"


def summary(
    run: Run,
    comparison: Comparison | None = None,
    *,
    width: int = 80,
    full: bool = False,
) -> list[Line]:
    """The table and what explains it. `full` lifts the limits that keep it to a screen.

    The run is shown as it is, so pass it through `RunRedactor.run` first.
    """
    diagnoses = Diagnoses(run, comparison)
    most = 100 if full else WORST_CASES
    lines = _fitted(broken_cases(comparison, most), width) if comparison else []
    lines += score_table(run, comparison, diagnoses, full=full)
    lines += variant_lines(run, width=width, full=full, above=len(lines))
    notes = list(on_repeats(run, 100 if full else 1 if comparison else 3))
    never = [n for n, info in run.metrics.items() if info.named and n not in run.average_scores]
    if never and run.average_scores and not comparison:
        notes.append(Line(f"never scored: {join_truncated(never, 100 if full else 5)}"))
    if comparison is not None:
        notes += doubtful(comparison, full)
        notes += not_compared(comparison, full)
        notes += _worst(comparison, 20 if full else WORST_CASES)
        notes += other_cases(comparison, 100 if full else 2)
    lines += _fitted(notes, width)
    # A few broken cases have each shown their own cause.
    is_told = comparison and 0 < len(comparison.broken_cases) == len(comparison.fallen) <= most
    if not (is_told or _only_flukes_failed(run, comparison)) and (leading := diagnoses.leading):
        first = leading.clusters[0]
        # An error often tells what went wrong only at its end.
        room = 3 * width if first.cause.kind == "error" else width * 3 // 4
        cause = leading.cause(first, lambda name: truncate(name, room))
        lines.append(Line(f"leading cause: {cause} ({leading.extent(first)})", "bold"))
    return lines + _fitted([*usage_lines(run, comparison), *about(run)], width)


def _only_flukes_failed(run: Run, comparison: Comparison | None) -> bool:
    """Under a pass rate, a green build's misses may all have been shown to be noise."""
    if comparison is None or comparison.fallen:
        return False
    flukes = {each.key for each in comparison.case_changes if each.status == "recovered"}
    return all(
        t.key in flukes and t.outcome == "passed" for t in run.trials if t.has_failed
    ) and bool(flukes)


def _fitted(notes: Iterable[Line], width: int) -> list[Line]:
    return [Line(truncate(note.text, 2 * width), note.colour) for note in notes]


def verdict(
    comparison: Comparison | None,
    notes: Sequence[str],
    failures: Sequence[Failure],
    *,
    width: int = 80,
    full: bool = False,
) -> list[Line]:
    """What was tolerated, and whether the gate passed."""
    lines = [Line(note, "yellow") for note in truncate_list(notes, None if full else 3, MORE)]
    if failures and not full:
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        lines.append(
            Line(f"gate FAILED: {truncate(failures[0].message, 2 * width - 30)}{more}", "red")
        )
    elif failures:
        lines += [Line(f"gate FAILED: {each.message}", "red") for each in failures]
    elif comparison is not None:
        off = comparison.gate == "off"
        lines.append(Line("gate off", "yellow") if off else Line("gate passed", "green"))
    return lines


def _worst(comparison: Comparison, most: int) -> Iterator[Line]:
    """List the cases behind a drop in a mean, unless broken ones have told the story."""
    listed = {each.key for each in comparison.doubtful_cases if comparison.passed}
    if comparison.broken_cases or all(case.key in listed for case in comparison.fallen):
        return
    yield Line(
        f"{pluralize(len(comparison.fallen), 'case')} of {comparison.shared_cases} fell; worst:"
    )
    for case in comparison.fallen[:most]:
        scores = f"{case.baseline_score:.2f} -> {case.current_score:.2f}"
        yield Line(f" {case.key} {case.metric_name} {scores}")
        yield what_changed(comparison, case)
