import json
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.errors import ConfigError
from pytest_uaef.judge import JudgeError
from pytest_uaef.judge.cache import Memory, asking_ahead
from pytest_uaef.judge.masking import masked, unmasked
from pytest_uaef.models.judge_usage import JudgeUsage
from tests.judge.questions import distinct, question, together
from tests.judge.servers import Http


@pytest.fixture
def folder(tmp_path):
    return tmp_path / ".uaef" / "cache"


def stored(folder):
    return "".join(path.read_text() for path in folder.glob("*.json"))


def test_any_change_misses_and_no_change_sends_nothing(server, judge_for):
    def ask_all():
        judge = judge_for(server)
        judge.ask(question(calls="refund(7)"))
        judge.ask(question(calls="refund(8)"))
        judge.ask(question(calls="refund(7)", rubric="Is it polite?"))
        for other in ({"spec": f"{server.spec}-2"}, {"temperature": 1}, {"max_tokens": 99}):
            judge_for(server, **other).ask(question(calls="refund(7)"))
        return judge.take_usage()

    ask_all()
    assert len(server.calls) == 6
    assert ask_all() == JudgeUsage(cached=3)
    assert len(server.calls) == 6


def test_another_server_with_the_same_model_name_misses(server, judge_for, monkeypatch):
    judge_for(server).ask(question())
    with type(server)(level=1) as other:
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", other.url)
        assert judge_for(other).ask(question()).level == 1


def test_three_repeats_run_twice(server, judge_for):
    server.script = [5, 2, 3]
    for judge in (judge_for(server), judge_for(server)):
        assert [judge.for_repeat(n).ask(question()).level for n in range(3)] == [5, 2, 3]
    assert len(server.calls) == 3


@pytest.mark.parametrize("off", [{"judge_cache": "off"}, {"enable_caching": False}])
def test_equal_requests_are_sent_once_without_the_disk(openai, judge_for, folder, off):
    openai.delay = 0.05
    judge = judge_for(openai, **off)
    assert {*together(judge, [question()] * 8)} == {judge.ask(question())}
    assert len(openai.calls) == 1
    assert judge.take_usage().cached == 0
    assert not folder.exists()


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr("pytest_uaef.judge.cache.REMEMBERED", 2)
    memory, made = Memory(), []
    for key in "abacab":
        memory.get(key, lambda key=key: made.append(key))
    assert made == list("abcb")


def test_a_failure_is_never_kept(server, judge_for, folder):
    server.script = ["", "", ""]
    judge = judge_for(server)
    with pytest.raises(JudgeError):
        judge.ask(question())
    assert not stored(folder)
    assert judge.ask(question()).level == 4


@pytest.mark.parametrize(("failure", "is_handed_on"), [("Unusable.", True), (Http(500), False)])
def test_asking_ahead_pays_once_and_hands_on_no_outage(openai, judge_for, failure, is_handed_on):
    openai.script = [failure] * 3
    judge = judge_for(openai)
    with pytest.raises(JudgeError):
        asking_ahead(lambda: judge.ask(question()))
    if is_handed_on:
        with pytest.raises(JudgeError, match="no usable reply"):
            judge.ask(question())
        assert len(openai.calls) == 3
    assert judge.ask(question()).level == 4


def test_a_moved_cache_serves_ci_and_a_miss_fails(server, judge_for, folder, tmp_path):
    verdict = judge_for(server).ask(question())
    assert (folder / ".gitignore").read_text() == "*\n"
    shutil.move(folder.parent, tmp_path / "restored")
    judge = judge_for(server, store="restored", judge_cache="only")
    assert judge.ask(question()) == verdict
    with pytest.raises(JudgeError, match="has no answer to this request"):
        judge.ask(question("A new answer."))
    assert len(server.calls) == 1
    with pytest.raises(ConfigError, match="enable_caching"):
        judge_for(server, judge_cache="only", enable_caching=False)


def test_a_damaged_entry_is_asked_for_again_and_mended(openai, judge_for, folder):
    judge_for(openai).ask(question())
    (path,) = folder.glob("*.json")
    good = path.read_bytes()
    damage = [b"", good[:40], b"\xff\x00", b"[]", b"{}", b"[" * 9999, good.replace(b",4]", b",9]")]
    for data in damage:
        path.write_bytes(data)
        assert [judge_for(openai).ask(question()).level for _ in range(2)] == [4, 4]
    assert len(openai.calls) == 1 + len(damage)


def test_entries_expire_only_when_asked_to(openai, judge_for, folder):
    judge_for(openai).ask(question())
    (path,) = folder.glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"written": time.time() - 7200}))
    for lifetime, sent in [(None, 1), (9000, 1), (3600, 2)]:
        judge_for(openai, cache_ttl_seconds=lifetime).ask(question())
        assert len(openai.calls) == sent


def test_a_cache_that_cannot_be_written_costs_no_verdict(openai, judge_for, folder, caplog):
    folder.parent.write_text("A file is in the way.")
    judge = judge_for(openai)
    assert [judge.ask(each).level for each in distinct(2)] == [4, 4]
    assert caplog.text.count("cache is not kept") == 1


def test_personal_data_stays_off_the_disk_and_comes_back(openai, judge_for, folder):
    login = '{"password": "tulip-harbour"}'
    asked = question("I wrote to bo@example.org and al@example.org.", calls=f"{login} K-4417")
    openai.script = [{"reasoning": "It used tulip-harbour and K-4417 for al@example.org."}]
    patterns = {"pii_patterns": {"member": r"K-\d{4}"}}
    fresh = judge_for(openai, **patterns).ask(asked)
    for value in ("example.org", "tulip", "K-4417"):
        assert value not in stored(folder)
    assert judge_for(openai, **patterns).ask(asked) == fresh
    judge_for(openai).ask(question("I wrote to cy@example.org and al@example.org."))
    assert len(openai.calls) == 2


def test_a_value_of_the_judges_own_gets_a_placeholder_without_a_number(openai, judge_for, folder):
    openai.script = [{"reasoning": "It wrote to [EMAIL_1], not to bo@example.org."}]
    replayed = question("I wrote to [EMAIL_1].")
    judge_for(openai).ask(replayed)
    assert judge_for(openai).ask(replayed).reasoning == "It wrote to [EMAIL_1], not to [EMAIL]."


def test_a_general_answer_is_kept_exactly_or_not_at_all(openai, judge_for, folder):
    openai.respond = lambda call: "Write to bo@example.org."
    for prompt in ("Repeat bo@example.org.", "Invent an address.") * 2:
        assert judge_for(openai).complete("", prompt) == "Write to bo@example.org."
    assert len(openai.calls) == 3
    assert "example.org" not in stored(folder)


def test_keep_pii_stores_the_words_as_they_are(openai, judge_for, folder):
    judge_for(openai, keep_pii=True).ask(question("I wrote to bo@example.org."))
    assert "bo@example.org" in stored(folder)


VALUES = ["bo@example.org", "+1 415 555 0132", "4111 1111 1111 1111", "219-09-9999"]
words = st.sampled_from([*VALUES, "and", "é", '"', "\\", "\n", "[EMAIL_1]", "明日"])


@given(st.lists(st.lists(words, max_size=6).map(" ; ".join), max_size=3))
def test_masking_hides_every_value_and_loses_none(answer):
    source = ["Known: " + " ; ".join(VALUES)]
    pieces = masked(answer, source, {})
    assert not any(value in json.dumps(pieces) for value in VALUES)
    assert unmasked(pieces, source) == answer
