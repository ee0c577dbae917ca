"""Traces from CloudWatch Logs (moto) and from Langfuse (a fake)."""

import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import boto3
import pytest
from bedrock_agentcore.evaluation.span_to_adot_serializer import convert_strands_to_adot
from strands.telemetry import get_tracer

from pytest_uaef import AgentCoreAgent, fetch_agentcore_trace, fetch_langfuse_trace
from pytest_uaef._util.urls import basic
from pytest_uaef.agents import cloudwatch, exchange
from pytest_uaef.errors import ConfigError, TraceError
from tests.adapters.scenario import span_recorder
from tests.agents.fakes import ARN, SESSION, answers, run, sse
from tests.agents.test_frameworks import INPUTS, assert_scores_as_the_scenario, strands_agent

SPANS = "aws/spans"


@pytest.fixture(scope="module")
def real_spans():
    provider, exporter = span_recorder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(get_tracer(), "tracer", provider.get_tracer("strands.telemetry.tracer"))
        agent = strands_agent()
        for text in INPUTS:
            agent(text)
    return exporter.get_finished_spans()


@pytest.fixture(scope="module")
def moto_logs(_moto):
    return boto3.client("logs", "eu-west-1", endpoint_url=_moto.url)


class Observability:
    """The log groups of one runtime, which do not exist until they are written to."""

    def __init__(self, client, spans):
        self.client, self._spans = client, spans
        self.own = f"/aws/bedrock-agentcore/runtimes/{ARN.rpartition('/')[2]}-DEFAULT"

    def split(self, session):
        """The scenario's spans, and their content. Only the spans name the session."""
        fresh = {f"{span.context.trace_id:032x}": uuid4().hex for span in self._spans}
        records = [
            r | {"traceId": fresh[r["traceId"]]} for r in convert_strands_to_adot(self._spans)
        ]
        spans = [record for record in records if "name" in record]
        for span in spans:
            span["attributes"] = span["attributes"] | {"session.id": session}
        return spans, [record for record in records if "name" not in record]

    def unified(self, session):
        events = {
            f"{span.context.span_id:016x}": [
                {"name": e.name, "timeUnixNano": e.timestamp, "attributes": dict(e.attributes)}
                for e in span.events
            ]
            for span in self._spans
        }
        return [span | {"events": events[span["spanId"]]} for span in self.split(session)[0]]

    def put(self, group, records, age=0):
        if group not in self.groups():
            self.client.create_log_group(logGroupName=group)
        place = {"logGroupName": group, "logStreamName": uuid4().hex}
        self.client.create_log_stream(**place)
        when = int((time.time() - age) * 1000)
        lines = [each if isinstance(each, str) else json.dumps(each) for each in records]
        self.client.put_log_events(
            **place, logEvents=[{"timestamp": when, "message": line} for line in lines]
        )

    def put_session(self, session, age=0):
        for group, records in zip((SPANS, self.own), self.split(session), strict=True):
            self.put(group, records, age)

    def groups(self):
        return [group["logGroupName"] for group in self.client.describe_log_groups()["logGroups"]]


@pytest.fixture
def logs(moto_logs, real_spans, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", moto_logs.meta.endpoint_url)
    observability = Observability(moto_logs, real_spans)
    yield observability
    for group in observability.groups():
        moto_logs.delete_log_group(logGroupName=group)


def fetch(session="s-1", **options):
    return fetch_agentcore_trace(session, runtime=ARN, **{"wait": 20, "poll": 0} | options)


def test_the_split_layout_among_other_sessions_and_other_lines(logs):
    for session in ("s-1", "s-10"):
        logs.put_session(session)
    logs.put(logs.own, ["starting s-1", '["s-1"]', {"message": "s-1"}])
    assert_scores_as_the_scenario(fetch())


def test_the_unified_layout_with_no_spans_group(logs):
    logs.put(logs.own, logs.unified("s-1"))
    assert_scores_as_the_scenario(fetch())


@pytest.mark.parametrize("session", ['a" || "b', "back\\slash *", "été"])
def test_a_session_id_stays_text(logs, session):
    logs.put_session(session)
    logs.put_session("a")
    assert_scores_as_the_scenario(fetch(session, wait=0))


def test_polling_outlasts_a_pause_between_spans_and_their_content(logs, monkeypatch):
    spans, content = logs.split("s-1")
    arrivals = [(SPANS, spans[:2]), (SPANS, spans[2:]), None, None, (logs.own, content), None]
    logs.put(logs.own, ["starting"])
    monkeypatch.setattr(cloudwatch, "sleep", lambda _: (due := arrivals.pop(0)) and logs.put(*due))
    assert_scores_as_the_scenario(fetch())
    assert arrivals == []


def test_an_old_session_is_read_once(logs, monkeypatch):
    logs.put_session("s-1", age=3600)
    monkeypatch.setattr(cloudwatch, "sleep", pytest.fail)
    assert_scores_as_the_scenario(fetch())
    with pytest.raises(TraceError, match="has no spans"):
        fetch(since=timedelta(minutes=30), wait=0)


def test_no_log_group_is_an_error_at_once(logs):
    with pytest.raises(TraceError, match=r"Neither .*eu-west-1.* Transaction Search"):
        fetch(wait=300)


def test_every_page_of_a_time_window_is_read_also_past_an_empty_one(server):
    def answer(call):
        page = int(call.json.get("nextToken", 0))
        message = json.dumps({"traceId": "t", "spanId": page})
        events = [] if page == 1 else [{"timestamp": 1500, "message": message}]
        call.reply({"events": events} | ({"nextToken": str(page + 1)} if page < 2 else {}))

    server.answer = answer
    window = [datetime.fromtimestamp(second, UTC) for second in (1, 2)]
    records = cloudwatch.Logs(cloudwatch.Runtime.named(ARN)).records(*window)
    assert [record.data["spanId"] for record in records] == [0, 2, 0, 2]
    assert {(r["json"]["startTime"], r["json"]["endTime"]) for r in server.requests} == {
        (1000, 2000)
    }


def test_logs_that_we_may_not_read(server):
    server.answer = lambda call: call.reply({"__type": "AccessDeniedException"}, 400)
    with pytest.raises(TraceError, match=r"aws/spans.*AccessDenied"):
        fetch()


def test_spans_give_a_runtimes_bare_replies_their_calls(logs, server, monkeypatch):
    replies, order = [sse("Checking.", "We have both."), sse("We have card.")], []

    def answer(call):
        if "stopruntimesession" in call.path:
            order.append("stopped")
            return call.reply({})
        if len(replies) == 1:
            logs.put_session(call.headers[SESSION])
        return call.stream([replies.pop(0)])

    server.answer = answer
    monkeypatch.setattr(cloudwatch, "sleep", lambda _: order.append("polled"))
    clock = iter(range(1000))
    monkeypatch.setattr(exchange, "perf_counter", lambda: next(clock) / 1000)
    trace = run(ARN, *INPUTS, needs_calls=True)
    assert_scores_as_the_scenario(trace)
    assert trace.latency < 0.02  # A few ticks of the clock that only the calls read.
    assert order == ["polled", "stopped"]


def test_spans_are_fetched_only_if_they_are_needed_and_their_absence_is_an_error(logs, server):
    logs.put(logs.own, ["starting"])
    agent = AgentCoreAgent(ARN, span_wait=0)
    assert run(agent).error is None
    trace = run(agent, needs_calls=True)
    assert ("has no spans" in trace.error, trace.final_answer) == (True, "Hi")


def test_spans_of_only_some_turns_are_an_error(logs, server):
    def answer(call):
        if call.json.get("prompt") == INPUTS[0]:
            logs.put_session(call.headers[SESSION])
        call.reply("Hi")

    server.answer = answer
    trace = run(AgentCoreAgent(ARN, span_wait=0), *INPUTS, "And glue?", needs_calls=True)
    assert ("only 2 of the 3 turns" in trace.error, trace.tool_calls) == (True, None)


def observations(trace_id, number):
    common = {"traceId": trace_id, "startTime": f"2026-01-01T00:0{number}:00Z"}
    said = {"input": json.dumps(f"question {number}"), "output": json.dumps(f"answer {number}")}
    root = {"id": f"{trace_id}-root", "type": "AGENT", "name": "shop", "sessionId": "s&1", **said}
    tool = {"id": f"{trace_id}-tool", "type": "TOOL", "name": "stock", "output": "3"}
    tool |= {"parentObservationId": root["id"], "input": json.dumps({"item": number})}
    return [common | tool, common | root]


@pytest.fixture(params=["observations", "traces"])
def langfuse(request, server, monkeypatch):
    """A server with one version of the API or the other, which gives one row a page."""
    traces = {f"t{number}": observations(f"t{number}", number) for number in (2, 1)}

    def answer(call):
        path, query = urlsplit(call.path).path, dict(parse_qsl(urlsplit(call.path).query))
        if call.headers["Authorization"] != basic("pk-lf-1", "sk-lf-secret"):
            return call.reply({"message": f"bad {call.headers['Authorization']}"}, 401)
        if request.param not in path:
            return call.reply({}, 404)
        if path == "/api/public/v2/observations":
            key = "traceId" if "traceId" in query else "sessionId"
            rows = [row for each in traces.values() for row in each if row.get(key) == query[key]]
            at = int(query.get("cursor", -1))
            more = {"cursor": str(at + 1)} if at + 1 < len(rows) else {}
            return call.reply({"data": rows[at : at + 1] if at >= 0 else [], "meta": more})
        if path == "/api/public/traces":
            ids = sorted(traces) if query["sessionId"] == "s&1" else []
            data = [{"id": each} for each in ids[int(query["page"]) - 1 :][:1]]
            return call.reply({"data": data, "meta": {"totalPages": len(ids)}})
        name = path.rpartition("/")[2]
        whole = {"id": name, "sessionId": "s&1", "observations": traces.get(name)}
        return call.reply(whole, 200 if name in traces else 404)

    server.answer = answer
    monkeypatch.setenv("LANGFUSE_BASE_URL", server.url)
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk-lf-1")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "sk-lf-secret")


def test_a_langfuse_trace_and_a_session(langfuse):
    assert answers(fetch_langfuse_trace("t2")) == ["answer 2"]
    session = fetch_langfuse_trace(session_id="s&1")
    assert answers(session) == ["answer 1", "answer 2"]
    assert [call.arguments for call in session.tool_calls] == [{"item": 1}, {"item": 2}]


def test_what_langfuse_does_not_give_is_an_error(langfuse, monkeypatch):
    for wanted in ({"trace_id": "../t1"}, {"session_id": "other"}):
        with pytest.raises(TraceError, match="has no"):
            fetch_langfuse_trace(**wanted)
    with pytest.raises(TraceError, match=r"HTTP 401 .*bad Basic \*\*\*"):
        fetch_langfuse_trace("t1", secret_key="sk-lf-wrong")
    with pytest.raises(ConfigError, match="either"):
        fetch_langfuse_trace()
    monkeypatch.delenv("LANGFUSE_SECRET_KEY")
    with pytest.raises(ConfigError, match="LANGFUSE_SECRET_KEY"):
        fetch_langfuse_trace("t1")


def test_the_command_scores_recorded_sessions(project, logs, langfuse):
    logs.put_session("s-1", age=3600)
    cases = [
        {"id": "shop", "turns": [{"input": t, "expected_output": "We have both."} for t in INPUTS]},
        {"id": "one", "input": "question 1", "expected_output": "answer 1"},
        {"id": "unasked", "input": "question 3"},
    ]
    project.write("cases.json", cases)
    sources = ["--session=s-1", f"--runtime={ARN}", "--langfuse-trace=t1"]
    status, output = project.uaef("score", *sources, "--dataset=cases.json", "-m", "exact_match")
    assert (status, "no trace for 1 case" in output) == (0, True), output
    run = project.stored("run-1")
    scores = {trial.case_id: trial.scores["exact_match"] for trial in run.trials}
    assert (scores, run.status) == ({"shop": 0, "one": 1}, "narrowed")


def test_the_command_joins_exported_spans_and_logs(project, logs):
    for name, records in zip(("spans", "logs"), logs.split("s-1"), strict=True):
        project.write(f"export/{name}.json", records)
    assert project.uaef("score", "export", "--join", "-m", "tool_success")[0] == 0
    (result,) = project.stored().results
    assert_scores_as_the_scenario(result.trace)
