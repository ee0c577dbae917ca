import copy
import gzip
import json
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.adapters import to_trace
from pytest_uaef.metrics import parameter_quality, tool_trajectory
from pytest_uaef.models import AgentTrace, EvaluationResult, GroundTruth, MetricScore, to_plain
from pytest_uaef.privacy import PLACEHOLDER, Redactor, scanner


def redact(plain, patterns=None):
    return Redactor(patterns).redact(plain)


def test_equal_values_look_equal_across_calls_and_are_counted_once():
    redactor = Redactor()
    data = {"a@example.com": ["b@example.com, a@example.com", None, True, 0.5]}
    before = copy.deepcopy(data)
    assert redactor.redact(data) == {"[EMAIL_1]": ["[EMAIL_2], [EMAIL_1]", None, True, 0.5]}
    assert redactor.redact("b@example.com 078-05-1120") == "[EMAIL_2] [SSN_1]"
    assert redactor.counts == {"email": 2, "ssn": 1}
    assert data == before


def test_the_pattern_gives_a_placeholders_label():
    redacted = redact("dob: 1990-04-05 E-1", {"employee id": r"E-\d"})
    assert PLACEHOLDER.findall(redacted) == ["DATE_OF_BIRTH", "EMPLOYEE_ID"]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"dateOfBirth": "1990-04-05"}, {"dateOfBirth": "[DATE_OF_BIRTH_1]"}),
        ({"dob": "1990-04-05 (34)"}, {"dob": "[DATE_OF_BIRTH_1] (34)"}),
        ({"dob": 19900405}, {"dob": "[DATE_OF_BIRTH_1]"}),
        ({"password": "x", "axis": "x"}, {"password": "[CREDENTIAL_1]", "axis": "x"}),
        (
            {"X-Api-Key": "a b", "cvv": 123},
            {"X-Api-Key": "[CREDENTIAL_1]", "cvv": "[CREDENTIAL_2]"},
        ),
        ({"password": {"value": "abc"}}, {"password": {"value": "[CREDENTIAL_1]"}}),
        ({"Authorization": "Bearer abcd"}, {"Authorization": "Bearer [CREDENTIAL_1]"}),
        ({"phones": [5550142, 5550143]}, {"phones": ["[PHONE_1]", "[PHONE_2]"]}),
        ({"phone": {"number": "5550142"}}, {"phone": {"number": "[PHONE_1]"}}),
        ({"card_number": 4111111111111111}, {"card_number": "[CREDIT_CARD_1]"}),
        ({"customer_ssn": "078051120"}, {"customer_ssn": "[SSN_1]"}),
    ],
)
@pytest.mark.parametrize("depth", range(3))
def test_a_key_labels_its_value_at_any_depth_of_json_in_json(data, expected, depth):
    for _ in range(depth):
        data, expected = json.dumps([data]), json.dumps([expected])
    assert redact(data) == expected


@pytest.mark.parametrize(
    "data",
    [
        {"input_tokens": 123456789, "max_tokens": 4096, "next_page_token": "CiAKGjBpNDd2Nmp2"},
        {"nextToken": "CiAKGjBpNDd2Nmp2", "token": 1500, "has_password": "maybe"},
        {"password": {"type": "string", "description": "The password"}},
        {"password": "", "secret": None, "api_key": True, "dob": "unknown", "phone": "none"},
        {"keeps_secret": 1.0, "phone": 0.5, "created": 1716217445123456, "total": 5551234567},
    ],
)
def test_other_keys_label_nothing(data):
    assert redact(data) == data
    assert redact(json.dumps(data)) == json.dumps(data)


def test_a_value_found_once_is_replaced_everywhere():
    redactor = Redactor()
    data = ["It is 1990-04-05, swordfish", {"dob": "1990-04-05", "password": "swordfish"}]
    assert redactor.redact(data)[0] == "It is [DATE_OF_BIRTH_1], [CREDENTIAL_1]"
    assert redactor.redact({"swordfish": "April 5, 1990 or 05/04/1990, not 1990-05-04"}) == {
        "[CREDENTIAL_1]": "[DATE_OF_BIRTH_2] or [DATE_OF_BIRTH_3], not 1990-05-04"
    }


def test_a_known_value_is_not_cut_out_of_a_longer_one():
    text = "2024-05-20, 12024, 3.2024, testing"
    assert redact([{"pin": "2024", "password": "test"}, text])[1] == text


@pytest.mark.parametrize(
    ("field", "text", "expected"),
    [
        ({"pin_code": "4821"}, "PIN4821, pin_4821, _4821_", "PIN{0}, pin_{0}, _{0}_"),
        ({"otpCode": "4821"}, "a%204821, HAT4821, id_4821", "a%20{0}, HAT4821, id_4821"),
        ({"password": "p@ss w0rd"}, "?x=p%40ss+w0rd&y=1", "?x={0}&y=1"),
        ({"dob": "04/05/1990"}, "?d=04%2F05%2F1990", "?d={0}"),
        ({"dob": "04/05/1990"}, "?q=on%201990-04-05", "?q=on%20{0}"),
        ({"dob": "1990-04-05"}, "date(1990, 4, 5) (1990, 4, 6)", "date({0}) (1990, 4, 6)"),
    ],
)
def test_a_known_value_is_replaced_in_markup_urls_and_code(field, text, expected):
    placeholder = "[DATE_OF_BIRTH_1]" if "dob" in field else "[CREDENTIAL_1]"
    assert redact([text, field])[0] == expected.format(placeholder)


@pytest.mark.parametrize(
    "text",
    [
        "User(dob=datetime.date({}), joined=datetime.date(2020, 1, 2))",
        "{{'birth_date': datetime.datetime({}, 0, 0)}}",
        "dateOfBirth: date({})",
    ],
)
def test_a_birth_date_is_found_in_pythons_repr(text):
    assert redact(text.format("1990, 4, 5")) == text.format("[DATE_OF_BIRTH_1]")


def test_a_long_known_number_is_replaced_without_its_label():
    assert redact(["555-123-4567", "5551234567", 5551234567, 5551234568]) == [
        *["[PHONE_1]", "[PHONE_2]", "[PHONE_3]"],
        5551234568,
    ]


def test_hundreds_of_known_values_are_all_replaced():
    secrets = [f"pässwort{number}" for number in range(300)]
    redacted = redact([" ".join(secrets), {"passwords": secrets}])
    assert redacted[0].split() == redacted[1]["passwords"]
    assert len(set(redacted[1]["passwords"]) - set(secrets)) == 300


def test_a_number_equals_its_float_and_its_mention_but_not_its_string():
    data = [{"phone": 5550142}, {"phone": 5550142.0}, {"phone": "5550142"}, "phone=5550142"]
    assert redact(data) == [
        *[{"phone": "[PHONE_1]"}, {"phone": "[PHONE_1]"}, {"phone": "[PHONE_2]"}],
        "phone=[PHONE_1]",
    ]


def test_json_text_keeps_its_layout():
    text = '{ "to":"Hi\\nann@example.com\\n",  "price": 1.50, "dob":"1990-04-05" }'
    assert redact(text) == '{ "to":"Hi\\n[EMAIL_1]\\n",  "price": 1.50, "dob":"[DATE_OF_BIRTH_1]" }'


@pytest.mark.parametrize("secret", ['say "hi"', "back\\slash", "end\\", "zwölf\nzeilen", "a/b"])
def test_an_escaped_value_is_the_same_value(secret):
    data = {"password": secret}
    text = json.dumps(data)
    redacted = redact([data, text, json.dumps([text]), f"login(password={json.dumps(secret)})"])
    expected = {"password": "[CREDENTIAL_1]"}
    assert redacted == [
        *[expected, json.dumps(expected), json.dumps([json.dumps(expected)])],
        'login(password="[CREDENTIAL_1]")',
    ]


def test_a_greedy_pattern_does_not_eat_json():
    redacted = redact('{"a":"acct7","b":2}', {"account": r"acct\S+"})
    assert json.loads(redacted) == {"a": "[ACCOUNT_1]", "b": 2}


def test_json_nested_past_the_recursion_limit_is_still_redacted():
    for depth in (400, 5000):
        assert "555" not in redact("[" * depth + '"at 555-123-4567"' + "]" * depth)


def test_placeholders_in_the_data_keep_their_numbers():
    redactor = Redactor()
    assert redactor.redact(["a@example.com", "[EMAIL_1] [EMAIL_3]", "b@example.com"]) == [
        *["[EMAIL_2]", "[EMAIL_1] [EMAIL_3]", "[EMAIL_4]"]
    ]
    assert redactor.counts == {"email": 2}


def test_a_placeholder_labels_nothing():
    data = {"[CREDENTIAL_1]": "administrator", "[PHONE_1]": 1234567}
    assert redact(data) == data


def test_values_that_touch_are_both_replaced():
    assert redact("SSN: 078051120 555-123-4567, a@example.com203.0.113.7") == (
        "SSN: [SSN_1] [PHONE_1], [EMAIL_1][IP_ADDRESS_1]"
    )


def test_a_long_text_is_scanned_once_and_still_loses_each_results_values(monkeypatch):
    prompt = "Ask a@example.com about swordfish or tuna. " + "Be brief. " * 50
    scanned = []
    find = scanner._find_built_in
    monkeypatch.setattr(scanner, "_find_built_in", lambda text: scanned.append(text) or find(text))
    first, second = (redact([prompt, {"password": word}])[0] for word in ("swordfish", "tuna"))
    assert first.startswith("Ask [EMAIL_1] about [CREDENTIAL_1] or tuna.")
    assert second.startswith("Ask [EMAIL_1] about swordfish or [CREDENTIAL_1].")
    assert sum("Be brief" in text for text in scanned) == 1


@pytest.mark.parametrize(("most_kept", "scans"), [(1000, 1), (500, 2)])
def test_findings_are_kept_up_to_a_limit(monkeypatch, most_kept, scans):
    texts = [f"user{number}@example.com \ud800 " + "Be brief. " * 50 for number in range(300)]
    scanned = []
    find = scanner._find_built_in
    monkeypatch.setattr(scanner, "_find_built_in", lambda text: scanned.append(text) or find(text))
    monkeypatch.setattr(scanner, "_MOST_KEPT", most_kept)
    own = scanner.Scanner(())
    for text in [*texts, texts[0]]:
        assert own.scan([text]) == {text: [("email", 0, text.index(" "))]}
    assert scanned.count(texts[0]) == scans


def test_a_long_text_is_not_kept_after_its_result():
    redact("a@example.com")
    tracemalloc.start()
    try:
        for number in range(20):
            redact(f"user{number}@example.com " + "Be brief. " * 9000)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 90_000


def test_two_keys_never_become_one():
    redactor = Redactor()
    redactor.redact("a@example.com")
    assert list(redactor.redact({"a@example.com": 1, "[EMAIL_1]": 2}).values()) == [1, 2]


@pytest.mark.parametrize("secret", ["user", "content", "scored", "2024", "5551234567"])
def test_a_result_still_validates(secret):
    call = {"name": "login", "arguments": {"password": secret, "dob": "2024-05-20"}}
    result = EvaluationResult(
        scores={
            "secret": MetricScore(metric_name="secret", dimension="x", status="scored", score=1.0)
        },
        dimensions={"secret": 1.0},
        passed=True,
        trace=AgentTrace(
            messages=[{"role": "user", "content": secret, "timestamp": "2024-05-20T10:00:00Z"}],
            tool_calls=[call],
            input_tokens=5551234567,
        ),
    )
    redacted = EvaluationResult.model_validate(redact(to_plain(result), {"year": r"20\d\d"}))
    assert PLACEHOLDER.fullmatch(redacted.trace.messages[0].content)
    assert redacted.trace.messages[0].timestamp == result.trace.messages[0].timestamp
    assert (redacted.scores, redacted.trace.input_tokens) == (result.scores, 5551234567)


WORDS = [
    *["ann@example.com", "Ann@example.com", "555-123-4567", "5551234567", "4111111111111111"],
    *["1990-04-05", "April 5, 1990", "203.0.113.7", "GB82WEST12345698765432", "078-05-1120"],
    *["dob:", "phone", "password=", "hunter2", "order", "[EMAIL_1]", "é", "\ud800", "7"],
]
SPACING = [" ", "\n", ", ", '"', "\\", "", "-", "="]
texts = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(SPACING)), max_size=5).map(
    lambda pairs: "".join(word + space for word, space in pairs)
)
keys = st.sampled_from(["dob", "password", "phone", "note", "token"]) | texts
leaves = texts | st.sampled_from([None, True, 0.5, 123, 5551234567, 19900405])
plain = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(keys, inner, max_size=3)
        | st.dictionaries(keys, inner, max_size=3).map(json.dumps)
    ),
    max_leaves=8,
)


def assert_same_shape(redacted, real):
    if isinstance(redacted, str) and PLACEHOLDER.fullmatch(redacted):
        assert not isinstance(real, dict | list)
        return
    if isinstance(real, str) and real.startswith("{"):
        redacted, real = json.loads(redacted), json.loads(real)
    assert type(redacted) is type(real)
    if isinstance(real, dict):
        redacted, real = list(redacted.values()), list(real.values())
    if isinstance(real, list):
        for pair in zip(redacted, real, strict=True):
            assert_same_shape(*pair)


@given(plain)
def test_the_shape_is_kept_and_nested_json_stays_valid(data):
    assert_same_shape(redact(data), data)


@given(plain)
def test_redacting_twice_changes_nothing(data):
    redactor = Redactor()
    once = redactor.redact(data)
    assert redactor.redact(once) == once
    assert redact(once) == once


@given(keys, st.lists(plain, min_size=2, max_size=4))
def test_arguments_are_equal_after_redaction_exactly_if_they_were_before(key, values):
    calls = [{key: value} for value in values + values]
    redacted = redact(calls)
    assert [redacted.index(call) for call in redacted] == [calls.index(call) for call in calls]


def test_tau_bench_loses_its_personal_data_and_nothing_else(shared_data):
    path = shared_data / "public" / "tau-bench-gpt-4o-airline.json.gz"
    for run in json.loads(gzip.decompress(path.read_bytes())):
        trace = to_trace(run["traj"])
        truth = GroundTruth(expected_tool_calls=run["info"]["task"]["actions"])
        data = to_plain([trace, truth])
        redactor = Redactor()
        redacted = redactor.redact(data)
        private = re.findall(
            r"@example\.com|(?<=dob.: .)[\d-]+", json.dumps(data).replace("\\", "")
        )
        text = json.dumps(redacted)
        assert not [value for value in private if value in text]
        assert set(redactor.counts) <= {"email", "date_of_birth", "name", "address"}
        stored = AgentTrace(**redacted[0]), GroundTruth(**redacted[1])
        for metric in (parameter_quality, tool_trajectory):
            assert metric.score(*stored).score == metric.score(trace, truth).score


def test_the_end_of_a_uuid_is_no_iban():
    uuid = "01d31eb2-75ee-4953-be68-539007547034"
    assert [Redactor().redact(each) for each in (uuid, uuid[19:])] == [uuid, "[IBAN_1]"]
