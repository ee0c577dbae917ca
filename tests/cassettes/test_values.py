"""Personal data stays out of a cassette, and comes back from the request."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_uaef.cassettes.cassette import Cassette
from pytest_uaef.cassettes.requests import model_request
from pytest_uaef.cassettes.responses import decode, encode
from pytest_uaef.errors import CassetteError
from pytest_uaef.settings import Settings
from tests.cassettes import models

QUOTED = json.dumps({"street": '12 Rue "X"'})


class Shelf:
    inputs = expected = None

    def __init__(self, folder):
        self.path, self._settings = folder / "one.json", Settings(root=folder)

    def find(self):
        return self.path

    def settle(self, redactor):
        return self.path, None

    def record(self, *calls):
        cassette = Cassette(self, "refresh", self._settings)
        for content, response in calls:
            with cassette.sending(request(content)) as sent:
                sent.content_type, sent.content = response
        cassette.close(expected=self.expected)
        return self.path.read_text()

    def record_overlapping(self, first, second, run=lambda call: call()):
        """The second call starts later and ends sooner. Each is answered with its place."""
        cassette = Cassette(self, "refresh", self._settings)

        def inner():
            with cassette.sending(request(second)) as sent:
                sent.content_type, sent.content = body({"place": 2})

        with cassette.sending(request(first)) as sent:
            run(inner)
            sent.content_type, sent.content = body({"place": 1})
        cassette.close()

    def play(self, *contents):
        cassette = Cassette(self, "only", self._settings)
        return [cassette.play(request(content)) for content in contents][-1]


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


def request(content):
    return model_request("/v1/messages", json.dumps({"model": "m", "messages": content}))


def body(fields):
    return "application/json", json.dumps(fields).encode()


@pytest.mark.parametrize(
    ("asked", "answer", "secret"),
    [
        ("I was born on 5 April 1990.", {"dob": "1990-04-05"}, "1990"),
        ("DOB: 1990-04-21", {"text": "Born April 21st, 1990."}, "1990"),
        ("Call (555) 123-4567.", {"phone": "+1-555-123-4567"}, "4567"),
        ("My mobile: 5550142", {"phone": 5550142}, "5550142"),
        ([{"phone": 5550142}], {"phone": "5550142", "args": '{"phone": 5550142}'}, "5550142"),
        ("I am zelda.ray7@example.com", {"full_name": "Zelda Ray", "id": "zelda_ray"}, "elda"),
        ("I am Ann.Lee@Example.com", {"to": "ann.lee@example.com"}, "xample"),
        (json.dumps({"first_name": "José"}), {"text": "Hola JOSÉ, José."}, "Jos"),
        ("User " + json.dumps({"first_name": "José"}), {"text": "Hola José."}, "Jos"),
        ([{"password": 'say "x" 9!'}], {"args": json.dumps({"code": 'say "x" 9!'})}, "say"),
        (f"Say {QUOTED}", {"text": QUOTED}, "Rue"),
        (QUOTED, {"text": f"It is {QUOTED}"}, "Rue"),
        ([{"ann@example.com": 1}], {"ann@example.com": 2}, "ann@"),
        ("Ship to 12 Elm St. Apt 4, please.", {"street": "12 Elm St. Apt 4"}, "Elm"),
        ("Is [EMAIL_1] ann@example.com?", {"text": "[EMAIL_1] is ann@example.com"}, "ann@"),
    ],
)
def test_a_value_comes_back_as_the_model_wrote_it(shelf, asked, answer, secret):
    assert secret not in shelf.record((asked, body(answer)))
    assert shelf.play(asked)["body"] == answer


@pytest.mark.parametrize(
    "changed",
    [
        "I am Zelda and angry. Write to a@example.com, a@example.com or b@example.com",
        "I am Zelda. Write to a@example.com, b@example.com or b@example.com",
        "I am Zelda. Write to a@example.com, a@example.com or a@example.com",
        "I am Zelda. Write to a@example.com, a@example.com or nobody",
        "I am Zelda. Write to a@example.com, a@example.com or b@example.com now",
    ],
)
def test_a_placeholder_hides_no_other_change(shelf, changed):
    asked = "I am Zelda. Write to a@example.com, a@example.com or b@example.com"
    shelf.record((asked, body({"first_name": "Zelda"})))
    with pytest.raises(CassetteError, match="the request has changed") as error:
        shelf.play(changed)
    assert "example.com" not in str(error.value)


@pytest.mark.parametrize("call", [None, "send"])
@pytest.mark.parametrize(
    "api", [models.chat, models.responses, models.anthropic, models.converse, models.invoke]
)
def test_a_stream_shows_neither_a_split_value_nor_its_length(shelf, api, call, monkeypatch):
    monkeypatch.setattr(models, "uuid4", lambda: type("Id", (), {"hex": "1"}))
    stored = []
    for email in ("a@example.com", "zelda.fitzgerald@example.com"):
        text = json.dumps({"to": email})
        stored.append(json.loads(shelf.record((email, api(text, call, True))))["calls"][0])
        assert shelf.play(email)["texts"] == [text]
    assert stored[0]["response"] == stored[1]["response"]


@pytest.mark.parametrize("api", [models.chat, models.responses, models.anthropic, models.google])
def test_a_stream_without_personal_data_keeps_its_chunks(shelf, api):
    kind, content = api("Your order has shipped.", None, True)
    shelf.record(("Hi", (kind, content)))
    assert b"".join(encode(shelf.play("Hi"))) == content


def test_an_error_in_mid_stream_is_not_a_response():
    assert decode(*models.anthropic("overloaded", None, True)) is None


def test_the_tokens_of_a_value_are_dropped(shelf):
    answer = {"text": "a@example.com", "logprobs": {"content": [{"bytes": [97, 64]}]}}
    assert "bytes" not in shelf.record(("a@example.com", body(answer)))


def test_only_an_embedding_of_personal_data_is_withheld(shelf):
    assert "0.25" in shelf.record(("shoes", models.embeddings()))
    assert "0.25" not in shelf.record(("DOB: 1990-04-05", models.embeddings()))
    with pytest.raises(CassetteError, match="its embedding"):
        shelf.play("DOB: 1990-04-05")


def test_a_value_that_the_model_made_up_stays_a_placeholder(shelf):
    calls = [("Hi", body({"text": "help@example.com"})), (["Hi", "help@example.com"], body({}))]
    assert "help@" not in shelf.record(*calls)
    assert shelf.play("Hi")["body"] == {"text": "[EMAIL_1]"}
    assert shelf.play("Hi", ["Hi", "[EMAIL_1]"])["body"] == {}
    shelf.expected = {"expected_output": "help@example.com"}
    shelf.record(*calls)
    with pytest.raises(CassetteError, match="that the case expects"):
        shelf.play("Hi")


def test_overlapping_calls_keep_their_own_answers(shelf):
    shelf.record_overlapping("a@example.com", "b@example.com")
    assert shelf.play("a@example.com")["body"] == {"place": 1}
    assert shelf.play("a@example.com", "b@example.com")["body"] == {"place": 2}


def test_alike_calls_of_two_threads_are_withheld(shelf):
    with ThreadPoolExecutor() as pool:
        for second in ("To b@example.com", "b@example.com"):
            shelf.record_overlapping("a@example.com", second, lambda c: pool.submit(c).result())
            assert ("withheld" in shelf.path.read_text()) is (second == "b@example.com")
    with pytest.raises(CassetteError, match="another thread"):
        shelf.play("b@example.com")


@pytest.mark.parametrize(
    "part",
    [
        {"file": {"file_data": "data:text/csv;charset=utf-8;base64,§"}},
        {"file": {"file_data": "§"}},
        {"input_audio": {"format": "wav", "data": "§"}},
        {"source": {"type": "base64", "media_type": "application/pdf", "data": "§"}},
        {"inlineData": {"mimeType": "text/csv", "data": "§"}},
        {"document": {"source": {"bytes": "§"}}},
    ],
)
def test_a_small_file_is_not_stored(shelf, part):
    one, other = (json.loads(json.dumps(part).replace("\\u00a7", x)) for x in ("QW5u", "Qm9i"))
    assert "QW5u" not in shelf.record(([one], body({"ok": True})))
    assert shelf.play([one])["body"] == {"ok": True}
    with pytest.raises(CassetteError, match="has changed"):
        shelf.play([other])


@pytest.mark.parametrize("broken", [{"street": "not found"}, {"last_name": "None"}])
def test_a_missing_value_does_not_match_a_placeholder(shelf, broken):
    row = {"street": "12 Elm Road", "last_name": "Okafor"}
    shelf.record((json.dumps(row), body({})))
    with pytest.raises(CassetteError, match="has changed"):
        shelf.play(json.dumps(row | broken))
