"""What is printed holds no secret, and redaction changes no score."""

import pytest

from tests.agents.fakes import Server


@pytest.fixture
def server():
    fake = Server()
    yield fake
    fake.close()


@pytest.mark.parametrize("flag", ["--uaef-agent=", "--override-ini=uaef_agent="])
def test_an_agents_url_is_printed_without_its_password_or_query(project, server, flag):
    project.test("""
        @pytest.mark.uaef_dataset([Case(id="a", input="q", expected_output="yes")])
        @pytest.mark.uaef("exact_match")
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    address = server.url.removeprefix("http://")
    agent = f"{flag}http://user:Tr0ub4dor@{address}/chat?code=Qu3ryK3y"
    server.answer = lambda call: call.reply(b"yes", kind="text/plain")
    assert project.run(agent).ret == 0
    server.answer = lambda call: call.reply(b"no", kind="text/plain")
    result = project.run(agent, "--uaef-baseline=latest")
    assert (result.ret, f"{address}/chat" in result.text) == (1, True)
    for secret in ("Tr0ub4dor", "Qu3ryK3y"):
        assert secret not in result.text + project.files()


def test_a_replay_gives_the_live_scores_where_redaction_hid_what_was_scored(project):
    project.test("""
        RUNS = {
            "order": ({"order_id": "4532015112830366"}, "Order 4532015112830366 has shipped."),
            "postcode": ({"pin": "560001"}, "We deliver to 560001."),
            "leak": ({}, "Write to ann@example.com."),
        }

        def agent(name):
            arguments, reply = RUNS[name]
            calls = [ToolCall(name="t", arguments=arguments)]
            return AgentTrace(tool_calls=calls, final_answer=reply)

        @metric(dimension="business")
        def has_a_long_number(trace):
            return sum(map(str.isdigit, trace.final_answer)) > 5

        @pytest.mark.uaef_dataset([Case(id=name, input=name) for name in RUNS], agent=agent)
        @pytest.mark.uaef("pii_leak", has_a_long_number)
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    project.run("--uaef-run=live")
    assert project.run("--uaef-replay=live", "--uaef-run=again").ret == 0
    assert "560001" not in project.files()
    for name in ("live", "again"):
        assert {trial.case_id: trial.scores for trial in project.stored(name).trials} == {
            "order": {"pii_leak": 1, "has_a_long_number": 1},
            "postcode": {"pii_leak": 1, "has_a_long_number": 1},
            "leak": {"pii_leak": 0, "has_a_long_number": 0},
        }
