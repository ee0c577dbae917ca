import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import assert_no_pii
from pytest_uaef.models import AgentTrace, EvaluationResult, MetricScore, to_plain
from pytest_uaef.privacy import Redactor, find_pii


def redact(plain):
    return Redactor().redact(plain)


LABELLED = [
    *[{"first_name": "Mia", "last_name": "Li"}, {"firstName": "Mia", "surname": "Li"}],
    *[{"full_name": "Mia Li"}, {"customer_name": "Dr. Mia Li"}, {"cardholder": "MIA LI"}],
    *[{"name": {"first": "Mia", "last": "Li"}}, {"name": [{"given": ["Mia"], "family": "Li"}]}],
    *[{"passengers": [{"name": "Mia"}, {"name": "Li"}]}, {"user": {"name": "Mia Li"}}],
    *[{"name": "Full name", "value": "Mia Li"}, [["first_name", "Mia"], ["last_name", "Li"]]],
    *["<name><first>Mia</first><last>Li</last></name>", "<FullName>Mia Li</FullName>"],
    *["**Passenger Name:** Mia Li\nSeat: 4", 'book(first_name="Mia", last_name="Li")'],
    *["first_name: mia\nlast_name: li", "My first name is Mia and my last name is Li."],
]


@pytest.mark.parametrize("form", [lambda data: data, json.dumps, repr])
@pytest.mark.parametrize("data", LABELLED)
def test_a_labelled_name_is_replaced_word_by_word_wherever_it_stands(data, form):
    reply, stored = redact(["Thanks, Mia Li. Li's flight is listed.", form(data)])
    assert reply == "Thanks, [NAME_1] [NAME_2]. [NAME_2]'s flight is listed."
    assert str(stored).count("[NAME_") == 2


@pytest.mark.parametrize("form", [lambda data: data, json.dumps])
def test_a_role_labels_a_first_and_last_name(form):
    data = form({"customer": "Mia Li", "guest": "Yes", "passengers": ["two adults"]})
    assert str(redact(data)) == str(data).replace("Mia Li", "[NAME_1] [NAME_2]")


@pytest.mark.parametrize("form", [lambda data: data, json.dumps, repr])
def test_a_bare_name_is_a_persons_next_to_an_email_address(form):
    data = form({"name": "Mia Li", "email": "a@example.com"})
    assert redact(data) == form({"name": "[NAME_1] [NAME_2]", "email": "[EMAIL_1]"})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Mia Li", "Mia, MIA or mia", "[NAME_1], [NAME_2] or [NAME_3]"),
        ("Mia Li", "mia_li_36 li_ion Miami", "[NAME_1]_[NAME_2]_36 li_ion Miami"),
        ("Will May", "Will you fly on May 20? It may, or will.", None),
        ("Will May", "Hi Will, is it will may?", "Hi [NAME_1], is it [NAME_2] [NAME_3]?"),
        ("Ann J. O'Brien", "Gate J for O'Brien", "Gate J for [NAME_1]"),
        ("İpek Núñez", "İ é NÚÑEZ", "İ é [NAME_1]"),
        ("Mia Okafor", "_Okafor_, __Hi Okafor__, x_mia", "_[NAME_1]_, __Hi [NAME_1]__, x_mia"),
        ("Mark Jones", "The Joneses get marks. Markus?", "The [NAME_1]es get marks. Markus?"),
        ("Jo Doe", "Does it suit the Does?", "Does it suit the [NAME_1]s?"),
        ("Ann Okafor", "?u=Mr%20Okafor&v=x%2COkafor", "?u=Mr%20[NAME_1]&v=x%2C[NAME_1]"),
        ("Émile O'Neil", "?a=%C3%89mile&b=O%27Neil", "?a=[NAME_1]&b=[NAME_2]"),
        ("王伟", "请联系王伟。", "请联系[NAME_1]。"),
    ],
)
def test_case_and_ordinary_words(name, text, expected):
    assert redact([text, {"full_name": name}])[0] == (expected or text)


@pytest.mark.parametrize("form", [lambda data: data, json.dumps, repr])
@pytest.mark.parametrize(
    "data",
    [
        *[
            {"address1": "12 Elm Road"},
            {"street": "12 Elm Road"},
            {"address_line_2": "12 Elm Road"},
        ],
        *[{"shipping_address": "12 Elm Road, Leeds"}, {"address": {"line1": "12 Elm Road"}}],
        *["Address: 12 Elm Road, Leeds\nSeat: 4", "<Street>12 Elm Road</Street>"],
    ],
)
def test_a_labelled_address_is_replaced_wherever_it_stands(data, form):
    reply, stored = redact(["To 12 ELM ROAD, not 112 Elm Road.", form(data)])
    assert reply == "To [ADDRESS_1], not 112 Elm Road."
    assert "Elm" not in str(stored)


@pytest.mark.parametrize("street", ["12+Elm+Road", "12%20elm%20road", "12+Elm+Road%2C+Leeds"])
def test_a_labelled_address_is_replaced_in_a_url(street):
    url, _ = redact([f"/map?q=to%3A{street}&z=1", {"address": "12 Elm Road, Leeds"}])
    assert url == "/map?q=to%3A[ADDRESS_1]&z=1"


@pytest.mark.parametrize("form", [lambda data: data, json.dumps])
def test_dynamodbs_types_pass_a_label_on(form):
    def item(*values):
        last, first, dob, pin, street, phone = values
        return {
            "last_name": {"S": last},
            "name": {"M": {"first": {"S": first}}},
            "dob": {"S": dob},
            "pin": {"N": pin},
            "address_lines": {"L": [{"S": street}]},
            "phones": {"SS": [phone]},
            "seat": {"S": "12A"},
        }

    real = item("Li", "Mia", "1990-04-05", "4821", "12 Elm Road", "5550142")
    kinds = "NAME_1", "NAME_2", "DATE_OF_BIRTH_1", "CREDENTIAL_1", "ADDRESS_1", "PHONE_1"
    assert redact(form(real)) == form(item(*(f"[{kind}]" for kind in kinds)))
    assert "Li" not in redact(repr(real))


@pytest.mark.parametrize(
    "data",
    [
        {"name": "Desk Lamp", "product": {"name": "Kettle"}, "file_name": "Notes", "first": "Yes"},
        {"user_name": "mli", "full_name": "org/repo", "address": "0xAb12", "mac_address": "aa:bb"},
        {"first_name": {"type": "string", "description": "Given"}, "last_name": "is required"},
        "Give the first name, last name and address: I need them. The last name is wrong.",
    ],
)
def test_other_names_are_left(data):
    assert redact([data, json.dumps(data)]) == [data, json.dumps(data)]


def test_hundreds_of_names_are_all_replaced():
    names = [f"Ж{a}{b}" for a in "абвгдежзиклмнопр" for b in "абвгдежзиклмнопр"]
    streets = [f"1 {name}я ул" for name in names]
    others = [f"the {names[0]}s", f"%2C{names[1]}"]
    text, _ = redact(
        [", ".join(names + streets + others), {"last_names": names, "street": streets}]
    )
    assert text.isascii()


@pytest.mark.parametrize("word", ["Search", "search", "user", "Quality", "content", "scored"])
def test_a_name_damages_no_model(word):
    score = MetricScore(metric_name=word, dimension=word, status="scored", score=1.0)
    trace = AgentTrace(
        messages=[{"role": "user", "content": word}],
        tool_calls=[{"name": word, "arguments": {"last_name": word}}],
        tools=[{"name": word}],
    )
    result = EvaluationResult(scores={word: score}, dimensions={word: 1}, passed=True, trace=trace)
    stored = EvaluationResult.model_validate(redact(to_plain(result)))
    assert (stored.scores, stored.dimensions) == (result.scores, result.dimensions)
    assert (stored.trace.tool_calls[0].name, stored.trace.tools) == (word, trace.tools)
    assert stored.trace.tool_calls[0].arguments == {"last_name": "[NAME_1]"}
    assert stored.trace.messages[0].content == "[NAME_1]"


def test_a_reply_may_hold_a_name_and_an_address():
    reply = 'Hello Mia. Last name: Li\nAddress: 12 Elm Road\n{"first_name": "Mia"}'
    assert find_pii(reply) == []
    assert_no_pii(reply)
    assert_no_pii(redact(reply))


words = st.sampled_from(["Mia", "mia", "Li", "Will", "will", "J", "12 Elm Road", "Dr.", "7"])
values = st.lists(words, min_size=1, max_size=3).map(" ".join)
keys = st.sampled_from(["first_name", "full_name", "street", "address", "note"])


@given(st.lists(st.tuples(keys, values), min_size=2, max_size=5))
def test_values_are_equal_after_redaction_exactly_if_they_were_before(fields):
    real = [value for _, value in fields]
    once = redact([{key: value} for key, value in fields])
    stored = [value for field in once for value in field.values()]
    assert list(map(stored.index, stored)) == list(map(real.index, real))
    assert redact(once) == once
