import json

import pytest

from tests.store.runs import names_in, scores_of

PARTS = ["1.json", "2.json", "3.json"]


def shards(project, *flags, count=3):
    flags = ("--uaef-store=none", *flags)
    numbers = range(1, count + 1)
    runs = [
        project.run(f"--uaef-shard={n}/{count}", f"--uaef-report={n}.json", *flags) for n in numbers
    ]
    return [run.ret for run in runs]


def test_shards_join_into_the_run_that_one_machine_makes(store, project):
    project.scripted([[1, 0], 1, 0.5, 1, 0], 'uaef("quality")', "uaef_repeat(2)")
    project.run("--uaef-run=whole")
    for n in (2, 1):
        assert project.run(f"--uaef-shard={n}/2", f"--uaef-run=part-{n}").ret == 0
    assert store.load("latest").name == "whole"
    flags = ["--run=joined", "--baseline=whole", "--set-baseline", "--report=report.json"]
    status, output = project.uaef("merge", "part-2", "part-1", *flags)
    assert (status, "stored as joined; marked as the baseline" in output) == (0, True)
    whole = store.load("whole")
    for run in map(store.load, ("latest", "baseline", "report.json")):
        assert (run.name, run.status, run.shard, run.passed) == ("joined", "complete", None, True)
        assert (run.trials, run.average_scores) == (whole.trials, whole.average_scores)
        assert scores_of(run) == scores_of(whole)


def test_a_shard_may_be_empty(project):
    project.scripted([1, 0.5])
    assert shards(project) == [0, 0, 0]
    assert project.uaef("merge", *PARTS, "--baseline=baseline", "--set-baseline")[0] == 0
    assert scores_of(project.stored("baseline")) == [1, 0.5]


def test_nothing_scored_is_not_green(project):
    project.test("def test_plain(): pass")
    assert shards(project) == [0, 0, 0]
    status, output = project.uaef("merge", *PARTS, "--set-baseline")
    assert (status, "no part scored anything" in output) == (2, True)


def test_the_merge_decides_the_gate(project):
    project.scripted([1] * 6)
    project.run("--uaef-set-baseline")
    project.rescore([0.5] * 6)
    assert shards(project, "--uaef-gate=threshold") == [0, 0, 0]
    status, output = project.uaef("merge", *PARTS, "--baseline=baseline", "--set-baseline")
    assert (status, "fell 50.0%" in output, "past the threshold" in output) == (1, True, True)
    assert project.stored("baseline").name == "run-1"
    assert project.uaef("merge", *PARTS, "--baseline=baseline", "--threshold=60")[0] == 0


@pytest.mark.parametrize(
    ("markers", "flags", "words"),
    [
        (["uaef(quality=1, pass_rate=0.9)"], [], "below pass_rate=0.9"),
        (["uaef(quality=1)", "uaef_repeat(2, need=1)"], [], "needs 1"),
        (['uaef("quality")'], ["--uaef-fail-under=quality=0.9"], "below fail-under 0.9"),
        (["uaef(quality=1, pass_rate=0.7)"], [], None),
    ],
)
def test_the_merge_decides_shares_and_means(project, markers, flags, words):
    project.scripted([1, 1, 0, 1], *markers)
    assert shards(project, *flags) == [0, 0, 0]
    status, output = project.uaef("merge", *PARTS)
    assert (status, (words or "meets pass_rate") in output) == (1 if words else 0, True)
    assert project.uaef("merge", *PARTS, "--fail-under=overall=0.8")[0] == 1


@pytest.mark.parametrize("other", ["def test_plain(): assert 0", "def test_error(uaef): 1 / 0"])
def test_a_failed_test_keeps_the_merge_red(project, other):
    project.scripted([1, 1, 1])
    project.test(other, "test_other.py")
    assert 1 in shards(project)
    status, output = project.uaef("merge", *PARTS, "--set-baseline")
    assert (status, "not marked" in output) == (1, True)


def test_only_a_whole_set_is_merged(project):
    project.scripted([1] * 6)
    shards(project)
    third = json.loads((project.path / "3.json").read_text())
    project.write("1.json", json.loads((project.path / "1.json").read_text()) | {"git_commit": "a"})

    def refusal(*refs, **changes):
        project.write("3.json", third | changes)
        status, output = project.uaef("merge", *refs or PARTS)
        assert status == 2
        return output

    assert "shard 2/3 is missing" in refusal("1.json", "3.json")
    assert "No run or file is named '4.json'" in refusal(*PARTS, "4.json")
    assert "are both shard 2/3" in refusal(shard="2/3")
    assert "are both shard 1/3" in refusal(*PARTS, "1.json")
    assert "3.json did not finish" in refusal(status="incomplete")
    assert "did not finish" in refusal(status="narrowed", status_code="max_failures")
    old = {"format": 1, "status_reason": "-x or --maxfail stopped it"}
    assert "did not finish" in refusal(status="narrowed", **old)
    assert "the choice of tests" in refusal(status="narrowed", status_reason="-k")
    assert "the number of shards is 3 in 1.json, but 4" in refusal(shard="3/4")
    assert "the number of shards" in refusal(shard=None)
    assert "the experiment" in refusal(experiment="other")
    assert "the commit" in refusal(git_commit="b")
    assert "the setting repeat" in refusal(settings=third["settings"] | {"repeat": 2})
    assert not (project.path / ".uaef").exists()


def test_shards_that_left_tests_out_stay_narrowed(project):
    project.scripted([1] * 4)
    shards(project, "-k", "not c0")
    assert "it is narrowed" in project.uaef("merge", *PARTS, "--set-baseline")[1]


def test_runs_split_by_other_means(store, project):
    project.scripted([1, 1, 1, 0], "uaef(quality=1, pass_rate=0.75)")
    for name, cases in {"a": "c0 or c1", "b": "c2 or c3", "c": "c1 or c2"}.items():
        project.run("-k", cases, f"--uaef-run={name}")
    assert "test_it[c1] is in both a and c" in project.uaef("merge", "a", "c")[1]
    assert "2 of 3 parts" in project.uaef("merge", "a", "b", "--parts=3")[1]
    assert project.uaef("merge", "a", "b", "--parts=2")[0] == 0
    assert (names_in(store)[-1], scores_of(store.load("latest"))) == ("run-1", [1, 1, 1, 0])
    project.run("-k", "c0 or c1", "--uaef-run=d", "--uaef-baseline=latest")
    assert "against run-1" in project.uaef("merge", "d", "b")[1]


def test_the_baseline_of_the_shards_holds_for_the_merge(project):
    project.scripted([1] * 4)
    project.run("--uaef-run=good", "--uaef-report=good.json")
    project.rescore([0.5] * 4)
    assert shards(project, "--uaef-baseline=good", count=2) == [0, 0]
    status, output = project.uaef("merge", *PARTS[:2])
    assert (status, "4 cases of 4 broke" in output) == (1, True)

    def refusal(*flags):
        status, output = project.uaef("merge", *PARTS[:2], *flags)
        assert status == 2
        return output

    assert "was given a baseline that is not in" in refusal("--store=elsewhere")
    assert "Did you mean 'good'" in refusal("--baseline=god", "--set-baseline")
    assert "would overwrite the baseline" in refusal("--baseline=good.json", "--report=good.json")
    project.write(
        "2.json", json.loads((project.path / "2.json").read_text()) | {"baseline_id": "a"}
    )
    assert "different baselines" in refusal()


def test_a_failed_test_is_not_hidden_by_a_parts_own_verdict(project, monkeypatch):
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", "A" * 43 + "=")
    project.scripted([0, 1], "uaef(quality=1, pass_rate=0.5)")
    project.test("def test_plain(): assert 0", "test_other.py")
    project.run("-k", "c0 or plain", "--uaef-run=a")
    project.run("-k", "c1", "--uaef-run=b")
    status, output = project.uaef("merge", "a", "b")
    assert (status, "tests failed in a" in output) == (1, True)


def test_replayed_shards_merge_into_a_replayed_run_of_their_dataset(project):
    project.write(
        "cases.json", [{"id": "a", "trace": {"final_answer": "yes"}, "expected_output": "yes"}]
    )
    project.test("""
        @pytest.mark.uaef_dataset("cases.json")
        def test_it(uaef, uaef_trace):
            uaef.evaluate(uaef_trace)
    """)
    project.run()
    shards(project, "--uaef-replay=run-1", count=1)
    assert "it is replayed" in project.uaef("merge", "1.json", "--set-baseline")[1]
    assert (project.stored("run-2").datasets, project.stored().name) == (["cases.json"], "run-1")
