"""Scoring without a pytest session."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.errors import ConfigError, TraceError
from pytest_uaef.judge import Judge, Provider, make_judge
from pytest_uaef.metrics.selection import MetricResolver, MetricSpec, as_list, floor_name
from pytest_uaef.models import AgentTrace, Case, EvaluationResult, Floor, Run
from pytest_uaef.scoring.inputs import Truth, as_ground_truth, prepare_trace
from pytest_uaef.scoring.scorer import Scorer, nothing_scored
from pytest_uaef.scoring.verdict import check_fraction, score_of
from pytest_uaef.session.persisting import PersistTarget, experiment_settings, run_of
from pytest_uaef.session.record import build_run, new_run
from pytest_uaef.settings import ambient_settings
from pytest_uaef.store.names import safely_named

Metrics = MetricSpec | Iterable[MetricSpec] | None
JudgeSpec = str | Judge | Provider | None


def make_scorer(
    metrics: Metrics, thresholds: Mapping[str, float] | None, given: dict[str, Any]
) -> Scorer:
    settings = safely_named(ambient_settings(**given))
    floors = {
        floor_name(name): Floor(minimum=check_fraction(name, value))
        for name, value in (thresholds or {}).items()
    }
    resolver = MetricResolver()
    selection = resolver.select(as_list(metrics), floors)
    if "dimension_weights" in given:
        resolver.check(settings, selection.metrics)
    return Scorer(selection, floors, settings)


@contextmanager
def _judging(spec: JudgeSpec, scorer: Scorer) -> Iterator[Judge | None]:
    """The judge, if a metric needs one. After an interrupt nothing more is sent."""
    judge = make_judge(spec, scorer.settings) if scorer.judged else None
    try:
        yield judge
    finally:
        scorer.pool.cancel_waiting()
        if judge and judge is not spec:
            judge.close()


def evaluate(
    trace: Any,
    ground_truth: Truth = None,
    *,
    metrics: Metrics = None,
    adapter: AdapterSpec = None,
    thresholds: Mapping[str, float] | None = None,
    judge: JudgeSpec = None,
    persist: bool = False,
    experiment_id: object = None,
    experiment_name: str | None = None,
    experiment_objective: str | None = None,
    **settings: Any,
) -> EvaluationResult:
    """Score one run of an agent, given as a trace or as its framework's own output.

    `thresholds` are floors for metrics, dimensions or `overall`, and decide `passed`. Any other
    keyword is a setting, such as `tool_error_pattern`.

    `persist` adds the result to the stored experiment with `experiment_id`, which must exist, or
    else to the one named `experiment_name` or "default", which is created if need be.
    """
    settings |= experiment_settings(persist, experiment_id, experiment_name, experiment_objective)
    scorer = make_scorer(metrics, thresholds, settings)
    destination = PersistTarget(scorer.settings, experiment_id) if persist else None
    truth, case = as_ground_truth(ground_truth), _case(ground_truth)
    with _judging(judge, scorer) as chosen:
        prepared = prepare_trace(trace, adapter, scorer.settings, case)
        result = scorer.score(prepared, truth, chosen)
    # In a dataset a case may be unlabelled, but here no other case can make up for it.
    if result.passed:
        unscored = (name for name in scorer.floors if score_of(result, name) is None)
        result.failures = [nothing_scored(result, name) for name in unscored]
        result.passed = not result.failures
    if destination:
        result.case_id = case.id if case else ""
        destination.keep(run_of([result], scorer.rules(chosen), scorer.settings, case))
    return result


def batch_evaluate(
    traces: Iterable[Any],
    ground_truths: Iterable[Truth] | None = None,
    *,
    metrics: Metrics = None,
    ids: Iterable[object] | None = None,
    adapter: AdapterSpec = None,
    thresholds: Mapping[str, float] | None = None,
    judge: JudgeSpec = None,
    name: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    persist: bool = False,
    experiment_id: object = None,
    experiment_name: str | None = None,
    experiment_objective: str | None = None,
    **settings: Any,
) -> Run:
    """Score many runs as `evaluate` does, keeping their order.

    Equal `ids` are repeats of one case. The default id is the `Case`'s if one is given as the
    ground truth, and else the position. `progress` is called with how many are done, and of how
    many. All input is checked before the judge is asked anything.

    `persist` adds the results to an experiment, as for `evaluate`. With a `name` it stores them
    as a finished run of their own. What is returned holds only this batch.
    """
    settings |= experiment_settings(persist, experiment_id, experiment_name, experiment_objective)
    scorer = make_scorer(metrics, thresholds, settings | {"run": name})
    destination = (
        PersistTarget(scorer.settings, experiment_id, own_run=bool(name)) if persist else None
    )
    natives = list(traces)
    if any(isinstance(each, dict) and each.get("role") == "user" for each in natives):
        raise TraceError("These are the messages of one run. Wrap them in a list, or use evaluate.")
    if not natives:
        raise ConfigError("There are no traces, so nothing was scored.")
    given = _one_each("ground_truths", ground_truths, len(natives))
    named, cases = _one_each("ids", ids, len(natives)), list(map(_case, given))
    run, results = new_run(scorer.settings), []
    adapted = list(_prepared(natives, cases, adapter, scorer))
    truths, identities = list(map(as_ground_truth, given)), list(_identities(cases, named))
    with _judging(judge, scorer) as chosen:
        started = [
            scorer.start(trace, truth, chosen and chosen.for_repeat(repeat))
            for trace, truth, (_, repeat) in zip(adapted, truths, identities, strict=True)
        ]
        for finish, identity in zip(started, identities, strict=True):
            results.append(result := finish())
            result.case_id, result.repeat = identity
            if progress:
                progress(len(results), len(adapted))
        run.judge_usage = asdict(chosen.take_usage()) if chosen else {}
        run.passed = all(result.passed for result in results)
        build_run(run, results, cases, scorer.rules(chosen), scorer.settings)
    if destination:
        pairs = zip(named, cases, strict=True)
        destination.keep(run, positional=[i is None and case is None for i, case in pairs])
    return run


def _case(truth: Truth) -> Case | None:
    return truth if isinstance(truth, Case) else None


def _identities(cases: list[Case | None], ids: list[object]) -> Iterator[tuple[str, int]]:
    """Each case's id, and which repeat of it this is."""
    seen: Counter[str] = Counter()
    for position, (case, given) in enumerate(zip(cases, ids, strict=True)):
        case_id = str((case.id if case else position) if given is None else given)
        yield case_id, seen[case_id]
        seen[case_id] += 1


def _prepared(
    natives: list[Any], cases: list[Case | None], adapter: AdapterSpec, scorer: Scorer
) -> Iterator[AgentTrace]:
    for index, (native, case) in enumerate(zip(natives, cases, strict=True)):
        try:
            yield prepare_trace(native, adapter, scorer.settings, case)
        except TraceError as error:
            raise TraceError(f"traces[{index}]: {error}") from None


def _one_each(what: str, given: Iterable[Any] | None, count: int) -> list[Any]:
    values = [None] * count if given is None else list(given)
    if len(values) != count:
        raise ConfigError(f"There are {count} traces but {len(values)} {what}. Give one for each.")
    return values
