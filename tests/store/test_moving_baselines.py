"""A committed baseline as a team moves it: in git, side by side, and in the run that it gates."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from pytest_uaef import AgentTrace, UaefError, batch_evaluate, load_run
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from tests.store.runs import QUALITY, saved, scores_of, trace

FOLDER = ".uaef/baselines/default"
CASES, TRANSCRIPTS = f"{FOLDER}/cases.jsonl", f"{FOLDER}/transcripts.jsonl"


@pytest.fixture
def git(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)

    def run(*arguments, check=True):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *author, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=check).stdout

    run("init", "--initial-branch=main")
    return run


def mark(*scores, wording="", **settings):
    traces = [trace(score, f"scored {score} {wording}") for score in scores]
    ids = [f"c{n:02}" for n in range(len(scores))]
    return batch_evaluate(traces, ids=ids, metrics=[QUALITY], set_baseline=True, **settings)


def commit(git):
    git("add", "--all")
    git("commit", "--message=Move the baseline")


def test_one_changed_case_of_40_gives_a_diff_of_a_few_lines(git):
    mark(*[1] * 40, wording="first")
    commit(git)
    mark(*[1] * 17, 0.5, *[1] * 22, wording="second")
    assert git("status", "--porcelain").splitlines() == [f" M {CASES}", f" M {TRANSCRIPTS}"]
    diff = git("diff").splitlines()
    changed = [line for line in diff if line.startswith(("-{", "+{"))]
    assert ['"c17"' in line for line in changed] == [False, False, True, True]
    assert ("[1.0]" in changed[2], "[0.5]" in changed[3]) == (True, True)
    assert len(diff) < 30
    assert git("check-attr", "linguist-generated", TRANSCRIPTS).endswith(": set\n")


@pytest.fixture
def conflict(git):
    """Two branches have moved the baseline, each with another case worse, and are being merged."""
    mark(1, 1, 1)
    commit(git)
    git("switch", "--create", "other")
    mark(1, 1, 0)
    commit(git)
    git("switch", "main")
    mark(0, 1, 1)
    commit(git)
    git("merge", "other", check=False)
    assert git("diff", "--name-only", "--diff-filter=U").split() == [CASES, TRANSCRIPTS]
    return git


@pytest.mark.parametrize(("side", "scores"), [("--ours", [0, 1, 1]), ("--theirs", [1, 1, 0])])
def test_taking_either_side_mends_a_merge_conflict(conflict, side, scores):
    conflict("checkout", side, FOLDER)
    assert scores_of(load_run("baseline")) == scores


def test_files_from_both_sides_are_refused_until_a_run_is_marked(conflict):
    conflict("checkout", "--theirs", CASES)
    with pytest.raises(UaefError, match=r"cases\.jsonl does not match.*mark a run anew"):
        load_run("baseline")
    mark(1, 0, 1)
    assert scores_of(load_run("baseline")) == scores_of(load_run("latest")) == [1, 0, 1]


def test_conflict_markers_are_refused_until_a_run_is_marked(project):
    mark(1, 1)
    for name in (CASES, TRANSCRIPTS):
        text = (project.path / name).read_text()
        project.write(name, f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n")
    with pytest.raises(UaefError, match="merge conflict"):
        load_run("baseline")
    mark(1, 0)
    assert scores_of(load_run("baseline")) == scores_of(load_run("latest")) == [1, 0]


def test_a_baseline_that_was_saved_on_windows_opens_and_moves(project):
    first = mark(1, 0.5, wording="long " * 60)
    for name in (CASES, TRANSCRIPTS):
        path = project.path / name
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert [each.trace for each in load_run("baseline").results] == [
        each.trace for each in first.results
    ]
    assert mark(1, 1, baseline="baseline").passed
    assert scores_of(load_run("baseline")) == [1, 1]


def test_eight_runs_marked_at_once_leave_one_whole_baseline(project):
    stores = [open_store(load_settings()) for _ in range(8)]
    runs = [saved(store, n / 8, n / 8) for n, store in enumerate(stores)]
    together = Barrier(8)

    def move(store, run):
        together.wait(60)
        store.mark(run)
        return scores_of(store.load("baseline"))

    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(move, stores, runs))
    assert all(first == second for first, second in seen)
    files = {path.as_posix() for path in project.path.glob(".uaef/baselines/**/[!.]*")}
    assert files == {(project.path / name).as_posix() for name in (FOLDER, CASES, TRANSCRIPTS)}
    assert [scores_of(load_run(run.id)) for run in runs] == [[n / 8] * 2 for n in range(8)]


def test_a_baseline_that_was_opened_keeps_its_traces_when_it_moves(project):
    mark(1, 0.5)
    opened = load_run("baseline")
    mark(0, 0, 0)
    assert scores_of(opened) == [1, 0.5]


def test_the_run_that_moves_the_baseline_still_shows_what_changed(project):
    suite = """
        def agent(question):
            return AgentTrace(tool_calls=[ToolCall(name="{}")])

        @pytest.mark.uaef_dataset([Case(input="a", expected_tool_calls=["refund"])], agent=agent)
        @pytest.mark.uaef("tool_trajectory")
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """
    project.test(suite.format("refund"))
    project.run("--uaef-set-baseline")
    project.test(suite.format("cancel"))
    flags = ["--uaef-baseline=baseline", "--uaef-gate=off", "--uaef-report=report.md"]
    result = project.run("--uaef-set-baseline", *flags)
    assert load_run("baseline").average_scores == {"tool_trajectory": 0}
    for text in (result.text, (project.path / "report.md").read_text()):
        assert ("refund" in text, "damaged" in text) == (True, False)


def case_lines(project):
    return [json.loads(line) for line in (project.path / CASES).read_text().splitlines()[1:]]


def test_a_line_has_the_tools_of_every_trial_unless_calls_are_expected(project):
    def marked(*calls):
        traces = [AgentTrace(tool_calls=each, metadata={"quality": 1}) for each in calls * 2]
        truths = [None] * len(calls) + [{"expected_tool_calls": ["pay"]}] * len(calls)
        ids = ["open"] * len(calls) + ["stated"] * len(calls)
        batch_evaluate(traces, truths, ids=ids, metrics=[QUALITY], set_baseline=True)
        return case_lines(project)

    lines = marked(["pay", "find"], ["find", "think", "pay"])
    assert [line.get("tools") for line in lines] == [["find", "pay"], None]
    assert marked(["look", "find", "find", "pay"], ["pay", "find"]) == lines


def test_a_line_leaves_out_the_gates_extra_trials(project):
    project.scripted([1, 1], noisy=True)
    project.run("--uaef-set-baseline")
    project.rescore([[0, 1, 1, 1, 1, 1], 1], noisy=True)
    project.run("--uaef-baseline=baseline")
    assert {trial.extra for trial in project.stored().trials} > {None}
    assert project.uaef("baseline", "latest")[0] == 0
    assert [line["scores"] for line in case_lines(project)] == [{"quality": [0]}, {"quality": [1]}]
