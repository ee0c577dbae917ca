"""How a report copes with many cases, after the table of causes.py.

    python -m benchmarks.report gpt-4o-airline.json

tau-bench's runs are repeated to 10,000 cases, each with other digits in its text, and the report
is opened in Chromium.
"""

import random
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import tau_bench
from benchmarks.causes import causes
from benchmarks.measuring import seconds_for
from benchmarks.tau_bench import METRICS, by_trial, damaged, score
from pytest_uaef import compare_runs
from pytest_uaef.report.content import Report
from pytest_uaef.report.files import write
from pytest_uaef.report.summary import summary
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from tests.browser import chromium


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
    print(f"{label}: {seconds_for(work):.1f} s", flush=True)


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
    parser = tau_bench.parser(__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    arguments = parser.parse_args()
    runs = tau_bench.read_runs(arguments.data)
    causes(runs)
    with tempfile.TemporaryDirectory() as folder:
        size(runs, arguments.cases, Path(folder))


if __name__ == "__main__":
    main()
