"""Files that are unfinished, grow, move or are bad."""

import gzip
import json
import shutil
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_uaef.adapters import load_traces
from pytest_uaef.errors import TraceError
from pytest_uaef.models import to_plain
from pytest_uaef.monitoring.buffer import LONGEST_STRETCH, ConversationBuffer, Timeouts
from pytest_uaef.monitoring.sources.folder import FolderSource
from pytest_uaef.monitoring.state import State
from tests.monitoring.traffic import LATE, SETTLE, lines, record, request, turn


def test_a_file_is_scored_once_it_is_whole_and_quiet(watch, folder):
    text = json.dumps(record("s", "mugs"))
    watch.write(folder / "deep" / "a.json", text[:40])
    assert (watch.poll().waiting, watch.said) == (1, [])
    watch.write(folder / "deep" / "a.json", text[40:])
    assert watch.poll(after=1).waiting == 1
    assert [watch.poll().counts["scored"] for _ in range(2)] == [1, 0]
    assert watch.questions() == [["mugs"]]


def test_a_log_that_never_rests_gives_up_its_quiet_conversations(watch, folder):
    for number in range(6):
        watch.write(folder / "a.jsonl", lines(record(f"s{number}", f"q{number}"), record("long")))
        watch.poll(after=SETTLE / 2 + 1)
    assert watch.questions() == [[f"q{number}"] for number in range(5)]
    watch.poll()
    assert watch.questions() == [["mugs"] * 6, *([f"q{number}"] for number in range(6))]


def test_an_endless_conversation_is_scored_in_stretches(watch, folder):
    watch.write(folder / "a.jsonl", lines(record("s", "one")))
    watch.poll(after=1)
    watch.now += LONGEST_STRETCH + SETTLE
    watch.write(folder / "a.jsonl", lines(record("s", "two")))
    assert watch.poll(after=1).waiting == 1
    assert watch.questions() == [["one"]]


@pytest.mark.parametrize(("name", "mode"), [("a.jsonl", "a"), ("a.json", "w")])
def test_turns_that_a_history_repeats_are_not_scored_again(watch, folder, name, mode):
    watch.write(folder / name, lines(record("s", "one", fails=True)), mode)
    watch.poll()
    longer = {"messages": turn("one", fails=True) + turn("two"), "final_answer": "About two: 7."}
    watch.write(folder / name, lines(record("s") | longer), mode)
    watch.poll()
    assert watch.questions() == [["one"], ["two"]]
    assert [r.scores["tool_success"].score for r in watch.run().results] == [0, 1]


def test_an_array_that_is_rewritten_counts_only_its_new_records(watch, folder):
    for sessions in ("ab", "abc", "cd"):
        watch.write(folder / "a.json", json.dumps([record(s, s) for s in sessions], indent=1), "w")
        watch.poll()
        watch.poll(after=2 * LATE)
    assert watch.questions() == [["a"], ["b"], ["c"], ["d"]]


def test_equal_conversations_count_apart(watch, folder):
    for name in ("a.json", "b.json", "c.jsonl"):
        watch.write(folder / name, lines(record(None)))
    watch.write(folder / "c.jsonl", lines(record(None)))
    assert watch.poll().counts["scored"] == 4


@pytest.mark.parametrize("name", ["a.jsonl.1", "0.jsonl", "a.jsonl-20270102.gz"])
def test_a_rotated_log_is_read_on_and_not_again(watch, folder, name):
    watch.write(folder / "a.jsonl", lines(record("a", "a")))
    watch.poll()
    text = (folder / "a.jsonl").read_bytes() + lines(record("b", "b")).encode()
    watch.write(folder / name, gzip.compress(text) if name.endswith("gz") else text)
    watch.write(folder / "a.jsonl", lines(record("c", "c"), record("d", "d")), "w")
    watch.poll()
    watch.poll(after=2 * LATE)
    assert watch.questions() == [["a"], ["b"], ["c"], ["d"]]


def test_a_file_that_is_moved_or_touched_is_not_new(watch, folder):
    watch.write(folder / "a.json", lines(record("a")))
    watch.poll()
    (folder / "a.json").rename(folder / "b.json")
    watch.poll()
    watch.poll(after=2 * LATE)
    watch.write(folder / "b.json", "")
    watch.poll()
    assert len(watch.questions()) == 1


def test_bad_files_and_lines_are_named_once_and_spoil_nothing(watch, folder):
    watch.write(
        folder / "a.jsonl", lines(record("a", "a")) + '{oops\n{"x": 1}\n' + lines(record("b", "b"))
    )
    watch.write(folder / "shape.json", '{"colour": "red"}')
    watch.write(folder / "cut.json", '{"messages": [')
    watch.write(folder / "bytes.json.gz", b"\x1f\x8b\xff")
    watch.write(folder / "deep.json", "[" * 100_000)
    for ignored in ("notes.txt", ".hidden.json", ".git/a.json", "a.json.tmp"):
        watch.write(folder / ignored, "{")
    assert [watch.poll(after).problem_count for after in (SETTLE + 1, LATE, LATE)] == [3, 3, 0]
    assert watch.questions() == [["a"], ["b"]]
    places = [
        "a.jsonl, line 2",
        "a.jsonl, line 3",
        "shape.json",
        "bytes.json.gz",
        "cut.json",
        "deep.json",
    ]
    assert [text.split(":")[0] for text in watch.said] == [f"UNREADABLE {p}" for p in places]
    watch.write(folder / "cut.json", lines(record("c", "c")), "w")
    assert watch.poll().counts["scored"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_as_windows_writes_it(watch, folder, encoding):
    text = lines(record("a", "a"), record("b", "b")).replace("\n", "\r\n\r\n")
    watch.write(folder / "A.JSONL", text.encode(encoding))
    watch.poll()
    assert (watch.questions(), watch.said) == ([["a"], ["b"]], [])


def test_spans_wait_for_their_root_and_for_content_in_another_file(watch, folder):
    (child, root), content = request("s", "mugs")
    for name, text in (("spans.jsonl", lines(child)), ("spans.jsonl", lines(root))):
        watch.write(folder / name, text)
        assert watch.poll().waiting == 1
    watch.write(folder / "logs.json", json.dumps(content))
    watch.poll()
    watch.poll(after=2 * LATE)
    assert (watch.questions(), watch.said) == ([["mugs"]], [])


def test_messages_that_are_logged_one_by_one(watch, folder):
    asked, called, answered = turn("mugs")
    watch.write(folder / "a.jsonl", lines(asked, called))
    assert watch.poll().waiting == 1
    watch.write(folder / "a.jsonl", lines(answered))
    watch.poll()
    assert watch.questions() == [["mugs"]]


def test_the_state_does_not_grow_with_the_traffic(watching, folder, monkeypatch):
    monkeypatch.setattr("pytest_uaef.monitoring.buffer._REMEMBERED_HISTORIES", 10)
    watch, sizes = watching(floors={"tool_success": 1}), []
    for day in range(6):
        watch.write(folder / "a.jsonl", lines(*(record(f"{day}-{n}") for n in range(10))))
        watch.write(folder / f"{day}.json", lines(record(f"{day}")))
        watch.poll()
        (folder / f"{day}.json").unlink()
        watch.poll(after=2 * 86_400)
        sizes.append(len(watch.state()))
    assert watch.run().evaluation_count == 66
    assert max(sizes[2:]) <= sizes[1] + 10


def test_a_folder_that_has_gone_is_an_error(watch, folder):
    folder.rmdir()
    with pytest.raises(TraceError, match="traces: the folder cannot be read"):
        watch.poll()


def arrivals(source, state, now):
    buffer = ConversationBuffer(state.progress, Timeouts(SETTLE, LATE), None, now)
    found = list(source.arrivals(state, buffer))
    buffer.tidy()
    return found


@settings(max_examples=40)
@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=8), st.data())
def test_however_a_log_is_cut_each_turn_arrives_once(tmp_path_factory, sessions, data):
    path = Path(mkdtemp(dir=tmp_path_factory.getbasetemp()), "a.jsonl")
    text = lines(*(record(session, f"q{n}") for n, session in enumerate(sessions)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    source, state, found = FolderSource(path.parent, Path("x")), State(), []
    now = path.parent.stat().st_mtime
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        with path.open("a") as file:
            file.write(text[start:end])
        now += data.draw(st.sampled_from([0, SETTLE / 2, SETTLE + 1]))
        found += arrivals(source, state := State.model_validate(state.model_dump()), now)
    found += arrivals(source, state, now + 2 * SETTLE)
    asked = [m.content for each in found for m in each.trace.messages if m.role == "user"]
    assert sorted(asked) == [f"q{n}" for n in range(len(sessions))]


def test_every_recording_reads_as_it_does_alone(shared_data, folder):
    for path in sorted((shared_data / "traces").glob("*/*")):
        copy = Path(shutil.copy(path, folder))
        found = arrivals(
            FolderSource(folder, Path("x")), State(), copy.stat().st_mtime + SETTLE + 1
        )
        assert [to_plain(each.trace) for each in found] == to_plain(load_traces(path)), path
        copy.unlink()
