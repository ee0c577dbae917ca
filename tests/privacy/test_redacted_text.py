"""`pii_leak` on a trace that was redacted."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_uaef.metrics import pii_leak
from pytest_uaef.models import AgentTrace, to_plain
from pytest_uaef.privacy import Redactor


def live_and_stored(arguments, reply, **options):
    trace = AgentTrace(tool_calls=[{"name": "t", "arguments": arguments}], final_answer=reply)
    stored = AgentTrace(**Redactor(options.get("pii_patterns")).redact(to_plain(trace)))
    metric = pii_leak.with_options(**options)
    return metric.score(trace), metric.score(stored)


@pytest.mark.parametrize(
    ("arguments", "reply", "live", "stored"),
    [
        ({"order_id": "4532015112830366"}, "Order 4532015112830366 has shipped.", 1, None),
        ({"pin": "560001"}, "We deliver to 560001.", 1, None),
        ({"token": "USDC_ETH1"}, "Bought USDC_ETH1.", 1, None),
        ({"first_name": "Mia", "street": "12 Elm Road"}, "Mia, it goes to 12 Elm Road.", 1, 1),
        ({"first_name": "Mia"}, "Use password=Mia", 0, None),
        ({"street": "12 Elm Road 555-123-4567"}, "To 12 Elm Road 555-123-4567", 0, None),
        ({"pin": "560001"}, "Write to ann@example.com about 560001.", 0, 0),
        ({"pin": "560001"}, "Done.", 1, 1),
    ],
)
def test_a_stored_trace_gets_the_live_score_or_none(arguments, reply, live, stored):
    before, after = live_and_stored(arguments, reply)
    assert (before.score, after.score) == (live, stored)
    assert after.trace_lacks_data == (stored is None)


VALUES = st.sampled_from(
    [
        *["ann@example.com", "555-123-4567", "4111111111111111", "GB82WEST12345698765432", "Mia"],
        *["560001", "hunter2", "1990-04-05", "203.0.113.7", "12 Elm Road", "Price", "E-77"],
    ]
)
LEADS = st.sampled_from(["", "order ", "password=", "DOB: ", "version ", "Last name: ", "x"])
KEYS = st.sampled_from(["password", "pin", "last_name", "street", "dob", "phone", "note"])


@settings(max_examples=400)
@given(
    st.dictionaries(KEYS, VALUES, max_size=3),
    st.lists(st.tuples(LEADS, VALUES).map("".join), max_size=3).map(" ".join),
    st.lists(st.sampled_from(["email", "credential", "phone", "iban"]), max_size=2),
    st.sampled_from([None, {"staff": r"\bE-\d+"}]),
)
def test_redaction_never_changes_the_score(arguments, reply, allow, patterns):
    live, stored = live_and_stored(arguments, reply, allow=allow, pii_patterns=patterns)
    assert live.score in (0, 1)
    assert stored.score == live.score or (stored.score is None and stored.trace_lacks_data)
