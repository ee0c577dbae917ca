"""Scoring inside the application that serves the agent."""

import atexit
import os
import sys
import time
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self
from uuid import uuid4

from pydantic import ValidationError

from pytest_uaef.adapters import AdapterSpec, resolve_adapter
from pytest_uaef.errors import ConfigError, TraceError, describe_exception, first_problem, suggest
from pytest_uaef.judge.progress import quiet_judge
from pytest_uaef.metrics.selection import as_list
from pytest_uaef.models import AgentTrace, EvaluationResult, digest
from pytest_uaef.monitoring.dead_letters import DeadLetters
from pytest_uaef.monitoring.delivery import DeadLetter, DeliveryQueue, Job, Policy
from pytest_uaef.monitoring.evaluation import Evaluation, independent_copy, time_of
from pytest_uaef.monitoring.sampling import conversation_of, is_sampled
from pytest_uaef.monitoring.scoring import StagedScorer
from pytest_uaef.monitoring.sinks import SinkConfig, Sinks
from pytest_uaef.monitoring.warmup import warm_up
from pytest_uaef.privacy.encryption import Cipher
from pytest_uaef.scoring.inputs import Truth, prepare_input
from pytest_uaef.scoring.verdict import check_fraction
from pytest_uaef.session.setup import (
    OF_A_COMPARISON,
    OF_A_RUN,
    OF_AN_AGENT,
    OF_PYTEST,
    JudgeSpec,
    Metrics,
    make_scorer,
    refuse_settings,
)
from pytest_uaef.settings import ambient_settings
from pytest_uaef.store.documents import file_name
from pytest_uaef.store.redaction import RunRedactor


class OnlineStats(NamedTuple):
    """Counts for this process. Of the calls `seen`, some `failed` and some were `sampled`.

    Each sampled one, and each letter that is retried, is `pending`, `completed`, `dead_lettered`
    or `lost`. `overflowed` found the queue full. `unpublished` may be missing from CloudWatch.
    """

    seen: int = 0
    failed: int = 0
    sampled: int = 0
    pending: int = 0
    completed: int = 0
    dead_lettered: int = 0
    lost: int = 0
    overflowed: int = 0
    retried: int = 0
    unpublished: int = 0


class _Process(NamedTuple):
    """What a forked child cannot share with its parent: threads, locks and connections."""

    sinks: Sinks
    background: DeliveryQueue


class OnlineEvaluator:
    """Scores an agent's answers as it gives them, without making its users wait or fail.

    `evaluate` returns the quick scores of every call. For the `sample_rate` share of
    conversations the rest follows in the background: judged metrics, those that call a service or
    are async, and those named in `background`. The whole result then goes to the store (`persist`),
    to a CloudWatch namespace (`cloudwatch`) and to `on_result`.

    A step is tried `attempts` times. What still fails, or finds `queue_size` evaluations waiting,
    is kept in the folder `dead_letters`. Any other keyword is a setting. Only construction raises.
    """

    def __init__(
        self,
        metrics: Metrics = None,
        *,
        sample_rate: float = 1.0,
        thresholds: Mapping[str, float] | None = None,
        on_result: Callable[[EvaluationResult], object] | None = None,
        persist: bool = False,
        cloudwatch: str | None = None,
        adapter: AdapterSpec = None,
        judge: JudgeSpec = None,
        background: str | Iterable[str] = (),
        queue_size: int = 1000,
        workers: int = 8,
        attempts: int = 3,
        retry_delay: float = 1.0,
        exit_timeout: float = 2.0,
        dead_letters: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self._rate = check_fraction("sample_rate", sample_rate)
        try:
            self._policy = Policy(
                queue_size=queue_size,
                workers=workers,
                attempts=attempts,
                retry_delay=retry_delay,
                exit_timeout=exit_timeout,
            )
        except ValidationError as error:
            raise ConfigError(f"{first_problem(error)}.") from None
        self._deferred = as_list(background)
        unusable = OF_A_COMPARISON | OF_A_RUN | OF_AN_AGENT | OF_PYTEST
        refuse_settings("OnlineEvaluator", settings, unusable)
        scorer = make_scorer(ambient_settings(**settings), metrics, thresholds, settings)
        self._scorer = StagedScorer(scorer, self._deferred)
        self._adapter = resolve_adapter(adapter)
        self._sink_config = SinkConfig(judge, persist, cloudwatch, on_result)
        self._check()
        chosen = self._scorer.settings
        folder = dead_letters or chosen.folder / "dead-letters" / file_name(chosen.experiment)
        self._letters = DeadLetters(Path(folder), Cipher(chosen))
        if self._sink_config.has_sink:
            self._letters.check()
        self._processes: dict[int, _Process] = {}
        self._process().sinks.check()
        warm_up(self._scorer)
        self._quiet = quiet_judge()
        atexit.register(self._exit)

    def _check(self) -> None:
        names, on_result = [m.name for m in self._scorer.metrics], self._sink_config.on_result
        for name in (name for name in self._deferred if name not in names):
            raise ConfigError(f"background: {name!r} is not scored. {suggest(str(name), names)}")
        if not (on_result is None or callable(on_result)):
            raise ConfigError("on_result must be a function that takes the result.")
        if self._scorer.slow and not self._sink_config.has_sink:
            raise ConfigError(
                f"{self._scorer.slow[0].name} is scored in the background, and its score would go "
                "nowhere. Pass on_result=, persist=True or cloudwatch=."
            )

    def evaluate(
        self, native: Any, ground_truth: Truth = None, *, conversation_id: object = None
    ) -> EvaluationResult:
        """The quick scores. Metrics that are left to the background show as skipped.

        It never raises: if `native` cannot be read, the result has no scores and says why.
        Sampling goes by `conversation_id`, else the trace's session or id, else its first turn.
        """
        background = self._process().background
        background.count("seen")
        try:
            if isinstance(native, AsyncIterable):
                raise TraceError("An async stream would block its own loop. Pass a list of it.")
            given = prepare_input(native, ground_truth, self._adapter, self._scorer.settings)
            result, trace = self._scorer.quick(given), given.trace
            _name_conversation(result, conversation_id)
            if self._sink_config.has_sink and is_sampled(result.case_id, self._rate):
                now = time.time()
                times = {"time": time_of(trace, now), "scored_at": now}
                evaluation = Evaluation(id=uuid4().hex, result=independent_copy(result), **times)
                background.count("sampled")
                background.submit(Job(evaluation, self._sink_config.steps))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # Such as sys.exit in an adapter.
            problem = f"nothing was scored: {describe_exception(error)}"
            background.count("failed", problem)
            return EvaluationResult(scores={}, passed=False, failures=[problem], trace=AgentTrace())
        return result

    def is_sampled(self, conversation_id: object) -> bool:
        """The same in every process, and in `uaef monitor`."""
        return is_sampled(str(conversation_id), self._rate)

    @property
    def stats(self) -> OnlineStats:
        return OnlineStats(**self._process().background.counts())

    def retry_dead_letters(self) -> int:
        """Queue as many dead letters as there is room for, and return how many.

        Only the steps that are left are taken, on the redacted trace.
        """
        background, queued = self._process().background, 0
        claims = self._letters.claim()
        with suppress(OSError):
            while background.has_room and (path := next(claims, None)):
                try:
                    letter = DeadLetter.model_validate(self._letters.read(path))
                except Exception as error:
                    cause = first_problem(error) if isinstance(error, ValidationError) else error
                    background.count("failed", f"{path} is left, as it cannot be read: {cause}")
                else:
                    background.submit(Job(letter.evaluation, letter.steps, path))
                    queued += 1
        return queued

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until nothing is pending. False if `timeout` seconds pass first."""
        return self._process().background.flush(timeout)

    def close(self, timeout: float | None = 30) -> None:
        """Flush, and make dead letters of the rest and of whatever is sampled later."""
        atexit.unregister(self._exit)
        sinks, background = self._process()
        background.close(timeout)
        sinks.close()
        self._quiet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._exit()

    def _exit(self) -> None:
        self.close(self._policy.exit_timeout)

    def _process(self) -> _Process:
        if (process := self._processes.get(pid := os.getpid())) is None:
            scorer = StagedScorer(self._scorer, self._deferred)
            sinks, privacy = Sinks(scorer, self._sink_config), RunRedactor(scorer.settings)
            background = DeliveryQueue(sinks.perform, self._policy, self._letters, privacy)
            process = self._processes.setdefault(pid, _Process(sinks, background))
            # A child of multiprocessing leaves without running atexit.
            util = sys.modules.get("multiprocessing.util")
            if util and sys.modules["multiprocessing"].parent_process():
                util.Finalize(None, self._exit, exitpriority=0)
        return process


def _name_conversation(result: EvaluationResult, given: object) -> None:
    trace = result.trace
    result.case_id = str(given) if given not in (None, "") else conversation_of(trace) or ""
    if not result.case_id:
        # A history that is sent again with each turn keeps its opening.
        opening = [(message.role, message.content) for message in trace.turns[0].messages]
        # As for a case with no input, the store then knows that the id was hashed from the trace.
        result.case_id, result.inputs = digest(opening or trace.final_answer, length=10), [None]
