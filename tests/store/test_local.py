import json
import shutil
import sys

import pytest

from pytest_uaef import UaefError
from tests.project import assert_clear_error


@pytest.fixture
def stored(project):
    project.scripted([1, 0.5, 1])
    project.run("--uaef-report=a.json")
    return project


def _replace(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("run.json", lambda path: path.write_text(""), "not JSON"),
        ("run.json", lambda path: path.write_text("[]"), "expected a JSON object"),
        ("run.json", _replace('"complete"', '"done"'), "status"),
        ("run.json", _replace('"format": 2', '"format": 99'), "Upgrade pytest-uaef"),
        ("scores.jsonl", lambda path: path.unlink(), "No such file"),
        ("scores.jsonl", lambda path: path.write_bytes(path.read_bytes()[:-30]), "line 3"),
        (
            "scores.jsonl",
            lambda path: path.write_text(path.read_text().partition("\n")[2]),
            "2 trials where 3",
        ),
        ("scores.jsonl", _replace("0.5", "NaN"), "line 2"),
        ("scores.jsonl", lambda path: path.write_bytes(b"\xff\x00\n"), "line 1"),
        ("rules.jsonl", lambda path: path.write_text(""), "rules"),
    ],
)
def test_a_damaged_run_gets_one_message_and_is_left_as_it_is(stored, file, damage, words):
    damage(stored.path / ".uaef/runs/run-1" / file)
    before = {path: path.read_bytes() for path in stored.path.glob(".uaef/runs/*/*")}
    for ref in ("run-1", "latest"):
        assert_clear_error(stored.run(f"--uaef-baseline={ref}"), "run-1", words)
    status, output = stored.uaef("show", "run-1")
    assert (status, words in output, output.count("\n")) == (2, True, 1)
    assert before == {path: path.read_bytes() for path in stored.path.glob(".uaef/runs/*/*")}
    assert stored.run().ret == 0
    assert "run-2" in stored.uaef("runs")[1]


def test_comparing_reads_no_trace_and_survives_damaged_ones(stored):
    (stored.path / ".uaef/runs/run-1/results.jsonl").write_text("{")
    assert stored.run("--uaef-baseline=run-1").ret == 0
    stored.rescore([0, 0, 0])
    assert_clear_error(stored.run("--uaef-baseline=run-1"), "REGRESSION", "results.jsonl", status=1)
    assert stored.uaef("baseline", "run-1")[0] == 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:200], "not JSON"),
        (lambda text: '{"cases": []}', "is not a run"),
        (lambda text: json.dumps(json.loads(text) | {"results": []}), "missing"),
        (lambda text: json.dumps(json.loads(text) | {"trials": []}), "missing"),
    ],
)
def test_a_damaged_export(stored, change, words):
    stored.write("a.json", change((stored.path / "a.json").read_text()))
    with pytest.raises(UaefError, match=f"a.json.*{words}"):
        stored.stored("a.json")


def test_an_export_is_the_whole_run_however_it_is_laid_out(stored):
    data = json.loads((stored.path / "a.json").read_text())
    assert (data["name"], data["evaluation_count"]) == ("run-1", 3)
    assert data["average_scores"] == {"quality": pytest.approx(2.5 / 3)}
    (stored.path / "b.json").write_text(json.dumps(data, indent=4, sort_keys=True), "utf-8-sig")
    run, exported = stored.stored("run-1"), stored.stored("b.json")
    assert exported.model_dump() == run.model_dump()
    assert list(exported.results) == list(run.results)


def test_a_baseline_survives_gits_line_endings(stored):
    stored.uaef("baseline", "run-1")
    whole = list(stored.stored("baseline").results)
    shutil.rmtree(stored.path / ".uaef/runs")
    for path in stored.path.glob(".uaef/baselines/**/*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert list(stored.stored("baseline").results) == whole


def test_a_replaced_baseline_is_kept_as_a_plain_run(stored):
    stored.uaef("baseline", "run-1")
    shutil.rmtree(stored.path / ".uaef/runs")
    stored.run("--uaef-set-baseline")
    assert len(list(stored.path.glob(".uaef/baselines/*/"))) == 1
    assert (stored.stored("baseline").name, len(stored.stored("run-1").results)) == ("run-2", 3)


def test_a_name_that_a_teammates_baseline_also_has_is_not_guessed(stored):
    stored.run("--uaef-store=theirs", "--uaef-set-baseline")
    shutil.copytree(stored.path / "theirs/baselines", stored.path / ".uaef/baselines")
    assert_clear_error(
        stored.run("--uaef-baseline=run-1"), "Use an id", stored.stored("baseline").id
    )


@pytest.mark.parametrize("name", ["..", "../../out", "a b/ü"])
def test_a_name_stays_inside_the_store(stored, name):
    stored.run(f"--uaef-run={name}", f"--uaef-experiment={name}", "--uaef-set-baseline")
    assert stored.stored(name).name == name
    assert len(list(stored.path.glob(".uaef/runs/*/run.json"))) == 2


def _rescued(result):
    (line,) = [line for line in result.outlines if "The run is in " in line and "as a REF" in line][
        :1
    ]
    return line.split("The run is in ")[1].split(",")[0]


def test_a_store_that_cannot_be_made_does_not_lose_the_run(project):
    project.scripted([1, 1])
    project.write(".uaef", "a file in the way")
    result = project.run()
    assert result.ret == 1
    assert len(project.stored(_rescued(result)).results) == 2
    shutil.rmtree(_rescued(result))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_disk_that_fills_does_not_lose_the_run(project):
    project.scripted([1] * 6, after="fill(uaef_case.id)")
    project.write(
        "conftest.py",
        """
        import builtins, glob, os
        def fill(case):
            for path in glob.glob("/proc/self/fd/*") if case == "c3" else ():
                if os.path.realpath(path).endswith("run-1/scores.jsonl"):
                    os.dup2(os.open("/dev/full", os.O_WRONLY), int(os.path.basename(path)))
        builtins.fill = fill
    """,
    )
    result = project.run(subprocess=True)
    assert_clear_error(result, "No space left on device", status=1)
    run = project.stored(_rescued(result))
    assert [each.case_id for each in run.results] == [f"c{i}" for i in range(6)]
    assert (run.status, project.stored("run-1").status) == ("complete", "incomplete")
    shutil.rmtree(_rescued(result))
