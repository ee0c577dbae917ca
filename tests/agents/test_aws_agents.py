"""What real boto3 sends to AgentCore and Bedrock Agents, and what their failures become."""

import json
import struct
from urllib.parse import unquote
from zlib import crc32

import pytest

from pytest_uaef import AgentCoreAgent, BedrockAgent
from pytest_uaef.agents import exchange
from tests.agents.fakes import ARN, SESSION, run, sse

ALIAS = "arn:aws:bedrock:ap-south-1:123456789012:agent-alias/AGENT12345/ALIAS12345"
EVENTS = "application/vnd.amazon.eventstream"


@pytest.fixture
def server(fake_aws, monkeypatch):
    monkeypatch.setattr(exchange, "_FIRST_PAUSE", 0.001)
    return fake_aws


def refuse(status, code):
    return lambda call: call.reply({"message": "no"}, status, headers={"x-amzn-ErrorType": code})


def invocations(server, *answers):
    """Answer the invocations in turn, the last for ever."""
    waiting = list(answers)

    def answer(call):
        if "stopruntimesession" in call.path:
            return call.reply({})
        return (waiting.pop(0) if len(waiting) > 1 else waiting[0])(call)

    server.answer = answer


def test_what_a_runtime_is_sent(server):
    run(ARN, "a", "b")
    run(ARN, "c")
    first, second, stop, other, _ = server.requests
    assert unquote(first["path"]) == f"/runtimes/{ARN}/invocations?qualifier=DEFAULT"
    assert (first["json"], second["json"]) == ({"prompt": "a"}, {"prompt": "b"})
    assert first["headers"]["Content-Type"] == "application/json"
    assert "/eu-west-1/bedrock-agentcore/" in first["headers"]["Authorization"]
    assert "/stopruntimesession" in stop["path"]
    (session,) = {request["headers"][SESSION] for request in (first, second, stop)}
    assert 33 <= len(session) <= 100
    assert other["headers"][SESSION] != session


def test_an_endpoint_a_payload_key_and_a_token(server):
    options = {"payload_key": "input.text", "extra": {"user": 7}, "bearer_token": "oauth-token"}
    invocations(server, lambda call: call.reply({"message": call.headers["Authorization"]}, 403))
    agent = AgentCoreAgent(f"{ARN}/runtime-endpoint/prod", **options)
    assert "oauth-token" not in f"{run(agent, 'a').error} {agent}"
    request = server.requests[0]
    assert unquote(request["path"]) == f"/runtimes/{ARN}/invocations?qualifier=prod"
    assert request["json"] == {"user": 7, "input": {"text": "a"}}
    assert request["headers"]["Authorization"] == "Bearer oauth-token"


def test_a_call_that_was_turned_away_is_made_again(server):
    busy = [refuse(429, "ThrottlingException"), refuse(409, "RetryableConflictException")]
    invocations(server, *busy, lambda call: call.reply("Hi"))
    trace = run(ARN)
    assert (trace.final_answer, trace.error, len(server.sent("/invocations"))) == ("Hi", None, 3)


def test_throttling_does_not_go_on_for_ever(server):
    invocations(server, refuse(429, "ThrottlingException"))
    assert "ThrottlingException" in run(ARN).error


@pytest.mark.parametrize(
    ("answer", "words", "received"),
    [
        (refuse(500, "InternalServerException"), "InternalServerException", ""),
        (refuse(503, "ServiceUnavailable"), "ServiceUnavailable", ""),
        (refuse(424, "RuntimeClientError"), "RuntimeClientError", ""),
        (lambda call: call.hang_up(), "closed", ""),
        (lambda call: call.server.closing.wait(), "timed out", ""),
        (lambda call: call.stream(call.drip(sse("la"))), "timed out", "la"),
        (lambda call: call.stream([sse("la")], cut=True), "ProtocolError", "la"),
    ],
)
def test_a_call_that_may_have_reached_the_runtime_is_not(server, answer, words, received):
    invocations(server, answer)
    trace = run(
        AgentCoreAgent(ARN, timeout=0.4 if words == "timed out" else None), needs_calls=True
    )
    assert words in trace.error
    assert (trace.final_answer or "")[:2] == received
    assert (len(server.sent("/invocations")), len(server.sent("/stopruntimesession"))) == (1, 1)


def test_a_session_that_we_may_not_stop_fails_nothing(server):
    denied = refuse(403, "AccessDeniedException")
    server.answer = lambda call: denied(call) if "stop" in call.path else call.reply("Hi")
    assert run(ARN).error is None


def frame(name, payload, kind="event"):
    """One message of AWS's event stream encoding."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack("B", len(key)) + key.encode() + struct.pack(">BH", 7, len(text)) + text.encode()
        for key, text in fields.items()
    )
    body = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + body
    return message + struct.pack(">I", crc32(message))


def step(**part):
    return frame("trace", {"trace": {"orchestrationTrace": part}})


ACTION = {"function": "stock", "parameters": [{"name": "item", "type": "string", "value": "pen"}]}
OUTPUT = {"type": "ACTION_GROUP", "actionGroupInvocationOutput": {"text": "3"}}
USAGE = {"usage": {"inputTokens": 30, "outputTokens": 4}}
WORK = [
    step(modelInvocationOutput={"traceId": "t-0", "metadata": USAGE}),
    step(invocationInput={"traceId": "t-0", "actionGroupInvocationInput": ACTION}),
    step(observation={"traceId": "t-0", **OUTPUT}),
]
ANSWER = frame("chunk", {"bytes": "VGhyZWUu"})


def test_a_bedrock_agent(server):
    server.answer = lambda call: call.stream([*WORK, ANSWER], EVENTS)
    trace = run(ALIAS, "Pens?", "And now?")
    assert [(c.name, c.arguments) for c in trace.tool_calls] == [("stock", {"item": "pen"})] * 2
    assert (trace.final_answer, trace.input_tokens, trace.error) == ("Three.", 60, None)
    first, second = server.requests
    assert first["path"] == second["path"]
    assert first["path"].startswith("/agents/AGENT12345/agentAliases/ALIAS12345/sessions/")
    assert first["json"] == {"inputText": "Pens?", "enableTrace": True}
    assert "/ap-south-1/" in first["headers"]["Authorization"]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ([frame("throttlingException", {"message": "slow"}, "exception")], "throttlingException"),
        ([ANSWER[:20]], "no answer"),
    ],
)
def test_a_bedrock_agent_that_fails_after_a_call(server, ending, words):
    server.answer = lambda call: call.stream([*WORK, *ending], EVENTS)
    state = {"sessionAttributes": {"user": "7"}}
    trace = run(BedrockAgent("AGENT12345", "ALIAS12345", session_state=state))
    assert words in trace.error
    assert [call.name for call in trace.tool_calls] == ["stock"]
    assert [request["json"]["sessionState"] for request in server.requests] == [state]


def test_a_bedrock_agents_server_error_is_not_retried(server):
    server.answer = refuse(500, "InternalServerException")
    assert "InternalServerException" in run(ALIAS).error
    assert len(server.requests) == 1
