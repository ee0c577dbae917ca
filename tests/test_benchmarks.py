"""The benchmark still runs on our own side, and refuses wrong runs. No time is asserted."""

import json
from statistics import mean

import pytest

from benchmarks import inputs, servers
from benchmarks.__main__ import main
from benchmarks.bench import Bench
from benchmarks.measuring import WrongOutcomeError, passed
from benchmarks.targets import half_the_best


# Each figure costs a process, so the other parts are left to the benchmark itself.
@pytest.mark.parametrize("name", ["tests", "agent", "compare"])
def test_a_part_gives_figures(name, capsys):
    status = main(["--in-place", "--scale=0.001", "--repeats=1", "--only", name])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    assert "CPU s / wall s / peak MiB" in printed.out


def test_cases_are_seeded_distinct_and_of_the_size_of_real_runs():
    cases = list(inputs.cases(inputs.generated(), 200))
    assert cases[:5] == list(inputs.cases(inputs.generated(), 5))
    texts = {json.dumps(case["trace"]) for case in cases}
    assert len(texts) == 200
    assert 16_000 < mean(map(len, texts)) < 20_000
    assert 24 < mean(len(case["trace"]) for case in cases) < 28
    assert 0.6 < mean(case["right"] for case in cases) < 0.8


@pytest.mark.parametrize(
    ("program", "complaint"),
    [
        ("print('4 passed'); exit(1)", "exited with 1"),
        ("print('14 passed in 1s')", "output lacks"),
        ("print('4 passed, 1 skipped in 1s')", "output lacks"),
        ("print('4 passed in 1s')", "did not write report.md"),
    ],
)
def test_a_wrong_outcome_gives_no_figure(tmp_path, program, complaint):
    job = Bench(tmp_path).job("plain", f'python -c "{program}"', passed(4), makes="report.md")
    (job.folder / "report.md").write_text("left by an earlier run")
    with pytest.raises(WrongOutcomeError, match=complaint):
        job.run()


def test_a_wrong_number_of_requests_gives_no_figure():
    with servers.started() as server, pytest.raises(WrongOutcomeError, match="sent 0 requests"):
        server.expecting(5)()


def test_a_target_is_worked_out_from_the_best_peer():
    peers = {"slow": 9, "fast": 3}
    assert half_the_best("work", 1.5, peers)[-2:] == ("at most 1.50 s (half of fast)", True)
    assert half_the_best("work", 1.6, peers).met is False
    assert half_the_best("work", 1.6, {}).met is None
