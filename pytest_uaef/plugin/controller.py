"""Where reports arrive: the run is stored, the gate decided and the summary printed."""

from dataclasses import asdict

import pytest

from pytest_uaef.models import Failure
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.activation import LazyPlugin
from pytest_uaef.plugin.completeness import files_of, status_of
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.gate_report import report_failure
from pytest_uaef.plugin.next_commands import next_steps
from pytest_uaef.plugin.node_ids import split_id
from pytest_uaef.plugin.options import flag, given_flags
from pytest_uaef.plugin.payload import SKIPPED, decode
from pytest_uaef.report.text import Line, printable
from pytest_uaef.session.record import make_trial
from pytest_uaef.store.case_ids import CaseRef


class Controller:
    def __init__(self, context: Context, plugin: LazyPlugin) -> None:
        self._context, self._plugin, self._session = context, plugin, context.session
        self._config, self._settings = context.config, context.settings
        self._judge_usage: dict[str, JudgeUsage] = {}
        self._has_trials = self._saw_tests = self._failed = False
        self._title = ""
        self._lines: list[Line] = []

    def receive(self, payload: str) -> None:
        self._saw_tests = True
        if payload == SKIPPED:
            return
        record, judge_usage = decode(payload)
        if not self._has_trials:
            self._context.settle_what_is_kept()
        self._has_trials = True
        self._judge_usage |= judge_usage
        self._session.add(record)

    def finish(self, session: pytest.Session, *, stopped: bool) -> None:
        # A shard with no case must still report, or the merge would miss it.
        if not (self._has_trials or self._settings.shard):
            self._finish_empty(session)
            return
        self._record_crashes()
        run, replayed = self._session.run, self._context.replayed
        status = status_of(session, self._plugin, self._context, stopped=stopped)
        if status.code == "deselected":
            run.deselected = sorted(map(self._session.redactor.id, self._plugin.deselected))
        if self._judge_usage:
            run.judge_usage = asdict(sum(self._judge_usage.values(), JudgeUsage()))
        run.shard, run.replay_of = self._settings.shard, replayed.name if replayed else None
        outcome = self._session.finish(status, tests_failed=bool(session.testsfailed))
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        self._title = outcome.title
        self._lines = outcome.lines(
            width=self._config.get_terminal_writer().fullwidth if reporter else 80,
            full=self._config.getoption("verbose", 0) > 0,
            advice=next_steps(self._context, outcome.comparison, outcome.checks.missing),
        )
        self._failed = bool(outcome.failures)
        # An interrupt is shown by pytest itself.
        report_failure(session, [f for f in outcome.failures if not (stopped and f.shown)])
        outcome.call_hooks(self._config.hook)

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
        session, run = self._session, self._session.run
        configs = {trial.test: run.rules[trial.rules] for trial in run.trials}
        for nodeid in self._plugin.crashed:
            test = session.redactor.id(split_id(nodeid, repeated=False)[0].test)
            if config := configs.get(test):
                key, repeat = split_id(nodeid, repeated=config.repeats > 1)
                trial = make_trial(
                    [], config, alone=False, repeat=repeat, nodeid=nodeid, **key._asdict()
                )
                trial.error = "the worker crashed"
                case = CaseRef(key.case_id, [])
                session.add(
                    session.record(trial, config, [], case, session.redactor.case_ids([case]))
                )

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
