"""Conversations as an application would log them, and a monitor to follow them."""

import json
import os
import time
from uuid import uuid4

from pytest_uaef import load_run, metric
from pytest_uaef.monitoring.alerts import AlertRule
from pytest_uaef.monitoring.buffer import Timeouts
from pytest_uaef.monitoring.cloudwatch import Publisher
from pytest_uaef.monitoring.monitor import Monitor, MonitorConfig
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.session.setup import make_scorer
from pytest_uaef.settings import load_settings

SETTLE, LATE = 60, 900


def turn(question, *, fails=False):
    call = {"name": "stock", "arguments": {"sku": "MUG"}, "id": "1"}
    call |= {"error": "no such shelf"} if fails else {"result": 7}
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "assistant", "content": f"About {question}: 7."},
    ]


def record(session, *questions, fails=False, **fields):
    messages = [m for question in questions or ["mugs"] for m in turn(question, fails=fails)]
    answer = messages[-1]["content"]
    return {"session_id": session, "messages": messages, "final_answer": answer, **fields}


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def request(session, question, at=None, resource=None):
    """One request as ADOT writes it: its spans, the outermost last, and their content."""
    trace, start = uuid4().hex, int((at or time.time()) * 1e9)
    spans, logs = [], []
    for span_id, parent, operation in (
        ("b" * 16, "a" * 16, "chat"),
        ("a" * 16, None, "invoke_agent"),
    ):
        ids = {"traceId": trace, "spanId": span_id}
        attributes = {"gen_ai.operation.name": operation, "session.id": session}
        times = {"startTimeUnixNano": start, "endTimeUnixNano": start + 10**6}
        about = {"resource": {"attributes": resource or {}}, "parentSpanId": parent}
        spans.append(ids | times | about | {"name": operation, "attributes": attributes})
        said = {"input": ("user", question), "output": ("assistant", f"About {question}: 7.")}
        body = {k: {"messages": [{"role": r, "content": text}]} for k, (r, text) in said.items()}
        logs.append(ids | {"timeUnixNano": start, "body": body})
    return spans, logs


def unified(session, question, at=None, resource=None):
    """The same, with the content on the spans."""
    spans, _ = request(session, question, at, resource)
    said = {"input": ("user", question), "output": ("assistant", f"About {question}: 7.")}
    content = {
        f"gen_ai.{side}.messages": json.dumps(
            [{"role": role, "parts": [{"type": "text", "content": text}]}]
        )
        for side, (role, text) in said.items()
    }
    return [span | {"attributes": span["attributes"] | content} for span in spans]


class Watch:
    """Each poll is made by a new monitor, as after a restart. The clock is the test's."""

    judge = None

    def __init__(self, source, *, floors=None, rule=None, rate=1, cloudwatch=None, **settings):
        answered = metric(name="answered")(lambda trace: trace.final_answer is not None)
        self.source, self.now, self.said = source, int(time.time()), []
        self.scorer = StagedScorer(
            make_scorer(load_settings(settings), [answered, "tool_success"], floors, settings)
        )
        self.plan = MonitorConfig(Timeouts(SETTLE, LATE), rate, rule or AlertRule())
        self.publisher = cloudwatch and Publisher(cloudwatch, self.scorer.settings)

    def poll(self, after=SETTLE + 1):
        self.now += after
        say = lambda line: self.said.append(line.text)  # noqa: E731
        monitor = Monitor(self.source, self.scorer, self.judge, self.publisher, self.plan, say)
        return monitor.poll(self.now)

    def write(self, path, text, mode="a"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode + "b") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        os.utime(path, (self.now, self.now))

    def run(self):
        return load_run("production", self.scorer.settings.store)

    def questions(self):
        """What each stored evaluation was asked."""
        results = self.run().results
        return sorted([m.content for m in r.trace.messages if m.role == "user"] for r in results)

    def state(self):
        (path,) = (self.scorer.settings.folder / "monitor").glob("*.json")
        return path.read_text()
