"""Real runs of a real agent. These skip where the data is absent."""

from pathlib import Path

import pytest


@pytest.fixture
def data(shared_data):
    return shared_data / "public" / "tau-bench-gpt-4o-airline.json.gz"


def test_200_runs_through_pytest(project, data):
    root = Path(__file__).parents[1]
    project.write("pytest.ini", f"[pytest]\nuaef_tool_error_pattern = ^Error\npythonpath = {root}")
    project.test(f"""
        from benchmarks.tau_bench import read_runs, reward, state_changes, trace_of, truth_of
        RUNS = {{(str(run["task_id"]), run["trial"]): run for run in read_runs({str(data)!r})}}
        CASES = [Case(id=task, **truth_of(run).model_dump()) for (task, n), run in RUNS.items() if n == 0]

        @pytest.mark.uaef_dataset(CASES)
        @pytest.mark.uaef(reward, state_changes, "tool_calling")
        @pytest.mark.uaef_repeat(4)
        def test_airline(uaef, uaef_case):
            uaef.evaluate(trace_of(RUNS[uaef_case.id, uaef.repeat]))
    """)
    project.run().assert_outcomes(passed=200)
    result = project.run("-n2", "--uaef-baseline=run-1")
    result.assert_outcomes(passed=200)
    assert "reward: pass^1 0.420 pass^2 0.273 pass^3 0.220 pass^4 0.200" in project.uaef("show")[1]
    serial, spread = project.stored("run-1"), project.stored("run-2")
    assert serial.trials == spread.trials
    assert spread.evaluation_count == 200
    assert [round(spread.pass_hat_k("reward", k), 3) for k in (1, 2, 3, 4)] == [
        0.42,
        0.273,
        0.22,
        0.2,
    ]
    assert sum(t.scores["reward"] == t.scores["tool_trajectory"] for t in spread.trials) >= 195


def test_the_gate_tells_damage_from_noise(data):
    from benchmarks.gate_on_recordings import ALL_SIX, failure_rates, score, tau_bench

    run = score(tau_bench.read_runs(data), ALL_SIX[:5])
    gate, plain = failure_rates(run, 50, 1, 0, pairings=300, seed=1)
    assert gate <= 0.05 < 0.4 < plain
    assert failure_rates(run, 50, 1, 0.3, pairings=50, seed=1)[0] >= 0.75
