"""`ahead=True`: the agent runs on coming cases."""

import pytest

AGENT = """
import threading, time

def log(question):
    with open("calls.txt", "a") as file:
        file.write(question + " ")

def cases(names): return [Case(id=name, input=name, expected_output=name) for name in names]
"""


def calls(project):
    return sorted((project.path / "calls.txt").read_text().split())


def test_cases_run_together_and_each_test_gets_its_own(project):
    project.test(
        AGENT
        + """
together = threading.Barrier(4, timeout=20)
def agent(question):
    log(question)
    together.wait()
    if question == "c": raise ValueError("no c")
    return question

@pytest.mark.uaef_dataset(cases("abcd"), agent=agent, ahead=True)
@pytest.mark.uaef(exact_match=1)
@pytest.mark.uaef_repeat(2)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
    )
    result = project.run("--uaef-concurrency=4")
    result.assert_outcomes(passed=6, failed=2)
    assert "test_it[c-trial1] - ValueError: no c" in result.text
    assert calls(project) == list("aabbccdd")


@pytest.mark.parametrize("extra", [["--uaef-concurrency=8"], ["--uaef-concurrency=16", "-n2"]])
def test_workers_and_a_baselines_trials_run_together_too(project, extra):
    project.test(
        AGENT
        + """
together = threading.Barrier(8, timeout=20)
def agent(question):
    log(question)
    together.wait()
    return question

@pytest.mark.uaef_dataset(cases("abcdefghijklmnop"), agent=agent, ahead=True)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
    )
    project.run("--uaef-set-baseline", *extra).assert_outcomes(passed=16)
    assert calls(project) == sorted("abcdefghijklmnop" * 5)


@pytest.mark.parametrize("extra", [[], ["-n1"]])
def test_otherwise_the_agent_stays_in_its_tests_thread(project, extra):
    project.test(
        AGENT
        + """
@pytest.mark.uaef_dataset(cases("abc"), agent=lambda _: str(threading.get_ident()))
def test_it(uaef_trace): assert uaef_trace.final_answer == str(threading.get_ident())
"""
    )
    project.run(*extra).assert_outcomes(passed=3)


def test_it_passes_over_deselected_skipped_and_xfail_cases(project):
    project.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            items[1].add_marker(pytest.mark.skip)
            items[2].add_marker(pytest.mark.skipif(True, reason=""))
            items[3].add_marker(pytest.mark.xfail(run=False))
    """,
    )
    project.test(
        AGENT
        + """
@pytest.mark.uaef_dataset(cases("abcdqz"), agent=lambda question: log(question) or question, ahead=True)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
    )
    project.run("-k", "not q").assert_outcomes(passed=2, skipped=2, xfailed=1, deselected=1)
    assert calls(project) == ["a", "z"]


def test_each_parameter_keeps_its_own_agent(project):
    project.test(
        AGENT
        + """
@pytest.fixture(params=["x", "y"], scope="module")
def uaef_agent(request): return lambda question, model=request.param: log(model + question) or model

@pytest.mark.uaef_dataset(cases("ab"), ahead=True)
def test_it(request, uaef_trace): assert uaef_trace.final_answer == request.node.callspec.params["uaef_agent"]
"""
    )
    project.run().assert_outcomes(passed=4)
    assert calls(project) == ["xa", "xb", "ya", "yb"]


def test_it_never_delays_exit(project):
    project.test(
        AGENT
        + """
def agent(question):
    if question != "a":
        threading.Event().wait()
    return "wrong"

@pytest.mark.uaef_dataset(cases("abc"), agent=agent, ahead=True)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""
    )
    project.pytester.runpytest_subprocess("-p", "uaef", "-x", timeout=60).assert_outcomes(failed=1)
