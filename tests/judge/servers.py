"""Stand-ins on loopback for Bedrock's Converse API and for an OpenAI-compatible server.

    with ConverseServer(delay=0.2) as server:
        server.become_the_judge(monkeypatch)

By default each request gets a valid verdict of `level`. `script` lists the next answers, and
`respond`, a function of the `Call`, gives those after it. An answer is a level, the model's text,
a dict that overrides fields of the verdict, an `Http`, or None for the default.
"""

import html
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECTION = re.compile(r'<section name=("[^"]*")>\n(.*?)\n</section>', re.DOTALL)


@dataclass
class Http:
    """A whole response. The status 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    path: str
    headers: object
    body: dict
    system: str
    prompt: str
    port: int

    def quote(self):
        quotable = self.system.rpartition("these sections:")[2]
        texts = [text for name, text in SECTION.findall(self.prompt) if name in quotable]
        lines = [line for text in texts for line in text.splitlines() if line.strip()]
        return html.unescape(lines[0]) if lines else ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = self.server.texts(body)
        call = Call(self.path, self.headers, body, *texts, self.client_address[1])
        response = self.server.answer(call)
        if not response.status:
            self.close_connection = True
            return
        data = response.body if isinstance(response.body, str) else json.dumps(response.body)
        self.send_response(response.status)
        for name, value in {"Content-Length": len(data.encode()), **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data.encode())

    def handle(self):
        with suppress(ConnectionError):  # The client gave up.
            super().handle()

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, delay=0, level=4):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.delay, self.level = delay, level
        self.tokens = (1000, 100)
        self.script, self.respond = [], lambda call: None
        self.calls, self.most_in_flight = [], 0
        self.stopped = threading.Event()
        self._in_flight, self._lock = 0, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def become_the_judge(self, monkeypatch):
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def answer(self, call):
        with self._lock:
            self.calls.append(call)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            scripted = self.script[:1]
            del self.script[:1]
        self.stopped.wait(self.delay)
        answer = scripted[0] if scripted else self.respond(call)
        with self._lock:
            self._in_flight -= 1
        if isinstance(answer, Http):
            return answer
        if not isinstance(answer, str):
            fields = answer if isinstance(answer, dict) else {"score": answer or self.level}
            verdict = {"evidence_quote": call.quote(), "reasoning": "It fits.", "score": self.level}
            answer = verdict | fields
        return self.success(call, answer)


class ConverseServer(_Server):
    spec = "bedrock:us.anthropic.claude-sonnet-4-6"

    @property
    def environment(self):
        return {"UAEF_JUDGE": self.spec, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url}

    def texts(self, body):
        system = "".join(block["text"] for block in body.get("system", []))
        return system, body["messages"][0]["content"][0]["text"]

    def success(self, call, answer):
        if isinstance(answer, dict) and "toolConfig" in call.body:
            name = call.body["toolConfig"]["tools"][0]["toolSpec"]["name"]
            use = {"toolUseId": "1", "name": name, "input": answer}
            return self.blocks([{"toolUse": use}], "tool_use")
        return self.blocks([{"text": answer if isinstance(answer, str) else json.dumps(answer)}])

    def blocks(self, blocks, stop="end_turn"):
        usage = {"inputTokens": self.tokens[0], "outputTokens": self.tokens[1]}
        output = {"message": {"role": "assistant", "content": blocks}}
        return Http(200, {"output": output, "stopReason": stop, "usage": usage})

    def cut_off(self, text):
        return self.blocks([{"text": text}], "max_tokens")

    def error(self, status, message, headers=None):
        kinds = {400: "Validation", 403: "AccessDenied", 429: "Throttling"}
        kind = {"x-amzn-ErrorType": f"{kinds.get(status, 'InternalServer')}Exception"}
        return Http(status, {"message": message}, kind | (headers or {}))


class OpenAiServer(_Server):
    spec = "openai:gpt-4o-mini"

    @property
    def environment(self):
        return {"UAEF_JUDGE": self.spec, "UAEF_LLM_BASE_URL": f"{self.url}/v1"}

    def texts(self, body):
        by_role = {message["role"]: message["content"] for message in body["messages"]}
        return by_role.get("system", ""), by_role["user"]

    def success(self, call, answer, stop="stop"):
        text = answer if isinstance(answer, str) else json.dumps(answer)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": stop}
        usage = {"prompt_tokens": self.tokens[0], "completion_tokens": self.tokens[1]}
        return Http(200, {"choices": [choice], "usage": usage})

    def cut_off(self, text):
        return self.success(None, text, "length")

    def error(self, status, message, headers=None):
        return Http(status, {"error": {"message": message}}, headers or {})
