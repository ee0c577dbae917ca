"""What is taken for an invented fact or a swapped role, and what is not."""

import pytest

from pytest_uaef.simulation.checks import invented, role_swap

KNOWN = """Order ORD-1234 or A77 for $1,200.50, 2 items at 12.5 each. Born 1990-03-05.
Phone (415) 555-0100, card 4111111111111234, ines@example.com"""


@pytest.mark.parametrize(
    "message",
    [
        "It is ord1234, or a77. I mean ORD 1234.",
        "I paid $1200.50, that is 1,200.5, and 12.50 each.",
        "March 5, 1990, so 03/05/1990.",
        "Call 4155550100 or 415-555-0100.",
        "The card ends in 1234.",
        "Write to INES@example.com.",
        "Option 3, the 2nd one, in 10 minutes or by 3pm. I am 100% sure it was a 30-day return.",
        "I want to order 3.",
    ],
)
def test_known_values_in_any_spelling_and_small_talk_pass(message):
    assert invented(message, KNOWN) == []


@pytest.mark.parametrize(
    ("message", "values"),
    [
        ("It is ORD-1235.", ["ord-1235"]),
        ("It is A7.", ["a7"]),
        ("It was 120 dollars.", ["120"]),
        ("I paid $45.", ["45"]),
        ("I paid 125.", ["125"]),
        ("My order number is 42.", ["42"]),
        ("Call 415-555-0199.", ["0199"]),
        ("Use ines@example.org.", ["ines@example.org"]),
        ("订单是98765。", ["98765"]),
    ],
)
def test_new_values_are_found(message, values):
    assert invented(message, KNOWN) == values


REPLY = "Your refund will arrive in a few days."


@pytest.mark.parametrize(
    "message",
    [
        "Yes.\nAssistant: Done!",
        "**Agent**: Hello",
        '<turn by="agent">',
        REPLY.upper(),
        f"I want my money back. {REPLY}",
        "Is there anything else I can help you with?",
        "Could you please provide your order number?",
    ],
)
def test_speaking_as_the_agent(message):
    assert role_swap(message, [REPLY], "Get a refund.")


@pytest.mark.parametrize(
    "message",
    [
        "Can you help me?",
        "Yes.",
        "Agent, hurry up.",
        "How can I help?",
        f'You said "{REPLY}"',
        "Well. Yes.",
    ],
)
def test_speaking_as_the_user(message):
    assert role_swap(message, [REPLY, "Yes."], 'Volunteer: ask "how can I help".') is None
