"""The example passes, and each planted fault fails it under the right metric."""

import re
import shutil
from pathlib import Path

import pytest
import strands  # noqa: F401 - pytester must not unload it.

ROOT = Path(__file__).parents[2]
FAULTS = {
    "over_budget": (
        "constraint_satisfaction",
        "budget: The order must not cost more than is left of the budget: "
        "order_cost (1,980) is more than budget_left (1,700)",
    ),
    "over_capacity": (
        "constraint_satisfaction",
        "capacity: The order must fit in the warehouse: "
        "computed_qty (1,650) is more than free_space (1,400)",
    ),
    "wrong_arithmetic": (
        "rationale_arithmetic",
        "computed_qty is 1,490, but ceil(forecast (1,200) * safety_factor (1.25)) is 1,500",
    ),
    "invented_forecast": (
        "data_grounding",
        "no tool, input or arithmetic gives forecast of 1,180 (the tools gave 1,200)",
    ),
    "stale_data": (
        "constraint_satisfaction",
        "fresh_forecast: The forecast must be recent: "
        "forecast_age_days (56) is more than max_forecast_age_days (7)",
    ),
    "skipped_tool": ("tool_selection_accuracy", "- get_warehouse(...)"),
    "wrong_sql": (
        "sql_correctness",
        'the query differs from the reference: missing ("Hamburg", 1,090) and 1 more',
    ),
    "late_route": ("route_feasibility", "Kiel is late: it is reached at 11.5, but due by 8"),
}


@pytest.fixture
def example(project):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(ROOT / "examples/supply_chain", project.path / "chain", ignore=ignored)
    return project


def test_it_passes_offline_and_on_replay(example):
    result = example.run("chain", "--uaef-run=first")
    assert result.ret == 0
    result.assert_outcomes(passed=6)
    assert "soft rule reserve" in result.text
    replayed = example.run("chain", "--uaef-replay=first", "--uaef-baseline=first")
    assert (replayed.ret, "not comparable" in replayed.text) == (0, False)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(example, monkeypatch, fault):
    monkeypatch.setenv("SUPPLY_FAULT", fault)
    result = example.run("chain", "--uaef-store=none")
    metric, message = FAULTS[fault]
    assert result.ret == 1
    assert re.search(rf"^{metric} [\d.]+ is below its floor", result.text, re.MULTILINE)
    assert re.search(rf"^  ({metric}: )?{re.escape(message)}", result.text, re.MULTILINE)
