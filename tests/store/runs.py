"""Runs made in memory, quickly."""

from pytest_uaef import AgentTrace, evaluate
from pytest_uaef.models import MetricInfo, ScoringConfig
from pytest_uaef.session.eval_session import EvalSession
from pytest_uaef.session.record import trial_of_result
from pytest_uaef.settings import Settings
from tests.builders import reading

QUALITY = reading("quality")
RULES = ScoringConfig(metrics={"quality": MetricInfo(dimension="business", fingerprint="1")})


def trace(score, answer=None):
    return AgentTrace(final_answer=answer or f"scored {score}", metadata={"quality": score})


def made(*scores, answer=None, ids=None, **fields):
    results = [evaluate(trace(score, answer), metrics=[QUALITY]) for score in scores]
    for result, case_id in zip(results, ids or (), strict=False):
        result.case_id = case_id
    trials = [trial_of_result(result, RULES, alone=True) for result in results]
    parts = {"rules": {RULES.id: RULES}, "trials": trials, "results": results}
    run = EvalSession(Settings()).new_run(name="default", **parts)
    return run.with_totals().model_copy(update=fields)


def saved(store, *scores, name=None, **fields):
    run = made(*scores, ids=[f"c{i}" for i in range(len(scores))], **fields)
    store.put(run, name)
    return run


def scores_of(run):
    """Read from the results, so that each of them is fetched."""
    return [result.scores["quality"].score for result in run.results]


def names_in(store):
    runs, damaged = store.listing()
    assert damaged == {}
    return sorted(run.name for run in runs)
