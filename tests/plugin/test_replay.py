import pytest

from tests.project import assert_clear_error

SOURCE = """
import os
from unittest import mock

def agent(question):
    assert not os.path.exists("agent-is-gone")
    return AgentTrace(
        final_answer="Sent to ann@example.com." if question == "a" else "Sent.",
        tool_calls=[{"name": "mail", "arguments": {"to": f"{question}nn@example.com", "at": 7}}],
    )

WANTED = [{"name": "mail", "arguments": {"to": "ann@example.com", "at": mock.ANY}}]
CASES = [Case(id=name, input=name, expected_tool_calls=WANTED) for name in "ab"]

@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef("tool_trajectory", "parameter_quality", "pii_leak")
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""


@pytest.fixture
def recorded(project):
    project.test(SOURCE)
    project.run()
    project.write("agent-is-gone", "")
    return project


@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_redacted_traces_score_as_the_real_ones_did(recorded, extra):
    result = recorded.run("--uaef-replay=latest", "--uaef-baseline=run-1", *extra)
    result.assert_outcomes(passed=2)
    assert "(2 shared cases)" in result.text
    assert recorded.stored("run-2").trials == recorded.stored("run-1").trials
    assert recorded.stored("run-2").average_scores == {
        "parameter_quality": 0.75,
        "pii_leak": 0.5,
        "tool_trajectory": 0.5,
    }


def test_a_trial_that_was_not_stored_is_skipped(recorded):
    recorded.test(SOURCE.replace('in "ab"', 'in "abc"'))
    recorded.run("--uaef-replay=run-1").assert_outcomes(passed=2, skipped=1)
    recorded.test(SOURCE.replace('in "ab"', 'in "c"'))
    assert_clear_error(recorded.run("--uaef-replay=run-1"), "nothing was scored", status=1)


def test_a_test_that_calls_the_agent_itself_is_refused(recorded):
    recorded.test("def test_own(uaef): uaef.evaluate('hi')", "test_own.py")
    assert_clear_error(
        recorded.run("--uaef-replay=run-1"), "test_own", "needs the uaef_trace fixture"
    )


def test_a_replay_that_was_split_by_hand_is_still_a_replay_once_merged(recorded):
    for case in "ab":
        recorded.run("--uaef-replay=run-1", f"test_it.py::test_it[{case}]", f"--uaef-run={case}")
    recorded.uaef("merge", "a", "b", "--run=joined")
    assert (recorded.stored("joined").status, recorded.stored().name) == ("replayed", "run-1")


@pytest.mark.parametrize(
    ("declared", "edit", "score"),
    [("{}", "1.0", 1), ("{}", "0.5", 0), ("exec('''{}''')", "0.5", 0)],
    ids=["unchanged", "edited", "source unknown"],
)
def test_a_users_metric_keeps_its_score_only_if_known_to_be_unchanged(
    project, declared, edit, score
):
    own = declared.format("@metric\ndef own(trace): return 1.0 * ('@' in trace.final_answer)")
    source = own + SOURCE.replace('"pii_leak"', '"own"')
    project.test(source)
    project.run()
    project.test(source.replace("1.0", edit))
    project.run("--uaef-replay=run-1")
    assert project.stored("run-2").trials[0].scores["own"] == score
