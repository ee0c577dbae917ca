"""Scoring and comparing without pytest."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.errors import ConfigError, RunNotFoundError, StoreError, TraceError
from pytest_uaef.models import Case, Comparison, EvaluationResult, RedactedRun, Run, RunHeader
from pytest_uaef.scoring.inputs import Truth, as_ground_truth, prepare_input
from pytest_uaef.scoring.verdict import require_scores
from pytest_uaef.session.batch import Batch, ScoredBatch
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.persist import PersistTarget
from pytest_uaef.session.record import trial_of_result
from pytest_uaef.session.samples import Sample
from pytest_uaef.session.setup import (
    OF_A_COMPARISON,
    OF_A_RUN,
    OF_AN_AGENT,
    OF_PYTEST,
    OF_THE_GATE,
    JudgeSpec,
    Metrics,
    make_scorer,
    open_judge,
    refuse_settings,
    require_baseline,
)
from pytest_uaef.session.variants import check_name, names_of
from pytest_uaef.settings import Settings, ambient_settings
from pytest_uaef.store import RunOrRef, as_run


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
    keyword is a setting, such as `tool_error_pattern`. One that needs a whole run is refused.

    `persist` adds the result to the stored experiment with `experiment_id`, which must exist, or
    else to the one named `experiment_name` or "default", which is created if need be.
    """
    refuse_settings("evaluate", settings, OF_A_COMPARISON | OF_A_RUN | OF_AN_AGENT | OF_PYTEST)
    settings |= _experiment_settings(persist, experiment_id, experiment_name, experiment_objective)
    scorer = make_scorer(ambient_settings(**settings), metrics, thresholds, settings)
    target = PersistTarget(EvalSession(scorer.settings), experiment_id) if persist else None
    with open_judge(judge, scorer) as chosen:
        given = prepare_input(trace, ground_truth, adapter, scorer.settings)
        result = scorer.start(given, chosen)()
    require_scores([result], scorer.floors)
    case = ground_truth if isinstance(ground_truth, Case) else None
    result.case_id = case.id if case else ""
    if target:
        config = scorer.config(chosen)
        trial = trial_of_result(result, config, case.tags if case else (), alone=True)
        result.experiment_id = target.append(target.make_run([result], [trial], config))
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
    """Score many runs as `evaluate` does, keeping their order, and decide them as pytest would.

    Equal `ids` are repeats of one case. The default id is the `Case`'s if one is given as the
    ground truth, and else the position. `progress` is called with how many are done, and of how
    many. All input is checked before the judge is asked anything.

    The run has `passed` unless a floor, `fail_under` or the gate against `baseline` fails it, and
    `failures` says why. `baseline` is a run or a reference; None turns off the project's own.

    `persist` adds the results to an experiment, as for `evaluate`. With a `name`, or with
    `set_baseline`, they are stored as a finished run of their own. What is returned holds only
    this batch, in real text.
    """
    refuse_settings("batch_evaluate", settings, OF_AN_AGENT | OF_PYTEST)
    settings |= _experiment_settings(persist, experiment_id, experiment_name, experiment_objective)
    given = settings | {"run": name or settings.get("run")}
    stores_run = bool(given.get("set_baseline") or (persist and given["run"]))
    if stores_run and experiment_id is not None:
        raise ConfigError("name= stores a run of its own. Leave out name or experiment_id.")
    if isinstance(given.get("baseline"), Run):
        given["baseline"] = None
    chosen = ambient_settings(**given)
    scorer = make_scorer(chosen, metrics, thresholds, given)
    target = PersistTarget(EvalSession(chosen), experiment_id) if persist else None
    session, reasons = _open_session(chosen, settings, stores_run)
    samples, positional = _samples(traces, ground_truths, ids)
    if by := settings.get("by"):
        check_name(by, names_of(as_ground_truth(each.truth) for each in samples), "by")
    batch = Batch(session, scorer, judge)
    scored = batch.score(samples, adapter=adapter, progress=progress)
    with closing(session):
        outcome = batch.finish(scored, reasons=reasons)
        if stores_run:
            outcome.call_hooks()
    if outcome.publish_errors:
        raise StoreError(" ".join(outcome.publish_errors))
    header = {name: getattr(outcome.run, name) for name in RunHeader.model_fields}
    run = Run(**header, rules=outcome.run.rules, trials=scored.trials, results=scored.results)
    run.failures = [each.message for each in outcome.failures]
    if target or stores_run:
        stored_id = run.id
        if target and not stores_run:
            run.experiment, stored_id = target.experiment, _append(target, scored, positional)
        for result in scored.results:
            result.experiment_id = stored_id
    return run


def compare_runs(baseline: RunOrRef, current: RunOrRef, **settings: Any) -> Comparison:
    """Compare two runs, or references to them. Keywords are settings: `gate`, `threshold`, ..."""
    from pytest_uaef.comparison.compare import compare  # It needs numpy, a slow import.

    refuse_settings("compare_runs", settings, OF_A_RUN | OF_AN_AGENT | OF_PYTEST)
    chosen = ambient_settings(**settings)
    runs = as_run(baseline, chosen), as_run(current, chosen)
    # Nothing is written here, so real text is compared as it is wherever both runs have it.
    if not any(isinstance(run, RedactedRun) for run in runs):
        chosen = chosen.model_copy(update={"keep_pii": True})
    return compare(*runs, chosen)


def _experiment_settings(
    persist: bool, experiment_id: object, name: str | None, objective: str | None
) -> dict[str, Any]:
    if not persist and (experiment_id is not None or name is not None):
        raise ConfigError(
            "experiment_id and experiment_name need persist=True, or nothing is kept."
        )
    given = {"experiment": name, "experiment_objective": objective}
    return {key: value for key, value in given.items() if value is not None}


def _open_session(
    settings: Settings, given: Mapping[str, Any], stores_run: bool
) -> tuple[EvalSession, list[str]]:
    """Give the session of a batch, and why it cannot pass if the project's baseline is missing."""
    # What a project sets for its builds must not make a call move its baseline or write reports.
    unasked = {"set_baseline": False, "report": [], "explain": False}
    settings = settings.model_copy(update={k: v for k, v in unasked.items() if not given.get(k)})
    baseline, reasons = given.get("baseline"), []
    if not isinstance(baseline, Run):
        ref = None if "baseline" in given and baseline is None else settings.baseline
        try:
            baseline = ref and EvalSession(settings).store.baseline(ref)
        except RunNotFoundError as error:
            if "baseline" in given:
                raise
            baseline, reasons = None, [str(error)]
    if not (baseline or reasons or settings.set_baseline):
        require_baseline(given, None, settings, "{}")
        refuse_settings("With no baseline, batch_evaluate", given, OF_THE_GATE)
    is_read = bool(stores_run or baseline or settings.report)
    session = EvalSession(settings, keep_results=is_read, stores_run=stores_run)
    session.baseline = baseline or None
    return session.check("{}"), reasons


def _samples(
    traces: Iterable[Any], truths: Iterable[Truth] | None, ids: Iterable[object] | None
) -> tuple[list[Sample], list[bool]]:
    """Give the samples, and for each whether its id only says where it stands in this batch."""
    natives = list(traces)
    if any(isinstance(each, dict) and each.get("role") == "user" for each in natives):
        raise TraceError("These are the messages of one run. Wrap them in a list, or use evaluate.")
    if not natives:
        raise ConfigError("There are no traces, so nothing was scored.")
    given, named = _one_each("ground_truths", truths, natives), _one_each("ids", ids, natives)
    samples, positional = [], []
    for position, (native, truth, name) in enumerate(zip(natives, given, named, strict=True)):
        case_id = truth.id if name is None and isinstance(truth, Case) else name
        samples.append(Sample(str(position if case_id is None else case_id), native, truth))
        positional.append(case_id is None)
    return samples, positional


def _one_each(what: str, given: Iterable[Any] | None, traces: list[Any]) -> list[Any]:
    values = [None] * len(traces) if given is None else list(given)
    if len(values) != len(traces):
        raise ConfigError(
            f"There are {len(traces)} traces but {len(values)} {what}. Give one for each."
        )
    return values


def _append(target: PersistTarget, scored: ScoredBatch, positional: list[bool]) -> str:
    def without_positional_ids(items: list[Any]) -> list[Any]:
        pairs = zip(items, positional, strict=True)
        return [item.model_copy(update={"case_id": ""}) if drop else item for item, drop in pairs]

    results, trials = without_positional_ids(scored.results), without_positional_ids(scored.trials)
    run = target.make_run(results, trials, scored.config)
    run.judge_usage = scored.judge_usage
    return target.append(run)
