"""A short form of the gate's simulation, which docs/gate.md reports in full."""

import random

import pytest

from benchmarks import simulated_suite as simulated
from benchmarks.simulated_suite import Suite


def builds(suite, change, count):
    draw = random.Random(0)
    return [simulated.build(suite, change, draw) for _ in range(count)]


@pytest.mark.parametrize(
    "suite",
    [
        Suite("all coin tosses", 10),
        Suite("all at 90%", 10, "five"),
        Suite("all at 90%", 10, same_words=True),
        Suite("all at 90%", 10, baseline_trials=1, same_words=True),
        Suite("all at 36%", 20, shards=2),
    ],
    ids=str,
)
def test_an_unchanged_agent_seldom_fails(suite):
    assert sum(each.is_red for each in builds(suite, simulated.unchanged, 100)) <= 5


def test_an_unchanged_agent_costs_little():
    made = builds(Suite("mostly reliable", 40), simulated.unchanged, 60)
    assert sum(each.runs_per_case for each in made) / 60 <= 1.35


@pytest.mark.parametrize(
    ("suite", "change"),
    [
        (Suite("all at 90%", 40), simulated.one_broken),
        (Suite("all at 90%", 40, shards=3), simulated.one_broken),
        (Suite("mostly reliable", 40, "graded"), simulated.one_broken),
        (Suite("tau-bench's mix", 50), simulated.many_broken),
        (Suite("mostly reliable", 50), simulated.a_fifth_worse),
    ],
)
def test_a_worse_agent_mostly_fails(suite, change):
    assert sum(each.is_red for each in builds(suite, change, 25)) >= 20
