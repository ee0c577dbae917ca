"""Where reports arrive: the run is stored, the gate decided and the summary printed."""

from dataclasses import asdict
from typing import Any

import pytest

from pytest_uaef.models import CaseKey, Failure
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.activation import LazyPlugin
from pytest_uaef.plugin.attempts import settle
from pytest_uaef.plugin.completeness import files_of, status_of
from pytest_uaef.plugin.context import Context
from pytest_uaef.plugin.extra_runner import Order
from pytest_uaef.plugin.gate_report import note_last_failed, report_failure
from pytest_uaef.plugin.next_commands import next_steps
from pytest_uaef.plugin.node_ids import split_id
from pytest_uaef.plugin.options import flag, given_flags
from pytest_uaef.plugin.payload import SKIPPED, decode
from pytest_uaef.privacy.ids import REDACTED
from pytest_uaef.report.text import Line, printable
from pytest_uaef.session.eval_session import RunStatus
from pytest_uaef.session.extra_trials import ExtraTrials, may_take_extra_trials
from pytest_uaef.session.record import TrialRecord, make_trial
from pytest_uaef.store.case_ids import CaseRef


class Controller:
    def __init__(self, context: Context, plugin: LazyPlugin) -> None:
        self._context, self._plugin, self._session = context, plugin, context.session
        self._config, self._settings = context.config, context.settings
        self._judge_usage: dict[str, JudgeUsage] = {}
        self._has_trials = self._saw_tests = self._failed = False
        self._attempts: dict[str, list[TrialRecord]] = {}
        self._workers: dict[str, object] = {}
        self._nodeids: dict[CaseKey, dict[str, None]] = {}
        self._extra = ExtraTrials(self._session, context.replayed, plugin.say)
        self._lacks_extra_trials = may_take_extra_trials(self._settings)
        self._title = ""
        self._lines: list[Line] = []

    def receive(self, payload: str, report: pytest.TestReport, *, is_retried: bool) -> None:
        """Take in a test's trial. If it `is_retried`, another attempt follows."""
        self._saw_tests = True
        if payload == SKIPPED:
            return
        if not self._has_trials:
            self._context.settle_what_is_kept()
        self._has_trials = True
        self._workers[report.nodeid] = getattr(report, "node", None)
        self._attempts.setdefault(report.nodeid, []).append(self._decode(payload))
        if not is_retried:
            self._add_attempts(report.nodeid)

    def _add_attempts(self, nodeid: str) -> None:
        for record in settle(self._attempts.pop(nodeid)):
            self._nodeids.setdefault(self._session.add(record).key, {})[nodeid] = None

    def _decode(self, payload: str) -> TrialRecord:
        record, judge_usage = decode(payload)
        self._judge_usage |= judge_usage
        return record

    def next_round(self) -> list[Order]:
        """Give the extra trials to run next. A run that cannot pass gets none."""
        plugin = self._plugin
        session: Any = self._config.pluginmanager.get_plugin("session")
        if plugin.crashed or plugin.uncollected or session.shouldfail or session.shouldstop:
            return []
        requests = self._extra.next_round() if self._has_trials else []
        self._lacks_extra_trials = bool(requests)
        return [(min(self._nodeids[key]), repeat, extra) for key, repeat, extra in requests]

    def worker_of(self, nodeid: str) -> object:
        return self._workers[nodeid]

    def receive_extra(self, payload: str) -> None:
        self._session.add(self._decode(payload))

    def finish(self, session: pytest.Session, *, stopped: bool) -> None:
        # A shard with no case must still report, or the merge would miss it.
        if not (self._has_trials or self._settings.shard):
            self._finish_empty(session)
            return
        for nodeid in list(self._attempts):
            self._add_attempts(nodeid)
        self._record_crashes()
        run, replayed = self._session.run, self._context.replayed
        status = status_of(session, self._plugin, self._context, stopped=stopped)
        is_cut_short = self._has_trials and self._lacks_extra_trials and not stopped
        if status.status != "incomplete" and (is_cut_short or self._extra.failure):
            status = RunStatus("incomplete", "extra_trials_failed", "it lacks some extra trials")
        if status.code == "deselected":
            run.deselected = sorted(map(self._session.redactor.id, self._plugin.deselected))
        if self._judge_usage:
            run.judge_usage = asdict(sum(self._judge_usage.values(), JudgeUsage()))
        run.shard, run.replay_of = self._settings.shard, replayed.name if replayed else None
        outcome = self._session.finish(
            status,
            failures=[self._extra.failure] if self._extra.failure else [],
            tests_failed=bool(session.testsfailed),
        )
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        self._title = outcome.title
        self._lines = outcome.lines(
            width=self._config.get_terminal_writer().fullwidth if reporter else 80,
            full=self._config.getoption("verbose", 0) > 0,
            advice=next_steps(self._context, outcome.comparison, outcome.checks.missing),
        )
        self._failed = bool(outcome.failures)
        if outcome.comparison and not outcome.comparison.passed:
            cases = (self._nodeids.get(case.key, ()) for case in outcome.comparison.fallen)
            note_last_failed(self._config, (nodeid for case in cases for nodeid in case))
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
                case = CaseRef(key.case_id and REDACTED, [])  # What its id holds is unknown here.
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
