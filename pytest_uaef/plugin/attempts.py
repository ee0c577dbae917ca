"""The attempts of a test that pytest-rerunfailures ran again."""

from collections.abc import Iterator

from pytest_uaef.session.record import TrialRecord


def settle(attempts: list[TrialRecord]) -> Iterator[TrialRecord]:
    """Give the trial that counts, and then the others as extra ones.

    The last attempt decides the outcome, as in pytest. The first with scores gives them: a later
    one ran only because it fell, so keeping that would hide a drop.
    """
    last = attempts[-1]
    scored = (each for each in attempts if each.trial.outcome != "error")
    first = last if last.trial.outcome == "error" else next(scored)
    others = [each for each in attempts if each is not first]
    first.trial.outcome = last.trial.outcome
    yield first
    yield from (each._replace(trial=each.trial.as_extra("retry")) for each in others)
