"""Servers on loopback, and short ways to run a case."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pytest_uaef import Case
from pytest_uaef.agents import as_agent, run_case

ARN = "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/shop-AbCdE12345"
SESSION = "X-Amzn-Bedrock-AgentCore-Runtime-Session-Id"


def run(spec, *inputs, **options):
    turns = [Case(input=sent) for sent in inputs or ["Hello"]]
    return run_case(as_agent(spec), Case(turns=turns) if len(turns) > 1 else turns[0], **options)


def side_by_side(spec, conversations):
    with ThreadPoolExecutor(len(conversations)) as pool:
        return list(pool.map(lambda inputs: run(spec, *inputs), conversations))


def answers(trace):
    return [turn.final_answer for turn in trace.turns]


def sse(*events):
    return b"".join(f"data: {json.dumps(each, ensure_ascii=False)}\n\n".encode() for each in events)


class Call(BaseHTTPRequestHandler):
    """One request, with the means to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.json = json.loads(body) if body else None
        seen = {"path": self.path, "headers": self.headers, "json": self.json}
        self.server.requests.append(seen | {"port": self.client_address[1]})
        with suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, kind="application/json", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.start(status, {"Content-Type": kind, "Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def stream(self, chunks, kind="text/event-stream", *, cut=False):
        self.start(200, {"Content-Type": kind, "Transfer-Encoding": "chunked"})
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if cut:
            self.hang_up()
        else:
            self.wfile.write(b"0\r\n\r\n")

    def hang_up(self):
        self.close_connection = True

    def drip(self, piece):
        """The piece again and again, until the test ends."""
        while not self.server.closing.wait(0.01):
            yield piece


class Server(ThreadingHTTPServer):
    """Set `answer` to a function of a `Call`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Call)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def reset(self):
        self.requests, self.answer = [], lambda call: call.reply("Hi")

    def sent(self, part):
        return [request for request in self.requests if part in request["path"]]

    def handle_error(self, *_):
        """A client that hangs up is what several tests are about."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
