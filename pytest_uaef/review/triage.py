"""Which results of a run deserve a person's time, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_uaef.metrics.registry import all_metrics
from pytest_uaef.models import EvaluationResult, MetricScore, Run, ScoringConfig, Trial, digest
from pytest_uaef.models.numbers import TOLERANCE
from pytest_uaef.models.trial import by_case, minimums
from pytest_uaef.review.item import LEVEL, Priority
from pytest_uaef.scoring.verdict import missed_floors

_MIDDLE = 0.5


class Candidate(NamedTuple):
    """`reason` is None for a result that nothing speaks for."""

    result: EvaluationResult
    rules: ScoringConfig
    reason: str | None
    priority: Priority
    sampled: bool


def is_judged(score: MetricScore) -> bool:
    known = all_metrics().get(score.metric_name)
    return "level" in score.metadata or bool(known and known.judged)


def missed(result: EvaluationResult, rules: ScoringConfig) -> dict[str, str]:
    return missed_floors(result, minimums(rules.floors))


def triage(run: Run, sample: int, seed: int) -> Iterator[Candidate]:
    """Every result of the run but those of xfail tests."""
    cases = by_case(run.trials).values()
    places = [_place(t, n) for trials in cases for t in trials for n in range(t.evaluations)]
    # A hash of the place draws the same cases from any run of these tests, and ignores scores.
    drawn = set(sorted(places, key=lambda place: digest([seed, place]))[:sample])
    for trials in cases:
        for trial in trials:
            rules, results = run.rules[trial.rules], run.results_of(trial)
            faults = [_fault(result, rules) for result in results]
            if trial.outcome != "passed" and not any(faults):
                faults = [trial.error or next(iter(r.failures), "the test failed") for r in results]
            for number, (result, fault) in enumerate(zip(results, faults, strict=True)):
                names = {"test": trial.test, "case_id": trial.case_id, "repeat": trial.repeat}
                sampled = _place(trial, number) in drawn
                doubt = next(_doubts(result, rules, trials), None)
                reason = fault or doubt or ("random sample" if sampled else None)
                priority: Priority = "high" if fault else "medium" if doubt else "low"
                yield Candidate(result.model_copy(update=names), rules, reason, priority, sampled)


def _place(trial: Trial, evaluation: int) -> tuple[str, str, int, int]:
    return trial.test, trial.case_id, trial.repeat, evaluation


def _fault(result: EvaluationResult, rules: ScoringConfig) -> str | None:
    return next(iter([*result.errors, *missed(result, rules).values()]), None)


def _doubts(result: EvaluationResult, rules: ScoringConfig, repeats: list[Trial]) -> Iterator[str]:
    """Signs that a judge's verdict could have gone the other way. It states no confidence."""
    for name, each in result.scores.items():
        if each.score is None or not is_judged(each):
            continue
        scores = [trial.scores[name] for trial in repeats if name in trial.scores]
        if scores and max(scores) - min(scores) >= 2 * LEVEL - TOLERANCE:
            yield f"{name}: the repeats range from {min(scores):.2f} to {max(scores):.2f}"
        floor = rules.floors.get(name)
        if floor and each.score < 1 and each.score - LEVEL < floor.minimum - TOLERANCE:
            yield f"{name} {each.score:.2f} is within a level of its floor of {floor.minimum:g}"
        if abs(each.score - _MIDDLE) < LEVEL / 2:
            yield f"{name} {each.score:.2f} is at the middle level"
