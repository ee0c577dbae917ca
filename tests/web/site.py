"""The real server on loopback, with a plain HTTP client."""

import html
import json
import re
import threading
import time
from typing import NamedTuple
from urllib.parse import urljoin

import urllib3

from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from pytest_uaef.web.server import Server
from tests.builders import exchange
from tests.report.runs import shop

CASES = "id,input,expected_output\n" + "".join(f"c{n},question {n},answer {n}\n" for n in range(3))
TRACES = {f"c{n}.json": json.dumps(exchange(f"question {n}", min(n, 1))) for n in range(3)}


class Reply(NamedTuple):
    status: int
    url: str
    headers: object
    body: str

    @property
    def text(self):
        """What a reader sees, on one line."""
        main = self.body.partition("<main>")[2].partition("</main>")[0] or self.body
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", main.replace("<wbr>", ""))).split())

    def links(self, pattern):
        """The addresses of the links whose text matches, by that text."""
        found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', self.body)
        return {
            t: urljoin(self.url, html.unescape(a)) for a, t in found if re.fullmatch(pattern, t)
        }


class Site:
    def __init__(self, **given):
        settings = load_settings(given)
        self.store, self._server = open_store(settings), Server(settings, given)
        self.url = self._server.url
        threading.Thread(target=self._server.serve, daemon=True).start()

    def close(self):
        self._server.stop()

    def shop(self, name, framework=None, datasets=(), **keywords):
        run = shop(name=name, **keywords)
        run.agent_design.framework, run.datasets = framework, list(datasets)
        self.store.put(run, name)
        return run

    def get(self, path="", **headers):
        return self._send("GET", path, headers)

    def post(self, path, fields=(), **headers):
        body, kind = urllib3.encode_multipart_formdata(fields)
        return self._send("POST", path, {"Content_Type": kind} | headers, body)

    def _send(self, method, path, headers, body=None):
        url = urljoin(self.url, path)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        got = urllib3.request(
            method, url, body=body, headers=headers, redirect=False, retries=False, timeout=60
        )
        if where := got.get_redirect_location():
            return self.get(urljoin(url, where))
        return Reply(got.status, url, got.headers, got.data.decode())

    def start(self, dataset=CASES, traces=TRACES, name="cases.csv", **fields):
        files = [("dataset", (name, dataset))] if dataset else []
        files += [("traces", item) for item in traces.items()]
        return self.post("score", [*files, *({"metric": "exact_match"} | fields).items()])

    def awaited(self, reply):
        for _ in range(2000):
            if 'id="progress"' not in reply.body:
                return reply
            time.sleep(0.01)
            reply = self.get(reply.url)
        raise TimeoutError(reply.text)

    def score(self, *arguments, **fields):
        return self.awaited(self.start(*arguments, **fields))
