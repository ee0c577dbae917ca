"""One process's queue of evaluations, each with the steps that it still has to take."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Literal

from pydantic import Field

from pytest_uaef._util.retry import retry
from pytest_uaef._util.threads import Pool
from pytest_uaef.errors import describe_exception
from pytest_uaef.models import Model
from pytest_uaef.monitoring.cloudwatch import UnconfirmedError
from pytest_uaef.monitoring.dead_letters import DeadLetters
from pytest_uaef.monitoring.evaluation import Evaluation
from pytest_uaef.report.text import printable
from pytest_uaef.store.redaction import RunRedactor

Step = Literal["score", "store", "cloudwatch", "callback"]

# Seconds that closing may spend on writing dead letters.
SPILL_SECONDS = 5

log = logging.getLogger("pytest_uaef.online")


class DeadLetter(Model):
    evaluation: Evaluation
    steps: list[Step]
    problem: str = ""


@dataclass(eq=False)
class Job:
    """`claim` is the dead letter that it came from."""

    evaluation: Evaluation
    steps: list[Step]
    claim: Path | None = None
    sending: bool = False
    ending: bool = False


class Policy(Model):
    queue_size: int = Field(ge=1)
    workers: int = Field(ge=1, le=1024)
    attempts: int = Field(ge=1)
    retry_delay: float = Field(ge=0, le=3600)
    exit_timeout: float = Field(ge=0, le=3600)


class DeliveryQueue:
    """A job ends in one of three ways: `completed`, `dead_lettered` or `lost`."""

    def __init__(
        self,
        perform: Callable[[Step, Evaluation], None],
        policy: Policy,
        letters: DeadLetters,
        privacy: RunRedactor,
    ) -> None:
        self._perform, self._policy = perform, policy
        self._letters, self._privacy = letters, privacy
        self._pool = Pool(policy.workers)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._jobs: dict[Job, None] = {}
        self._counts: Counter[str] = Counter()

    def counts(self) -> Counter[str]:
        with self._changed:
            return self._counts + Counter(pending=len(self._jobs))

    def count(self, event: str, warning: str | None = None) -> None:
        """A warning is logged the 1st, 2nd, 4th, 8th ... time, so a flood does not fill the log."""
        with self._changed:
            self._counts[event] += 1
            times = self._counts[event]
        if warning and times.bit_count() == 1:
            log.warning("%s (%s: %d so far)", printable(self._privacy.value(warning)), event, times)

    @property
    def has_room(self) -> bool:
        return len(self._jobs) < self._policy.queue_size and not self._closed.is_set()

    def submit(self, job: Job) -> None:
        with self._changed:
            if accepted := self.has_room:
                self._jobs[job] = None
        if not accepted:
            self.count("overflowed")
            why = "the evaluator is closed" if self._closed.is_set() else "the queue is full"
            self._write_dead_letter(job, why)
            return
        try:
            # Out of the request's context, or its tracing would take in our calls.
            Context().run(self._pool.submit, lambda: self._work(job))
        except RuntimeError as error:  # No thread can be started.
            self._pool = Pool(self._policy.workers)
            self._end(job, describe_exception(error))

    def flush(self, timeout: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._jobs, timeout)

    def close(self, timeout: float | None) -> None:
        try:
            self.flush(timeout)
        finally:
            with self._changed:
                self._closed.set()
                left = [job for job in self._jobs if not job.ending]
                self._jobs = {job: None for job in self._jobs if job.ending}
                self._changed.notify_all()
            self._pool.cancel_waiting()
            deadline = monotonic() + SPILL_SECONDS
            self._spill(left, deadline)
            self.flush(deadline - monotonic())

    def _spill(self, jobs: list[Job], deadline: float) -> None:
        while jobs and monotonic() < deadline:
            job = jobs.pop()
            if job.sending:
                job.steps = [step for step in job.steps if step != "cloudwatch"]
                self.count("unpublished", "CloudWatch had not answered at closing")
            self._write_dead_letter(job, "the evaluator was closed first")
        if jobs:
            with self._changed:
                self._counts["lost"] += len(jobs)
            log.error("%d evaluations were lost: there was no time to write them down", len(jobs))

    def _work(self, job: Job) -> None:
        problems = []
        for step in list(job.steps):
            if (problem := self._tried(step, job)) is None:
                job.steps = [other for other in job.steps if other != step]
                continue
            problems.append(f"{step}: {problem}")
            if step == "score":  # The other steps would pass on a result that is to be replaced.
                break
        self._end(job, "; ".join(problems))

    def _tried(self, step: Step, job: Job) -> str | None:
        """Take a step, and return what went wrong the last time if it never worked."""

        def pause(seconds: float) -> None:
            if not self._closed.wait(seconds):
                self.count("retried")

        return retry(
            lambda: "closed" if self._closed.is_set() else self._attempt(step, job),
            lambda problem: problem is not None and not self._closed.is_set(),
            first_pause=self._policy.retry_delay,
            attempts=self._policy.attempts,
            jitter=0,
            sleep=pause,
        )

    def _attempt(self, step: Step, job: Job) -> str | None:
        try:
            job.sending = step == "cloudwatch"
            self._perform(step, job.evaluation)
        except UnconfirmedError as error:
            self.count("unpublished", f"{error} It is not sent again")
        except BaseException as error:  # Such as sys.exit in a callback.
            return describe_exception(error)
        finally:
            job.sending = False
        return None

    def _end(self, job: Job, problem: str) -> None:
        with self._changed:
            if job not in self._jobs:
                return  # Closing has dealt with it.
            job.ending = True
        if problem:
            self._write_dead_letter(job, problem)
        else:
            self.count("completed")
            _release(job)
        with self._changed:
            del self._jobs[job]
            self._changed.notify_all()

    def _write_dead_letter(self, job: Job, problem: str) -> None:
        try:
            evaluation, redact = job.evaluation.redacted(self._privacy)
            letter = {"problem": redact(problem), "steps": job.steps, "evaluation": evaluation}
            self._letters.write(job.evaluation.id, letter)
            _release(job)
        except Exception as error:
            self.count("lost", f"A dead letter cannot be written: {describe_exception(error)}")
        else:
            self.count("dead_lettered", f"Kept in {self._letters.folder}: {letter['problem']}")


def _release(job: Job) -> None:
    if job.claim:
        with suppress(OSError):
            job.claim.unlink()
