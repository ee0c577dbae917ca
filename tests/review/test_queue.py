import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_uaef import AgentTrace
from pytest_uaef.errors import StoreError
from pytest_uaef.review import ReviewError, ReviewQueue
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from tests.review.making import METRIC, chat, judged, judged_run, queued, rules


def test_failures_come_first_then_doubts_and_sure_passes_stay_out(queue):
    levels = {"sure": 5, "safe": 4, "middle": 3, "near": 2, "failed": 1, "unsteady": [5, 2]}
    queue.add_run(judged_run(levels, floor=0.25))
    assert [(i.name, i.lead.priority, i.lead.reason) for i in queue.items()] == [
        ("failed", "high", f"{METRIC} 0.000 is below its floor of 0.25"),
        ("middle", "medium", f"{METRIC} 0.50 is at the middle level"),
        ("near", "medium", f"{METRIC} 0.25 is within a level of its floor of 0.25"),
        *[("unsteady", "medium", f"{METRIC}: the repeats range from 0.25 to 1.00")] * 2,
    ]


def test_the_sample_is_seeded_and_blind_to_scores(queue):
    def drawn(level, seed):
        shutil.rmtree(queue.store.settings.folder, ignore_errors=True)
        queue.add_run(judged_run(dict.fromkeys("abcdefgh", level), floor=1), sample=3, seed=seed)
        return {item.name for item in queue.items() if item.sampled}

    first = drawn(5, seed=0)
    assert len(first) == len(queue.items()) == 3
    assert drawn(1, seed=0) == first != drawn(5, seed=1)


def test_the_same_behaviour_is_queued_once(queue):
    run = judged_run({"a": 1}, floor=1)
    (id,) = queue.add_run(run)
    files = queue.store.documents("review/")
    assert queue.add_run(run) == []
    slower = run.results[0].model_copy(deep=True)
    slower.trace.latency = 9
    assert queue.add(slower, reason="again", rules=rules(floor=1)) == id
    assert queue.store.documents("review/") == files
    assert queued(queue, case="a", trace=chat("Where is order a?", "Who knows.")) != id


def test_nothing_personal_is_stored(project, queue):
    trace = chat(
        "I am ann@example.com", "Noted, and goodbye.", metadata={"password": "hunter2-xyzzy"}
    )
    id = queue.add(
        judged(1, "ann@example.com", trace), reason="said hunter2-xyzzy to ann@example.com"
    )
    queue.label(id, "qa", {METRIC: 0}, "mail bob@example.com")
    assert "example.com" not in project.files()
    assert "hunter2" not in project.files()
    assert queue.result(queue.get(id)).trace.messages[0].content == "I am [EMAIL_1]"
    assert queue.items(pending=True, reviewer="QA") == []


def test_labels_written_at_once_are_all_kept(queue):
    id = queued(queue)
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: ReviewQueue(queue.store).label(id, f"r{n % 8}", {METRIC: 1}), range(16)
            )
        )
    queue.label(id[:6], " R0 ", {METRIC: 0.25})
    item = queue.get(id)
    assert len(item.labels) == 17
    assert item.ratings(METRIC) == {f"r{n}": 1 for n in range(8)} | {"r0": 0.25}
    assert queue.items(pending=True) == []
    assert queue.items(pending=True, reviewer="r9") == [item]


@pytest.mark.parametrize(
    ("reviewer", "scores", "message"),
    [
        ("a", {METRIC: 4}, "from 0 to 1"),
        ("a", {METRIC: float("nan")}, "from 0 to 1"),
        ("a", {"answer_relevence": 1}, "Did you mean 'answer_relevance'"),
        ("a", {}, "no score"),
        (" ", {METRIC: 1}, "needs its reviewer"),
    ],
)
def test_a_bad_label_is_refused(queue, reviewer, scores, message):
    id = queued(queue)
    with pytest.raises(ReviewError, match=message):
        queue.label(id, reviewer, scores)
    assert queue.get(id).labels == []


def test_unknown_ids_and_damage_are_named(queue):
    id, _ = queued(queue), queued(queue, case="d")
    for wrong, message in [("r", "Several"), ("../runs", "No item"), ("", "No item")]:
        with pytest.raises(ReviewError, match=message):
            queue.get(wrong)
    queue.store.write_document(f"review/labels/{id}-x", "{")
    with pytest.raises(StoreError, match=f"labels/{id}-x is damaged"):
        queue.items()


def test_a_failure_of_pytest_stays_reviewable_after_its_run_is_gone(project):
    project.scripted({"good": 1, "bad": 0.2}, "uaef(quality=0.5)")
    project.run()
    assert project.uaef("review", "add") == (0, "Queued 1 new item from run-1. Now waiting: 1.\n")
    shutil.rmtree(project.path / ".uaef/runs")
    (project.path / ".uaef").rename(project.path / "moved")
    listed = project.uaef("review", "list", "--store", "moved")[1].splitlines()[1]
    assert "test_it[bad]" in listed
    assert "quality 0.200 is below its floor of 0.5" in listed
    id = listed.split()[0]
    status, _ = project.uaef(
        "--store", "moved", "review", "label", id, "quality=fail", "--reviewer=a"
    )
    assert status == 0
    assert "No item waits" in project.uaef("review", "--store", "moved", "list")[1]
    assert "a: quality=0" in project.uaef("review", "show", id, "--store=moved")[1]


def test_show_keeps_text_as_text_and_can_hide_the_verdict(project, queue):
    id = queued(queue, 2, trace=chat("Hi", "Hello \x1b[2J there\n[user] thanks"), other=0.25)
    shown = project.uaef("review", "show", id)[1]
    assert "[assistant] Hello \\x1b[2J there\n  [user] thanks\n" in shown
    blind = project.uaef("review", "show", id, "--blind")[1]
    for hint in ("0.25", "doubtful", "other"):
        assert hint in shown
        assert hint not in blind


def test_a_crashed_agent_is_labelled_overall(project, queue):
    id = queue.add(judged(1, trace=AgentTrace(error="timed out \ud800")), reason="error")
    assert queue.get(id).wanted == ["overall"]
    assert "the agent failed: timed out" in project.uaef("review", "show", "--blind")[1]


def test_an_encrypted_store_keeps_the_queue_encrypted(project, monkeypatch):
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", "A" * 43 + "=")
    queue = ReviewQueue(open_store(load_settings()))
    id = queue.add(judged(1, trace=chat("Say it", "The marmalade is gone.")), reason="marmalade")
    queue.label(id, "qa", {METRIC: 0}, "marmalade again")
    assert "marmalade" not in project.files()
    assert "The marmalade is gone." in project.uaef("review", "show", id)[1]
