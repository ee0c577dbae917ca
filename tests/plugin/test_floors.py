import pytest

from tests.project import SCRIPTED, assert_clear_error


@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_a_missed_floor_fails_its_test(project, extra):
    project.scripted([0.3, 0.7], "uaef(quality=0.7)")
    result = project.run(*extra)
    result.assert_outcomes(passed=1, failed=1)
    assert_clear_error(
        result, "test_it[c0] - Failed: quality 0.300 is below its floor of 0.7", status=1
    )


def test_a_failure_shows_the_floor_first_and_then_the_calls(project):
    project.test("""
        @pytest.mark.uaef(parameter_quality=0.9)
        def test_it(uaef):
            made = [{"name": "refund", "arguments": {"id": 7, "sum": 80}}, {"name": "email"}]
            wanted = [{"name": "refund", "arguments": {"id": 7, "sum": 60}}, "close"]
            uaef.evaluate(AgentTrace(tool_calls=made), {"expected_tool_calls": wanted})
    """)
    result = project.run()
    start = next(i for i, line in enumerate(result.outlines) if "_ test_it _" in line) + 1
    assert result.outlines[start] == "parameter_quality 0.250 is below its floor of 0.9"
    assert result.outlines[start + 3 : start + 6] == [
        "  - close(...)",
        "  ~ refund with sum=80, expected sum=60",
        "  + email(...)",
    ]
    assert_clear_error(result, status=1)


def test_a_near_miss_does_not_read_as_the_floor(project):
    project.scripted([0.8999], "uaef(quality=0.9)")
    assert "quality 0.899 is below its floor of 0.9" in project.run().text


@pytest.mark.parametrize("floor", ["business", "overall"])
def test_dimensions_and_overall_take_floors(project, floor):
    project.scripted([0.4, 0.6], f"uaef(quality, {floor}=0.5)")
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    assert f"{floor} 0.400 is below" in result.text


def test_there_is_no_floor_but_the_markers(project):
    project.scripted([0.0], "uaef(quality)")
    project.run().assert_outcomes(passed=1)


def test_every_evaluation_of_a_test_is_held_and_they_are_averaged(project):
    project.scripted(
        [1.0], "uaef(quality=0.5)", after="uaef.evaluate(AgentTrace(metadata={'quality': 0.2}))"
    )
    project.run().assert_outcomes(failed=1)
    run = project.stored()
    assert (run.evaluation_count, run.average_scores) == (2, {"quality": 0.6})


def test_an_evaluation_in_teardown_is_held_too(project):
    project.scripted([1.0], "uaef(quality=0.5)", "usefixtures('late')")
    project.write(
        "conftest.py",
        """
        import pytest, pytest_uaef
        @pytest.fixture
        def late(uaef):
            yield
            uaef.evaluate(pytest_uaef.AgentTrace(metadata={"quality": 0}))
    """,
    )
    project.run().assert_outcomes(passed=1, errors=1)
    assert project.stored().evaluation_count == 2


def test_a_floor_that_is_added_late_is_held_or_refused(project):
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_setup(item):
            if item.name == "test_by_a_hook":
                item.add_marker(pytest.mark.uaef(exact_match=1))
            return (yield)
    """,
    )
    project.test("""
        @pytest.fixture
        def floor(request): request.applymarker(pytest.mark.uaef(exact_match=1))

        def test_by_a_hook(uaef): uaef.evaluate("a", {"expected_output": "b"})
        def test_by_a_fixture(floor, uaef): uaef.evaluate("a", {"expected_output": "b"})
    """)
    result = project.run()
    result.assert_outcomes(failed=2)
    assert_clear_error(result, "exact_match 0.000 is below", "too late to hold", status=1)


def test_the_nearest_floor_wins_and_blocking_covers_only_its_marker(project):
    project.rescore([0.5])
    project.write(
        "test_it.py",
        SCRIPTED
        + """
@metric
def other(trace): return 0.1

pytestmark = pytest.mark.uaef(quality=0.9)

@pytest.mark.uaef(quality=0.4)
class TestNearer:
    def test_class(self, uaef): uaef.evaluate(agent(CASES[0]))

    @pytest.mark.uaef(other=0.5, blocking=False)
    def test_warns(self, uaef): uaef.evaluate(agent(CASES[0]))

@pytest.mark.uaef(other=0.5, blocking=False)
def test_module_floor_still_blocks(uaef): uaef.evaluate(agent(CASES[0]))
""",
    )
    result = project.run("-W", "error")
    result.assert_outcomes(passed=2, failed=1, warnings=2)
    assert "FAILED test_it.py::test_module_floor_still_blocks" in result.text
    assert "UserWarning: other 0.100 is below its floor of 0.5" in result.text


def test_a_floor_applies_to_the_markers_own_metric_object(project):
    project.test("""
        RUN = AgentTrace(tool_calls=["think", "pay"])

        @pytest.mark.uaef(tool_trajectory(ignore=["th*"]), tool_trajectory=1)
        def test_lenient(uaef): uaef.evaluate(RUN, {"expected_tool_calls": ["pay"]})

        @pytest.mark.uaef(tool_trajectory=1)
        def test_strict(uaef): uaef.evaluate(RUN, {"expected_tool_calls": ["pay"]})

        @pytest.mark.uaef(tool_trajectory)
        def test_a_lone_metric_does_not_swallow_the_test(uaef):
            uaef.evaluate(RUN, {"expected_tool_calls": ["pay"]})
    """)
    result = project.run()
    result.assert_outcomes(passed=2, failed=1)
    assert "FAILED test_it.py::test_strict" in result.text


def test_modules_keep_their_own_metric_of_a_shared_name(project):
    for name, score in (("test_a.py", 1), ("test_b.py", 0)):
        project.test(
            f"""
            @metric
            def reward(trace): return {score}

            @pytest.mark.uaef("reward")
            def test_it(uaef): assert uaef.evaluate("hi").scores["reward"].score == {score}
        """,
            name,
        )
    project.run().assert_outcomes(passed=2)


class TestNothingMeasuredIsNeverGreen:
    def test_a_marked_test_that_evaluates_nothing(self, project):
        project.test("@pytest.mark.uaef(exact_match=1)\ndef test_it(): pass")
        result = project.run()
        result.assert_outcomes(failed=1)
        assert "nothing was scored" in result.text

    @pytest.mark.parametrize(
        ("name", "text"), [("a.yaml", "[]"), ("a.jsonl", ""), ("a.csv", "input,expected\n")]
    )
    def test_an_empty_dataset(self, project, name, text):
        project.write(name, text)
        project.test(f"@pytest.mark.uaef_dataset('{name}')\ndef test_it(uaef, uaef_trace): pass")
        result = project.run()
        result.assert_outcomes(failed=1)
        assert_clear_error(result, name, "othing was scored", status=1)

    @pytest.mark.parametrize(
        ("marker", "flags"), [("uaef_repeat(0)", []), ("uaef", ["--uaef-repeat=0"])]
    )
    def test_zero_repeats(self, project, marker, flags):
        project.scripted([1], marker)
        assert_clear_error(project.run(*flags), "nothing is scored")

    @pytest.mark.parametrize(
        "marker", ["uaef(quality)", "uaef(quality=0.5)", "uaef(quality=1, pass_rate=0.5)"]
    )
    def test_every_metric_skipped(self, project, marker):
        project.scripted([None, None], marker)
        assert_clear_error(project.run(), "nothing was scored", status=1)

    def test_a_floor_skipped_on_every_case(self, project):
        project.scripted([1, 1], "uaef(quality, exact_match=1)")
        assert_clear_error(project.run(), "nothing was scored for exact_match", status=1)

    def test_a_named_metric_that_never_scores_is_pointed_out(self, project):
        project.scripted([None], "uaef(quality, 'pii_leak')")
        assert "never scored: quality" in project.run().text

    def test_a_single_test_fails_by_itself_and_says_why(self, project):
        project.test("@pytest.mark.uaef(exact_match=1)\ndef test_it(uaef): uaef.evaluate('hi')")
        result = project.run()
        result.assert_outcomes(failed=1)
        assert "nothing was scored: the ground truth states no expected_output" in result.text

    def test_a_trace_that_cannot_show_what_is_expected(self, project):
        project.test("""
            @pytest.mark.parametrize("run", ["done", AgentTrace(tool_calls=[])])
            @pytest.mark.uaef(tool_calling=0.5)
            def test_it(uaef, run): uaef.evaluate(run, {"expected_tool_calls": []})
        """)
        result = project.run()
        result.assert_outcomes(passed=1, failed=1)
        assert "cannot be held to its floor of 0.5: the trace carries no tool_calls" in result.text

    def test_but_a_partly_labelled_dataset_passes_with_its_coverage(self, project):
        project.scripted([0.9, None, 0.6], "uaef(quality=0.5)")
        result = project.run()
        result.assert_outcomes(passed=3)
        result.stdout.fnmatch_lines([" quality *0.750 * 2 of 3 scored"])


class TestErrors:
    def test_an_error_is_no_score(self, project):
        project.scripted([0.9, 0.6, "a timeout"])
        result = project.run("--uaef-report=run.json")
        result.assert_outcomes(passed=2, failed=1)
        result.stdout.fnmatch_lines(
            [" quality *0.750 * 2 of 3 scored", "gate FAILED: 1 of 3 trials*"]
        )
        assert "NaN" not in (project.path / "run.json").read_text()

    def test_three_metrics_give_three_rows(self, project):
        project.test("""
            @metric
            def raises(trace): raise KeyError("reward")
            @metric
            def fails(trace): return False
            @metric
            def passes(trace): return True

            @pytest.mark.uaef(raises, fails=1, passes=1)
            def test_it(uaef): uaef.evaluate("hi")
        """)
        assert_clear_error(
            project.run(),
            "raises could not be scored: KeyError: 'reward'; fails 0.000 is below",
            status=1,
        )
        (result,) = project.stored().results
        rows = [(name, each.status, each.score) for name, each in result.scores.items()]
        assert rows == [("raises", "error", None), ("fails", "scored", 0), ("passes", "scored", 1)]

    def test_an_agent_that_raises_in_the_test_is_recorded(self, project):
        project.scripted([1, "raise"])
        project.run().assert_outcomes(passed=1, failed=1)
        trial = project.stored().trials[1]
        assert (trial.outcome, trial.error) == ("error", "RuntimeError: the model is down")

    def test_an_agent_that_we_run_fails_its_test_with_its_own_frames(self, project):
        project.test("""
            def agent(question):
                return str(1 / len(question))

            @pytest.mark.uaef_dataset([Case(id="a", input="x"), Case(id="b", input="")], agent=agent)
            def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
        """)
        result = project.run()
        result.assert_outcomes(passed=1, failed=1)
        assert_clear_error(result, "return str(1 / len(question))", "ZeroDivisionError", status=1)
        assert [trial.outcome for trial in project.stored().trials] == ["passed", "error"]

    def test_a_trace_that_holds_an_error_never_passes(self, project):
        project.test("""
            def test_it(uaef):
                trace = AgentTrace(tool_calls=[], error="timed out")
                uaef.evaluate(trace, {"expected_tool_calls": []})
        """)
        assert_clear_error(project.run(), "the agent failed: timed out", status=1)
        assert project.stored().average_scores == {}


def test_a_dimension_leaves_out_the_metrics_of_other_test_modules(project):
    project.scripted([1], "uaef(business=1)")
    project.test(
        """
        @metric(dimension="business")
        def theirs(trace): return 0

        @pytest.mark.uaef("business")
        def test_other(uaef): assert list(uaef.evaluate("hi").scores) == ["theirs"]
        """,
        "test_other.py",
    )
    project.run().assert_outcomes(passed=2)
