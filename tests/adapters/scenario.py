"""One scenario for every framework: two calls at once, one of which fails, then a third."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.adapters.scripted import Reply

QUESTION = "Do you have the pen and the ink?"
ANSWER = "We have 3 pens and 3 bottles of ink."
SCRIPT = [
    Reply("Checking.", [("stock", {"item": "pen"}), ("stock", {"item": "inc"})], 100, 20),
    Reply("", [("stock", {"item": "ink"})], 150, 10),
    Reply(ANSWER, [], 200, 15),
]
# At gpt-4o-mini's $0.15 and $0.60 a million.
COST = (450 * 0.15 + 45 * 0.60) / 1e6


def stock(item: str) -> str:
    """How many of an item are left."""
    if item == "inc":
        raise ValueError("no such item")
    return f"3 of {item}"


def span_recorder():
    """A tracer provider, and the exporter in which its spans gather."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def said_by(trace, role):
    return [message.content for message in trace.messages if message.role == role]


def handoffs(trace):
    return [(handoff.from_agent, handoff.to_agent) for handoff in trace.handoffs]


def assert_is_the_scenario(trace):
    assert [(call.name, call.arguments) for call in trace.tool_calls] == [
        ("stock", {"item": item}) for item in ("pen", "inc", "ink")
    ]
    assert [call.result for call in trace.tool_calls] == ["3 of pen", None, "3 of ink"]
    assert [call.error is not None for call in trace.tool_calls] == [False, True, False]
    assert trace.final_answer == ANSWER
    assert said_by(trace, "assistant") == ["Checking.", "", ANSWER]
    assert said_by(trace, "user") in ([], [QUESTION])
    assert (trace.input_tokens, trace.output_tokens, trace.error) == (450, 45, None)
