"""Every release must open what every earlier one stored. make_fixture.py wrote these files."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_uaef import load_run
from pytest_uaef.models.run import FORMAT
from tests.store.make_fixture import KEY, SUITE


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request):
    return Path(__file__).with_name(f"format_{request.param}")


def assert_whole(run):
    assert (run.evaluation_count, run.average_scores) == (2, {"tool_trajectory": 0.5})
    assert [(t.case_id, t.missed) for t in run.trials] == [
        ("right", []),
        ("wrong", ["tool_trajectory"]),
    ]
    (result,) = run.results_of(run.trials[1])
    assert result.trace.tool_calls[0].arguments == {"order": "B2"}
    assert result.ground_truth.expected_tool_calls[0].arguments == {"order": "A1"}


def test_the_folder_opens_and_serves_as_a_baseline(old, project):
    shutil.copytree(old / "folder", project.path / ".uaef")
    assert_whole(load_run("baseline"))
    assert_whole(load_run("default"))
    project.write("test_refund.py", SUITE)
    assert "2 shared cases" in project.run("--uaef-baseline=baseline").text


@pytest.mark.parametrize("name", ["export.json", "encrypted.json"])
def test_an_export_opens(old, project, monkeypatch, name):
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)
    assert_whole(load_run(old / name))


def test_the_rows_and_objects_open(old, aws, cloud):
    held = json.loads((old / "aws.json").read_text())
    cloud.client("s3").create_bucket(Bucket=held["bucket"])
    for key, body in held["objects"].items():
        cloud.put_object(key, body, held["bucket"])
    for row in held["rows"]:
        cloud.put_row(row)
    assert_whole(load_run("baseline"))
    assert_whole(load_run("default"))
