import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_uaef.judge import BudgetSpent, JudgeError, Verdict
from pytest_uaef.models.judge_usage import JudgeUsage
from tests.judge.questions import distinct, question, together
from tests.judge.servers import Http

# With the servers' 1,000 and 100 tokens, a request costs one cent.
PRICES = {"input_price": 5, "output_price": 50}


def record_pauses(judge, monkeypatch):
    pauses = []
    monkeypatch.setattr(judge._sender, "_sleep", pauses.append)
    return pauses


def test_throttling_is_waited_out_with_growing_pauses(server, judge_for, monkeypatch):
    slow_down = server.error(429, "Too many tokens, please wait.")
    server.script = [slow_down] * 4 + [server.error(429, "Wait.", {"Retry-After": "30"}), 3]
    judge = judge_for(server, retry_delay=1)
    pauses = record_pauses(judge, monkeypatch)
    assert judge.ask(question()).level == 3
    bounds = [(0.5, 1), (1, 2), (2, 4), (4, 8), (38, 46)]
    assert all(low <= pause <= high for pause, (low, high) in zip(pauses, bounds, strict=True))
    assert len(server.calls) == 6


def test_throttling_ends_at_the_deadline(server, judge_for):
    server.respond = lambda call: server.error(429, "Slow down.")
    with pytest.raises(JudgeError, match=r"429.*Slow down.*llm_judge.deadline"):
        judge_for(server, deadline=0.05).ask(question())


def test_a_denial_is_not_retried_and_ends_all_sending(server, judge_for):
    server.script = [server.error(403, "You have no access to this model.")]
    judge = judge_for(server, concurrency=1)
    (message,) = set(map(str, together(judge.for_repeat(1), distinct(4))))
    assert "no access to this model" in message
    with pytest.raises(JudgeError, match="no access"):
        judge.check()
    assert len(server.calls) == 1


def test_a_lost_connection_and_a_server_error_are_tried_again(server, judge_for):
    server.script = [Http(0), server.error(500, "Oops."), 2]
    assert judge_for(server).ask(question()).level == 2


def test_a_timeout_is_an_error_for_its_case_alone(server, judge_for):
    def respond(call):
        if "Order 1" in call.prompt:
            server.stopped.wait()

    server.respond = respond
    judge = judge_for(server, timeout=0.5, retry_attempts=1)
    judge.check()
    first, slow, last = distinct(3)
    assert judge.ask(first).score == 0.75
    with pytest.raises(JudgeError, match=r"did not answer in 0.5 s"):
        judge.ask(slow)
    assert judge.ask(last).score == 0.75


def test_in_an_outage_each_request_gets_one_try_until_it_ends(server, judge_for):
    server.respond = lambda call: server.error(503, "Down.")
    judge = judge_for(server)
    for each in distinct(10):
        with pytest.raises(JudgeError, match=r"503.*Down"):
            judge.ask(each)
    assert len(server.calls) == 3 + 3 + 8
    server.script = [4, server.error(503, "A blip."), 5]
    assert [judge.ask(each).level for each in distinct(2)] == [4, 5]


def test_a_silent_server_is_left_alone_for_a_while(openai, judge_for, monkeypatch):
    openai.delay = 60
    judge = judge_for(openai, timeout=0.05, retry_attempts=1)
    now = [0]
    monkeypatch.setattr("pytest_uaef.judge.retry.monotonic", lambda: now[0])
    errors = [str(together(judge, [each])[0]) for each in distinct(20)]
    assert ["Not sent" in error for error in errors] == [False] * 2 + [True] * 18
    now[0] = 1
    assert "Not sent" not in str(together(judge, [question()])[0])


def test_workers_divide_the_cap_on_requests_in_flight(server, judge_for):
    full = threading.Barrier(4, timeout=20)
    server.delay, server.respond = 0.02, lambda call: full.wait() + 1
    verdicts = together(judge_for(server, concurrency=8, share=2), distinct(12))
    assert all(isinstance(verdict, Verdict) for verdict in verdicts)
    assert server.most_in_flight == 4


@pytest.mark.parametrize("state", ["in flight", "backing off"])
def test_closing_frees_every_waiting_thread(openai, judge_for, state):
    arrived = threading.Event()

    def respond(call):
        arrived.set()
        return openai.stopped.wait() if state == "in flight" else openai.error(429, "Wait.")

    openai.respond = respond
    judge = judge_for(openai, concurrency=1, retry_delay=20)
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(judge.ask, each) for each in distinct(2) * 2]
        arrived.wait(20)
        judge.close()
        assert all("was closed" in str(future.exception(5)) for future in futures)
    assert len(openai.calls) == 1


def test_a_request_that_never_ends_does_not_hold_the_process():
    code = """
import threading
from pytest_uaef.judge import Question, ScriptedJudge, make_judge
from pytest_uaef.settings import Settings
def hang(question):
    judge.close()
    threading.Event().wait()
judge = make_judge(ScriptedJudge(hang), Settings())
judge.ask(Question("m", "rubric", {"a": "b"}, ["a"]))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert b"was closed" in done.stderr


def test_usage_counts_bad_replies_and_is_taken_once(server, judge_for):
    server.script = ["No idea.", server.error(429, "Wait.")]
    judge = judge_for(server, **PRICES)
    judge.for_repeat(1).ask(question())
    assert judge.take_usage() == JudgeUsage(2, 0, 2000, 200, 0.02)
    assert not judge.take_usage()


def test_listed_models_are_priced_and_others_are_not_free(openai, judge_for):
    listed, unlisted = judge_for(openai), judge_for(openai, "openai:my-own-model")
    listed.ask(question())
    unlisted.ask(question())
    usage = listed.take_usage()
    assert usage.cost == pytest.approx((1000 * 0.15 + 100 * 0.60) / 1e6)
    assert usage + unlisted.take_usage() == JudgeUsage(2, 0, 2000, 200, None)


def test_only_one_request_can_pass_the_budget(server, judge_for):
    judge = judge_for(server, judge_budget=0.07, share=2, max_tokens=100, **PRICES)
    outcomes = together(judge, distinct(12))
    assert sum(isinstance(outcome, BudgetSpent) for outcome in outcomes) == 8
    assert judge.take_usage().cost == pytest.approx(0.04)
    paid = distinct(12)[[isinstance(outcome, Verdict) for outcome in outcomes].index(True)]
    assert judge_for(server, judge_budget=0, max_tokens=100, **PRICES).ask(paid).level == 4


def test_a_server_that_hides_its_usage_still_spends_the_budget(openai, judge_for):
    openai.tokens = (None, None)
    judge = judge_for(openai, judge_budget=0.05, **PRICES)
    judge.ask(question())
    with pytest.raises(BudgetSpent):
        judge.ask(question("Another answer."))
    assert judge.take_usage().cost is None


def test_a_budget_without_a_price_is_refused(server, judge_for):
    judge = judge_for(server, server.spec.partition(":")[0] + ":my-own-model", judge_budget=5)
    with pytest.raises(JudgeError, match=r"no price is known.*llm_judge.input_price"):
        judge.ask(question())
    assert not server.calls
