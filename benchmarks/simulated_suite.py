"""Builds of an imaginary agent, decided by the product's own gate with its extra trials.

Each case has a hidden chance of being right. Only the agent and pytest are left out.
"""

from itertools import count
from typing import NamedTuple

from pytest_uaef.comparison.compare import compare
from pytest_uaef.comparison.planner import GatePlanner
from pytest_uaef.models import MetricInfo, RedactedRun, ScoringConfig, Trial
from pytest_uaef.settings import Settings

# Each gives one case's chance of being right.
PROFILES = {
    # Its pass^1 to pass^4 are about those of tau-bench's airline tasks.
    "tau-bench's mix": lambda draw: draw.betavariate(0.62, 0.85),
    "mostly reliable": lambda draw: draw.choices([0.99, 0.9, 0.6], [7, 2, 1])[0],
    "all at 90%": lambda draw: 0.9,
    "all coin tosses": lambda draw: 0.5,
    "from 80% to 100%": lambda draw: draw.uniform(0.8, 1),
    "any chance": lambda draw: draw.random(),
    "sure or hopeless": lambda draw: draw.choices([0.97, 0.05], [3, 1])[0],
    "all at 36%": lambda draw: 0.36,
    "rare mistakes": lambda draw: 0.995,
    "one in 40 is flaky": lambda draw: 0.7 if draw.random() < 1 / 40 else 1,
    "rarely right": lambda draw: 0.03,
}


def _judged(draw, right):
    return min(max(round(4 * draw.gauss(0.9 if right else 0.3, 0.15)) / 4, 0), 1)


def _graded(draw, right):
    return draw.betavariate(*((12, 2) if right else (2, 5)))


# Each gives one trial's scores.
METRICS = {
    "pass or fail": lambda draw, right: {"right": float(right)},
    "graded": lambda draw, right: {"graded": _graded(draw, right)},
    "judged": lambda draw, right: {"judged": _judged(draw, right)},
    "five": lambda draw, right: {
        "right": float(right),
        "graded": _graded(draw, right),
        "judged": _judged(draw, right),
        "judged_tone": _judged(draw, True),
        "unrelated": float(draw.random() < 0.9),
    },
}


class Suite(NamedTuple):
    """With `same_words`, a reply depends only on whether it is right, as a classifier's does."""

    profile: str
    cases: int
    metrics: str = "pass or fail"
    baseline_trials: int = 5
    same_words: bool = False
    shards: int = 1


class Build(NamedTuple):
    is_red: bool
    runs_per_case: float


def unchanged(draw, chances):
    return chances


def one_broken(draw, chances):
    reliable = [case for case, chance in enumerate(chances) if chance >= 0.9]
    broken = draw.choice(reliable or [chances.index(max(chances))])
    return [0 if case == broken else chance for case, chance in enumerate(chances)]


def many_broken(draw, chances):
    broken = set(draw.sample(range(len(chances)), round(0.3 * len(chances))))
    return [0 if case in broken else chance for case, chance in enumerate(chances)]


def a_fifth_worse(draw, chances):
    return [0.8 * chance for chance in chances]


def build(suite, change, draw):
    """Mark a baseline, change the agent, and gate it."""
    numbers, scores_of = count(), METRICS[suite.metrics]
    infos = {
        name: MetricInfo(dimension="business", fingerprint="", judged=name.startswith("judged"))
        for name in scores_of(draw, True)
    }

    def trial(case, chances, extra=None):
        right, number = draw.random() < chances[case], next(numbers)
        return Trial(
            case_id=str(case),
            outcome="passed",
            scores=scores_of(draw, right),
            behaviour_digest=str(right if suite.same_words else number),
            source="agent",
            extra=extra,
            rules="",
        )

    def run(trials, **fields):
        rules = {"": ScoringConfig(metrics=infos)}
        return RedactedRun(name="run", rules=rules, trials=trials, **fields).with_totals()

    before = [PROFILES[suite.profile](draw) for _ in range(suite.cases)]
    after, cases = change(draw, before), range(suite.cases)
    baseline = run([trial(case, before) for case in cases for _ in range(suite.baseline_trials)])
    settings, trials, cap = Settings(keep_pii=True), [], 0
    for shard in range(suite.shards):
        own = [trial(case, after) for case in cases[shard :: suite.shards]]
        part = {"shard": f"{shard + 1}/{suite.shards}" if suite.shards > 1 else None}
        planner = GatePlanner(baseline, run(own), settings.model_copy(update=part))
        while wanted := planner.next_round():
            for key, extra in wanted.items():
                own.append(trial(int(key.case_id), after, extra))
                planner.add(own[-1])
        trials, cap = trials + own, cap + planner.cap
    comparison = compare(baseline, run(trials, confirm_cap=cap, baseline_id=baseline.id), settings)
    return Build(not comparison.passed, len(trials) / suite.cases)
