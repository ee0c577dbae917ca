"""One model on loopback that speaks the APIs of OpenAI, Anthropic, Google and Bedrock.

`reply` is a function of the request's JSON text. It gives text, a tool call as (name, arguments),
an HTTP status, or "overloaded" for an error in mid-stream. Streams come three characters at a time.
"""

import json
import threading
import time
from base64 import b64encode
from binascii import crc32
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

TOKENS_IN, TOKENS_OUT = 11, 7


def _pieces(text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def _sse(events, named=False):
    lines = (
        (f"event: {e['type']}\n" if named else "")
        + f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n"
        for e in events
    )
    return "text/event-stream", "".join(lines).encode()


def _aws(events):
    def frame(name, data):
        pairs = [(":message-type", "event"), (":event-type", name)]
        head = b"".join(bytes([len(k), *k.encode(), 7, 0, len(v), *v.encode()]) for k, v in pairs)
        body = json.dumps(data | {"p": "abcdef"}).encode()
        start = (16 + len(head) + len(body)).to_bytes(4) + len(head).to_bytes(4)
        whole = start + crc32(start).to_bytes(4) + head + body
        return whole + crc32(whole).to_bytes(4)

    return "application/vnd.amazon.eventstream", b"".join(frame(*each) for each in events)


def _json(body):
    return "application/json", json.dumps(body).encode()


def chat(text, call, stream):
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": 18}
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1700000000, "model": "gpt-4o-mini"}
    stop, message = "tool_calls" if call else "stop", {"role": "assistant", "content": text}
    tool = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function"}
    if not stream:
        if call:
            function = {"name": call, "arguments": text}
            message |= {"content": None, "tool_calls": [tool | {"function": function}]}
        choice = {"index": 0, "message": message, "finish_reason": stop}
        return _json(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    if call:
        deltas[1:] = [
            {"tool_calls": [tool | {"function": {"name": call, "arguments": ""}}]},
            *({"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in _pieces(text)),
        ]
    head["object"] = "chat.completion.chunk"
    choices = [*({"delta": each} for each in deltas), {"delta": {}, "finish_reason": stop}]
    events = [head | {"choices": [{"index": 0, **each}]} for each in choices]
    return _sse([*events, head | {"choices": [], "usage": usage}, "[DONE]"])


def responses(text, call, stream):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [part]}
    if call:
        item = {"type": "function_call", "call_id": uuid4().hex, "name": call, "arguments": text}
    item |= {"id": f"item_{uuid4().hex}", "status": "completed"}
    usage = {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "total_tokens": 18,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    body = {"id": f"resp_{uuid4().hex}", "object": "response", "created_at": 1700000000}
    body |= {"model": "gpt-4o-mini", "status": "completed", "error": None, "usage": usage}
    if not stream:
        return _json(body | {"output": [item]})
    kind, key = ("function_call_arguments", "arguments") if call else ("output_text", "text")
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": body | {"output": []}},
        *({"type": f"response.{kind}.delta", "delta": p, **place} for p in _pieces(text)),
        {"type": f"response.{kind}.done", key: text, **place},
        {"type": "response.completed", "response": body | {"output": [item]}},
    ]
    return _sse([each | {"sequence_number": n} for n, each in enumerate(events)], named=True)


def _anthropic_events(text, call):
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    block, stop = {"type": "text", "text": text}, "tool_use" if call else "end_turn"
    if call:
        block = {"type": "tool_use", "id": uuid4().hex, "name": call, "input": json.loads(text)}
    body = {"id": uuid4().hex, "type": "message", "role": "assistant", "model": "claude"}
    body |= {"content": [block], "stop_reason": stop, "usage": usage}
    kind, key = ("input_json_delta", "partial_json") if call else ("text_delta", "text")
    empty = block | ({"input": {}} if call else {"text": ""})
    deltas = ({"type": kind, key: piece} for piece in _pieces(text))
    return body, [
        {"type": "message_start", "message": body | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": each} for each in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def anthropic(text, call, stream):
    body, events = _anthropic_events(text, call)
    if text == "overloaded":
        events[2:] = [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]
    return _sse(events, named=True) if stream else _json(body)


def invoke(text, call, stream):
    body, events = _anthropic_events(text, call)
    chunks = (("chunk", {"bytes": b64encode(json.dumps(e).encode()).decode()}) for e in events)
    return _aws(chunks) if stream else _json(body)


def google(text, call, stream):
    def body(part):
        usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
        candidate = {"content": {"role": "model", "parts": [part]}}
        return {"candidates": [candidate], "usageMetadata": usage}

    whole = {"functionCall": {"name": call, "args": json.loads(text)}} if call else {"text": text}
    parts = [whole] if call else [{"text": piece} for piece in _pieces(text)]
    return _sse(map(body, parts)) if stream else _json(body(whole))


def converse(text, call, stream):
    usage = {"inputTokens": TOKENS_IN, "outputTokens": TOKENS_OUT, "totalTokens": 18}
    spent = {"usage": usage, "metrics": {"latencyMs": 40}}
    use, stop = {"toolUseId": uuid4().hex, "name": call}, "tool_use" if call else "end_turn"
    if not stream:
        block = {"toolUse": use | {"input": json.loads(text)}} if call else {"text": text}
        message = {"role": "assistant", "content": [block]}
        return _json({"output": {"message": message}, "stopReason": stop, **spent})
    at = {"contentBlockIndex": 0}
    deltas = ({"toolUse": {"input": p}} if call else {"text": p} for p in _pieces(text))
    return _aws(
        [
            ("messageStart", {"role": "assistant"}),
            *([("contentBlockStart", at | {"start": {"toolUse": use}})] if call else []),
            *(("contentBlockDelta", at | {"delta": each}) for each in deltas),
            ("contentBlockStop", at),
            ("messageStop", {"stopReason": stop}),
            ("metadata", spent),
        ]
    )


def embeddings(*_):
    vector = {"object": "embedding", "index": 0, "embedding": [0.25, 0.5]}
    return _json({"object": "list", "model": "small", "data": [vector]})


APIS = {
    "completions": chat,
    "responses": responses,
    "messages": anthropic,
    "enerateContent": google,
    "converse": converse,
    "invoke": invoke,
    "embeddings": embeddings,
    "": lambda *_: _json({"ok": True}),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        reply, status = self.server.reply(request), 200
        if isinstance(reply, int):
            status, (kind, data) = reply, _json({"error": {"message": "No."}})
        else:
            call, text = (
                (None, reply) if isinstance(reply, str) else (reply[0], json.dumps(reply[1]))
            )
            stream = "stream" in self.path or json.loads(request).get("stream")
            api = next(api for word, api in APIS.items() if word in self.path)
            kind, data = api(text, call, stream)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(data))
        self.send_header("Set-Cookie", "visitor=header-of-the-response")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.delay, self.reply = [], 0, lambda request: "Done."
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def taken(self):
        """The requests since the last call of this."""
        taken, self.requests = self.requests, []
        return taken
