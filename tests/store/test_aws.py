import json
import socket

import pytest
from boto3.dynamodb.types import TypeSerializer
from cfnlint.api import lint
from cfnlint.decode import cfn_yaml

from pytest_uaef import UaefError, compare_runs, evaluate, load_run
from pytest_uaef.models import AgentDesign
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from pytest_uaef.store.bucket import TEMPLATE
from tests.project import assert_clear_error
from tests.store.cloud import ACCOUNT
from tests.store.runs import made, names_in, saved, scores_of


def test_the_row_has_uaefs_columns_and_the_object_is_an_export(aws, cloud, project):
    run = saved(aws, 1, 0, 1, experiment="support", experiment_objective="be brief")
    (row,) = cloud.rows()
    expected = {
        "experiment_id": {"S": run.id},
        "experiment_name": {"S": "support"},
        "experiment_objective": {"S": "be brief"},
        "evaluation_count": {"N": "3"},
        "average_scores": {"M": {"quality": {"N": "0.6667"}}},
        "overall_average_score": {"N": "0.6667"},
        "result_path": {"S": f"s3://{cloud.bucket}/evaluations/{run.id}.json"},
        "created_at": {"S": run.created_at.isoformat()},
    }
    assert {key: row[key] for key in expected} == expected
    assert row["updated_at"]["S"] >= row["created_at"]["S"]
    (project.path / "run.json").write_bytes(cloud.objects()[f"evaluations/{run.id}.json"])
    assert list(aws.load("run.json").results) == run.results


def test_a_report_lies_at_its_key_under_the_default_prefix(aws, cloud):
    aws.write_document("evaluations/s/t/EvaluationResults.md", "text")
    assert cloud.objects() == {"evaluations/s/t/EvaluationResults.md": b"text"}


def test_results_are_read_from_the_rows_own_path(aws, cloud, monkeypatch):
    aws.mark(saved(aws, 1, 0))
    aws.append(made(0.5))
    cloud.client("s3").create_bucket(Bucket="the-next-bucket")
    monkeypatch.setenv("UAEF_S3_BUCKET", "the-next-bucket")
    monkeypatch.setenv("UAEF_S3_PREFIX", "/team")
    moved = open_store(load_settings())
    moved.append(made(1))
    assert (scores_of(moved.load("baseline")), scores_of(moved.load("default"))) == (
        [1, 0],
        [0.5, 1],
    )
    run = saved(moved, 1)
    assert {"S": f"s3://the-next-bucket/team/{run.id}.json"} in [
        r["result_path"] for r in cloud.rows()
    ]


def test_comparing_fetches_no_trace(aws, cloud):
    for _ in range(2):
        saved(aws, 1, 0, answer="a long trace " * 10_000)
    cloud.requests.clear()
    assert compare_runs("run-1", "run-2").passed
    spans = [request.span for request in cloud.requests if request.service == "s3"]
    assert [int(span.removeprefix("bytes=0-")) < 5000 for span in spans] == [True, True]


def test_a_row_stays_small_whatever_the_run(aws, cloud):
    many = {f"metric_{n:060}": 0.123456789 for n in range(8000)}
    large = {"experiment_objective": "ü" * 300_000, "average_scores": many}
    run = saved(aws, 1, agent_design=AgentDesign(system_prompt="p" * 500_000), **large)
    assert max(r.size for r in cloud.requests if r.action == "PutItem") < 400_000
    assert aws.load("run-1").model_dump() == run.model_dump()


def test_listing_goes_past_one_page_and_skips_other_rows(aws, cloud):
    saved(aws, 1)
    for n in range(7):
        cloud.put_row({"experiment_id": {"S": f"0-job-{n}"}, "log": {"S": "x" * 350_000}})
    aws.mark(saved(aws, 0))
    cloud.requests.clear()
    assert names_in(aws) == ["run-1", "run-2"]
    assert len(cloud.requests) > 2
    assert (aws.marked("default").name, saved(aws, 1).name) == ("run-2", "run-3")


def test_the_cost_of_appending_does_not_grow(aws, cloud):
    costs = []
    for size in (1, 1, 300, 1):
        cloud.requests.clear()
        aws.append(made(*[1] * size))
        costs.append(([r.action for r in cloud.requests], sum(r.size for r in cloud.requests)))
    assert costs[3][0] == costs[1][0]
    assert not {"Scan", "ListBucket"} & set(costs[3][0])
    assert costs[3][1] < costs[1][1] + 50


def test_a_damaged_run_is_named_and_hides_no_other(aws, cloud):
    lost, swapped, good = (saved(aws, 1) for _ in range(3))
    cloud.client("s3").delete_object(Bucket=cloud.bucket, Key=f"evaluations/{lost.id}.json")
    cloud.put_object(
        f"evaluations/{swapped.id}.json", cloud.objects()[f"evaluations/{good.id}.json"]
    )
    for run in (lost, swapped):
        with pytest.raises(UaefError, match=f"s3://.*{run.id}.json: this stored run is damaged"):
            aws.load(run.name)
    (row,) = [row for row in cloud.rows() if row["run_name"]["S"] == "run-1"]
    cloud.put_row(row | {"run_header": {"S": '{"format": 99}'}})
    with pytest.raises(UaefError, match="Upgrade"):
        aws.load("run-1")
    assert scores_of(aws.load("run-3")) == [1]


def _as_uaef_writes(cloud, identity, name, **columns):
    scores = [
        {"metric_name": "quality", "score": 1.0, "reasoning": "It wrote to ann@example.com."},
        {"metric_name": "latency_score", "score": None, "reasoning": None, "metadata": {}},
    ]
    dimension = {"dimension_name": "Tool Calling", "aggregate_score": 1.0, "weight": 0.25}
    evaluation = {
        "evaluation_id": "e",
        "trace_id": "t",
        "dimension_results": [dimension | {"metric_scores": scores}],
        "overall_score": 1.0,
        "passed": True,
        "warnings": [],
        "timestamp": "2025-03-01T10:00:00",
    }
    document = {"experiment_id": identity, "experiment_name": name, "evaluations": [evaluation]}
    cloud.put_object(f"old/{identity}.json", json.dumps(document, indent=2))
    row = {
        "experiment_id": identity,
        "experiment_name": name,
        "experiment_objective": "",
        "created_at": "2025-03-01T10:00:00.123456",
        "updated_at": "2025-03-01T10:00:00.123456",
        "evaluation_count": 1,
        "average_scores": {"quality": 1},
        "overall_average_score": 1,
        "result_path": f"s3://{cloud.bucket}/old/{identity}.json",
        "metadata": {},
        "created_by": "someone",
    }
    row = {key: value for key, value in (row | columns).items() if value is not ...}
    cloud.put_row(TypeSerializer().serialize(row)["M"])


@pytest.mark.parametrize(
    "columns",
    [
        {"average_scores": {}},
        {"average_scores": ...},
        {"average_scores": {"quality": 1, "latency_score": None}},
        {"result_path": ..., "created_at": ...},
    ],
)
def test_a_row_of_uaefs_with_gaps_serves_as_a_baseline(aws, cloud, columns):
    _as_uaef_writes(cloud, "a", "old", **columns)
    assert (names_in(aws), aws.load("old").average_scores) == (["old"], {"quality": 1})


def test_experiments_that_uaef_wrote(aws, cloud, project):
    ids = [f"{letter * 8}-1111-4222-8333-444444444444" for letter in "abc"]
    for identity, name in zip(ids, ["Support v2", "default", "default"], strict=True):
        _as_uaef_writes(cloud, identity, name)
    assert names_in(aws) == ["Support v2", "default-bbbbbbbb", "default-cccccccc"]
    (result,) = load_run("Support v2").results
    assert (result.dimensions, result.scores["latency_score"].status) == (
        {"tool_calling": 1},
        "skipped",
    )
    assert "ann@example.com" not in result.scores["quality"].reasoning
    for command in (["show", ids[0]], ["export", ids[0], "a.json"], ["baseline", ids[1]]):
        assert project.uaef(*command)[0] == 0
    project.scripted([1, 1])
    assert project.run("--uaef-baseline=a.json").ret == 0
    project.rescore([1, 0.8])
    assert_clear_error(project.run("--uaef-baseline=baseline"), "only averages", status=1)
    with pytest.raises(UaefError, match="never altered"):
        evaluate("a", persist=True, experiment_id=ids[0])
    project.uaef("prune", "--keep=0")
    assert len(names_in(aws)) == 3


def _closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"http://127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"UAEF_DYNAMODB_TABLE": "absent"}, ["table absent in us-east-1", "cloudformation deploy"]),
        ({"UAEF_S3_BUCKET": "absent"}, ["bucket absent", "UAEF_S3_BUCKET", str(TEMPLATE)]),
        ({"UAEF_S3_BUCKET": "s3://a/b"}, ["only the bucket's name"]),
        ({"UAEF_STORAGE_REGION": "eu-west-1"}, ["in eu-west-1", "--region eu-west-1"]),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, ["credentials", "Log in"]),
        ({"AWS_PROFILE": "absent"}, ["absent", "Log in"]),
        ({"AWS_ENDPOINT_URL": None}, ["Check the network"]),
    ],
)
def test_a_store_that_cannot_be_used_stops_the_tests(aws, project, monkeypatch, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, _closed_port() if value is None else value)
    project.scripted([1], after="open('ran', 'w').close()")
    result = project.run()
    assert (result.ret, "Traceback" in result.text) == (4, False)
    assert [word for word in words if word not in result.text] == []
    assert not (project.path / "ran").exists()


@pytest.mark.parametrize(
    ("service", "code", "words"),
    [
        ("s3", "AccessDenied", f"must belong to the account {ACCOUNT}"),
        ("dynamodb", "AccessDeniedException", "the policy in"),
        ("dynamodb", "ExpiredTokenException", "Log in"),
    ],
)
def test_a_refusal_gives_the_cure(aws, cloud, service, code, words):
    cloud.fault = lambda request: request.service == service and code
    with pytest.raises(UaefError, match=words):
        aws.check()


def test_the_template_passes_cfn_lint():
    assert lint(TEMPLATE.read_text()) == []


@pytest.mark.filterwarnings("ignore:Tried to parse AWS..S3..BucketPolicy")
def test_the_template_serves_the_defaults_and_allows_just_what_is_called(aws, cloud, monkeypatch):
    key = cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    stacks = cloud.client("cloudformation")
    template = {"TemplateBody": TEMPLATE.read_text(), "Capabilities": ["CAPABILITY_IAM"]}
    stacks.create_stack(StackName="uaef", **template)
    given = {"TableName": "keyed", "BucketName": "keyed", "KmsKeyArn": key}
    parameters = [{"ParameterKey": name, "ParameterValue": value} for name, value in given.items()]
    stacks.create_stack(StackName="keyed", Parameters=parameters, **template)
    monkeypatch.delenv("UAEF_DYNAMODB_TABLE")
    monkeypatch.delenv("UAEF_S3_BUCKET")
    monkeypatch.setenv("UAEF_ENCRYPTION_KMS_KEY_ID", key)
    cloud.requests.clear()

    store = open_store(load_settings())
    store.check()
    store.mark(saved(store, 1))
    store.mark(saved(store, 0))
    store.append(made(1))
    assert [scores_of(store.load(ref)) for ref in ("baseline", "default")] == [[0], [1]]
    assert [store.delete(run) for run in store.listing().runs] == [True, False, True]
    store.write_document("review/a", "text")
    assert (store.documents(""), store.read_document("review/a")) == (["review/a"], "text")
    store.delete_document("review/a")

    to_s3 = [request for request in cloud.requests if request.service == "s3"]
    assert {request.owner for request in to_s3} == {ACCOUNT}
    home = f"/uaef-results-{ACCOUNT}-us-east-1"
    assert all(r.path == home or r.path.startswith(f"{home}/evaluations/") for r in to_s3)
    # Asking STS who one is needs no permission.
    called = {f"{r.service}:{r.action}" for r in cloud.requests if r.service != "sts"}
    resources = cfn_yaml.load(str(TEMPLATE))["Resources"]
    policies = (resources[name]["Properties"] for name in ("Policy", "KeyPolicy"))
    statements = [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]
    assert called == {action for each in statements for action in each["Action"]}
    assert {resources[name]["DeletionPolicy"] for name in ("Table", "Bucket")} == {"Retain"}
    assert all(resources["Bucket"]["Properties"]["PublicAccessBlockConfiguration"].values())
    assert cloud.client("s3").get_bucket_encryption(Bucket=home[1:])
