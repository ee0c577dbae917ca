"""Timing, mostly of whole processes, and refusing a figure from one that did the wrong thing."""

import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from benchmarks.environments import Environment

RSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


class WrongOutcomeError(Exception):
    pass


class Figure(NamedTuple):
    """Seconds, and the peak MiB of the largest process, or of the one that printed its own."""

    cpu: float
    wall: float
    memory: float
    runs: int = 1


@dataclass
class Job:
    """A command, whose output must match `expect`. `check` may raise `WrongOutcomeError` too.

    Before each run, the folders in `clears` and the file that it `makes` are removed. `runs`
    overrides the number of repeats.
    """

    environment: Environment
    folder: Path
    command: str
    expect: str
    variables: dict = field(default_factory=dict)
    status: int = 0
    clears: tuple[str, ...] = (".uaef", ".deepeval")
    makes: str | None = None
    check: Callable[[], object] = lambda: None
    runs: int | None = None

    def run(self):
        for name in self.clears:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        if self.makes:
            (self.folder / self.makes).unlink(missing_ok=True)
        program, *arguments = shlex.split(self.command)
        stopwatch = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py")]
        with NamedTemporaryFile("r") as record:
            output = subprocess.run(
                [*stopwatch, record.name, self.environment.programs / program, *arguments],
                cwd=self.folder,
                env=self.environment.variables | {"HOME": str(self.folder)} | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            ).stdout
            status, cpu, wall, memory = map(float, record.read().split() or ["nan"] * 4)
        try:
            if status != self.status:
                raise WrongOutcomeError(f"It exited with {status:g}, not {self.status}.")
            if not re.search(self.expect, output):
                raise WrongOutcomeError(f"Its output lacks {self.expect!r}.")
            if self.makes and not (self.folder / self.makes).exists():
                raise WrongOutcomeError(f"It did not write {self.makes}.")
            self.check()
        except WrongOutcomeError as error:
            place = f"`{self.command}` in {self.folder.name}"
            raise WrongOutcomeError(f"{place}: {error}\n{output[-3000:]}") from None
        own = re.search(r"own ru_maxrss: (\d+)", output)
        return Figure(cpu, wall, (int(own[1]) if own else memory) / RSS_PER_MIB)


def seconds_for(function, *arguments):
    """The time of one call in this process."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def passed(count):
    """Matches pytest's last line only if exactly that many tests ran, and all passed."""
    return rf"(?m)^{count} passed(, \d+ warnings?)?( in |$)"


def race(jobs, repeats):
    """The median of each job, by name. They take turns, so that drift touches them all alike."""
    samples = {name: [] for name in jobs}
    for lap in range(max(job.runs or repeats for job in jobs.values())):
        for name, job in jobs.items():
            if lap < (job.runs or repeats):
                samples[name].append(job.run())
    return {
        name: Figure(*map(median, zip(*figures, strict=True)))._replace(runs=len(figures))
        for name, figures in samples.items()
    }
