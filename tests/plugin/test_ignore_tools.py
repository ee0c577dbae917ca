"""The setting `ignore_tools` through pytest."""

import pytest

from tests.project import assert_clear_error

both_ways = pytest.mark.parametrize("extra", [[], ["-n2"]], ids=["serial", "xdist"])

SUITE = """
import os

CASES = [
    Case(id="look", expected_tool_calls=["get_order"]),
    Case(id="pay", expected_tool_calls=["get_order", "refund"]),
]

@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef("tool_calling", tool_trajectory=1)
def test_it(uaef, uaef_case):
    writes = os.environ.get("WRITES", "refund").split() if uaef_case.id == "pay" else []
    uaef.evaluate(AgentTrace(tool_calls=["get_user", *writes]))
"""


@pytest.fixture
def project(project):
    project.test(SUITE)
    project.write("pytest.ini", "[pytest]\nuaef_ignore_tools = get_* search_*")
    return project


@both_ways
def test_scores_diffs_and_causes_leave_them_out(project, monkeypatch, extra):
    assert project.run(*extra).ret == 0
    assert [c.name for c in project.stored().results[1].trace.tool_calls] == ["get_user", "refund"]
    monkeypatch.setenv("WRITES", "refund delete")
    result = project.run(
        *extra, "--uaef-baseline=latest", "--uaef-report=r.md", "--uaef-report=r.html"
    )
    assert result.ret == 1
    assert "+ delete(...)" in result.text
    assert "now also calls delete" in result.text
    assert "get_user" not in result.text + (project.path / "r.md").read_text()
    shown = project.uaef("show", "latest", "pay")[1]
    assert "get_user" in shown
    assert shown.partition("calls (-")[2].splitlines()[1:2] == ["  + delete(...)"]


def test_scores_under_other_globs_are_not_compared(project):
    project.run()
    result = project.run("--uaef-baseline=latest", "-o", "uaef_ignore_tools=get_*")
    assert result.ret == 1
    assert "not comparable" in result.text
    assert project.run("--uaef-baseline=run-1", "-o", "uaef_ignore_tools=search_*,get_*").ret == 0


@both_ways
def test_globs_that_match_every_expected_call_fail_the_build(project, extra):
    result = project.run(*extra, "-o", "uaef_ignore_tools=get_* re*")
    assert result.ret == 1
    assert "test_it: ignore_tools matches every expected call" in result.text
    assert_clear_error(project.run(*extra, "-o", "uaef_ignore_tools=*"), "matches every tool")


@pytest.mark.parametrize("chosen", [["-k", "look"], ["test_it.py::test_it[look]"]])
def test_a_read_only_case_can_be_run_alone(project, chosen):
    result = project.run(*chosen)
    assert result.ret == 0
    assert "warning: test_it: ignore_tools matches every expected call" in result.text


def test_shards_must_agree(project):
    for name, shard, globs in [("a", 1, "get_*"), ("b", 2, "get_*"), ("c", 2, "get_* x")]:
        flags = [
            f"--uaef-shard={shard}/2",
            f"--uaef-run={name}",
            "-o",
            f"uaef_ignore_tools={globs}",
        ]
        assert project.run(*flags).ret == 0
    assert project.uaef("merge", "a", "b")[0] == 0
    status, text = project.uaef("merge", "a", "c")
    assert status != 0
    assert "the setting ignore_tools is ['get_*'] in a" in text
