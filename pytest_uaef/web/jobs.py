"""Runs that the page has started. They go one at a time, so that the cap holds across them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from pytest_uaef._util.threads import Pool
from pytest_uaef.errors import UaefError, describe_exception


class StoppedError(Exception):
    """The job was asked to stop."""


@dataclass
class Job:
    """One that is done has a `run_id`, and one that failed has a `problem`."""

    title: str
    id: str = field(default_factory=lambda: uuid4().hex)
    state: Literal["waiting", "running", "done", "failed", "stopped"] = "waiting"
    step: str = "Waiting for an earlier run"
    done: int = 0
    total: int = 0
    stopping: bool = False
    run_id: str | None = None
    problem: str | None = None

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    def tell(self, step: str, done: int, total: int) -> None:
        self.step, self.done, self.total = step, done, total

    def advance(self, step: str, done: int, total: int) -> None:
        """Tell the progress. This is where a job stops, if it has been asked to."""
        if self.stopping:
            raise StoppedError
        self.tell(step, done, total)


class Jobs:
    def __init__(self) -> None:
        self.by_id: dict[str, Job] = {}
        self._pool = Pool(1)

    @property
    def active(self) -> list[Job]:
        return [job for job in list(self.by_id.values()) if job.is_active]

    def start(self, title: str, work: Callable[[Job], str]) -> Job:
        """`work` gives the id of the run that it stored."""
        job = Job(title)
        self.by_id[job.id] = job
        self._pool.submit(lambda: _run(job, work))
        return job

    def wait(self) -> None:
        """Until every job has ended."""
        self._pool.submit(lambda: None).result()


def _run(job: Job, work: Callable[[Job], str]) -> None:
    try:
        job.state = "running"
        job.advance("Starting", 0, 0)
        job.run_id, job.state = work(job), "done"
    except StoppedError:
        job.state = "stopped"
    except UaefError as error:
        job.problem, job.state = str(error), "failed"
    except Exception as error:
        logging.getLogger(__name__).exception("The run failed")
        job.problem, job.state = describe_exception(error), "failed"
