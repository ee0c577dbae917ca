"""Following AgentCore Observability, against moto."""

import json
from uuid import uuid4

import boto3
import pytest

from pytest_uaef.agents.cloudwatch import Runtime
from pytest_uaef.errors import TraceError
from pytest_uaef.monitoring.sources.agentcore import AgentCoreSource
from tests.monitoring.traffic import LATE, SETTLE, Watch, request, unified

SPANS, OWN = "aws/spans", "/aws/bedrock-agentcore/runtimes/shop-abc-DEFAULT"
HOUR = 3600


@pytest.fixture
def put(moto):
    logs, groups = boto3.client("logs"), set()

    def put(group, records, at):
        if group not in groups:
            groups.add(group)
            logs.create_log_group(logGroupName=group)
        place = {"logGroupName": group, "logStreamName": uuid4().hex}
        logs.create_log_stream(**place)
        events = [{"timestamp": int(at * 1000), "message": json.dumps(each)} for each in records]
        logs.put_log_events(**place, logEvents=events)

    yield put
    for group in groups:
        logs.delete_log_group(logGroupName=group)


@pytest.fixture
def watch(put):
    watch = Watch(AgentCoreSource(Runtime.named("shop-abc"), since=HOUR))
    watch.now -= 10 * HOUR  # The log groups take nothing from the future.
    return watch


def test_both_layouts_among_other_applications(watch, put):
    at = watch.now
    for question in ("one", "two"):
        for group, records in zip(
            (SPANS, OWN), request("split", question, at := at + 1), strict=True
        ):
            put(group, records, at)
    ping = {"traceId": "c" * 32, "spanId": "c" * 16, "name": "GET /ping"}
    put(OWN, [*unified("whole", "three", at), ping, "starting"], at)
    arn = "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/shop-abc/runtime-endpoint"
    for question, resource in (
        ("by arn", {"cloud.resource_id": f"{arn}/DEFAULT:DEFAULT"}),
        ("by group", {"aws.log.group.names": OWN}),
        ("another endpoint", {"cloud.resource_id": f"{arn}/DEFAULT2:DEFAULT2"}),
        ("another group", {"aws.log.group.names": f"{OWN}2"}),
        ("another application", {}),
    ):
        put(SPANS, unified(question, question, at, resource), at)
    for after in (2 * SETTLE, SETTLE, 2 * LATE):
        watch.poll(after)
    assert watch.questions() == [["by arn"], ["by group"], ["one", "two"], ["three"]]
    assert watch.said == []


def test_a_session_waits_for_its_late_parts_and_may_resume(watch, put):
    at = watch.now
    (child, root), content = request("s", "one", at)
    for group, records in ((OWN, content[:1]), (SPANS, [child]), (OWN, content[1:])):
        put(group, records, at)
        assert watch.poll(after=2 * SETTLE).waiting == 1
    put(SPANS, [root], at)
    assert watch.poll(after=1).waiting == 1
    assert watch.poll().counts["scored"] == 1
    put(OWN, unified("s", "two", watch.now), watch.now)
    put(OWN, unified("late", "three", at), at)
    for after in (SETTLE + 1, LATE, LATE, LATE):
        watch.poll(after)
    assert watch.questions() == [["one"], ["three"], ["two"]]
    assert "done" not in watch.state()


def test_content_whose_spans_never_come_is_reported(watch, put):
    put(OWN, request("s", "one", watch.now)[1], watch.now)
    assert [watch.poll(after).problem_count for after in (SETTLE + 1, LATE, LATE)] == [0, 1, 0]
    assert "none of their spans" in watch.said[0]


def test_a_long_stop_is_caught_up_and_nothing_before_the_start_is_read(watch, put):
    first, last = unified("cut", "before", watch.now)
    put(OWN, [first], watch.now - HOUR - 10)
    put(OWN, [last], watch.now - HOUR + 10)
    watch.poll(after=0)
    for number in range(8):
        at = watch.now + number * HOUR / 2 + 1
        first, last = unified(f"s{number}", f"q{number}", at)
        put(OWN, [first], at - 5)
        put(OWN, [last], at + 5)
    watch.poll(after=5 * HOUR)
    assert (watch.questions(), watch.said) == ([[f"q{number}"] for number in range(8)], [])


def test_a_misspelt_runtime_is_an_error(watch, put):
    put(SPANS, unified("s", "one"), watch.now)
    with pytest.raises(TraceError, match=f"{OWN} does not exist"):
        watch.poll()
