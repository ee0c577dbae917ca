"""How often the gate fails an unchanged agent, how often a worse one, and what it spends.

    python -m benchmarks.gate_simulation

A cell has the share of builds that were red, then the mean agent runs for each case.
"""

import argparse
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks import simulated_suite as simulated
from benchmarks.printing import table
from benchmarks.simulated_suite import Suite

CHANGES = {
    "Unchanged": simulated.unchanged,
    "One reliable case breaks": simulated.one_broken,
    "30% of cases break": simulated.many_broken,
    "Each a fifth worse": simulated.a_fifth_worse,
}
MOSTLY, EVEN, TAU = "mostly reliable", "all at 90%", "tau-bench's mix"
COIN, SPREAD = "all coin tosses", "from 80% to 100%"
CHANGED = [
    Suite(MOSTLY, 50),
    Suite(EVEN, 40),
    Suite(TAU, 50),
    Suite(SPREAD, 45),
    Suite("any chance", 45),
    *(Suite(SPREAD, 45, metrics) for metrics in ("graded", "five")),
    Suite(SPREAD, 45, shards=2),
    Suite(SPREAD, 45, baseline_trials=1),
]
UNCHANGED = [
    *(Suite(profile, n) for profile in (COIN, TAU, SPREAD) for n in (5, 10, 20, 500)),
    Suite(COIN, 50),
    *(Suite(COIN, n, metrics) for metrics in ("graded", "judged", "five") for n in (5, 50)),
    Suite(COIN, 50, shards=4),
    *(
        Suite(profile, cases, baseline_trials=trials, same_words=True)
        for profile, cases in [("all at 36%", 40), ("one in 40 is flaky", 40), (SPREAD, 5)]
        for trials in (1, 5)
    ),
]


def cell(task, builds, seed):
    suite, change = task
    # A build of 500 cases takes ten times as long.
    count, draw = builds // (4 if suite.cases > 100 else 1), random.Random(f"{seed} {task}")
    made = [simulated.build(suite, CHANGES[change], draw) for _ in range(count)]
    red, runs = (sum(column) / count for column in zip(*made, strict=True))
    return f"{red:.1%} ({runs:.2f})"


def described(suite):
    notes = [
        f"{suite.metrics} metric{'s' * (suite.metrics == 'five')}"
        * (suite.metrics != "pass or fail"),
        "a classifier" * suite.same_words,
        "one baseline trial" * (suite.baseline_trials == 1),
        f"{suite.shards} shards" * (suite.shards > 1),
    ]
    return [suite.profile, suite.cases, ", ".join(filter(None, notes))]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--builds", type=int, default=1000, help="for each cell")
    parser.add_argument("--seed", default="2")
    options = parser.parse_args(argv)
    measure = partial(cell, builds=options.builds, seed=options.seed)
    with ProcessPoolExecutor() as pool:
        for suites, changes in [(CHANGED, list(CHANGES)), (UNCHANGED, ["Unchanged"])]:
            cells = pool.map(measure, [(suite, change) for suite in suites for change in changes])
            rows = [[*described(suite), *(next(cells) for _ in changes)] for suite in suites]
            table(["Chances", "Cases", "Also", *changes], rows)


if __name__ == "__main__":
    main()
