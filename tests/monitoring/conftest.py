from datetime import UTC, datetime, timedelta
from uuid import uuid4

import boto3
import pytest

from pytest_uaef._util import aws
from pytest_uaef.monitoring.sources.folder import FolderSource
from tests.monitoring.traffic import Watch


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "traces").mkdir()
    return tmp_path / "traces"


@pytest.fixture
def watching(folder, tmp_path):
    return lambda **options: Watch(FolderSource(folder, tmp_path / ".uaef"), **options)


@pytest.fixture
def watch(watching):
    return watching()


class CloudWatch:
    """A namespace of the test's own. `sent` has the data and the size of each request to it."""

    def __init__(self):
        self.namespace, self.sent = f"Test/{uuid4().hex}", []

    def listen(self, client):
        events, name = client.meta.events, "cloudwatch.PutMetricData"
        events.register(f"provide-client-params.{name}", self._note_data)
        events.register(f"before-call.{name}", self._note_size)
        return client

    def _note_data(self, params, **_):
        self.sent.append([params["MetricData"]])

    def _note_size(self, params, **_):
        self.sent[-1].append(len(params["body"]))

    def total(self, name, metric=None, statistic="Sum"):
        dimensions = {"Experiment": "production"} | ({"Metric": metric} if metric else {})
        now = datetime.now(UTC)
        found = boto3.client("cloudwatch").get_metric_statistics(
            Namespace=self.namespace,
            MetricName=name,
            Dimensions=[{"Name": key, "Value": value} for key, value in dimensions.items()],
            StartTime=now - timedelta(days=20),
            EndTime=now + timedelta(days=20),
            Period=86_400,
            Statistics=[statistic],
        )
        return sum(point[statistic] for point in found["Datapoints"])


@pytest.fixture
def cloudwatch(moto, monkeypatch):
    watched, make = CloudWatch(), aws.client
    monkeypatch.setattr(aws, "client", lambda *given, **more: watched.listen(make(*given, **more)))
    return watched
