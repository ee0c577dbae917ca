"""Kills, full disks and outages leave earlier runs whole and the present one recoverable."""

import errno
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import pytest

from pytest_uaef import UaefError, batch_evaluate
from tests.project import assert_clear_error
from tests.store.runs import QUALITY, made, names_in, saved, scores_of, trace


class Killed(BaseException):
    pass


@pytest.fixture
def dying(request, store):
    """From its nth change on, nothing reaches the store, not even the tidying up."""

    @contextmanager
    def in_the_cloud(n):
        cloud, calls = request.getfixturevalue("cloud"), count()
        reads = ("Get", "Scan", "List")
        cloud.fault = lambda r: not r.action.startswith(reads) and next(calls) >= n // 2 and "Gone"
        cloud.lose_reply = n % 2
        try:
            yield
        finally:
            cloud.heal()

    @contextmanager
    def on_disk(n):
        calls = count()

        def mortal(function):
            def wrapped(*arguments, **keywords):
                if next(calls) >= n:
                    raise Killed
                return function(*arguments, **keywords)

            return wrapped

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "rename", "unlink", "rmdir"):
                patch.setattr(os, name, mortal(getattr(os, name)))
            yield

    def killed(n, action):
        try:
            with (in_the_cloud if store.settings.store == "aws" else on_disk)(n):
                action()
        except (Killed, UaefError):
            return True
        return False

    return killed


def test_a_kill_at_any_point_of_storing(store, dying):
    saved(store, 1)
    for n in count():
        run = made(0.5, 0.5)
        was_killed = dying(n, lambda run=run: store.put(run, None))
        assert len(names_in(store)) in (n + 1, n + 2)
        store.put(run, None)
        assert (len(names_in(store)), scores_of(store.load(run.id))) == (n + 2, [0.5, 0.5])
        if not was_killed:
            break
    assert (n > 4, scores_of(store.load("run-1"))) == (True, [1])


def test_a_kill_at_any_point_of_marking(store, dying):
    old, new = saved(store, 1), saved(store, 0)
    for n in count():
        store.mark(old)
        was_killed = dying(n, lambda: store.mark(new))
        assert scores_of(store.load("baseline")) in ([1], [0])
        if not was_killed:
            break
    assert (n > 2, store.marked("default").id) == (True, new.id)


def test_a_kill_at_any_point_of_appending(store, dying):
    store.append(made(1))
    for n in count():
        was_killed = dying(n, lambda n=n: store.append(made(0), key=f"key {n}"))
        # Another writer gets in before the retry.
        store.append(made(1))
        assert store.append(made(0), key=f"key {n}").evaluation_count == 2 * n + 3
        if not was_killed:
            break
    (header,) = store.listing().runs
    assert (n > 6, header.evaluation_count) == (True, 2 * n + 3)
    assert sorted(scores_of(store.open(header))) == [0] * (n + 1) + [1] * (n + 2)


def test_eight_processes_share_a_folder(project):
    code = """if True:
        import sys
        from pytest_uaef import batch_evaluate, evaluate
        for n in range(5):
            evaluate(f"{sys.argv[1]} {n}", {"expected_output": "0 0"}, persist=True)
        batch_evaluate(["a"], [{"expected_output": "a"}], persist=True, name="same")
    """
    writers = [subprocess.Popen([sys.executable, "-c", code, str(n)]) for n in range(8)]
    assert [writer.wait() for writer in writers] == [0] * 8
    run = project.stored("default")
    assert len({result.trace.final_answer for result in run.results}) == 40
    assert run.average_scores["exact_match"] == 1 / 40
    assert len(list(project.path.glob(".uaef/runs/same*/run.json"))) == 8


def resend(project, text):
    """Run the command that a message gives."""
    command = text.split("Send it later with: uaef ")[1].splitlines()[0]
    status, output = project.uaef(*shlex.split(command))
    assert status == 0, output
    return shlex.split(command)[1]


@pytest.mark.parametrize("service", ["s3", "dynamodb"])
def test_aws_going_away_leaves_the_run_local(aws, cloud, project, service):
    project.scripted([1, 0.5])
    project.run("--uaef-set-baseline")
    assert not list(project.path.glob(".uaef/runs/*/"))
    cloud.fault = lambda r: r.service == service and r.action.startswith("Put") and "SlowDown"
    result = project.run("--uaef-run=night build", "--uaef-set-baseline", "--uaef-report=r.json")
    assert_clear_error(result, "SlowDown", "kept on this machine", "wrote r.json", status=1)
    assert (names_in(aws), "baseline run-1" in result.text) == (["run-1"], False)
    cloud.heal()
    for _ in range(2):
        resend(project, result.text)
    assert (names_in(aws), aws.marked("default").name) == (["night build", "run-1"], "run-1")
    assert scores_of(aws.load("night build")) == [1] * 5 + [0.5] * 5


def test_a_merged_run_that_cannot_be_sent_is_kept(aws, cloud, project):
    project.scripted([1, 0.5])
    project.run("--uaef-shard=1/1")
    cloud.fault = lambda request: request.action == "PutItem" and "SlowDown"
    status, output = project.uaef("merge", "run-1", "--fail-under=quality=1")
    assert "below fail-under" in output
    cloud.heal()
    resend(project, output)
    assert (status, aws.load("latest").name, scores_of(aws.load("latest"))) == (
        1,
        "run-2",
        [1, 0.5],
    )


def test_a_killed_run_can_be_sent_later(aws, project):
    project.scripted([1, 0.5, 1], after="uaef_case.id == 'c2' and os.kill(os.getpid(), 9)")
    assert project.run(subprocess=True).ret == -9
    (folder,) = project.path.glob(".uaef/runs/unsent-*")
    assert project.uaef("copy", folder.name, "--store=.uaef", "--to=aws")[0] == 0
    assert (aws.load("run-1").status, scores_of(aws.load("run-1"))) == ("incomplete", [1, 0.5])


def test_a_folder_that_cannot_be_made_does_not_stop_the_sending(aws, project):
    project.scripted([1, 0.5])
    project.write(".uaef", "a file in the way")
    assert project.run().ret == 0
    assert scores_of(aws.load("latest")) == [1, 0.5]


@pytest.mark.parametrize("name", [None, "own"])
def test_results_that_cannot_be_persisted_are_kept(store, project, request, monkeypatch, name):
    store.append(made(1))
    with monkeypatch.context() as patch:
        if store.settings.store == "aws":
            cloud = request.getfixturevalue("cloud")
            patch.setattr(cloud, "fault", lambda r: r.action == "PutObject" and "SlowDown")
        else:
            patch.setattr(os, "replace", _full_below(store.settings.folder, os.replace))
        with pytest.raises(UaefError, match=r"SlowDown|No space") as raised:
            batch_evaluate([trace(0), trace(0.5)], metrics=[QUALITY], persist=True, name=name)
    assert (names_in(store), scores_of(store.load("default"))) == (["default"], [1])
    resend(project, str(raised.value))
    shutil.rmtree(resend(project, str(raised.value)))
    assert scores_of(store.load(name or "default")) == ([0, 0.5] if name else [1, 0, 0.5])


def _full_below(folder, replace):
    def full(source, target):
        if str(target).startswith(str(folder)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    return full
