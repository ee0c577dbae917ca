"""Getting one request through: the cap on calls in flight, backoff, and knowing when to stop."""

import threading
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from time import monotonic

from pytest_uaef._util.retry import retry
from pytest_uaef._util.threads import DeadlineError, run_with_deadline
from pytest_uaef.cassettes.current import unrecorded
from pytest_uaef.errors import describe_exception
from pytest_uaef.judge.budget import Meter
from pytest_uaef.judge.errors import (
    DeniedError,
    JudgeError,
    SilentError,
    ThrottledError,
    UnavailableError,
)
from pytest_uaef.judge.progress import Progress, Waiting
from pytest_uaef.judge.providers.base import Provider, Reply, Request
from pytest_uaef.settings.judge import JudgeSettings

LONGEST_PAUSE = 20
CLOSED = "The judge was closed before it answered."


class Outage:
    """Notices that the service is down, so that not every request waits to find out.

    Requests that fail side by side count once: they may all carry one troublesome trace.
    """

    def __init__(self, rest: float) -> None:
        self._rest = rest
        self._lock = threading.Lock()
        self._rounds = 0
        self._last_news = self._rest_until = float("-inf")
        self._message = ""

    @property
    def is_on(self) -> bool:
        return self._rounds >= 2

    def answered(self) -> None:
        with self._lock:
            self._rounds, self._last_news = 0, monotonic()

    def gave_up(self, started: float, error: JudgeError) -> None:
        with self._lock:
            if started >= self._last_news:
                self._rounds, self._last_news = self._rounds + 1, monotonic()
            # Other failures are quick, so each request can still have its one try.
            if self.is_on and isinstance(error, SilentError):
                self._rest_until, self._message = monotonic() + self._rest, str(error)

    def check(self) -> None:
        if self.is_on and monotonic() < self._rest_until:
            raise JudgeError(f"Not sent, because the judge is down. {self._message}")


class RetryingClient:
    def __init__(self, provider: Provider, meter: Meter, settings: JudgeSettings, cap: int) -> None:
        self._provider = provider
        self._meter = meter
        self._settings = settings
        self._slots = threading.Semaphore(cap)
        self._outage = Outage(rest=3 * settings.timeout)
        self._progress = Progress()
        self._closed: Future[None] = Future()
        self._checking = threading.Lock()
        self._checked = False
        self._denial: str | None = None

    def check(self) -> None:
        with self._checking:
            if not self._checked and self._denial is None:
                try:
                    self._provider.check()
                    self._meter.check()
                    self._checked = True
                except JudgeError as error:
                    self._denial = str(error)
        if self._denial is not None:
            raise DeniedError(self._denial)

    def close(self) -> None:
        with suppress(InvalidStateError):  # It is closed already.
            self._closed.set_result(None)

    def send(self, request: Request) -> Reply:
        # The slot is kept while backing off, so a throttled service sees less traffic.
        with self._progress.waiting() as waiting, self._slots:
            self._outage.check()
            try:
                return self._with_retries(request, waiting)
            except DeniedError as error:
                self._denial = self._denial or str(error)
                raise DeniedError(self._denial) from None

    def _with_retries(self, request: Request, waiting: Waiting) -> Reply:
        started, settings = monotonic(), self._settings
        throttled: list[bool] = []

        def again(outcome: object) -> bool:
            if not isinstance(outcome, UnavailableError):
                return False
            throttled.append(isinstance(outcome, ThrottledError))
            waiting.setback = "throttled" if throttled[-1] else "after an error"
            return not self._outage.is_on and throttled.count(False) < settings.retry_attempts

        try:
            return retry(
                lambda: self._attempt(request),
                again,
                first_pause=settings.retry_delay,
                longest_pause=LONGEST_PAUSE,
                seconds=settings.deadline,
                extra_pause=lambda error: error.retry_after,
                sleep=self._sleep,
            )
        except UnavailableError as error:
            self._outage.gave_up(started, error)
            count = "1 try" if len(throttled) == 1 else f"{len(throttled)} tries"
            raise JudgeError(f"{error} Gave up after {count}.") from None

    def _sleep(self, seconds: float) -> None:
        wait([self._closed], seconds)

    def _check_open(self) -> None:
        if self._closed.done():
            raise JudgeError(CLOSED) from None

    def _attempt(self, request: Request) -> Reply:
        self._check_open()
        self.check()
        return self._meter.paid(self._send_in_time, request)

    def _send_in_time(self, request: Request) -> Reply:
        self._check_open()  # The wait for the budget may have been long.
        timeout = self._settings.timeout
        try:
            reply = run_with_deadline(lambda: self._call(request), timeout, self._closed)
        except DeadlineError:
            self._check_open()
            raise SilentError(
                f"The judge {self._provider.identity} did not answer in {timeout:g} s. Raise "
                "llm_judge.timeout, or lower the concurrency."
            ) from None
        self._outage.answered()
        return reply

    @unrecorded()
    def _call(self, request: Request) -> Reply:
        try:
            return self._provider.send(request)
        except JudgeError:
            raise
        except BaseException as error:  # Such as pytest.fail in a script.
            raise JudgeError(f"The judge failed with {describe_exception(error)}") from error
