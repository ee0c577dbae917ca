"""`uaef monitor`."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from time import sleep
from typing import Any

from pytest_uaef._util.files import locked
from pytest_uaef.adapters import resolve_adapter
from pytest_uaef.agents.cloudwatch import Runtime
from pytest_uaef.cli.common import (
    add_keep_pii,
    add_scoring_arguments,
    given_settings,
    metrics_and_floors,
    settings_from,
    write,
)
from pytest_uaef.errors import ConfigError, UaefError
from pytest_uaef.judge import make_judge
from pytest_uaef.judge.progress import quiet_judge
from pytest_uaef.monitoring.alerts import SECONDS_IN, AlertRule
from pytest_uaef.monitoring.buffer import Timeouts
from pytest_uaef.monitoring.cloudwatch import Publisher
from pytest_uaef.monitoring.monitor import Monitor, MonitorConfig, PollResult, Source
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.monitoring.sources.agentcore import AgentCoreSource
from pytest_uaef.monitoring.sources.folder import FolderSource
from pytest_uaef.report.text import Line
from pytest_uaef.scoring.verdict import check_fraction
from pytest_uaef.session.setup import make_scorer
from pytest_uaef.settings import Settings

_NOT_ALONE = (
    "Another monitor follows this source into this experiment. Stop it, or name another "
    "--experiment."
)
# With --once, conversations that will settle within so many seconds are waited for.
_SHORT_WAIT = 10


def _seconds(text: str) -> float:
    if text == "0":
        return 0
    if not (found := re.fullmatch(r"(\d{1,4}(?:\.\d+)?)([smhd])", text)):
        raise ArgumentTypeError(f"{text!r} is no length of time. Write 30s, 15m, 24h or 7d.")
    return float(found[1]) * SECONDS_IN[found[2]]


def add_arguments(parser: ArgumentParser) -> None:
    timed: dict[str, Any] = {"metavar": "TIME", "type": _seconds}
    add = parser.add_argument_group("what to follow").add_argument
    add("folder", nargs="?", metavar="FOLDER", help="a folder of trace files")
    add("--runtime", metavar="ARN", help="or a runtime in AgentCore Observability")
    add("--qualifier", metavar="NAME", help="the runtime's endpoint (default: DEFAULT)")
    add("--since", default="1h", help="how far back a runtime's first poll looks (1h)", **timed)
    add("--settle", help="the quiet that ends a conversation (folder: 2s, runtime: 15m)", **timed)
    add("--late", default="15m", help="how long missing parts are waited for (15m)", **timed)
    add("--interval", help="between polls (folder: 5s, runtime: 1m)", **timed)
    add("--once", action="store_true", help="poll once; exit with 1 while an alert is on")

    add = parser.add_argument_group("scoring").add_argument
    add_scoring_arguments(add, "each has an alert")
    add("--sample-rate", metavar="SHARE", type=float, default=1, help="from 0 to 1 (default: 1)")

    add = parser.add_argument_group("alerts and output").add_argument
    add("--alert-over", metavar="PERCENT", type=float, default=5, help="below a floor (5)")
    add("--alert-window", default="24h", help="how far back the rule looks (24h)", **timed)
    add("--alert-min", metavar="N", type=int, default=20, help="evaluations that it needs (20)")
    add("--cloudwatch", metavar="NAMESPACE", help="publish scores and alerts there")
    add_keep_pii(add)


def run(arguments: Namespace) -> int:
    scorer = _scorer(arguments)
    settings, plan = scorer.settings, _plan(arguments)
    source = _source(arguments, settings)
    judge = make_judge(None, settings) if scorer.judged else None
    if judge:
        judge.check()
    namespace = arguments.cloudwatch
    publisher = None if namespace is None else Publisher(namespace, settings)
    monitor = Monitor(source, scorer, judge, publisher, plan, _say)
    lock = settings.folder / "monitor" / f".{monitor.id}.lock"
    try:
        with locked(lock, 0, _NOT_ALONE), quiet_judge():
            if arguments.once:
                return _once(monitor, plan.timeouts.settle)
            _say(Line(f"Following {source} into the experiment {settings.experiment}.", "bold"))
            _follow(monitor, arguments.interval or (60 if arguments.runtime else 5))
    except KeyboardInterrupt:
        pass
    return 130


def _scorer(arguments: Namespace) -> StagedScorer:
    settings, given = settings_from(arguments), given_settings(arguments)
    return StagedScorer(make_scorer(settings, *metrics_and_floors(arguments), given))


def _plan(arguments: Namespace) -> MonitorConfig:
    rule = AlertRule(arguments.alert_over, arguments.alert_window, arguments.alert_min)
    if not (0 <= rule.percent < 100 and rule.window >= 1 and rule.least >= 1):
        raise ConfigError(
            "That alert could never fire. Use an --alert-over from 0 to under 100, an "
            "--alert-window of 1s or more and an --alert-min of 1 or more."
        )
    usual = 900 if arguments.runtime else 2
    timeouts = Timeouts(usual if arguments.settle is None else arguments.settle, arguments.late)
    rate = check_fraction("--sample-rate", arguments.sample_rate)
    return MonitorConfig(timeouts, rate, rule, resolve_adapter(arguments.adapter))


def _source(arguments: Namespace, settings: Settings) -> Source:
    if bool(arguments.folder) == bool(arguments.runtime):
        raise ConfigError("Name one thing to follow: a folder, or --runtime ARN.")
    if arguments.runtime:
        runtime = Runtime.named(arguments.runtime, arguments.qualifier, settings.aws.region)
        return AgentCoreSource(runtime, arguments.since)
    if Path(arguments.folder).resolve() == settings.folder.resolve():
        raise ConfigError("The store cannot be the folder that is followed. Name another --store.")
    return FolderSource(Path(arguments.folder), settings.folder)


def _once(monitor: Monitor, settle: float) -> int:
    outcome = monitor.poll()
    if outcome.waiting and 0 < settle <= _SHORT_WAIT:
        sleep(settle)
        earlier, outcome = outcome, monitor.poll()
        outcome.counts += earlier.counts
        outcome.problem_count += earlier.problem_count
    _say(Line(_summary(outcome)))
    for each in outcome.alert_states:
        _say(Line(f"firing {each.text}", "red") if each.firing else Line(f"quiet {each.text}"))
    troubled = outcome.problem_count or outcome.unfinished
    return 1 if any(each.firing for each in outcome.alert_states) else 2 if troubled else 0


def _follow(monitor: Monitor, interval: float) -> None:
    # A mistake in the set-up shows at the first poll. Later failures may pass.
    outcome = monitor.poll()
    while True:
        if +outcome.counts:
            _say(Line(_summary(outcome)))
        sleep(interval)
        try:
            outcome = monitor.poll()
        except UaefError as error:
            outcome = PollResult()
            _say(Line(f"ERROR {error} The next poll tries again.", "yellow"))


def _summary(outcome: PollResult) -> str:
    counts = {"scored": 0} | +outcome.counts
    counts |= +Counter({"waiting": outcome.waiting, "to be tried again": outcome.unfinished})
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def _say(line: Line) -> None:
    write([line._replace(text=f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {line.text}")])
    sys.stdout.flush()
