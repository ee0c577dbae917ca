import json

import pytest


@pytest.fixture
def three(project):
    """run-1 is the baseline, run-2 is the same, and run-3 is worse."""
    project.scripted([1] * 3, "uaef(quality=0.5)")
    project.run("--uaef-set-baseline")
    project.run()
    project.rescore([1, 1, 0])
    project.run()
    return project


def test_runs(three, monkeypatch):
    monkeypatch.chdir(three.pytester.mkdir("elsewhere"))
    status, output = three.uaef("runs")
    rows = [line.split() for line in output.splitlines()[1:]]
    assert status == 0
    assert [(row[0], *row[5:]) for row in rows] == [
        ("run-3", "3", "0.667", "failed"),
        ("run-2", "3", "1.000", "passed"),
        ("run-1", "15", "1.000", "baseline,", "passed"),
    ]
    assert "no runs yet" in three.uaef("--store", "absent", "runs")[1]


def test_show(three):
    assert "test_it[c2]: missed quality" in three.uaef("show")[1]
    assert three.uaef("show", "run-3", "c2")[1].startswith(
        "test_it[c2]: failed, missed quality\n quality 0.000"
    )
    assert three.uaef("show", "run-3", "c22") == (
        2,
        "uaef: run-3 has no case 'c22'. Did you mean 'c2'?\n",
    )


def test_compare_several_runs_with_one_baseline(three):
    assert three.uaef("compare", "baseline", "run-2")[0] == 0
    status, output = three.uaef("compare", "baseline", "run-2", "run-3")
    assert status == 1
    assert [line.split() for line in output.splitlines()[-2:]] == [
        ["quality", "+0.0%", "-33.3%"],
        ["gate", "passed", "FAILED"],
    ]
    assert three.uaef("compare", "run-1", "--gate=threshold", "--threshold", "40")[0] == 0
    assert three.uaef("compare", "run-1", "run-9")[0] == 2


def test_baseline(three):
    assert three.uaef("baseline")[1].startswith("run-1 is the baseline")
    three.uaef("baseline", "latest")
    assert three.uaef("baseline")[1].startswith("run-3 is the baseline")


def test_export(three):
    assert three.uaef("export", "run-3", "out/a.json") == (0, "")
    assert json.loads(three.uaef("export", "run-3")[1]) == json.loads(
        (three.path / "out/a.json").read_text()
    )
    assert three.uaef("compare", "run-1", "out/a.json")[0] == 1


def test_metrics(project):
    assert "  latency_score(threshold_ms=2000" in project.uaef("metrics")[1]
