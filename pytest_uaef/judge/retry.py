"""Getting one request through: the cap on calls in flight, backoff, and knowing when to stop."""

import random
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from time import monotonic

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
        self._closed = threading.Event()
        self._awaited: set[Future[Reply]] = set()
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
        self._closed.set()
        for future in self._awaited.copy():
            with suppress(InvalidStateError):
                future.set_exception(JudgeError(CLOSED))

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
        started, tries, faults = monotonic(), 0, 0
        while not self._closed.is_set():
            self.check()
            try:
                return self._meter.paid(self._attempt, request)
            except UnavailableError as error:
                tries += 1
                throttled = isinstance(error, ThrottledError)
                faults += not throttled
                waiting.setback = "throttled" if throttled else "after a fault"
                pause = self._pause(error, tries)
                if (
                    self._outage.is_on
                    or faults >= self._settings.retry_attempts
                    or monotonic() + pause > started + self._settings.deadline
                ):
                    self._outage.gave_up(started, error)
                    count = "1 try" if tries == 1 else f"{tries} tries"
                    raise JudgeError(f"{error} Gave up after {count}.") from None
                self._closed.wait(pause)
        raise JudgeError(CLOSED)

    def _pause(self, error: UnavailableError, tries: int) -> float:
        longest = min(self._settings.retry_delay * 2.0 ** min(tries - 1, 30), LONGEST_PAUSE)
        asked = error.retry_after if isinstance(error, ThrottledError) else 0
        # Not the shared generator, which the user's tests may have seeded.
        return asked + longest * random.SystemRandom().uniform(0.5, 1)

    def _attempt(self, request: Request) -> Reply:
        """A blocked socket cannot be interrupted, so it is left to a thread that exit ignores."""
        future: Future[Reply] = Future()
        self._awaited.add(future)
        try:
            if self._closed.is_set():
                raise JudgeError(CLOSED)
            threading.Thread(target=self._call, args=(request, future), daemon=True).start()
            reply = future.result(self._settings.timeout)
        except TimeoutError:
            raise SilentError(
                f"The judge {self._provider.identity} did not answer in {self._settings.timeout:g} "
                "s. Raise llm_judge.timeout, or lower the concurrency."
            ) from None
        finally:
            self._awaited.discard(future)
        self._outage.answered()
        return reply

    def _call(self, request: Request, future: Future[Reply]) -> None:
        with suppress(InvalidStateError):  # The judge was closed meanwhile.
            try:
                future.set_result(self._provider.send(request))
            except JudgeError as error:
                future.set_exception(error)
            except BaseException as error:  # Such as pytest.fail in a script.
                failure = JudgeError(f"The judge failed with {describe_exception(error)}")
                failure.__cause__ = error
                future.set_exception(failure)
