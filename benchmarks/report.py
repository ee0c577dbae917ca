"""Whether a report names the right cause, and how it copes with many cases.

    python -m benchmarks.report gpt-4o-airline.json

Causes: one tool's calls are removed, or given a wrong argument, in each of tau-bench's four trials,
which is then compared with each undamaged trial. Size: its runs are repeated to 10,000 cases, each
with other digits in its text, and the report is opened in Chromium.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks import tau_bench
from benchmarks.gate_simulation import ALL_SIX, score
from pytest_uaef import compare_runs
from pytest_uaef.analysis.diagnosis import Diagnoses
from pytest_uaef.report.contents import Report
from pytest_uaef.report.files import write
from pytest_uaef.report.summary import summary
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from tests.browser import chromium

METRICS = ALL_SIX[:5]


def damaged(run, tool, argument=None):
    """The run without the tool's calls and their results or, given an argument, with it wrong."""
    messages, dropped = [], False
    for message in json.loads(json.dumps(run["traj"])):
        calls = [c["function"] for c in message.get("tool_calls") or ()]
        calls = [call for call in calls if call["name"] == tool]
        for call in calls if argument else ():
            call["arguments"] = json.dumps(json.loads(call["arguments"]) | {argument: "wrong"})
        dropped = dropped if message["role"] == "tool" else bool(calls) and not argument
        messages += [] if dropped else [message]
    return run | {"traj": messages}


def by_trial(runs):
    return [[run for run in runs if run["trial"] == trial] for trial in range(4)]


def first_cluster(baseline, run):
    fell = Diagnoses(run, compare_runs(baseline, run)).fell
    return fell and fell.clusters[0]


def causes(runs):
    """Every tool that five tasks or more should call, and the first argument of each."""
    trials = by_trial(runs)
    baselines = [score(trial, METRICS) for trial in trials]
    actions = [run["info"]["task"]["actions"] for run in trials[0]]
    tasks = Counter(name for task in actions for name in dict.fromkeys(a["name"] for a in task))
    first = {a["name"]: next(iter(a["kwargs"]), None) for task in actions for a in task}
    print("| Tool | Tasks that expect it | Removed: same trial, other trials | Wrong argument |")
    print("|---|--:|--:|--:|")
    for tool, count in tasks.most_common():
        if count >= 5:
            cells = [named(baselines, trials, tool, argument) for argument in (None, first[tool])]
            print(f"| `{tool}` | {count} | {' | '.join(cells)} |")
    pairs = [(a, b) for a, b in product(baselines, repeat=2) if a is not b]
    print(
        f"\nUndamaged: {sum(first_cluster(*pair).clear for pair in pairs)}/12 name a clear cause."
    )


def named(baselines, trials, tool, argument):
    runs = [score([damaged(run, tool, argument) for run in trial], METRICS) for trial in trials]
    right = Counter()
    for i, j in product(range(4), repeat=2):
        cluster = first_cluster(baselines[i], runs[j])
        right[i == j] += bool(cluster) and cluster.clear and cluster.cause.subject == tool
    return f"{right[True]}/4, {right[False]}/12"


def multiplied(runs, cases):
    for case in range(cases):
        digits = str.maketrans("123456789", "".join(random.Random(case).sample("123456789", 9)))
        run = runs[case % len(runs)]
        messages = [
            each | {"content": each["content"].translate(digits)}
            if each.get("content") and each["role"] != "system"
            else each
            for each in run["traj"]
        ]
        yield run | {"task_id": case, "traj": messages}


def timed(label, work):
    start = time.perf_counter()
    work()
    print(f"{label}: {time.perf_counter() - start:.1f} s", flush=True)


def size(runs, cases, folder):
    # Redaction is not what is measured, and would take most of the time.
    settings = Settings(root=folder, keep_pii=True)
    store, trials = open_store(settings), by_trial(runs)
    broken = [damaged(run, "update_reservation_flights") for run in trials[1]]
    for trial in (trials[0], broken):
        store.save(score(list(multiplied(trial, cases)), METRICS))
    baseline, run = store.load("run-1"), store.load("run-2")
    comparison = compare_runs(baseline, run)
    stored = (folder / ".uaef/runs/run-2/results.jsonl").stat().st_size
    print(f"\n{cases:,} cases of {stored / cases / 1000:.0f} kB, {len(comparison.fallen):,} fell")
    timed("the terminal's summary", lambda: summary(run, comparison))
    for name in ("report.md", "report.csv", "report.html"):
        timed(name, lambda name=name: write(folder / name, Report(run, comparison, settings)))
    print(f"report.html has {(folder / 'report.html').stat().st_size / 1e6:.1f} MB")
    opening(folder / "report.html")


def opening(path):
    def times(browser):
        page, start = browser.new_page(), time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#leading-cause")
        opened = time.perf_counter()
        page.click("#leading-cause a")
        page.wait_for_selector(".sides")
        shown = time.perf_counter()
        notice = page.locator("#cases > .notice").all_text_contents()
        page.close()
        return opened - start, shown - opened, notice

    with chromium() as browser:
        opened, shown, notices = zip(*(times(browser) for _ in range(5)), strict=True)
    print(f"loaded in {median(opened):.2f} s (at worst {max(opened):.2f} s, of five)")
    print(f"a case opens in {median(shown):.2f} s", *notices[0], sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="tau-bench's gpt-4o-airline.json, gzipped or not")
    parser.add_argument("--cases", type=int, default=10_000)
    arguments = parser.parse_args()
    runs = tau_bench.read_runs(arguments.data)
    causes(runs)
    with tempfile.TemporaryDirectory() as folder:
        size(runs, arguments.cases, Path(folder))


if __name__ == "__main__":
    main()
