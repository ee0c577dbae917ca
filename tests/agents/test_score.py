"""`uaef score` on files."""

import json

import pytest

from pytest_uaef import Case
from tests.builders import exchange

CASES = [
    {"id": f"c{n}", "input": f"question {n}", "expected_output": f"answer {n}"} for n in range(4)
]


@pytest.fixture
def score(project):
    project.write("cases.json", CASES)
    for n in range(4):
        project.write(f"traces/c{n}.json", exchange(f"question {n}", n))
    return lambda line: project.uaef("score", *line.split())


def scores(project):
    return [(t.case_id, t.scores.get("exact_match")) for t in project.stored().trials]


def test_a_folder_against_a_dataset(project, score):
    project.write("traces/notes.md", "not a trace")
    status, output = score("traces --dataset cases.json --floor exact_match=1 --report out.json")
    assert (status, "stored as run-1" in output) == (0, True), output
    assert scores(project) == [(f"c{n}", 1) for n in range(4)]
    assert json.loads((project.path / "out.json").read_text())["evaluation_count"] == 4


def test_a_missed_floor_and_a_low_mean(project, score):
    project.write("traces/c2.json", exchange("question 2", 9))
    line = "traces/*.json --dataset cases.json -m exact_match,tool_success --store none"
    assert score(line)[0] == 0
    status, output = score(f"{line} --floor exact_match=1")
    assert (status, "c2: exact_match 0.000 is below its floor" in output) == (1, True), output
    assert [score(f"{line} --fail-under exact_match={mean}")[0] for mean in (0.75, 0.8)] == [0, 1]
    assert not (project.path / ".uaef").exists()


def test_traces_pair_by_input_and_several_are_repeats(project, score):
    project.write("more/monday.json", exchange("question 1 ", 9))
    assert score("traces more --dataset cases.json -m exact_match")[0] == 0
    assert [value for name, value in scores(project) if name == "c1"] == [1, 0]


def test_a_case_with_no_trace_fails_unless_that_is_meant(score):
    status, output = score("traces/c0.json --dataset cases.json")
    assert (status, "no trace for 3 cases" in output) == (1, True)
    assert score("traces/c0.json --dataset cases.json --partial")[0] == 0


def test_a_run_that_leaves_out_cases_is_narrowed(project, score):
    common = "--dataset cases.json -m exact_match"
    assert score(f"traces {common} --set-baseline")[0] == 0
    assert score(f"traces/c0.json {common} --partial --baseline baseline")[0] == 0
    status, output = score(f"traces/c[0-2].json {common} --partial --set-baseline")
    assert (status, "not marked as the baseline: it is narrowed" in output) == (0, True)
    assert score(f"traces/c0.json {common}")[0] == 1
    assert [project.stored(ref).name for ref in ("latest", "baseline")] == ["run-1"] * 2
    project.write("traces/c0.json", exchange("question 0", 9))
    assert score(f"traces/c[0-1].json {common} --partial --baseline baseline")[0] == 1


@pytest.mark.parametrize("flag", ["", "--partial"])
def test_a_case_with_no_trace_is_not_named_by_personal_data(project, score, flag):
    call = {"name": "find", "arguments": {"last_name": "Okafor"}}
    more = [{"input": "DOB: 1990-04-05"}, {"id": "Okafor-1", "expected_tool_calls": [call]}]
    project.write("cases.json", [*CASES[:2], *more])
    output = score(f"traces/c0.json --dataset cases.json {flag}")[1]
    for text in (output, project.files()):
        assert "3 cases of the dataset: c1, no. 3" in text
        assert ("Okafor" in text, Case(**more[0]).id in text) == (False, False)


def test_a_dataset_that_carries_its_traces(project, score):
    traces = ["traces/c0.json", exchange("question 1", 7)]
    project.write("own.json", [c | {"trace": t} for c, t in zip(CASES, traces, strict=False)])
    assert score("--dataset own.json -m exact_match")[0] == 0
    assert scores(project) == [("c0", 1), ("c1", 0)]


def test_without_a_dataset_files_of_one_name_stay_apart(project, score):
    project.write("more/c0.json", exchange("another", 1))
    assert score("traces/c0.json more -m tool_success")[0] == 0
    assert sorted(name for name, _ in scores(project)) == ["more/c0", "traces/c0"]


def test_the_first_baseline(project, score):
    line = "traces -m tool_success --baseline baseline --set-baseline"
    assert [score(line)[0], score(line)[0]] == [0, 0]
    assert project.stored("baseline").name == "run-2"


def test_a_regression(project, score):
    line = "traces --dataset cases.json -m exact_match"
    score(line)
    assert score(f"{line} --baseline latest")[0] == 0
    for n in range(4):
        project.write(f"traces/c{n}.json", exchange(f"question {n}", 9))
    status, output = score(f"{line} --baseline latest")
    assert (status, "run-3 against run-2" in output, "REGRESSION" in output) == (1, True, True)
    assert project.stored("run-3").passed is False


def test_an_agents_error_fails_and_is_shown_redacted(project, score):
    project.write("traces/c1.json", {"error": "no account for jo@example.com"})
    status, output = score("traces -m tool_success")
    assert (status, "no account for" in output) == (1, True)
    assert "jo@example.com" not in output + project.files()


def test_nothing_scored_fails(score):
    status, output = score("traces -m exact_match")
    assert (status, "nothing was scored" in output) == (1, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "nothing to score"),
        ("absent/*.json", "no trace file"),
        ("traces stray.json --dataset cases.json", "stray cannot be paired"),
        ("broken.json", "broken.json"),
        ("traces --floor exact_match=high", "METRIC=MIN"),
        ("traces -m exact_mach", "Did you mean"),
        ("traces --report out.docx", "a report is a file"),
        ("traces --baseline run-9", "No run"),
        ("--session s-1", "--runtime"),
    ],
)
def test_bad_input_stores_nothing(project, score, line, words):
    project.write("stray.json", exchange("unknown", 0))
    project.write("broken.json", '{"messages": [')
    status, output = score(line)
    assert (status, words in output) == (2, True), output
    assert not list(project.path.glob(".uaef/**/*.json*"))
