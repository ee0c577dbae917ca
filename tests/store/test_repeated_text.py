"""A long text that many results hold is stored once."""

import json
from base64 import b64encode

import pytest

from pytest_uaef import AgentTrace, GroundTruth, batch_evaluate, load_run

PROMPT = "Refund only what was paid. " * 400
SCHEMA = "Finds an order by its number. " * 400
POLICY = "Goods may be returned within a month. " * 400
DOCUMENT = "Parcels leave on weekdays. " * 400
TEXTS = (PROMPT, SCHEMA, POLICY, DOCUMENT)
COUNT = 6


def traced(number):
    call = {"name": "policy", "arguments": {"order": number}, "result": {"text": POLICY}}
    return AgentTrace(
        messages=[
            {"role": "system", "content": PROMPT},
            {"role": "user", "content": f"{number} " * 200},
            {"role": "assistant", "content": "yes", "tool_calls": [call]},
        ],
        tools=[{"name": "policy", "description": SCHEMA}],
    )


def stored_batch(**settings):
    truth = GroundTruth(expected_output="yes", context_documents=[DOCUMENT])
    traces = [traced(number) for number in range(COUNT)]
    # In falling order, so that sorting puts a reference before the text that it refers to.
    ids = range(COUNT, 0, -1)
    return batch_evaluate(traces, [truth] * COUNT, ids=ids, metrics=["exact_match"], **settings)


def contents(run):
    return {each.case_id: (each.trace, each.ground_truth) for each in run.results}


@pytest.fixture(params=["plain", "encrypted"])
def assert_once(request, monkeypatch):
    if request.param == "encrypted":
        monkeypatch.setenv("UAEF_ENCRYPTION_KEY", b64encode(b"k" * 32).decode())

    def check(lines):
        # Encrypted text cannot be counted, but base64 adds only a third to it.
        assert sum(map(len, TEXTS)) < len(lines) < 2 * sum(map(len, TEXTS))
        assert [lines.count(text) for text in TEXTS] == [int(request.param == "plain")] * 4

    return check


def results_in(export):
    return json.dumps(json.loads(export)["results"])


def test_in_a_folder_a_baseline_and_an_export(project, assert_once):
    run = stored_batch(set_baseline=True, report=["export.json"])
    assert_once((project.path / ".uaef/runs/run-1/results.jsonl").read_text())
    assert_once(results_in((project.path / "export.json").read_text()))
    transcripts = (project.path / ".uaef/baselines/default/transcripts.jsonl").read_text()
    assert_once(transcripts.partition("\n")[2])
    for ref in ("run-1", "baseline", "export.json"):
        assert contents(load_run(ref)) == contents(run)


def test_in_aws(aws, cloud, assert_once):
    run = stored_batch(persist=True, name="sent")
    (export,) = [body for key, body in cloud.objects().items() if run.id in key]
    assert_once(results_in(export))
    assert contents(load_run("sent")) == contents(run)


def test_in_one_addition_to_an_experiment(project, assert_once):
    run = stored_batch(persist=True)
    (part,) = project.path.glob(".uaef/experiments/.parts/*/*.jsonl")
    assert_once(part.read_text())
    assert contents(load_run("default")) == contents(run)


def test_changing_one_result_changes_no_other(project):
    stored_batch(persist=True, name="kept")
    results = load_run("kept").results
    for result in results:
        result.trace.tool_calls[0].result.clear()
    assert [each.trace.tool_calls[0].result for each in results] == [{"text": POLICY}] * COUNT
