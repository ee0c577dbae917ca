"""Finding the tests in which `ignore_tools` left no expected call to check.

One such case is still scored, since the agent must call nothing else. Were it skipped whenever it
passes, the gate could not see it fall.
"""

from collections.abc import Iterable, Iterator

from pytest_uaef.models import EvaluationResult, Run, Trial
from pytest_uaef.models.trial import by_test, counted_trials, function_name

NOTHING_LEFT = (
    "ignore_tools matches every expected call, so none was checked. Narrow it, or write "
    "expected_tool_calls=[] where nothing else may be called"
)


def all_expected_ignored(scored: Iterable[EvaluationResult | Trial]) -> bool | None:
    """Whether that holds for all that expect calls. None if it is unknown for each."""
    known = [each.all_expected_ignored for each in scored if each.all_expected_ignored is not None]
    return all(known) if known else None


def unchecked_tests(run: Run) -> Iterator[tuple[str, bool]]:
    """A message for each such test, and whether it blocks: not if some cases were left out."""
    chosen = run.status_code in ("last_failed", "chosen_by_id", "max_failures")
    for test, trials in by_test(counted_trials(run.trials)).items():
        if all_expected_ignored(trials):
            message = f"{function_name(test) or run.name}: {NOTHING_LEFT}"
            yield message, not (chosen or test in run.deselected)
