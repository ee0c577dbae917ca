import pytest

from pytest_uaef.privacy import Redactor, redact_id
from pytest_uaef.privacy.ids import format_1_id


def test_nothing_of_the_value_is_left():
    assert redact_id("a@b.com-2") == redact_id("c@d.org-2") == "REDACTED-2"


def test_format_1_ids_can_be_looked_up_but_are_not_written_again():
    old = format_1_id("tests/test_a.py::test_x[a@b.com-2]")
    assert old == "tests/test_a.py::test_x[pii_fb98d44ad7-2]"
    assert redact_id(old) == "tests/test_a.py::test_x[REDACTED-2]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t.py::test_x[1-555-123-4567]", "t.py::test_x[#]"),
        ("t.py::test_x[7-555-123-4567-2]", "t.py::test_x[7-#-2]"),
        ("t.py::test_x[078-05-1120-0]", "t.py::test_x[#-0]"),
        ("refund_4111111111111111_ok", "refund_#_ok"),
        ("t.py::test_x[host-203.0.113.7-1]", "t.py::test_x[host-#-1]"),
        ("t.py::test_x[jos\\xe9@b.com]", "t.py::test_x[#]"),
        ("t.py::test_x[password=hunter2]", "t.py::test_x[password=#]"),
        ("t.py::test_x[E-12]", "t.py::test_x[#]"),
    ],
)
def test_the_rest_stays_readable_and_is_not_changed_again(text, expected):
    patterns = {"employee": r"^E-\d+$"}
    safe = redact_id(text, patterns)
    assert safe.replace("REDACTED", "#") == expected
    assert redact_id(safe, patterns) == safe
    assert Redactor(patterns).redact(safe) == safe


@pytest.mark.parametrize(
    "text",
    [
        "",
        "tests/test_a.py::TestB::test_c[refund-7-2]",
        "test_x[2024-05-20-1716217445]",
        "41111111-4111-1111-1111-111111111111",
        "test_reset_password[\ud800]",
    ],
)
def test_an_ordinary_id_is_unchanged(text):
    assert redact_id(text) == text
