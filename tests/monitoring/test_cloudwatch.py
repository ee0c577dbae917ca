"""PutMetricData's limits, which moto does not enforce, and its failures."""

import math
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import boto3
import pytest
from botocore.serialize import create_serializer

from pytest_uaef.monitoring.cloudwatch import Point, Publisher, gathered, requests
from pytest_uaef.settings import load_settings
from tests.judge.servers import Http, OpenAiServer
from tests.monitoring.traffic import lines, record


def assert_within_limits(data, size):
    now = datetime.now(UTC)
    assert 1 <= len(data) <= 1000
    assert size <= 1_000_000
    for datum in data:
        assert 1 <= len(datum["Values"]) == len(datum["Counts"]) <= 150
        assert all(math.isfinite(v) and (v == 0 or abs(v) > 2**-360) for v in datum["Values"])
        assert now - timedelta(days=14) < datum["Timestamp"] < now + timedelta(hours=2)
        assert datum["Unit"] in ("None", "Count")
        assert [each["Name"] for each in datum["Dimensions"]] in (
            ["Experiment"],
            ["Experiment", "Metric"],
        )
        for value in (each["Value"] for each in datum["Dimensions"]):
            assert value.isascii()
            assert value.isprintable()
            assert 1 <= len(value.strip()) <= 255


def test_many_and_odd_values_keep_within_the_limits(cloudwatch):
    publisher = Publisher("Test", load_settings({"experiment": "é" * 40}))
    publisher._client.meta.events.register_last("before-call", lambda **_: (Http200, {}))
    now = datetime.now(UTC).timestamp()
    points = [Point("Score", "東" * 300, now - 60 * n, 1e-200) for n in range(1100)]
    points += [Point("Score", f" {n % 5}\n", now, n / 9000) for n in range(9000)]
    for batch in requests(gathered(points)):
        publisher.put(batch)
    put = boto3.client("cloudwatch").meta.service_model.operation_model("PutMetricData")
    for data, size in cloudwatch.sent:
        assert_within_limits(data, size)
    # Older releases of boto3 send a form, which is longer.
    for data, _ in (cloudwatch.sent[0], cloudwatch.sent[-1]):
        form = create_serializer("query").serialize_to_request(
            {"Namespace": "T", "MetricData": data}, put
        )
        assert len(urlencode(form["body"])) <= 1_000_000
    assert sum(sum(datum["Counts"]) for data, _ in cloudwatch.sent for datum in data) == len(points)


class Http200:
    status_code = 200


def test_old_and_future_traces_do_not_spoil_a_request(watching, folder, cloudwatch):
    watch, now = watching(cloudwatch=cloudwatch.namespace), datetime.now(UTC)
    times = [now + timedelta(days=days) for days in (-15, -13, 0, 400)]
    records = (record(str(n), fails=n == 1, timestamp=at.isoformat()) for n, at in enumerate(times))
    watch.write(folder / "a.jsonl", lines(*records))
    watch.poll()
    for sent in cloudwatch.sent:
        assert_within_limits(*sent)
    assert watch.run().evaluation_count == 4
    assert cloudwatch.total("Evaluations") == 3
    assert cloudwatch.total("Score", "tool_success") == 2
    assert watch.said == ["5 values are too old for CloudWatch, and are only in the store."]


@pytest.mark.parametrize(
    ("status", "sent_again"), [(403, True), (429, True), (500, False), (0, False)]
)
def test_only_a_request_that_surely_failed_is_sent_again(
    watching, folder, cloudwatch, monkeypatch, status, sent_again
):
    watch = watching(cloudwatch=cloudwatch.namespace)
    working = watch.publisher
    with OpenAiServer() as failing:
        failing.texts, failing.respond = lambda _: ("", ""), lambda _: Http(status)
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", failing.url)
            watch.publisher = Publisher(cloudwatch.namespace, watch.scorer.settings)
        watch.write(folder / "a.json", lines(record("a")))
        assert watch.poll().problem_count == 1
    assert len(failing.calls) == watch.run().evaluation_count == 1
    watch.publisher = working
    watch.poll()
    assert cloudwatch.total("Evaluations") == sent_again
    assert ("not sent again" in watch.said[0]) != sent_again
