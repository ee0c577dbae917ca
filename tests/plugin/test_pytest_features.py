"""Living with pytest's own flags and with other plugins."""

import pytest

from tests.project import assert_clear_error


def test_workers_store_what_a_serial_run_does(project):
    project.scripted([0.1, 0.2, 0.3, 0.7, 0.8, 0.9])
    for name, extra in (("serial", ["-p", "no:xdist"]), ("spread", ["-n3"])):
        result = project.run(f"--uaef-run={name}", f"--uaef-report={name}.json", *extra)
        result.assert_outcomes(passed=6)
        assert result.text.count("uaef: ") == 1
    serial, spread = project.stored("serial.json"), project.stored("spread.json")
    assert len(serial.trials) == 6
    assert (serial.trials, list(serial.results)) == (spread.trials, list(spread.results))
    assert serial.average_scores == spread.average_scores == {"quality": 0.5}
    assert len(list(project.path.glob(".uaef/runs/*/"))) == 2


def test_it_runs_where_xdist_cannot_be_imported(project):
    project.scripted([1, 0], "uaef(quality=1, pass_rate=0.9)")
    project.write("block.py", "import sys\nsys.modules['xdist'] = sys.modules['execnet'] = None")
    project.run("-p", "block", subprocess=True).assert_outcomes(passed=2, failed=1)


def test_xdist_groups_do_not_change_a_cases_identity(project):
    project.scripted([1, 1], "uaef(quality)", "xdist_group('db')")
    project.run("-p", "xdist")
    assert (
        "(2 shared cases)" in project.run("-n2", "--dist=loadgroup", "--uaef-baseline=run-1").text
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["-k", "c0"],
        ["-k", "c0", "-n1"],
        ["-x"],
        ["-x", "-n1"],
        ["--lf"],
        ["test_it.py::test_it[c0]"],
    ],
    ids=" ".join,
)
def test_a_narrowed_run_says_so_and_is_never_latest(project, flags):
    project.scripted([0] + [1] * 9, "uaef(quality=1)")
    project.run()
    result = project.run("--uaef-baseline=run-1", *flags)
    assert "this run is narrowed" in result.text
    assert "lost coverage" not in result.text
    assert result.parseoutcomes()["failed"] == 1
    assert (project.stored("run-2").status, project.stored("latest").name) == ("narrowed", "run-1")


def test_leaving_out_other_tests_narrows_nothing(project):
    project.scripted([1])
    project.write("test_unit.py", "def test_unit(): pass")
    project.run("-m", "uaef").assert_outcomes(passed=1, deselected=1)
    assert project.stored().status == "complete"


def test_a_failed_gate_leaves_last_failed_alone(project):
    project.scripted([0, 0])
    assert project.run("--uaef-fail-under=quality=1").ret == 1
    assert "no previously failed tests" in project.run("--lf").text


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-plan"])
def test_a_dry_run_writes_nothing(project, flag):
    project.scripted([1, 1])
    result = project.run(flag, "--uaef-report=a.json", "--uaef-fail-under=quality=1")
    assert (result.ret, "test_it[c1]" in result.text) == (0, True)
    assert not {".uaef", "a.json"} & {path.name for path in project.path.iterdir()}


def test_skipped_and_xfail_tests_stay_out_of_the_scores(project):
    project.test("""
        pytestmark = pytest.mark.uaef(exact_match=1)
        RIGHT = {"expected_output": "right"}

        def test_passes(uaef): uaef.evaluate("right", RIGHT)
        @pytest.mark.skip
        def test_skipped(uaef): pass
        def test_skips_late(uaef):
            uaef.evaluate("wrong", RIGHT)
            pytest.skip()
        @pytest.mark.xfail(strict=True)
        def test_known_miss(uaef): uaef.evaluate("wrong", RIGHT)
        @pytest.mark.xfail
        def test_known_error(uaef): raise RuntimeError
    """)
    result = project.run()
    result.assert_outcomes(passed=1, skipped=2, xfailed=2)
    run = project.stored()
    assert (result.ret, run.average_scores) == (0, {"exact_match": 1})
    assert sorted(trial.outcome for trial in run.trials) == ["passed", "xfail", "xfail"]


@pytest.mark.parametrize("extra", [[], ["-n1"]])
def test_a_rerun_has_the_last_attempts_outcome_and_the_firsts_scores(project, extra):
    project.test("""
        answers = iter(["wrong", "wrong", "right"])
        @pytest.mark.uaef(exact_match=1)
        def test_is_fixed(uaef): uaef.evaluate(next(answers), {"expected_output": "right"})
        @pytest.mark.uaef(exact_match=1)
        def test_never(uaef): uaef.evaluate("wrong", {"expected_output": "right"})
    """)
    result = project.run("-p", "rerunfailures", "--reruns=2", *extra)
    assert result.parseoutcomes() == {"passed": 1, "failed": 1, "rerun": 4}
    run = project.stored()
    assert [(t.outcome, t.scores["exact_match"]) for t in run.trials if t.counts] == [
        ("passed", 0),
        ("failed", 0),
    ]
    assert [t.scores["exact_match"] for t in run.trials if t.extra == "retry"] == [0, 1, 0, 0]


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_subtests_make_one_trial(project):
    project.test("""
        def test_it(uaef, subtests):
            for answer in "ab":
                with subtests.test():
                    uaef.assert_scores(uaef.evaluate(answer, {"expected_output": "a"}), exact_match=1)
    """)
    assert project.run().ret == 1
    (trial,) = project.stored().trials
    assert (trial.outcome, trial.evaluations, trial.scores["exact_match"]) == ("failed", 2, 0.5)


def test_a_crashed_worker_cannot_improve_the_run(project):
    project.scripted([[1, 1], [1, 1]], "uaef(quality)", "uaef_repeat(2)")
    project.run()
    project.rescore([[1, 1], [1, "crash"]])
    result = project.run("-n2", "--uaef-baseline=run-1", "--uaef-set-baseline")
    assert result.ret == 1
    assert "gate FAILED: run-2 is incomplete: a worker crashed" in result.text
    run = project.stored("run-2")
    assert (run.status, run.evaluation_count, run.pass_hat_k("quality", 2)) == (
        "incomplete",
        3,
        0.5,
    )
    assert project.stored("latest").name == "run-1"


def test_a_killed_run_keeps_what_it_had_finished(project):
    project.scripted([0.5, 1, "crash", 1])
    project.run(subprocess=True)
    run = project.stored("run-1")
    assert (run.status, run.average_scores, len(run.results)) == (
        "incomplete",
        {"quality": 0.75},
        2,
    )


def test_an_interrupted_run_says_so(project):
    project.scripted([1, 1, 1], after="assert uaef_case.id != 'c1' or pytest.exit('enough')")
    assert "this run is incomplete: it was interrupted" in project.run().text


def test_a_file_that_cannot_be_collected_makes_the_run_incomplete(project):
    project.scripted([1])
    project.write("test_broken.py", "import absent")
    assert (
        "test_broken.py could not be collected"
        in project.run("--continue-on-collection-errors").text
    )


def test_odd_values_cross_to_the_controller(project):
    project.test(r"""
        import datetime, decimal, pathlib
        def test_it(uaef):
            loop = []
            loop.append(loop)
            odd = [decimal.Decimal(1), datetime.date.min, pathlib.Path(), float("nan"), b"\xff", {1}, loop]
            uaef.evaluate(AgentTrace(final_answer="\ud800\x1b[2J", metadata={"odd": odd}), {"expected_output": ""})
    """)
    project.run("-n1").assert_outcomes(passed=1)
    assert project.stored().results[0].trace.final_answer == "\ud800\x1b[2J"
    assert "\\ud800\\x1b[2J" in project.uaef("show", "latest", "test_it")[1]


def test_results_do_not_stay_on_the_reports(project):
    project.scripted([1])
    project.write(
        "conftest.py",
        """
        def pytest_terminal_summary(terminalreporter):
            reports = [r for group in terminalreporter.stats.values() for r in group]
            print("KEPT", len(reports), sum("quality" in str(vars(r).values()) for r in reports))
    """,
    )
    assert "KEPT 3 0" in project.run().text


def test_unittest_methods_are_held_to_their_marker(project):
    project.test("""
        import unittest
        class TestIt(unittest.TestCase):
            @pytest.mark.uaef(exact_match=1)
            def test_it(self): pass
    """)
    assert_clear_error(project.run(), "nothing was scored", status=1)
