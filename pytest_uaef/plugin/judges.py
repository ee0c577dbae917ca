"""The judges of one process, and what they have used."""

import logging
import os
from contextlib import ExitStack, nullcontext
from typing import Any

import pytest

from pytest_uaef.errors import ConfigError
from pytest_uaef.judge import DeniedError, Judge, Provider, make_judge
from pytest_uaef.judge.budget import Ledger
from pytest_uaef.judge.progress import LOG
from pytest_uaef.models import EvaluationResult
from pytest_uaef.models.judge_usage import JudgeUsage
from pytest_uaef.plugin.workers import worker_count
from pytest_uaef.settings import Settings
from pytest_uaef.simulation.user import Player

JUDGE_STOPPED = "uaef: stopping, since the judge cannot go on"


class Judges:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._workers = worker_count(config)
        # The flag overrides the fixture, as flags do.
        self._forced = config.getoption("uaef_judge")
        self._by_spec: dict[str | None, Judge] = {}
        self._last_object: tuple[object, Judge] | None = None
        self._last_user: tuple[object, Judge] | None = None
        self._used, self._ledger = JudgeUsage(), Ledger()
        self._progress: ExitStack | None = None
        config.add_cleanup(self._close)

    def get(self, spec: Any) -> Judge:
        """The judge for the value of `uaef_judge`. Tests that give the same value share one.

        One that cannot be used ends the session, with one message and not one for each metric.
        """
        self._progress = self._progress or _showing_progress(self._config)
        judge = self._made(self._forced or spec)
        try:
            judge.check()
        except DeniedError:
            session: Any = self._config.pluginmanager.get_plugin("session")
            if session.testscollected:  # Until then, the error is a usage error.
                session.shouldfail = JUDGE_STOPPED
            raise
        return judge

    def player(self, user: Any, judge: Any) -> Player:
        """Who plays the user, for the values of `uaef_user` and `uaef_judge`.

        A model is not checked until it is asked: recorded turns need no key.
        """
        if callable(user):
            function: Player = user
            return function
        if not isinstance(user, str | Provider | Judge | None):
            raise ConfigError(
                "uaef_user must return a model's spec, a ScriptedJudge or a function "
                f"(case, history), not a {type(user).__name__}."
            )
        self._progress = self._progress or _showing_progress(self._config)
        if user is None or isinstance(user, str):
            return self._made(user or self._forced or judge)
        if self._last_user is None or self._last_user[0] is not user:
            self._last_user = user, self._new(user)
        return self._last_user[1]

    def _new(self, spec: Any) -> Judge:
        return make_judge(spec, self._settings, share=self._workers, ledger=self._ledger)

    def _made(self, spec: Any) -> Judge:
        if spec is None or isinstance(spec, str):
            if spec not in self._by_spec:
                self._by_spec[spec] = self._new(spec)
            return self._by_spec[spec]
        if self._last_object is None or self._last_object[0] is not spec:
            self.used()
            self._last_object = spec, self._new(spec)
        return self._last_object[1]

    def outlives_a_test(self, spec: Any) -> bool:
        """Whether the next test will have this judge too. A fixture may make one for each test."""
        seen_before = self._last_object is not None and self._last_object[0] is spec
        return isinstance(self._forced or spec, str | None) or seen_before

    def used(self) -> JudgeUsage:
        """The total so far."""
        for judge in self._open():
            self._used += judge.take_usage()
        return self._used

    def _open(self) -> list[Judge]:
        objects = filter(None, [self._last_object, self._last_user])
        return [*self._by_spec.values(), *(judge for _, judge in objects)]

    def _close(self) -> None:
        for judge in self._open():
            judge.close()
        if self._progress:
            self._progress.close()


def _showing_progress(config: pytest.Config) -> ExitStack:
    """Send the judge's lines to the real stderr, since a test's is captured while it waits."""
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    undo = ExitStack()
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        stream = undo.enter_context(os.fdopen(os.dup(2), "w", encoding="utf-8"))
    worker = getattr(config, "workerinput", {}).get("workerid")
    handler = logging.StreamHandler(stream)
    # pytest's own line of dots is unfinished.
    handler.setFormatter(logging.Formatter("\n%(message)s" + (f" [{worker}]" if worker else "")))
    LOG.addHandler(handler)
    undo.callback(LOG.removeHandler, handler)
    return undo


def judge_has_stopped(result: EvaluationResult) -> bool:
    """Whether the budget is spent or access denied, so that every later test would fail alike."""
    return any(score.code == "judge_stopped" for score in result.scores.values())
