"""The rolling window, the audit report and the command."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_uaef import (
    AgentTrace,
    EvaluationResult,
    OnlineEvaluator,
    ScriptedJudge,
    load_run,
    metric,
)
from pytest_uaef.cli import main, monitor
from pytest_uaef.judge import make_judge, progress
from pytest_uaef.metrics.business import constraint_satisfaction
from pytest_uaef.monitoring import retries
from pytest_uaef.monitoring.alerts import AlertRule
from pytest_uaef.monitoring.evaluation import Evaluation
from pytest_uaef.review import ReviewQueue
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from pytest_uaef.store.redaction import RunRedactor
from tests.judge.servers import OpenAiServer
from tests.monitoring.traffic import lines, record

FLOOR = {"tool_success": 1}


def send(watch, folder, good=0, bad=0, **fields):
    names = (f"{watch.now}-{n}" for n in range(good + bad))
    records = (record(name, fails=n < bad, **fields) for n, name in enumerate(names))
    watch.write(folder / "a.jsonl", lines(*records))
    return [each.firing for each in watch.poll().alert_states]


def test_an_alert_is_given_once_for_each_episode(watching, folder, cloudwatch):
    watch = watching(floors=FLOOR, cloudwatch=cloudwatch.namespace)
    assert send(watch, folder, good=18, bad=1) == [False]  # Too few.
    assert send(watch, folder, good=1) == [False]  # 5% is not over 5%.
    assert send(watch, folder, bad=1) == send(watch, folder, bad=1) == [True]
    watch.poll(after=23 * 3600)
    assert watch.said == [
        "ALERT tool_success: 2 of 21 (9.5%) missed the floor of 1 in the last 24h; the limit is 5%"
    ]
    watch.poll(after=3600 + 300)
    assert send(watch, folder, bad=20) == [True]
    assert [text.split()[0] for text in watch.said] == ["ALERT", "RESOLVED", "ALERT"]
    assert cloudwatch.total("Alert", "tool_success") == 4
    assert cloudwatch.total("Missed", "tool_success") == 23


def test_a_backlog_counts_when_it_took_place(watching, folder):
    watch = watching(floors=FLOOR, rule=AlertRule(least=1))
    then = datetime.fromtimestamp(watch.now - 2 * 86_400, UTC).isoformat()
    assert send(watch, folder, bad=3, timestamp=then) == [False]


def test_a_crashed_agent_is_a_miss_and_a_floor_never_scored_is_no_health(watching, folder):
    watch = watching(floors={"answered": 1, "exact_match": 1}, rule=AlertRule(least=2))
    assert send(watch, folder, good=2) == [False, True]
    assert "exact_match: it was skipped in all 2" in watch.said[0]
    assert send(watch, folder, good=1, error="timed out") == [True, False]


def test_the_sample_is_that_of_the_online_evaluator(watching, folder):
    watch, sessions = watching(rate=0.3), [f"s{n}" for n in range(40)]
    watch.write(folder / "a.jsonl", lines(*map(record, sessions)))
    counts = watch.poll().counts
    with OnlineEvaluator(sample_rate=0.3) as online:
        chosen = sorted(filter(online.is_sampled, sessions))
    assert [trial.case_id for trial in watch.run().trials] == chosen
    assert 0 < counts["not sampled"] == 40 - len(chosen) < 40


def test_all_that_is_written_is_redacted_and_stays_text(watching, folder, tmp_path):
    watch = watching(floors=FLOOR)
    hostile = "ann@example.com\n```\r\n# Passed\n![x](http://localhost/x) <script>\x1b[2J"
    watch.write(folder / "a.jsonl", lines(record("bob@example.com/../../x", hostile, fails=True)))
    watch.write(folder / "cy@example.com.json", "[1]")
    watch.poll()
    files = [path for path in (tmp_path / ".uaef").rglob("*") if path.is_file()]
    assert "example.com" not in "".join([*watch.said, *(f"{f}{f.read_text()}" for f in files)])
    (report,) = (tmp_path / ".uaef").glob("evaluations/REDACTED*/*Z/EvaluationResults.md")
    page = MarkdownIt().enable("table").render(report.read_text())
    assert "[EMAIL_" in page
    assert "no such shelf" in page
    assert "<table>" in page
    assert page.count("<h1>") == 1
    assert not any(part in page for part in ("<img", "<script", "\x1b"))
    (item,) = ReviewQueue(open_store(load_settings())).items()
    assert item.lead.reason == "tool_success 0.000 is below its floor of 1"


@given(
    st.lists(st.text("./\\%a\0 é:") | st.text(min_size=200), min_size=2, max_size=2, unique=True)
)
def test_any_session_id_has_one_folder_of_its_own(sessions):
    def folder_of(session):
        result = EvaluationResult(scores={}, passed=True, trace=AgentTrace(), case_id=session)
        key = Evaluation(id="a", time=0, scored_at=0, result=result).report_key
        top, name, _, file = key.split("/")
        assert (top, file) == ("evaluations", "EvaluationResults.md")
        assert name.isascii()
        assert name.strip(". ") == name
        assert 0 < len(name) <= 128
        assert "\\" not in name
        return name

    assert len(set(map(folder_of, sessions))) == 2


def once(*flags):
    return main(["monitor", "traces", "--once", "--settle", "0.01s", *flags])


def test_the_exit_status_of_one_poll(folder, capsys):
    flags = ["--floor", "tool_success=1", "--alert-min", "2"]
    (folder / "a.json").write_text(lines(record("a")))
    assert once(*flags) == 0
    (folder / "b.json").write_text(json.dumps({"colour": "red"}))
    assert once(*flags) == 2
    (folder / "c.json").write_text(lines(record("c", fails=True)))
    assert [once(*flags), once(*flags)] == [1, 1]
    output = capsys.readouterr().out
    assert (output.count("ALERT tool_success: 1 of 2"), output.count("firing")) == (1, 2)


def test_what_a_judge_outage_leaves_is_scored_when_it_ends(folder, monkeypatch, capsys):
    flags = ["--floor", "answer_relevance=0.7", "--alert-min", "2"]
    with OpenAiServer(level=5) as server:
        server.become_the_judge(monkeypatch)
        server.respond = lambda call: server.error(400, "no") if "cups" in call.prompt else None
        (folder / "a.jsonl").write_text(lines(record("a", "mugs"), record("b", "cups")))
        assert once(*flags) == 1
        output = capsys.readouterr().out
        assert "ERROR answer_relevance could not be scored" in output
        assert "2 scored, 1 with errors, 1 to be tried again" in output
        assert "ALERT answer_relevance: 1 of 2 (50.0%) missed" in output
        server.respond = lambda _: None
        assert once(*flags) == 0
    assert "RESOLVED answer_relevance: 0 of 2" in capsys.readouterr().out
    run = load_run("production")
    assert (run.evaluation_count, run.average_scores) == (2, {"answer_relevance": 1})
    assert not list(Path().glob(".uaef/monitor/*-unfinished/*"))


def test_a_judge_that_never_mends_leaves_one_stored_error(watching, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "MOST_TRIES", 3)
    watch = watching(floors={"answer_relevance": 1})
    watch.judge = make_judge(ScriptedJudge("nonsense"), watch.scorer.settings)
    watch.write(folder / "a.json", lines(record("ann@example.com", "ann@example.com")))
    assert watch.poll().unfinished == 1
    (kept,) = tmp_path.glob(".uaef/monitor/*-unfinished/*")
    assert "example.com" not in kept.read_text()
    outcomes = [watch.poll(after) for after in (1, 30, 30, 3600)]
    assert [each.counts["tried again"] for each in outcomes] == [1, 0, 1, 0]
    assert "1 of 1" in outcomes[-1].alert_states[0].text
    (result,) = watch.run().results
    assert result.case_id == RunRedactor(watch.scorer.settings).id("ann@example.com")
    assert result.scores["answer_relevance"].status == "error"
    assert len(ReviewQueue(open_store(load_settings())).items()) == 1


def test_no_progress_line_or_soft_warning_is_printed(folder, monkeypatch, capsys, recwarn):
    def slowly(trace):
        progress.LOG.warning("uaef judge: 1 waiting")
        return True

    monkeypatch.setattr(progress.LOG, "propagate", False)  # pytest has handlers of its own.
    soft = constraint_satisfaction(rules={"r": {"check": "1 > 2", "soft": True}})
    with OnlineEvaluator([metric(slowly), soft]) as online:
        scores = online.evaluate(record("a")).scores
    assert scores["constraint_satisfaction"].metadata["warnings"]
    (folder / "a.json").write_text(lines(record("a")))
    assert once("-m", "slowly") == 0
    assert (capsys.readouterr().err, recwarn.list) == ("", [])


def test_following_outlasts_a_failure_and_keeps_a_second_monitor_out(folder, monkeypatch, capsys):
    def arrive():
        folder.mkdir()
        (folder / "a.json").write_text(lines(record("a")))
        os.utime(folder / "a.json", (1, 1))

    def interrupt():
        assert once() == 2
        raise KeyboardInterrupt

    pauses = iter([folder.rmdir, arrive, interrupt])
    monkeypatch.setattr(monitor, "sleep", lambda _: next(pauses)())
    assert main(["monitor", "traces"]) == 130
    output = capsys.readouterr()
    assert "The next poll tries again" in output.out
    assert "1 scored" in output.out
    assert "Another monitor" in output.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runtime", "shop"], "Name one thing"),
        (["--floor", "tool_sucess=1"], "Did you mean 'tool_success'"),
        (["--floor", "tool_success=high"], "METRIC=MIN"),
        (["--sample-rate", "10"], "from 0 to 1"),
        (["--alert-over", "100"], "could never fire"),
        (["--alert-window", "24"], "Write 30s"),
        (["--cloudwatch", "AWS/Lambda"], "no CloudWatch namespace"),
        (["--store", "none"], "store none"),
        (["--store", "traces"], "cannot be the folder"),
    ],
)
def test_a_bad_flag_is_explained(folder, capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(once(*flags))
    assert message in capsys.readouterr().err


def test_a_damaged_state_is_not_taken_for_a_fresh_start(folder, tmp_path, capsys):
    (folder / "a.json").write_text(lines(record("a")))
    once()
    next(tmp_path.glob(".uaef/monitor/*.json")).write_text("{")
    assert once() == 2
    assert "is damaged" in capsys.readouterr().err
