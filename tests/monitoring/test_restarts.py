"""A monitor that dies at any point goes on with nothing skipped or counted twice."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest
from moto.s3.models import S3Backend

from pytest_uaef import load_run
from pytest_uaef.cli import main
from pytest_uaef.monitoring import monitor
from pytest_uaef.monitoring.alerts import AlertRule
from pytest_uaef.review import ReviewQueue
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from pytest_uaef.store.blobs import FolderBlobStore
from tests.monitoring.traffic import lines, record, request


class Crash(BaseException):
    pass


def test_a_crash_before_or_after_any_write(watching, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "BATCH", 2)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    watch = watching(floors={"tool_success": 1}, rule=AlertRule(least=2))
    watch.write(folder / "a.jsonl", lines(record("a", "a", fails=True), record("b", "b")))
    watch.write(folder / "c.json", lines(*itertools.chain(*request("c", "c"))))
    published, moments, write = [], iter(()), FolderBlobStore.write

    def between_crashes(action):
        def act(*arguments):
            next(moments, lambda: None)()
            action(*arguments)
            next(moments, lambda: None)()

        return act

    def crash():
        raise Crash

    class Publisher:
        put = between_crashes(lambda _, batch: published.extend(batch))

    monkeypatch.setattr(FolderBlobStore, "write", between_crashes(write))
    watch.publisher, gaps = Publisher(), 0
    for survived in itertools.count():
        shutil.rmtree(tmp_path / ".uaef", ignore_errors=True)
        published.clear()
        watch.said.clear()
        moments = iter([*[lambda: None] * survived, crash])
        try:
            watch.poll()
            break
        except Crash:
            (standing,) = watch.poll().alert_states
        assert watch.questions() == [["a"], ["b"], ["c"]], survived
        assert len(list(tmp_path.glob(".uaef/evaluations/*/*/*.md"))) == 3
        assert len(ReviewQueue(open_store(load_settings())).items()) == 1
        assert "1 of 2" in standing.text
        assert any(text.startswith("ALERT") for text in watch.said)
        counted = sum(each.size for each in published if each.name == "Evaluations")
        assert counted == 3 or (counted < 3 and any("may be missing" in s for s in watch.said))
        gaps += counted < 3
    assert survived > 40
    # Only a crash between striking a request off and sending it loses anything.
    assert gaps == 4


@pytest.mark.skipif(os.name == "nt", reason="it needs SIGKILL")
def test_a_kill_and_a_restart_on_another_machine(
    folder, tmp_path, empty_store, cloudwatch, monkeypatch, capsys
):
    sessions = [f"s{number:02}" for number in range(12)]
    (folder / "a.jsonl").write_text(lines(*(record(s, fails=s < "s03") for s in sessions)))
    flags = ["monitor", "traces", "--store", "aws", "--cloudwatch", cloudwatch.namespace]
    flags += ["--settle", "0", "--floor", "tool_success=1", "--alert-min", "10"]
    program = (
        "import sys; from pytest_uaef.cli import main; from pytest_uaef.monitoring import monitor;"
        "monitor.BATCH = 4; main(sys.argv[1:])"
    )
    put, reports = S3Backend.put_object, itertools.count(1)

    def put_and_kill(backend, bucket_name, key, *rest, **more):
        stored = put(backend, bucket_name, key, *rest, **more)
        if key.endswith(".md") and next(reports) == 6:
            child.kill()
        return stored

    monkeypatch.setattr(S3Backend, "put_object", put_and_kill)
    child = subprocess.Popen([sys.executable, "-c", program, *flags], stdout=subprocess.DEVNULL)
    try:
        assert child.wait(60) == -signal.SIGKILL
    finally:
        child.kill()
    assert cloudwatch.total("Evaluations") == 4
    shutil.rmtree(tmp_path / ".uaef")
    assert [main([*flags, "--once"]) for _ in range(2)] == [1, 1]
    assert capsys.readouterr().out.count("ALERT tool_success: 3 of 12") == 1
    assert [trial.case_id for trial in load_run("production", "aws").trials] == sessions
    assert cloudwatch.total("Evaluations") == 12
    assert cloudwatch.total("Score", "tool_success") == 9
    paths = [key.split("/") for key in empty_store.objects() if key.endswith(".md")]
    assert [(top, session, name) for top, session, _, name in paths] == [
        ("evaluations", session, "EvaluationResults.md") for session in sessions
    ]
    assert len(ReviewQueue(open_store(load_settings({"store": "aws"}))).items()) == 3
