"""`--uaef-max-increase`, through pytest and the command."""

import json

import pytest

from tests.project import assert_clear_error

# Four times the price stays inside every budget, so no score moves.
SUITE = """
import os
X = int(os.environ.get("TIMES", 1))

def agent(question):
    spent = dict(input_tokens=200 * X, output_tokens=20 * X, latency=0.4 * X, cost=0.001 * X)
    model = "small" if X == 1 else "big"
    return AgentTrace(final_answer="ok", tool_calls=["get"], model=model, **spent)

CASES = [Case(id=f"c{i}", input=f"q{i}", expected_tool_calls=["get"]) for i in range(10)]

@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef("tool_trajectory", "cost_efficiency", "latency_score", "token_efficiency")
def test_cost(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""
LINES = [
    "per agent run: cost $0.0010 -> $0.0040 (+300%), tokens 220 -> 880 (+300%)",
    "latency median 400 ms -> 1.60 s, p95 400 ms -> 1.60 s; changed: model small -> big",
]
ROSE = "mean cost rose 300.0% ($0.0010 to $0.0040), past the limit of 25%"


@pytest.fixture
def dearer(project, monkeypatch):
    """A project with a baseline, whose agent now takes four times as much."""
    project.test(SUITE)
    result = project.run("--uaef-set-baseline", "--uaef-max-increase=cost=25")
    assert result.ret == 0
    assert "cost $0.0010, tokens 220, latency median 400 ms, p95 400 ms" in result.text
    monkeypatch.setenv("TIMES", "4")
    return project


def test_four_times_the_cost_is_shown_everywhere(dearer):
    result = dearer.run("--uaef-baseline=baseline", "--uaef-report=r.md", "--uaef-report=r.html")
    assert result.ret == 0
    markdown, html = ((dearer.path / name).read_text() for name in ("r.md", "r.html"))
    for text in (result.text, markdown, html.replace("&gt;", ">")):
        assert all(line in text for line in LINES)
    assert dearer.uaef("compare", "baseline")[0] == 0
    status, text = dearer.uaef("compare", "baseline", "run-1", "run-2", "--max-increase=cost=25")
    assert status == 1
    assert ROSE in text
    assert "mean tokens +0.0% +300.0%" in " ".join(text.split())


@pytest.mark.parametrize("more", [[], ["-n2"]])
def test_four_times_the_cost_fails_its_limit(dearer, more):
    limits = "--uaef-max-increase=cost=25", "--uaef-max-increase=tokens=400"
    result = dearer.run("--uaef-baseline=baseline", *limits, *more)
    result.assert_outcomes(passed=10, failed=1)
    assert ROSE in result.text
    assert "mean tokens rose" not in result.text
    dearer.uaef("report", "run-2", "-o", "r.md")
    assert ROSE in (dearer.path / "r.md").read_text()


def test_a_merge_keeps_the_limits_of_its_shards(dearer):
    for shard in (1, 2):
        flags = f"--uaef-shard={shard}/2", f"--uaef-run=part{shard}", "--uaef-baseline=baseline"
        assert dearer.run(*flags, "--uaef-max-increase=cost=25").ret == 0
    status, text = dearer.uaef("merge", "part1", "part2", "--max-increase=latency=50", "-v")
    assert status == 1
    assert ROSE in text
    assert "mean latency rose 300.0%" in text


def test_a_report_does_not_call_a_rise_in_doubt_a_plain_pass(dearer):
    flags = "--uaef-baseline=baseline", "--uaef-max-increase=cost=25", "--uaef-report=r.md"
    dearer.test(SUITE.replace("0.001 * X", '0.01 if question == "q0" else 0.001'))
    result = dearer.run(*flags)
    assert result.ret == 0
    assert "in doubt: mean cost rose 90.0%" in result.text
    assert "Passed, with an inconclusive rise" in (dearer.path / "r.md").read_text()


def store_as_0_1_0(project, name, change=lambda run: None):
    """Export the baseline without the usage of its trials."""
    project.uaef("export", "baseline", "-o", name)
    run = json.loads((project.path / name).read_text())
    for trial in run["trials"]:
        del trial["usage"]
        trial.pop("source", None)
    run["format"] = 1
    change(run)
    project.write(name, run)


@pytest.mark.parametrize("kept_pii", [False, True])
def test_trials_without_usage_get_it_from_their_results(dearer, kept_pii):
    store_as_0_1_0(dearer, "old.json", lambda run: run["settings"].update(keep_pii=kept_pii))
    assert "cost $0.0010, tokens 220" in dearer.uaef("show", "old.json")[1]
    assert ROSE in dearer.run("--uaef-baseline=old.json", "--uaef-max-increase=cost=25").text
    dearer.uaef("export", "old.json", "-o", "converted.json")
    assert dearer.stored(dearer.path / "converted.json").format == 2
    assert ROSE in dearer.uaef("compare", "converted.json", "run-2", "--max-increase=cost=25")[1]


def test_unreadable_results_are_unknown(dearer):
    def damage(run):
        for result in run["results"]:
            result["trace"] = 7

    store_as_0_1_0(dearer, "old.json", damage)
    result = dearer.run("--uaef-baseline=old.json", "--uaef-max-increase=cost=25")
    assert result.ret == 1
    assert "cost unknown -> $0.0040" in result.text
    assert "cost has a limit but cannot be compared: it is unknown in run-1" in result.text


def test_a_limit_needs_a_baseline_unless_a_file_sets_it(project):
    project.test(SUITE)
    assert_clear_error(project.run("--uaef-max-increase=cost=25"), "--uaef-baseline=REF")
    assert_clear_error(project.run("--uaef-max-increase=price=25"), "'cost', 'tokens'")
    assert_clear_error(project.run("--uaef-max-increase=25"), "such as cost=25")
    project.write("uaef_config.yaml", "max_increase: {cost: 25}")
    assert project.run().ret == 0
    project.write("t.json", {"final_answer": "ok", "cost": 1})
    for command in (["score", "t.json"], ["merge", "run-1"], ["report", "-o", "r.md"]):
        status, text = project.uaef(*command, "--max-increase=cost=25")
        assert status != 0
        assert "--max-increase limits a rise against a baseline" in text
