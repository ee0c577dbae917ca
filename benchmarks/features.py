"""Every other feature, through each door, on a small and a large input.

A door is a function of the input's size that yields (title, job). Its jobs run in that order in one
project, so each may use what the earlier ones left. A job with no title only prepares.
"""

import json
import shlex
from functools import partial
from math import ceil

from benchmarks import dataset_files, formats, inputs
from benchmarks.contenders.job import pattern
from benchmarks.measuring import passed, race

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


def stepper(bench, door, size):
    def step(command, expect, variables=None, contender="uaef", **options):
        given = bench.cases(size) | (variables or {})
        options = {"clears": ()} | options
        return bench.job(contender, command, expect, given, f"-{door}-{size}", **options)

    return step


def report(step, command, expect, suffix):
    name = f"report.{suffix}"
    return step(f"{command}{name}", expect, makes=name)


def pytest(bench, size):
    step, every = stepper(bench, "pytest", size), passed(size)
    stored = f"(?s)stored as .*{size} passed"
    yield "stored", step("pytest tests.py --uaef-run=first", stored, clears=(".uaef",))
    yield "`-n2`", step("pytest tests.py -n2", stored, contender="uaef-xdist")
    yield "baseline", step("pytest tests.py --uaef-baseline=first", "gate passed")
    yield "replay", step("pytest tests.py --uaef-replay=first", every)
    for suffix in REPORTS:
        yield f"{suffix} report", report(step, "pytest tests.py --uaef-report=", every, suffix)
    wrong = sum(not case["right"] for case in bench.read(size))
    red = step("pytest floors.py", rf"{size - wrong} passed", status=int(wrong > 0))
    yield "the wrong cases fail", red


def library(bench, size):
    step, every, cases = stepper(bench, "library", size), passed(size), bench.read(size)
    folder = bench.project("uaef", f"-library-{size}")
    for name, convert in formats.TRACES.items():
        inputs.write(folder / name, (case | {"trace": convert(case["trace"])} for case in cases))
        yield f"score {name}", step("python batch.py", every, {"CASES": name})
    yield "the default metrics", step("python default_metrics.py", every)
    yield "redaction", step("python redact.py", every)


def business(bench, size):
    step = stepper(bench, "business", size)
    for name in BUSINESS:
        yield f"`{name}`", step(f"python business.py {name}", passed(size))


def datasets(bench, size):
    step, cases = stepper(bench, "datasets", size), inputs.cases(inputs.brief(), size * 20)
    folder = bench.project("uaef", f"-datasets-{size}")
    rows = [{key: case[key] for key in ("id", "input", "expected_tool_calls")} for case in cases]
    calls = sum(len(row["expected_tool_calls"]) for row in rows)
    for suffix, write in dataset_files.WRITERS.items():
        write(folder / f"dataset.{suffix}", rows)
        loaded = f"{len(rows)} cases, {calls} calls"
        yield f"{suffix}, 20 times as many rows", step(f"python load.py dataset.{suffix}", loaded)


def commands(bench, size):
    step, scored = stepper(bench, "commands", size), f"{size} of {size} scored"
    traces = bench.project("uaef", f"-commands-{size}") / "traces"
    traces.mkdir()
    for case in bench.read(size):
        (traces / f"{case['id']}.json").write_text(json.dumps(case["trace"]))
    dataset = shlex.quote(pattern(bench.cases(size)["CASES"]))
    score = f"uaef score --dataset {dataset} -m tool_calling"
    yield "score", step(f"{score} --run first", scored, clears=(".uaef", "copied"))
    yield "score files", step(f"{score} traces --run second", scored)
    yield "runs", step("uaef runs", "(?s)second.*first")
    yield "show a run", step("uaef show first", scored)
    yield "show a case", step("uaef show first case-000003", "case-000003")
    yield "compare", step("uaef compare first second", "gate passed")
    yield "baseline", step("uaef baseline first", "first")
    yield "export", report(step, "uaef export first ", "", "json")
    for suffix in REPORTS[1:]:
        yield (
            f"{suffix} report",
            report(step, "uaef report second --baseline first -o ", "", suffix),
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


def page(bench, size):
    step = partial(stepper(bench, "page", size), expect="visited", contender="uaef-xdist")
    yield "upload a dataset and score it", step("python page.py upload first", clears=(".uaef",))
    yield None, step("python page.py upload second")
    yield "list, compare, cases, one case", step("python page.py browse")


def measured(door, bench):
    """Yields (door, title, a figure for each size). No target rests on these, so they run less."""
    figures = {}
    for size in {bench.size(full) for full in SIZES}:
        steps = enumerate(door(bench, size))
        jobs = {(place, title): job for place, (title, job) in steps}
        figures[size] = race(jobs, ceil(bench.repeats / 3))
    for place, title in jobs:
        if title:
            by_size = [figures[bench.size(full)][place, title] for full in SIZES]
            yield door.__name__, title, by_size


DOORS = (pytest, library, business, datasets, commands, page)
FEATURES = {door.__name__: partial(measured, door) for door in DOORS}
