"""Async agents and metrics that call the library, or block."""

import asyncio
import sys
import threading

import pytest

from pytest_uaef import AgentTrace, Case, ScriptedJudge, batch_evaluate, evaluate, metric, to_trace
from pytest_uaef._util.threads import run_with_deadline
from pytest_uaef.agents import as_agent, run_case
from pytest_uaef.judge import Question

TRACE = AgentTrace(final_answer="hello")


@metric
async def awaited(trace):
    await asyncio.sleep(0)
    return 0.5


@metric
async def asking(trace, judge):
    content = {"reply": trace.final_answer}
    return judge.ask(
        Question(metric="asking", rubric="Good?", content=content, quotable=["reply"])
    ).score


def inner_scores():
    result = evaluate(TRACE, metrics=[awaited, asking], judge=ScriptedJudge(5))
    return result.scores["awaited"].score * result.scores["asking"].score


def test_an_async_agent_may_call_the_library():
    async def stream():
        yield {"role": "assistant", "content": "streamed"}

    async def agent(_):
        in_thread = await asyncio.to_thread(inner_scores)
        return f"{to_trace(stream()).final_answer} {inner_scores()} {in_thread}"

    trace = run_with_deadline(lambda: run_case(as_agent(agent), Case(input="hi")), 30)
    assert trace.final_answer == "streamed 0.5 0.5"


def test_an_async_metric_may_call_the_library():
    @metric
    async def outer(trace):
        return inner_scores()

    result = run_with_deadline(lambda: evaluate(TRACE, metrics=[outer]), 30)
    assert result.scores["outer"].score == 0.5


def test_async_judged_metrics_run_side_by_side():
    together = threading.Barrier(8, timeout=10)

    def script(_):
        together.wait()
        return 5

    traces = [AgentTrace(final_answer=f"reply {number}") for number in range(8)]
    run = batch_evaluate(traces, metrics=[asking], judge=ScriptedJudge(script))
    assert [result.scores["asking"].score for result in run.results] == [1] * 8


@pytest.mark.parametrize(
    ("end", "said"), [(asyncio.CancelledError, "was cancelled"), (sys.exit, "exited")]
)
def test_a_metric_that_is_cancelled_or_exits_is_an_error(end, said):
    @metric
    async def ending(trace):
        raise end()

    scores = evaluate(TRACE, metrics=[ending, awaited]).scores
    assert (scores["ending"].status, scores["awaited"].score) == ("error", 0.5)
    assert f"The metric {said}" in scores["ending"].reasoning
