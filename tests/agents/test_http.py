"""An agent behind a URL."""

import gzip
import threading
from contextlib import suppress

import pytest

from pytest_uaef import HttpAgent
from pytest_uaef._util import http, urls
from tests.agents.fakes import SESSION, Server, answers, run, side_by_side, sse
from tests.builders import exchange


def test_uaefs_contract(server):
    server.answer = lambda call: call.reply({"response": call.json["query"].upper()})
    trace = run(f"{server.url}/chat?v=2", "où", "b")
    run(f"{server.url}/chat?v=2", "c")
    first, second, other = (request["json"] for request in server.requests)
    assert answers(trace) == ["OÙ", "B"]
    assert first == {"query": "où", "session_id": trace.session_id, "turn_id": 1}
    assert second == {"query": "b", "session_id": trace.session_id, "turn_id": 2}
    assert other["session_id"] != trace.session_id
    assert {request["path"] for request in server.requests} == {"/chat?v=2"}


def test_agentcores_contract(server):
    trace = run(f"{server.url}/invocations", "a")
    (request,) = server.requests
    assert (request["json"]["prompt"], request["headers"][SESSION]) == ("a", trace.session_id)


def test_a_field_map_and_headers(server):
    fields = {"query": "input.text", "session_id": None, "turn_id": None, "history": "before"}
    headers = {"x-key": "k", "content-type": "application/vnd.shop+json"}
    url = f"{server.url}/invocations"
    run(
        HttpAgent(url, field_map=fields, headers=headers, extra={"input": {"lang": "fr"}}), "a", "b"
    )
    before = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "Hi"}]
    request = server.requests[1]
    assert request["json"] == {"input": {"lang": "fr", "text": "b"}, "before": before}
    assert request["headers"]["X-Key"] == "k"
    assert request["headers"].get_all("Content-Type") == ["application/vnd.shop+json"]


def test_the_input_as_the_whole_body(server):
    run(HttpAgent(server.url, field_map={"query": None, "session_id": None}), {"sku": 7})
    assert server.requests[0]["json"] == {"sku": 7, "turn_id": 1}


@pytest.mark.parametrize(
    "answer",
    [
        lambda call: call.reply("Zürich"),
        lambda call: call.reply("Zürich".encode(), kind="text/plain"),
        lambda call: call.reply('\ufeff{"answer": "Zürich"}'.encode(), kind="text/plain"),
        lambda call: call.reply(
            gzip.compress(b'"Z\\u00fcrich"'), headers={"Content-Encoding": "gzip"}
        ),
        lambda call: call.stream(bytes([byte]) for byte in sse("Zü", "rich")),
        lambda call: call.stream([b": ping\r\n\r\n", sse("Zürich").replace(b"\n", b"\r\n")]),
        lambda call: call.stream([sse("Zürich"), b"data: [DONE]"]),
        lambda call: call.stream([b'"Z\\u00fc"\n', b'"rich"\n'], "application/x-ndjson"),
    ],
)
def test_kinds_of_reply(server, answer):
    server.answer = answer
    trace = run(server.url)
    assert (trace.final_answer, trace.error) == ("Zürich", None)


def cut_short(call):
    call.start(200, {"Content-Type": "application/json", "Content-Length": 100})
    call.wfile.write(b'"whole by itself"')
    call.hang_up()


def cut_with_no_length(call):
    call.start(200, {"Content-Type": "text/event-stream"})
    call.wfile.write(sse("So far") + b'data: "and th')
    call.hang_up()


def dripped_headers(call):
    call.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
    for piece in call.drip(b"."):
        call.wfile.write(piece)


BROKE = {"error": "no model", "error_type": "KeyError", "message": "An error occurred"}


@pytest.mark.parametrize(
    ("answer", "words", "received"),
    [
        (lambda call: call.reply({"error": "no model"}, 500), 'HTTP 500 {"error": "no model"}', ""),
        (lambda call: call.reply("slow down", 429), "HTTP 429", ""),
        (lambda call: call.reply("", 307, headers={"Location": "/new"}), "redirect to /new", ""),
        (lambda call: call.hang_up(), "closed connection", ""),
        (lambda call: call.reply(b""), "empty", ""),
        (lambda call: call.reply(b'{"answer": '), "not valid JSON", ""),
        (lambda call: call.reply(b"[" * 100_000), "not valid JSON", ""),
        (lambda call: call.reply(b"<html>Sign in", kind="text/html"), "web page", ""),
        (lambda call: call.reply({"error": "no model"}), "no model", ""),
        (lambda call: call.stream([sse("So far", BROKE)]), "no model", "So far"),
        (lambda call: call.stream([sse("So far"), b"event: error\ndata: oh\n\n"]), "oh", "So far"),
        (lambda call: call.stream([sse("So far")], cut=True), "ProtocolError", "So far"),
        (cut_with_no_length, "cut in the middle", "So far"),
        (cut_short, "IncompleteRead", "whole by itself"),
    ],
)
def test_a_failure_is_recorded_and_never_sent_again(server, answer, words, received):
    server.answer = answer
    trace = run(server.url, "first", "second")
    assert words in trace.error
    assert [m.content for m in trace.messages if m.content] == ["first", *filter(None, [received])]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "received"),
    [
        (lambda call: call.server.closing.wait(), ""),
        (dripped_headers, ""),
        (lambda call: call.stream(call.drip(b" "), "application/json"), ""),
        (lambda call: call.stream(call.drip(sse("la"))), "la"),
    ],
)
def test_the_deadline_covers_the_whole_call(server, answer, received):
    server.answer = answer
    trace = run(HttpAgent(server.url, timeout=0.3))
    assert trace.error.endswith("timed out after 0.3 s")
    assert (trace.final_answer or "")[:2] == received
    assert len(server.requests) == 1


def test_earlier_turns_outlive_a_failure(server):
    server.answer = lambda call: (
        call.reply(exchange("a", 0)) if call.json["turn_id"] == 1 else call.hang_up()
    )
    trace = run(server.url, "a", "b", "c")
    assert (answers(trace), len(trace.tool_calls)) == (["answer 0", None], 1)
    assert trace.error
    assert len(server.requests) == 2


def test_a_server_that_is_down():
    stopped = Server()
    stopped.close()
    assert "refused" in run(stopped.url).error


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_limit(server, monkeypatch, packed):
    monkeypatch.setattr("pytest_uaef.agents.exchange.MAX_REPLY_BYTES", 1_000_000)
    body, headers = b"a" * 3_000_000, {"Content-Encoding": "gzip"} if packed else {}
    server.answer = lambda call: call.reply(
        gzip.compress(body) if packed else body, headers=headers
    )
    trace = run(server.url)
    assert ("over 1 MB" in trace.error, trace.final_answer) == (True, None)


@pytest.mark.parametrize("status", [401, 200])
def test_no_credential_reaches_an_error(server, status):
    server.answer = lambda call: call.reply({"error": f"{call.path} {call.headers}"}, status)
    url = server.url.replace("//", "//me:pass%2Fword1@") + "/?key=query-secret"
    agent = HttpAgent(url, headers={"X-Key": "Bearer header-secret"})
    text = f"{run(agent).error} {agent}"
    login = server.requests[0]["headers"]["Authorization"]
    assert login == urls.basic("me", "pass/word1")
    assert "X-Key" in text
    for secret in ("word1", "query-secret", "header-secret", login.split()[1]):
        assert secret not in text


def test_forty_calls_are_in_flight_at_once_and_their_connections_are_used_again(
    server, monkeypatch
):
    monkeypatch.setattr("pytest_uaef.agents.exchange._http.max_idle", 60)
    together = threading.Barrier(40)
    server.answer = lambda call: (together.wait(20), call.reply(call.json["query"]))
    conversations = [[f"{n}a", f"{n}b"] for n in range(40)]
    assert list(map(answers, side_by_side(server.url, conversations))) == conversations
    assert len({request["port"] for request in server.requests}) == 40


def test_a_connection_that_the_server_may_be_closing_is_not_used(server, monkeypatch):
    monkeypatch.setattr("pytest_uaef.agents.exchange._http.max_idle", 0)
    run(server.url, "a", "b")
    assert len({request["port"] for request in server.requests}) == 2


def test_a_connection_that_the_server_closed_costs_no_call(server):
    closed = threading.Event()

    def answer(call):
        call.reply("Hi")
        call.hang_up()
        with suppress(OSError):
            call.connection.shutdown(2)
        closed.set()

    server.answer = answer
    run(server.url)
    closed.wait()
    assert (run(server.url).error, len(server.requests)) == (None, 2)


def test_the_environments_proxy_is_used(server, monkeypatch):
    agent = Server()
    monkeypatch.setattr(http, "_LOOPBACK", ())
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//me:pw@"))
    assert run(f"{agent.url}/chat").final_answer == "Hi"
    agent.close()
    (request,) = server.requests
    assert request["path"] == f"{agent.url}/chat"
    assert request["headers"]["Proxy-Authorization"] == urls.basic("me", "pw")
