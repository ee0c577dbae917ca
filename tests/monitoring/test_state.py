"""What the monitor's state reveals, and going on from one with digests of unredacted content."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_uaef.monitoring.sources.folder import FolderSource
from tests.monitoring.traffic import LATE, Watch, lines, record, turn, unified

NOW = 1_790_000_000
OLD_STATE = Path(__file__).with_name("unredacted_state.json")


def files_with(born):
    said = f"my date of birth is {born}"
    # Only the tool call of the second turn tells what the value in the first is.
    call = {"name": "verify", "arguments": {"date_of_birth": born}, "id": "2", "result": "ok"}
    later = turn(f"it is {born}") + turn("go on")
    later[4]["tool_calls"] = [call]
    pieces = ["Your date of birth is ", born[:4], born[4:]]
    events = [{"contentBlockDelta": {"delta": {"text": p}, "contentBlockIndex": 0}} for p in pieces]
    events = [{"messageStart": {"role": "assistant"}}, *events]
    events += [{"messageStop": {"stopReason": "end_turn"}}]
    spans = [span | {"traceId": "f" * 32} for span in unified("spans", said, at=NOW)]
    return {
        "log.jsonl": lines(record("s", said), record(None, said)),
        "array.json": json.dumps([record(None, said), record(None, "mugs", said)], indent=1),
        "later.json": json.dumps({"messages": later}),
        "messages.jsonl": lines(*turn(said)),
        "events.jsonl": lines(*events),
        "events.sse": "".join(f"data: {json.dumps(event)}\n\n" for event in events),
        "spans.json": json.dumps(spans),
    }


def test_folders_that_differ_in_a_birth_date_store_the_same_digests_and_ids(tmp_path):
    stored = []
    for born in ("1990-04-05", "1984-11-23"):
        folder = tmp_path / born
        watch = Watch(FolderSource(folder, tmp_path / "none"), store=str(folder / ".store"))
        watch.now = NOW
        for name, text in files_with(born).items():
            watch.write(folder / name, text)
        assert (watch.poll().counts["scored"], watch.said) == (9, [])
        run = watch.run()
        assert not any(born in result.model_dump_json() for result in run.results)
        stored.append((json.loads(watch.state()), [trial.case_id for trial in run.trials]))
    assert stored[0] == stored[1]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_records_that_redact_alike_are_each_scored_once(watch, folder, name):
    twins = [record(None, f"my date of birth is 199{n}-04-05") for n in range(3)]
    scored = []
    for count in (2, 3, 3):
        watch.write(folder / name, lines(*twins[:count]), "w")
        scored.append(watch.poll().counts["scored"])
    assert scored == [2, 1, 0]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_session_id_that_is_personal_data_leaves_no_digest(tmp_path, name):
    states = []
    for session in ("+1 415 555 0132", "+1 212 555 0187"):
        folder = tmp_path / session[-4:]
        watch = Watch(FolderSource(folder, tmp_path / "none"), store=str(folder / ".store"))
        watch.now = NOW
        watch.write(folder / name, lines(record(session)))
        assert watch.poll().counts["scored"] == 1
        states.append(json.loads(watch.state()))
    assert states[0] == states[1]


def test_a_history_with_personal_data_is_not_scored_again(watch, folder):
    asked = ["I am ann@example.com", "tell bob@example.com"]
    for count in (1, 2):
        watch.write(folder / "a.jsonl", lines(record("s", *asked[:count])))
        watch.poll()
    assert watch.questions() == [["I am [EMAIL_1]"], ["tell [EMAIL_1]"]]


def write_first_files(watch, folder):
    """Write the files that the old state has consumed."""
    watch.now = NOW
    for name in ("idle.json", "idle.jsonl", "grows.jsonl", "moves.json", "rotates.jsonl"):
        watch.write(folder / name, lines(record(name, "my date of birth is 1990-04-05")))
    watch.write(folder / "array.json", json.dumps([record("a", "a"), record("b", "b")]))
    for path in folder.iterdir():
        path.chmod(0o644)


def test_a_state_with_unredacted_digests_goes_on_and_sheds_those_of_files(watch, folder):
    watch.poll()
    (state,) = (watch.scorer.settings.folder / "monitor").glob("*.json")
    shutil.copy(OLD_STATE, state)
    write_first_files(watch, folder)
    watch.now += 100
    longer = record("grows.jsonl", "my date of birth is 1990-04-05", "next turn")
    watch.write(folder / "grows.jsonl", lines(longer))
    watch.write(folder / "array.json", json.dumps([record("b", "b"), record("c", "c")]), "w")
    (folder / "moves.json").rename(folder / "moved.json")
    (folder / "rotates.jsonl").rename(folder / "rotates.jsonl.1")
    watch.write(folder / "rotates.jsonl", lines(record("d", "d")))
    for after in (1, LATE, 2 * LATE):
        watch.poll(after)
        for path in folder.iterdir():
            watch.write(path, "")
    watch.poll()
    assert watch.questions() == [["c"], ["d"], ["next turn"]]
    old = json.loads(OLD_STATE.read_text())["files"].values()
    digests = [
        each for c in old for each in (c["head"], c.get("tail"), *c.get("units", ())) if each
    ]
    assert len(digests) == 13
    assert [each for each in digests if each in watch.state()] == []
