"""What look-ahead and replay do with the fixtures behind an agent."""

import pytest

from tests.project import assert_clear_error

HEAD = """
import contextvars, os
CASES = [Case(id=name, input=name, expected_output=name) for name in "abc"]
"""
FRESH = """
@pytest.fixture
def database(): return []

@pytest.fixture
def uaef_agent(database): return lambda question: question
"""


def test_ahead_refuses_an_agent_that_is_made_for_each_test(project):
    test = "@pytest.mark.uaef_dataset(CASES, ahead=True)\ndef test_it(uaef_trace): pass"
    project.test(HEAD + FRESH + test)
    assert_clear_error(project.run(), "test_it", "ahead=True", "function-scoped", 'scope="module"')


def test_ahead_takes_an_agent_that_does_not_come_from_that_fixture(project):
    project.test(
        HEAD
        + FRESH
        + """
@pytest.mark.uaef_dataset(CASES, agent=lambda question: "marked", ahead=True)
def test_marked(uaef_trace): assert uaef_trace.final_answer == "marked"

@pytest.mark.parametrize("uaef_agent", [lambda question: "given"])
@pytest.mark.uaef_dataset(CASES, ahead=True)
def test_given(uaef_trace): assert uaef_trace.final_answer == "given"
"""
    )
    project.run().assert_outcomes(passed=6)


@pytest.mark.parametrize(("ahead", "own"), [(False, "uaef_case.id"), (True, "None")])
def test_one_tests_context_variables_never_reach_another_case(project, ahead, own):
    project.test(
        HEAD
        + f"""
SHARED, OWN = contextvars.ContextVar("shared"), contextvars.ContextVar("own", default=None)

@pytest.fixture(scope="module", autouse=True)
def shared():
    token = SHARED.set("all")
    yield
    SHARED.reset(token)

@pytest.fixture(autouse=True)
def own(uaef_case):
    token = OWN.set(uaef_case.id)
    yield
    OWN.reset(token)

async def agent(question): return f"{{SHARED.get()}} {{OWN.get()}}"

@pytest.mark.uaef_dataset(CASES, agent=agent, ahead={ahead})
def test_it(uaef_case, uaef_trace): assert uaef_trace.final_answer == f"all {{{own}}}"
"""
    )
    project.run().assert_outcomes(passed=3)


@pytest.mark.parametrize("scope", ["function", "module"])
def test_replay_builds_neither_the_agent_nor_what_only_it_needs(project, monkeypatch, scope):
    project.test(
        HEAD
        + f"""
@pytest.fixture(scope="session")
def client(): return os.environ["MODEL_KEY"]

@pytest.fixture(scope="module")
def database(): return ["open"]

@pytest.fixture(scope={scope!r}, params=["small", "large"])
def uaef_agent(client, database): return lambda question: question

@pytest.fixture
def uaef_state(uaef_agent): return lambda: {{"orders": 0}}

@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace, database):
    assert database == ["open"]
    uaef.evaluate(uaef_trace)

@pytest.mark.uaef_dataset(CASES[:1])
def test_asking(uaef, uaef_trace, uaef_agent):
    assert uaef_agent("own") == "own"
    uaef.evaluate(uaef_trace)
"""
    )
    monkeypatch.setenv("MODEL_KEY", "dummy")
    project.run().assert_outcomes(passed=8)
    project.run("--uaef-replay=latest").assert_outcomes(passed=8)
    monkeypatch.delenv("MODEL_KEY")
    project.run("--uaef-replay=latest", "-k", "test_it and not asking").assert_outcomes(
        passed=6, deselected=2
    )
