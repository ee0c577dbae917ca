"""`OnlineEvaluator`, as its host application meets it."""

import asyncio
import base64
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_uaef import (
    AgentTrace,
    OnlineEvaluator,
    ScriptedJudge,
    UaefError,
    guardrail,
    load_run,
    metric,
)
from pytest_uaef.monitoring import dead_letters as letters
from pytest_uaef.monitoring import delivery as background
from tests.judge.servers import ConverseServer, Http, OpenAiServer
from tests.monitoring.traffic import record

BOTH = ["tool_success", "answer_relevance"]


@pytest.fixture
def online():
    """Makes evaluators whose results gather in `results`, and whose judge waits for `gate`."""
    made = []

    def make(metrics=BOTH, **options):
        judge = ScriptedJudge(lambda _: make.gate.wait(20) and make.level)
        options = {"on_result": make.results.append, "judge": judge, "retry_delay": 0} | options
        made.append(OnlineEvaluator(metrics, **options))
        return made[-1]

    make.results, make.gate, make.level = [], threading.Event(), 5
    make.gate.set()
    yield make
    for each in made:
        each.close(0)
    make.gate.set()


def dead_letters():
    return [path.read_text() for path in Path().glob(".uaef/dead-letters/production/*.json*")]


def test_quick_scores_return_while_the_judge_thinks(online):
    online.gate.clear()
    online.level = 1
    evaluator = online(thresholds={"overall": 0.9, "answer_relevance": 0.5})
    early = evaluator.evaluate(record("s"))
    assert (early.scores["tool_success"].score, early.passed) == (1, True)
    assert early.scores["answer_relevance"].status == "skipped"
    assert not evaluator.flush(0.01)
    online.gate.set()
    assert evaluator.flush(20)
    (whole,) = online.results
    assert (whole.case_id, whole.scores["answer_relevance"].score, whole.passed) == ("s", 0, False)
    assert early.passed


def test_the_store_and_cloudwatch_through_a_real_judge_client(cloudwatch, monkeypatch):
    with ConverseServer(level=2) as server:
        server.become_the_judge(monkeypatch)
        floors = {"answer_relevance": 0.7}
        with OnlineEvaluator(
            BOTH, thresholds=floors, persist=True, cloudwatch=cloudwatch.namespace
        ) as evaluator:
            for session in "abc":
                evaluator.evaluate(record(session, session))
    assert load_run("production").average_scores == {"answer_relevance": 0.25, "tool_success": 1}
    assert cloudwatch.total("Score", "answer_relevance") == 0.75
    assert len(list(Path().glob(".uaef/evaluations/*/*/EvaluationResults.md"))) == 3
    assert len(list(Path().glob(".uaef/review/entries/*"))) == 3


def test_a_hosted_metric_is_left_to_the_background(online, monkeypatch):
    with OpenAiServer() as server:
        server.texts = lambda _: ("", "")
        server.respond = lambda _: Http(200, {"action": "NONE", "assessments": []})
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        evaluator = online([guardrail("abc", 1)])
        assert evaluator.evaluate(record("s")).scores["guardrail"].status == "skipped"
        evaluator.flush()
    assert online.results[0].scores["guardrail"].score == 1


def test_sampling_is_by_conversation_and_never_changes(online):
    evaluator = online("tool_success", sample_rate=0.25)
    for number in list(range(20)) * 2:
        assert evaluator.evaluate(record(None), conversation_id=number).passed
    evaluator.flush()
    assert sorted(int(result.case_id) for result in online.results) == sorted(
        [3, 5, 6, 7, 12, 13, 15] * 2
    )
    assert 2350 < sum(map(evaluator.is_sampled, range(10_000))) < 2650


def test_a_history_without_an_id_stays_one_conversation(online):
    evaluator = online("tool_success")
    asked = (["a"], ["a", "b"], ["b"])
    first, longer, other = (evaluator.evaluate(record(None, *each)).case_id for each in asked)
    assert first == longer != other


@pytest.mark.parametrize("odd", [{}, {"lock": threading.Lock()}])
def test_what_the_host_changes_afterwards_changes_nothing(online, odd):
    online.gate.clear()
    evaluator = online(workers=1)
    evaluator.evaluate(record("first"))
    trace = AgentTrace(**record("s", metadata={"cart": ["mug"]} | odd))
    early = evaluator.evaluate(trace)
    trace.metadata["cart"].clear()
    trace.messages.clear()
    early.scores["tool_success"].score = 0
    online.gate.set()
    evaluator.flush()
    whole = online.results[1]
    assert (whole.trace.metadata["cart"], len(whole.trace.messages)) == (["mug"], 3)
    assert whole.overall_score == 1


def test_a_full_queue_spills_to_redacted_letters_that_another_evaluator_retries(online, caplog):
    online.gate.clear()
    evaluator = online(queue_size=2)
    for number in range(5):
        evaluator.evaluate(record(f"s{number}", "mail ann@example.com"))
    assert (
        evaluator.stats._asdict().items()
        >= {"pending": 2, "overflowed": 3, "dead_lettered": 3}.items()
    )
    assert "the queue is full" in caplog.text
    evaluator.close(0)
    assert len(dead_letters()) == 5
    assert not any("ann@" in text for text in dead_letters())
    online.gate.set()
    later = online(queue_size=3)
    while later.retry_dead_letters():
        later.flush()
    assert sorted(result.case_id for result in online.results) == [f"s{n}" for n in range(5)]
    assert (dead_letters(), later.stats.completed) == ([], 5)


def test_only_the_step_that_failed_is_tried_again(online):
    calls = []

    def callback(result):
        calls.append(result.scores.pop("answer_relevance").score)
        if len(calls) <= 3:
            sys.exit("cannot reach ann@example.com")

    evaluator = online(on_result=callback, persist=True)
    evaluator.evaluate(record("s"))
    evaluator.flush()
    (letter,) = dead_letters()
    assert '"callback: SystemExit: cannot reach [EMAIL_1]","steps":["callback"]' in letter
    assert evaluator.retry_dead_letters() == 1
    evaluator.flush()
    assert (calls, dead_letters(), evaluator.stats.retried) == ([1] * 4, [], 2)
    assert load_run("production").evaluation_count == 1


def test_a_failing_judge_gives_no_result_until_it_is_fixed(online, monkeypatch):
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", base64.b64encode(b"k" * 32).decode())
    online.level = "nonsense"
    evaluator = online(attempts=2)
    evaluator.evaluate(record("s"))
    evaluator.flush()
    (letter,) = dead_letters()
    assert (online.results, "mugs" in letter) == ([], False)
    Path(".uaef/dead-letters/production/0.json").write_text("{")
    online.level = 5
    assert evaluator.retry_dead_letters() == 1
    evaluator.flush()
    assert (online.results[0].passed, dead_letters()) == (True, ["{"])


@pytest.mark.parametrize(
    ("module", "limit"), [(letters, "MOST_LETTERS"), (background, "SPILL_SECONDS")]
)
def test_what_cannot_even_be_written_down_is_counted_and_logged(
    online, monkeypatch, caplog, module, limit
):
    monkeypatch.setattr(module, limit, 0)
    online.gate.clear()
    evaluator = online()
    evaluator.evaluate(record("s"))
    evaluator.close(0)
    assert evaluator.stats.lost == 1
    assert "lost" in caplog.text


def test_no_failure_reaches_the_host(online):
    async def stream():
        yield "a"

    broken = metric(name="broken")(lambda trace: 1 / 0)
    leaving = metric(name="leaving")(lambda trace: sys.exit())
    assert online([broken]).evaluate("hi").failures == [
        "broken could not be scored: ZeroDivisionError: division by zero"
    ]
    assert online([leaving]).evaluate("hi").failures == [
        "leaving could not be scored: RuntimeError: The metric exited: SystemExit"
    ]
    evaluator = online()
    results = [evaluator.evaluate(bad) for bad in (object(), None, {"colour": 1}, stream())]
    results.append(evaluator.evaluate("hi", {"expected": 1}))
    assert not any(result.passed or result.scores for result in results)
    assert evaluator.stats.failed == 5


def test_threads_and_async_code(online):
    @metric
    async def looked_up(trace):
        await asyncio.sleep(0)
        return threading.current_thread() is not threading.main_thread()

    slow = metric(name="slow")(lambda trace: threading.current_thread().name == "uaef-pool")

    async def callback(result):
        online.results.append(result)

    async def serve():
        evaluator.evaluate(record("async"))

    evaluator = online([looked_up, slow, *BOTH], background="slow", on_result=callback)
    asyncio.run(serve())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(evaluator.evaluate, (record(str(n), str(n)) for n in range(80))))
    evaluator.flush()
    assert len({result.case_id for result in online.results}) == evaluator.stats.completed == 81
    assert {result.overall_score for result in online.results} == {1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_rate": 10}, "from 0 to 1"),
        ({"thresholds": {"tool_sucess": 1}}, "Did you mean"),
        ({"queue_size": 0}, "queue_size"),
        ({"on_result": "print"}, "must be a function"),
        ({"on_result": None}, "would go nowhere"),
        ({"background": ["tool_sucess"]}, "Did you mean"),
        ({"cloudwatch": "café"}, "no CloudWatch namespace"),
        ({"persist": True, "store": "none"}, "store none"),
        ({"dead_letters": "pytest.ini/x"}, "dead letters cannot be kept"),
        ({"judge": "gpt"}, "not a judge"),
        ({"adapter": "strand"}, "Did you mean"),
        ({"samplerate": 1}, "unknown setting"),
    ],
)
def test_a_bad_configuration_raises_at_construction(online, options, message):
    with pytest.raises(UaefError, match=message):
        online(**options)


HOST = """
import faulthandler, multiprocessing, os, sys, threading
from pydantic import BaseModel
from pytest_uaef import OnlineEvaluator, ScriptedJudge, metric
from pytest_uaef.metrics.business import constraint_satisfaction, expressions
from tests.monitoring.traffic import record

@metric
async def awaited(trace):
    return True

parent, pausing, paused, forked = os.getpid(), False, threading.Event(), threading.Event()

class Order(BaseModel):
    def model_post_init(self, _):
        if pausing and os.getpid() == parent:
            with expressions._evaluating:
                paused.set()
                forked.wait()

def ask(session, question="mugs"):
    online.evaluate(record(session, question, metadata={"rationale": {}}))

judge = ScriptedJudge(lambda question: threading.Event().wait() if "stuck" in question.prompt else 5)
metrics = [awaited, "answer_relevance", constraint_satisfaction(rules=["true"], model=Order)]
online = OnlineEvaluator(metrics, judge=judge, persist=True, exit_timeout=0.2)
for number in range(4):
    ask(f"parent-{number}")

def child():
    faulthandler.dump_traceback_later(40, exit=True)
    ask("child")
    assert online.flush() and online.stats.completed == 1
    ask("child", "stuck")

while not online.stats.completed:
    online.flush(0.001)
# The fork comes while another thread is in the middle of a rule, and holds its locks.
pausing = True
(serving := threading.Thread(target=ask, args=["parent-4"])).start()
paused.wait()
process = multiprocessing.get_context("fork").Process(target=child)
process.start()
pausing = False
forked.set()
serving.join()
process.join()
online.flush()
ask("parent", "stuck")
sys.exit(process.exitcode)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_forked_child_works_and_a_stuck_judge_holds_up_no_exit(request):
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    subprocess.run([sys.executable, "-c", HOST], env=environment, check=True, timeout=60)
    stored = [trial.case_id for trial in load_run("production").trials]
    assert stored == ["child", *(f"parent-{number}" for number in range(5))]
    assert ["stuck" in text for text in dead_letters()] == [True, True]


def test_background_threads_import_nothing_of_ours_and_build_no_model(request):
    """Either takes a lock, on which a child would hang if it was forked meanwhile."""
    code = """
import sys
from pydantic import BaseModel
from pytest_uaef import OnlineEvaluator, ScriptedJudge
from tests.monitoring.traffic import record

metrics, floors = ["tool_success", "answer_relevance"], {"tool_success": 1}
online = OnlineEvaluator(metrics, thresholds=floors, judge=ScriptedJudge(5), persist=True, attempts=1)
before = set(sys.modules)
BaseModel.model_rebuild = classmethod(lambda model, **_: sys.exit(f"{model} is built late"))
online.evaluate(record("s", fails=True))
assert online.flush() and online.stats.completed == 1
late = {name.partition(".")[0] for name in sys.modules.keys() - before}
assert not late & {"pytest_uaef", "filelock", "tenacity"}, late
"""
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, timeout=60)
