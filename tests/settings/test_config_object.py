"""`UAEFConfig.from_file`, and the store that the settings select."""

import json

import pytest

from pytest_uaef import UAEFConfig, UaefError, batch_evaluate, evaluate, load_run
from pytest_uaef.settings import load_settings

VALUES = {
    "experiment": "café 🚀",
    "store": "evals",
    "fail_under": {"latency_score": 0.9},
    "metrics": {"latency_score": {"threshold_ms": 500}},
}
YAML = """\
experiment: café 🚀
store: evals
fail_under: {latency_score: 0.9}
metrics:
  latency_score:
    threshold_ms: 500
"""
SLOW = {"final_answer": "yes", "latency": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", YAML), ("a.json", json.dumps(VALUES, indent="\t"))],
    ids=["yaml", "json"],
)
def test_a_file_saved_on_windows_gives_the_settings_of_a_call(project, name, text):
    (project.path / "conf").mkdir()
    (project.path / "conf" / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    config = UAEFConfig.from_file(f"conf/{name}")
    result = evaluate(SLOW, metrics=["latency_score"], config=config, persist=True)
    assert result.overall_score == 0.5
    assert load_run("café 🚀", "conf/evals").evaluation_count == 1
    assert not batch_evaluate([SLOW], metrics=["latency_score"], config=config).passed


def test_it_takes_the_place_of_the_projects_file_and_yields_to_keywords(project, monkeypatch):
    project.write("uaef_config.yaml", "threshold: 6\ngate: off")
    monkeypatch.setenv("UAEF_CONCURRENCY", "3")
    config = UAEFConfig.from_file(project.write("a.yaml", "threshold: 7\nconcurrency: 2"))
    chosen = load_settings({"config": config})
    assert (chosen.threshold, chosen.gate, chosen.concurrency) == (7, "evidence", 3)
    assert load_settings({"config": config, "threshold": 8}).threshold == 8


def test_keys_and_later_changes_reach_the_call(project):
    config = UAEFConfig.from_file(project.write("a.yaml", "llm_judge: {api_key: some-key}"))
    config.threshold, config.insight.max_tokens = 9, 100
    chosen = load_settings({"config": config})
    assert (chosen.llm_judge.api_key, chosen.threshold) == ("some-key", 9)
    assert chosen.insight.max_tokens == 100


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot be read"),
        ('{"treshold": 1}', "Did you mean 'threshold'"),
        ('{"threshold": 1, "threshold": 2}', "appears twice"),
        ('{"threshold": NaN}', "threshold"),
        ('{\n"threshold": 1\n', "line 3"),
        ("[1]", "expected lines of"),
    ],
)
def test_a_bad_file_is_named(project, text, words):
    if text:
        project.write("a.json", text)
    with pytest.raises(UaefError, match=rf"a\.json.*{words}"):
        UAEFConfig.from_file("a.json")


@pytest.mark.parametrize(
    ("variables", "file", "is_aws"),
    [
        ({"UAEF_DYNAMODB_TABLE": "runs"}, {}, True),
        ({"UAEF_S3_BUCKET": "runs"}, {}, True),
        ({}, {"storage": {"dynamodb_table_name": "runs"}}, True),
        ({}, {"storage": {"s3_bucket": "runs"}}, True),
        ({"UAEF_S3_BUCKET": "", "UAEF_DYNAMODB_TABLE": ""}, {}, False),
        ({"UAEF_S3_PREFIX": "runs"}, {"storage": {"s3_bucket": None}}, False),
        ({"UAEF_S3_BUCKET": "runs"}, {"store": ".uaef"}, False),
        ({"UAEF_STORE": "none"}, {"storage": {"s3_bucket": "runs"}}, False),
    ],
)
def test_a_table_or_bucket_selects_aws_unless_a_store_is_named(
    project, monkeypatch, variables, file, is_aws
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    config = UAEFConfig.from_file(project.write("uaef_config.yaml", file))
    for settings in (load_settings(), load_settings({"config": config})):
        assert (settings.store == "aws") == is_aws


def test_a_bucket_that_is_set_on_the_object_selects_aws(project):
    config = UAEFConfig()
    assert load_settings({"config": config}).store != "aws"
    config.storage.s3_bucket = "runs"
    assert load_settings({"config": config}).store == "aws"
