"""Every other feature, through each entry point, on a small and a large input.

A part is a function of a project and its size that yields (title, job). Its jobs run in that order,
so each may use what the earlier ones left. A job with no title only prepares.
"""

import json
import shlex
from base64 import b64encode
from functools import partial
from math import ceil

from benchmarks import dataset_files, formats, inputs, servers
from benchmarks.contenders.job import pattern
from benchmarks.measuring import WrongOutcomeError, passed, race

SIZES = (20, 500)
REPORTS = ("json", "md", "csv", "html")
BUSINESS = (
    "constraint_satisfaction",
    "kpi_attainment",
    "rationale_arithmetic",
    "data_grounding",
    "sql_correctness",
    "route_feasibility",
    "decision_rationale_quality",
)


class Project:
    """The folder of one part at one size, and the jobs that run in it."""

    def __init__(self, bench, part, size):
        self.bench, self._size, self._label = bench, size, f"-{part}-{size}"
        self.folder = bench.project("uaef", self._label)

    def step(self, command, expect, variables=None, contender="uaef", clears=(), **options):
        given = self.bench.cases(self._size) | (variables or {})
        return self.bench.job(
            contender, command, expect, given, self._label, clears=clears, **options
        )

    def report(self, command, expect, suffix):
        name = f"report.{suffix}"
        return self.step(f"{command}{name}", expect, makes=name)


def all_stored(size):
    return rf"(?s)stored as .*\b{size} passed"


def pytest(project, size):
    step, every = project.step, passed(size)
    stored = all_stored(size)
    yield "stored", step("pytest tests.py --uaef-run=first", stored, clears=(".uaef",))
    cold = step("python cold.py tests.py", stored, {"PYTHONDONTWRITEBYTECODE": "1"})
    yield "stored, with no bytecode cached by pytest", cold
    yield "`-n2`", step("pytest tests.py -n2", stored, contender="uaef-xdist")
    yield "baseline", step("pytest tests.py --uaef-baseline=first", "gate passed")
    yield "replay", step("pytest tests.py --uaef-replay=first", every)
    for suffix in REPORTS:
        yield f"{suffix} report", project.report("pytest tests.py --uaef-report=", every, suffix)
    wrong = sum(not case["right"] for case in project.bench.read(size))
    red = step("pytest floors.py", rf"{size - wrong} passed", status=int(wrong > 0))
    yield "the wrong cases fail", red


def stores(project, size):
    def is_encrypted():
        lines = (project.folder / ".uaef/runs/first/results.jsonl").read_bytes().splitlines()
        if [line.startswith(b'{"uaef_encrypted"') for line in lines] != [True] * size:
            raise WrongOutcomeError(f"It did not store {size} encrypted results.")

    step, stored = partial(project.step, contender="uaef-xdist"), all_stored(size)
    key = {"UAEF_ENCRYPTION_KEY": b64encode(bytes(32)).decode()}
    first, replay = "pytest tests.py --uaef-run=first", "pytest tests.py --uaef-replay=latest"
    yield "encrypted: stored", step(first, stored, key, clears=(".uaef",), check=is_encrypted)
    yield "encrypted: replay", step(replay, passed(size), key)
    # With no local folder, what is read can only have come from the server.
    aws = project.bench.running.enter_context(servers.started("aws")).variables
    step = partial(step, variables=aws, clears=(".uaef",))
    yield "AWS: stored", step("pytest tests.py --uaef-set-baseline", stored)
    yield "AWS: baseline", step("pytest tests.py --uaef-baseline=baseline", "gate passed")
    yield "AWS: replay", step(replay, passed(size))


def library(project, size):
    step, every, cases = project.step, passed(size), project.bench.read(size)
    for name, convert in formats.TRACES.items():
        converted = (case | {"trace": convert(case["trace"])} for case in cases)
        inputs.write(project.folder / name, converted)
        yield f"score {name}", step("python batch.py", every, {"CASES": name})
    yield "the default metrics", step("python default_metrics.py", every)
    yield "redaction", step("python redact.py", every)


def business(project, size):
    for name in BUSINESS:
        yield f"`{name}`", project.step(f"python business.py {name}", passed(size))


def datasets(project, size):
    step, cases = project.step, inputs.cases(inputs.brief(), size * 20)
    rows = [{key: case[key] for key in ("id", "input", "expected_tool_calls")} for case in cases]
    calls = sum(len(row["expected_tool_calls"]) for row in rows)
    for suffix, write in dataset_files.WRITERS.items():
        write(project.folder / f"dataset.{suffix}", rows)
        loaded = f"{len(rows)} cases, {calls} calls"
        yield f"{suffix}, 20 times as many rows", step(f"python load.py dataset.{suffix}", loaded)


def commands(project, size):
    step, scored = project.step, f"{size} of {size} scored"
    traces = project.folder / "traces"
    traces.mkdir()
    for case in project.bench.read(size):
        (traces / f"{case['id']}.json").write_text(json.dumps(case["trace"]))
    dataset = shlex.quote(pattern(project.bench.cases(size)["CASES"]))
    score = f"uaef score --dataset {dataset} -m tool_calling"
    yield "score", step(f"{score} --run first", scored, clears=(".uaef", "copied"))
    yield "score files", step(f"{score} traces --run second", scored)
    yield "runs", step("uaef runs", "(?s)second.*first")
    yield "show a run", step("uaef show first", scored)
    yield "show a case", step("uaef show first case-000003", "case-000003")
    yield "compare", step("uaef compare first second", "gate passed")
    yield "baseline", step("uaef baseline first", "first")
    yield "export", project.report("uaef export first ", "", "json")
    for suffix in REPORTS[1:]:
        yield (
            f"{suffix} report",
            project.report("uaef report second --baseline first -o ", "", suffix),
        )
    yield "copy", step("uaef copy first --to copied", "first", makes="copied/runs/first/run.json")
    for part in (1, 2):
        yield None, step(f"pytest tests.py --uaef-shard={part}/2 --uaef-run=part-{part}", "passed")
    yield "merge", step("uaef merge part-1 part-2", scored)
    yield "review add", step(f"uaef review add first --sample {size}", rf"\b{size}\b")
    yield "review list", step("uaef review list", "case-0")
    yield "review export", step("uaef review export labels.csv", "", makes="labels.csv")
    yield None, step("python label.py labels.csv", "labelled")
    yield "review import", step("uaef review import labels.csv --reviewer qa", rf"\b{size}\b")
    yield "calibrate", step("uaef calibrate", "kappa")
    monitor = "uaef monitor traces --once --settle 0 --late 0"
    yield "monitor --once", step(monitor, f"{size} scored")
    yield "prune", step("uaef prune second", "second")


def page(project, size):
    step = partial(project.step, expect="visited", contender="uaef-xdist")
    yield "upload a dataset and score it", step("python page.py upload first", clears=(".uaef",))
    yield None, step("python page.py upload second")
    yield "list, compare, cases, one case", step("python page.py browse")


def measured(part, bench):
    """Yields (part, title, a figure for each size). No target rests on these, so they run less."""
    figures = {}
    for size in {bench.size(full) for full in SIZES}:
        steps = enumerate(part(Project(bench, part.__name__, size), size))
        jobs = {(place, title): job for place, (title, job) in steps}
        figures[size] = race(jobs, ceil(bench.repeats / 3))
    for place, title in jobs:
        if title:
            by_size = [figures[bench.size(full)][place, title] for full in SIZES]
            yield part.__name__, title, by_size


PARTS = (pytest, stores, library, business, datasets, commands, page)
FEATURES = {part.__name__: partial(measured, part) for part in PARTS}
