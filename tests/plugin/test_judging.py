"""Judged metrics through pytest, against a judge on loopback."""

import pytest

from tests.judge.servers import ConverseServer, Http, OpenAiServer
from tests.project import assert_clear_error

JUDGED = """
CASES = [Case(id=f"c{i}", input=f"Question {i}?", trace=AgentTrace(final_answer=f"This is answer {i}.")) for i in range(%d)]

@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef(%s)
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""


@pytest.fixture(params=[OpenAiServer])
def server(request, monkeypatch):
    with request.param() as running:
        running.become_the_judge(monkeypatch)
        monkeypatch.setenv("UAEF_LLM_JUDGE", "{retry_delay: 0.001}")
        yield running


@pytest.mark.parametrize("server", [OpenAiServer, ConverseServer], indirect=True)
@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_one_request_a_metric_and_none_on_a_rerun(project, server, extra):
    project.test(JUDGED % (4, "'safety_score', answer_relevance=0.7"))
    result = project.run(*extra)
    result.assert_outcomes(passed=4)
    assert "judge: 8 requests, 0 cached; 8,000 tokens in, 800 out" in result.text
    assert "judge: 0 requests, 8 cached" in project.run(*extra).text
    assert len(server.calls) == 8
    assert project.stored().average_scores == {"answer_relevance": 0.75, "safety_score": 0.75}


def test_repeats_have_their_own_verdicts(project, server):
    project.test(JUDGED % (1, "'answer_relevance'"))
    server.script = [5, 3, 1]
    for _ in range(2):
        project.run("--uaef-repeat=3")
    first, second = (
        [t.scores["answer_relevance"] for t in project.stored(f"run-{n}").trials] for n in (1, 2)
    )
    assert (len(server.calls), sorted(first)) == (3, [0, 0.5, 1])
    assert first == second


def test_an_outage_neither_passes_nor_scores_zero(project, server):
    project.test(JUDGED % (3, "answer_relevance=0.1, pass_rate=0.1"))
    levels = {"0": 5, "1": 3, "2": Http(503)}
    server.respond = lambda call: levels[call.prompt.split("Question ")[1][0]]
    result = project.run()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines([" answer_relevance *0.750 * 2 of 3 scored"])


def test_a_changed_judge_is_flagged(project, server):
    project.test(JUDGED % (2, "'answer_relevance', 'pii_leak'"))
    project.run("--uaef-judge=openai:small")
    result = project.run("--uaef-judge=openai:large", "--uaef-baseline=run-1")
    result.stdout.fnmatch_lines(
        ["not comparable*: answer_relevance", "*--uaef-judge=openai:large --uaef-replay=run-1"]
    )
    assert len(server.calls) == 4


@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_no_credentials_is_one_message_before_any_test(project, monkeypatch, extra):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    project.test(JUDGED % (5, "'answer_relevance'"))
    result = project.run(*extra)
    assert_clear_error(result, "credentials", "openai:")
    assert result.text.count("openai:") == 1
    assert project.run("--collect-only").ret == 0


def test_no_credentials_is_one_message_for_metrics_named_late(project, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    late = JUDGED.replace("evaluate(uaef_trace)", "evaluate(uaef_trace, metrics='safety')")
    project.test(late % (3, ""))
    result = project.run()
    result.assert_outcomes(failed=1)
    assert_clear_error(result, "credentials", "the judge could not go on", status=1)
    assert result.text.count("openai:") == 1


def test_an_agent_that_is_denied_does_not_stop_the_run(project, server):
    denied = JUDGED.replace("AgentTrace(", "AgentTrace(error='PermissionDeniedError: 403', ")
    project.test(denied % (3, "'answer_relevance'"))
    project.run().assert_outcomes(failed=3)


def test_unusable_replies_are_not_paid_for_twice(project, server):
    project.test(JUDGED % (4, "'answer_relevance'"))
    server.respond = lambda call: "No idea."
    project.run().assert_outcomes(failed=4)
    assert len(server.calls) == 4 * 3


def test_setting_up_alone_asks_nothing(project, server):
    project.test(
        JUDGED % (2, "'answer_relevance'")
        + "@pytest.fixture(autouse=True)\ndef slow(uaef_trace): __import__('time').sleep(0.2)"
    )
    assert project.run("--setup-only").ret == 0
    assert not server.calls


def test_progress_gets_past_capture(project, server):
    project.write(
        "conftest.py", "from pytest_uaef.judge import progress; progress.FIRST_PAUSE = 0.01"
    )
    project.test(JUDGED % (1, "'answer_relevance'"))
    server.delay = 0.3
    result = project.run("-W", "error", subprocess=True)
    result.assert_outcomes(passed=1)
    result.stderr.fnmatch_lines(["uaef judge: 0 answered, 1 waiting for up to * s"])


def test_a_denial_stops_the_run_at_once(project, server):
    project.test(JUDGED % (5, "'answer_relevance'"))
    server.respond = lambda call: Http(401)
    result = project.run()
    result.assert_outcomes(failed=1)
    assert_clear_error(result, "incomplete: the judge could not go on", status=1)


def test_the_spending_cap_stops_the_run(project, server, monkeypatch):
    monkeypatch.setenv("UAEF_LLM_JUDGE", "{input_price: 1000, output_price: 0}")
    project.test(JUDGED % (20, "'answer_relevance'"))
    result = project.run("-o", "uaef_judge_budget=2.5", "--uaef-concurrency=1")
    assert_clear_error(result, "budget of $2.5 is spent", "$3.0000", status=1)
    assert len(server.calls) == 3
    assert project.stored("run-1").status == "incomplete"


def test_the_spending_cap_stops_the_extra_trials_and_the_build_is_red(project, server, monkeypatch):
    monkeypatch.setenv("UAEF_LLM_JUDGE", "{input_price: 1000, output_price: 0}")
    live = JUDGED.replace("(CASES)", "([Case(input='q')], agent=lambda _: os.urandom(9).hex())")
    project.test("import os" + live % (0, "'answer_relevance'"))
    project.run("--uaef-set-baseline")
    server.respond = lambda call: 1
    result = project.run("--uaef-baseline=baseline", "-o", "uaef_judge_budget=2.5")
    assert (result.ret, len(server.calls)) == (1, 5 + 3)
    assert project.stored("run-2").status_code == "judge_stopped"


def test_workers_ask_the_judge_ahead_and_share_the_cap(project, server):
    project.test(JUDGED % (24, "'answer_relevance'"))
    server.delay = 0.2
    project.run("--uaef-concurrency=8", "-n2").assert_outcomes(passed=24)
    assert (4 <= server.most_in_flight <= 8, len(server.calls)) == (True, 24)


def test_the_cache_alone_fails_on_a_miss(project, server):
    project.test(JUDGED % (1, "'answer_relevance'"))
    project.run()
    project.test(JUDGED % (2, "'answer_relevance'"))
    project.run("-o", "uaef_judge_cache=only").assert_outcomes(passed=1, failed=1)
    assert len(server.calls) == 1


def test_the_judge_is_asked_ahead_within_the_cap(project, server):
    project.test(JUDGED % (12, "'answer_relevance'"))
    server.delay = 0.1
    project.run("--uaef-concurrency=4", "-k", "not c3").assert_outcomes(passed=11, deselected=1)
    assert (server.most_in_flight, len(server.calls)) == (4, 11)


def test_look_ahead_cannot_change_a_score(project, server):
    changed = JUDGED.replace("evaluate(uaef_trace)", "evaluate('Another reply altogether.')")
    project.test(changed % (3, "answer_relevance=1"))
    server.respond = lambda call: 5 if "Another reply" in call.prompt else 1
    project.run().assert_outcomes(passed=3)


def test_a_scripted_judge_sees_only_its_own_test(project):
    project.test(
        JUDGED.replace("(uaef, uaef_trace)", "(uaef, uaef_trace, uaef_judge)")
        % (3, "answer_relevance=1")
        + "    assert len(uaef_judge.questions) == 1\n"
        + "@pytest.fixture\ndef uaef_judge(): return ScriptedJudge(5)"
    )
    project.run().assert_outcomes(passed=3)
