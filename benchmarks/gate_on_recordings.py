"""How often the gate fails real recorded runs, which it cannot run again.

    python -m benchmarks.gate_on_recordings gpt-4o-airline.json

The data has four trials of one agent on each of 50 tasks. Each re-pairing draws tasks, and deals
different trials of each to the baseline and to the current run. Damage sets every score
of a share of the cases to 0. A cell has the default gate's rate, then the plain 5% rule's.
"""

import random
from collections import defaultdict

from benchmarks import tau_bench
from benchmarks.printing import table
from benchmarks.tau_bench import ALL_SIX, METRICS, score
from pytest_uaef import compare_runs

METRIC_SETS = {"five": METRICS, "`reward`": ALL_SIX[:1]}
# (metrics, cases, trials a side)
DESIGNS = [("five", 50, 1), ("five", 10, 1), ("`reward`", 50, 1), ("five", 50, 2)]
DAMAGE = (0, 0.2, 0.3)


def failure_rates(run, cases, trials, damaged, pairings, seed):
    """The shares of re-pairings that the default gate fails, and that the plain 5% rule does."""
    tasks = defaultdict(list)
    for trial in run.trials:
        tasks[trial.case_id].append(trial)
    draw = random.Random(seed)
    gate = plain = 0
    for _ in range(pairings):
        before, after = [], []
        for place, task in enumerate(draw.sample(list(tasks.values()), cases)):
            dealt = draw.sample(task, 2 * trials)
            before += dealt[:trials]
            after += (
                map(zeroed, dealt[trials:]) if place < round(damaged * cases) else dealt[trials:]
            )
        comparison = compare_runs(*(run.model_copy(update={"trials": s}) for s in (before, after)))
        gate += not comparison.passed
        plain += any(row.severity for row in comparison.metric_comparisons)
    return gate / pairings, plain / pairings


def zeroed(trial):
    return trial.model_copy(update={"scores": dict.fromkeys(trial.scores, 0.0)})


def main():
    parser = tau_bench.parser(__doc__)
    parser.add_argument("--pairings", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    runs = tau_bench.read_runs(arguments.data)
    rows = []
    for metrics, cases, trials in DESIGNS:
        run, cells = score(runs, METRIC_SETS[metrics]), [metrics, cases, trials]
        for share in DAMAGE:
            rates = failure_rates(run, cases, trials, share, arguments.pairings, arguments.seed)
            cells.append("{:.1%} ({:.0%})".format(*rates))
        rows.append(cells)
    table(["Metrics", "Cases", "Trials a side", "Unchanged", "20% damaged", "30% damaged"], rows)


if __name__ == "__main__":
    main()
