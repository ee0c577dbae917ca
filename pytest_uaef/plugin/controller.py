"""Where reports arrive: the run is stored, the gate decided and the summary printed."""

from collections import Counter
from dataclasses import asdict
from functools import cached_property

import pytest

from pytest_uaef.models import (
    Failure,
    Trial,
    to_json,
    to_plain,
)
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.activation import LazyPlugin
from pytest_uaef.plugin.completeness import DESELECTED, files_of, status_of
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.gate_report import report_failure
from pytest_uaef.plugin.next_commands import next_steps
from pytest_uaef.plugin.node_ids import split_id
from pytest_uaef.plugin.options import flag, given_flags
from pytest_uaef.plugin.payload import SKIPPED, keeps_results, unpack
from pytest_uaef.report.conclusion import RunOutcome
from pytest_uaef.report.text import Line, printable
from pytest_uaef.session.record import new_run
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.store.writer import RunWriter


class Controller:
    def __init__(self, context: Context, plugin: LazyPlugin) -> None:
        self._context, self._plugin = context, plugin
        self._config, self._settings = context.config, context.settings
        self._privacy = RunRedactor(self._settings)
        self._redacted: Counter[str] = Counter()
        self._judged: dict[str, JudgeUsage] = {}
        self._datasets: set[str] = set()
        self._has_trials = self._saw_tests = self._failed = False
        self._title = ""
        self._lines: list[Line] = []

    @cached_property
    def _recording(self) -> RunWriter:
        keep = keeps_results(self._context)
        recording = RunWriter(new_run(self._settings), self._settings, keep_results=keep)
        self._config.add_cleanup(recording.close)
        self._has_trials = True
        return recording

    def receive(self, payload: str) -> None:
        self._saw_tests = True
        if payload == SKIPPED:
            return
        got, run = unpack(payload), self._recording.run
        self._recording.add_rules(got.trial.rules, got.rules)
        run.agent_design = run.agent_design.merged(got.design)
        if got.dataset:
            self._datasets.add(got.dataset)
        self._redacted.update(got.redacted)
        self._judged |= got.judged_by_process
        self._recording.add(got.trial, got.trial_line, got.result_lines)

    def finish(self, session: pytest.Session, *, stopped: bool) -> None:
        # A shard with no case must still report, or the merge would miss it.
        if not (self._has_trials or self._settings.shard):
            self._finish_empty(session)
            return
        self._record_crashes()
        run = self._recording.finish()
        status, reason = status_of(session, self._plugin, self._context, stopped=stopped)
        run.status, run.status_reason = status, self._privacy.value(reason)
        if reason and reason.startswith(DESELECTED):
            run.deselected = sorted(map(self._privacy.id, self._plugin.deselected))
        run.datasets = sorted(map(self._privacy.id, self._datasets))
        run.redacted = dict(sorted(self._redacted.items()))
        if self._judged:
            run.judge_usage = asdict(sum(self._judged.values(), JudgeUsage()))
        run.shard = self._settings.shard
        baseline, failed = self._context.baseline, bool(session.testsfailed)
        conclusion = RunOutcome(run, baseline, self._settings, tests_failed=failed)
        self._recording.save()
        conclusion.publish(self._context.store, self._recording.store_error)
        comparison = conclusion.comparison
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        self._title = conclusion.title
        self._lines = conclusion.lines(
            width=self._config.get_terminal_writer().fullwidth if reporter else 80,
            full=self._config.getoption("verbose", 0) > 0,
            advice=next_steps(self._context, comparison, conclusion.checks.missing),
        )
        self._failed = bool(conclusion.failures)
        # An interrupt is shown by pytest itself.
        report_failure(session, [f for f in conclusion.failures if not (stopped and f.shown)])
        conclusion.call_hooks(self._config.hook)

    def _finish_empty(self, session: pytest.Session) -> None:
        """A gate that was asked for and measured nothing is red."""
        gates = {"baseline", "fail_under", "set_baseline", "replay"}
        if self._settings.gate == "off":
            gates.remove("baseline")
        baseline = self._context.baseline
        self._saw_tests |= bool(baseline and files_of(baseline) & self._plugin.skipped_files)
        in_force = {name for name in gates if getattr(self._settings, name)}
        if asked := in_force if self._saw_tests else in_force & given_flags(self._config).keys():
            message = f"nothing was scored, so {flag(min(asked))} has nothing to work on"
            report_failure(session, [Failure(message=message)])
        elif self._settings.report and (self._saw_tests or "report" in given_flags(self._config)):
            self._title, self._lines = "uaef", [Line("nothing was scored, so there is no report")]

    def _record_crashes(self) -> None:
        """A crashed test sends nothing. Left out, it would improve the pass rates."""
        run = self._recording.run
        rules_of = {trial.test: trial.rules for trial in run.trials}
        for nodeid in self._plugin.crashed:
            rules = rules_of.get(self._privacy.id(split_id(nodeid, repeated=False)[0].test))
            if rules is not None:
                key, repeat = split_id(nodeid, repeated=run.rules[rules].repeats > 1)
                fields = {"repeat": repeat, "nodeid": nodeid, "error": "the worker crashed"}
                crashed = Trial(outcome="error", rules=rules, **key._asdict(), **fields)
                trial = self._privacy.trial(crashed)
                self._recording.add(trial, to_json(to_plain(trial)), [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._settings.shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        if self._failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._title:
            terminalreporter.write_sep("=", printable(self._title))
        for text, colour in self._lines:
            terminalreporter.write_line(printable(text), **({colour: True} if colour else {}))
