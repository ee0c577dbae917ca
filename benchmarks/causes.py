"""Whether a report names the right cause.

One tool's calls are removed, or given a wrong argument, in each of tau-bench's four trials, which
is then compared with each undamaged trial.
"""

from collections import Counter
from itertools import product

from benchmarks.printing import table
from benchmarks.tau_bench import METRICS, by_trial, damaged, expected_calls, score
from pytest_uaef import compare_runs
from pytest_uaef.diagnosis.diagnose import Diagnoses


def first_cluster(baseline, run):
    fell = Diagnoses(run, compare_runs(baseline, run)).fell
    return fell and fell.clusters[0]


def causes(runs):
    """Every tool that five tasks or more should call, and the first argument of each."""
    trials = by_trial(runs)
    baselines = [score(trial, METRICS) for trial in trials]
    actions = list(map(expected_calls, trials[0]))
    tasks = Counter(name for task in actions for name in dict.fromkeys(a["name"] for a in task))
    first = {a["name"]: next(iter(a["arguments"]), None) for task in actions for a in task}
    rows = []
    for tool, count in tasks.most_common():
        if count >= 5:
            cells = [named(baselines, trials, tool, argument) for argument in (None, first[tool])]
            rows.append([f"`{tool}`", count, *cells])
    table(
        ["Tool", "Tasks that expect it", "Removed: same trial, other trials", "Wrong argument"],
        rows,
    )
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
