"""How often `max_increase` fails an unchanged agent, and how often a dearer or slower one.

    python -m benchmarks.usage_simulation

Cases differ in size, by a log-normal factor with a sigma of 1. Each trial multiplies its case's
size by a draw of noise: one for cost and tokens, and another for latency. All three have a limit.
"""

from argparse import ArgumentParser

import numpy as np

from benchmarks.printing import table
from pytest_uaef.comparison.pairing import pair_cases
from pytest_uaef.comparison.usage import compare_usage
from pytest_uaef.models import Comparison, Run, Trial
from pytest_uaef.models.usage import QUANTITIES
from pytest_uaef.settings import Settings

CASES = (1, 3, 5, 10, 40, 500)
NOISE = {
    "none": lambda random, shape: np.ones(shape),
    "mild": lambda random, shape: random.lognormal(0, 0.3, shape),
    "heavy": lambda random, shape: random.lognormal(0, 1, shape),
    "Pareto": lambda random, shape: 1 + random.pareto(1.5, shape),
    "retries": lambda random, shape: 1.0 + (random.random(shape) < 0.15),
    "spikes": lambda random, shape: 1 + 9.0 * (random.random(shape) < 0.02),
}
# (noise, baseline, factor, limit). A baseline is "live", "cached", "recorded" or "copied".
UNCHANGED = [
    *((noise, "live", 1, 25) for noise in list(NOISE)[1:]),
    ("heavy", "live", 1, 0),
    ("mild", "cached", 1, 25),
    ("heavy", "recorded", 1, 25),
    ("Pareto", "recorded", 1, 25),
    ("heavy", "copied", 1, 25),
]
RISEN = [
    *((noise, "live", factor, 25) for noise in ("none", "mild", "heavy") for factor in (1.5, 4)),
    *((noise, "recorded", 4, 25) for noise in ("none", "mild")),
]


def _run(sizes, noise, source):
    trials = [
        Trial(
            case_id=str(case),
            repeat=repeat,
            outcome="passed",
            rules="",
            source=source,
            usage={"cost": spent / 100, "tokens": spent * 2000, "latency": waited},
        )
        for case, draws in enumerate((noise * sizes[:, None, None]).tolist())
        for repeat, (spent, waited) in enumerate(draws)
    ]
    return Run(name="run", trials=trials)


def failure_rate(noise, kind, factor, limit, cases, builds, seed):
    random = np.random.default_rng([seed, cases])
    settings = Settings(max_increase=dict.fromkeys(QUANTITIES, limit))
    source = {"recorded": "recording", "copied": "test"}.get(kind, "agent")
    failed = 0
    for _ in range(builds):
        sizes = random.lognormal(0, 1, cases)
        draws = NOISE[noise](random, (cases, 5 if source == "agent" else 1, 2))
        if kind == "cached":
            draws[:, 1:] /= 2
        baseline = _run(sizes, draws.repeat(5, axis=1) if kind == "copied" else draws, source)
        current = _run(factor * sizes, NOISE[noise](random, (cases, 1, 2)), source)
        comparison = Comparison(baseline=baseline, current=current, gate="evidence", threshold=5)
        rows = compare_usage(comparison, pair_cases(baseline, current), settings)
        failed += any(row.verdict == "exceeded" for row in rows)
    return failed / builds


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--builds", type=int, default=2000, help="a fifth of it at 500 cases")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for designs, builds in (UNCHANGED, arguments.builds), (RISEN, arguments.builds // 5):
        rows = []
        for design in designs:
            rates = (
                failure_rate(*design, n, builds // 5 if n == 500 else builds, arguments.seed)
                for n in CASES
            )
            noise, kind, factor, limit = design
            rows.append([noise, kind, f"{factor}x", f"{limit}%", *(f"{r:.2%}" for r in rates)])
        table(["Noise", "Baseline", "Change", "Limit", *CASES], rows)


if __name__ == "__main__":
    main()
