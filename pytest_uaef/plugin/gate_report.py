"""Failures as pytest shows them. A failed gate is a failed test: in the last line and JUnit too."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import pytest

from pytest_uaef._util.text import truncate_list
from pytest_uaef.models import Failure
from pytest_uaef.report.text import printable

NODEID = "uaef::gate"
_MOST = 20


def fail(message: str) -> NoReturn:
    """Fail the running test with the message alone. pytest wants one frame that is not hidden."""
    pytest.fail(message, pytrace=False)


def report_failure(session: pytest.Session, failures: Sequence[Failure]) -> None:
    messages = [printable(f.message) for f in failures if not (f.shown and session.testsfailed)]
    if not messages:
        return
    plugins = session.config.pluginmanager
    # --lf and --stepwise would look for a test of this id for ever.
    forgetful = [p for name in ("lfplugin", "stepwiseplugin") if (p := plugins.get_plugin(name))]
    log = plugins.subset_hook_caller("pytest_runtest_logreport", forgetful)
    text = "\n".join(truncate_list(messages, _MOST))
    location = ("uaef", None, "uaef gate")
    failed_before = session.testsfailed
    session.testscollected += 1
    plugins.hook.pytest_runtest_logstart(nodeid=NODEID, location=location)
    log(report=pytest.TestReport(NODEID, location, {}, "passed", None, "setup"))
    log(report=pytest.TestReport(NODEID, location, {}, "failed", text, "call"))
    log(report=pytest.TestReport(NODEID, location, {}, "passed", None, "teardown"))
    plugins.hook.pytest_runtest_logfinish(nodeid=NODEID, location=location)
    session.testsfailed = failed_before + 1


def note_last_failed(config: pytest.Config, nodeids: Iterable[str]) -> None:
    """Have --lf run these tests, which passed but made the gate fail."""
    plugin: Any = config.pluginmanager.get_plugin("lfplugin")
    for nodeid in nodeids if plugin else ():
        report = pytest.TestReport(nodeid, (nodeid, None, nodeid), {}, "failed", None, "call")
        plugin.pytest_runtest_logreport(report)
