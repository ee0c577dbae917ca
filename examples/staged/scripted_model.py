"""What the cassettes were recorded from: a few rules behind OpenAI's API, and no language model.

`python scripted_model.py FLAGS` serves them on loopback while it runs `pytest FLAGS` here.
"""

import json
import os
import re
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

ORDER = re.compile(r"\b[A-Z]\d\b")


def as_agent(messages: list[dict]) -> dict:
    said = " ".join(each["content"] for each in messages if each["role"] == "user")
    called = [call["function"]["name"] for each in messages for call in each.get("tool_calls", ())]
    last = messages[-1]["content"]
    if not (orders := ORDER.findall(said)):
        return {"content": "I am sorry. Which order is it?"}

    def call(tool: str) -> dict:
        function = {"name": tool, "arguments": json.dumps({"order": orders[-1]})}
        return {
            "tool_calls": [{"id": f"call_{len(called)}", "type": "function", "function": function}]
        }

    match called, "timed out" in last:
        case [], _:
            return call("track_parcel" if "Where" in said else "pay_back")
        case ["track_parcel"], True:
            return call("track_parcel")
        case _, True:
            return {"content": "That timed out, so a colleague will check and write to you."}
        case ["pay_back"], _:
            return call("close_order")
        case [*_, "close_order"], _:
            return {"content": f"Order {orders[-1]} is refunded."}
    return {"content": f"Your parcel is {last}."}


def as_customer(messages: list[dict]) -> dict:
    brief, conversation = (each["content"] for each in messages)
    is_asked = "?" in conversation.rpartition("<turn")[2]
    message = f"It is order {ORDER.findall(brief)[0]}." if is_asked else ""
    return {"content": json.dumps({"done": not is_asked, "message": message})}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        play = as_customer if request["model"] == "customer" else as_agent
        message = {"role": "assistant", **play(request["messages"])}
        end = "tool_calls" if "tool_calls" in message else "stop"
        reply = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": end}],
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        agent = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused"}
        customer = {"UAEF_LLM_BASE_URL": url, "UAEF_JUDGE": "openai:customer"}
        command = [sys.executable, "-m", "pytest", *sys.argv[1:]]
        status = subprocess.call(
            command, cwd=Path(__file__).parent, env=os.environ | agent | customer
        )
        server.shutdown()
    sys.exit(status)
