"""One run of the benchmark: its options, and the inputs and projects that its rows share."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import environments, inputs
from benchmarks.contenders.job import load
from benchmarks.measuring import Job, passed, race

CONTENDERS = Path(__file__).with_name("contenders")


@dataclass
class Bench:
    """With no `home` for environments, our side runs in the present one.

    `running` holds the servers that a part's jobs need, until the part is done.
    """

    work: Path
    home: Path | None = None
    peers: tuple[str, ...] = ()
    scale: float = 1
    repeats: int = 3
    tau: Path | None = None
    environments: dict = field(default_factory=dict)
    figures: dict = field(default_factory=dict)
    running: ExitStack = field(default_factory=ExitStack)

    def size(self, full):
        return max(4, round(full * self.scale))

    def cases(self, size, brief=False):
        """The variables that point a contender at that many cases."""
        folder = self.work / f"{'brief' if brief else 'cases'}-{size}"
        if not folder.exists():
            full = inputs.recorded(self.tau) if self.tau else inputs.generated()
            inputs.write(folder, inputs.cases(inputs.brief() if brief else full, size))
        return {"CASES": str(folder)}

    def read(self, size):
        return load(self.cases(size)["CASES"])

    def project(self, contender, label=""):
        files = contender.removesuffix("-xdist").removesuffix("-openai")
        folder = self.work / (files + label)
        if not folder.exists():
            folder.mkdir()
            for shared in CONTENDERS.glob("*.py"):
                shutil.copy(shared, folder)
            shutil.copytree(CONTENDERS / files, folder, dirs_exist_ok=True)
            (folder / "pytest.ini").write_text("[pytest]\naddopts = -q\npythonpath = .\n")
        return folder

    def environment(self, contender):
        if contender not in self.environments:
            self.environments[contender] = (
                environments.installed(contender, self.home)
                if self.home
                else environments.in_place(contender)
            )
            if self.home:
                self._warm(contender)
        return self.environments[contender]

    def _warm(self, contender):
        """Installing compiled every module, but pytest keeps its own bytecode of plugins."""
        has_tests = contender in (*environments.OWN, *environments.TEST_EACH_CASE)
        files = "unrelated.py tests.py" if has_tests else "unrelated.py"
        self.job(contender, f"pytest {files}", passed(r"\d+"), self.cases(4)).run()

    def job(self, contender, command, expect, variables=None, label="", **options):
        """Jobs of one contender and `label` share a project folder."""
        environment, folder = self.environment(contender), self.project(contender, label)
        return Job(environment, folder, command, expect, variables or {}, **options)

    def race(self, title, jobs):
        figures = race(jobs, self.repeats)
        self.figures |= {(title, name): figure for name, figure in figures.items()}
        return figures
