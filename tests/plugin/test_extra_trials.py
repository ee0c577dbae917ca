"""The gate runs again what fell, and a baseline takes several trials."""

from xml.etree import ElementTree

import pytest

from pytest_uaef import compare_runs
from tests.plugin.shop import OUR_CALL, OWN_CALL, Shop
from tests.project import assert_clear_error

BOTH_WAYS = pytest.mark.parametrize("flags", [[], ["-n2"]], ids=["serial", "xdist"])


@pytest.fixture
def shop(project):
    shop = Shop(project)
    shop.mark()
    return shop


@BOTH_WAYS
def test_a_baseline_takes_five_trials_and_says_so_first(project, flags):
    shop = Shop(project, cases=3)
    result = shop.mark(*flags, c0="+-+")
    result.assert_outcomes(passed=3)
    assert result.text.index("15 agent runs for 3 cases") < result.text.index("...\n")
    assert shop.runs == {"c0": 5, "c1": 5, "c2": 5}
    run = project.stored("baseline")
    assert [t.repeat for t in run.trials if t.case_id == "c0"] == [0, 1, 2, 3, 4]
    assert run.average_scores["tool_trajectory"] == pytest.approx(14 / 15)
    assert run.pass_hat_k("tool_trajectory", 5) == pytest.approx(2 / 3)


def test_repeats_count_toward_a_baselines_trials(project):
    shop = Shop(project, cases=1)
    shop.mark("--uaef-repeat=2", "--uaef-baseline-trials=3").assert_outcomes(passed=2)
    assert shop.runs == {"c0": 3}


def test_a_baselines_further_trials_miss_no_floor(project):
    test = OUR_CALL.replace('"tool_trajectory"', "tool_trajectory=1, pass_rate=1")
    assert Shop(project, test, cases=2).mark(c0="+-").ret == 0


@pytest.mark.parametrize("evaluated", ["uaef_trace", "uaef_case.trace"])
def test_recorded_traces_take_one_trial(project, evaluated):
    project.test(f"""
        @pytest.mark.uaef_dataset([Case(id="a", input="q", trace=AgentTrace(final_answer="a"), expected_output="a")])
        @pytest.mark.uaef("exact_match")
        def test_it(uaef, uaef_case, uaef_trace): uaef.evaluate({evaluated})
    """)
    result = project.run("--uaef-set-baseline")
    assert (len(project.stored().trials), "agent runs: 0" in result.text) == (1, True)


@BOTH_WAYS
@pytest.mark.parametrize("test", [OUR_CALL, OWN_CALL], ids=["uaef_trace", "own call"])
def test_one_broken_case_fails_the_build_and_leads_the_summary(project, test, flags):
    shop = Shop(project, test, cases=40)
    shop.mark()
    result = shop.gate("--junitxml=j.xml", *flags, c7="-", c8="-+")
    result.assert_outcomes(passed=40, failed=1)
    assert ElementTree.parse(project.path / "j.xml").find("testsuite").get("tests") == "41"
    assert (shop.runs["c7"], shop.runs["c8"], sum(shop.runs.values())) == (12, 2, 52)
    result.stdout.fnmatch_lines(
        [
            "= uaef: run-2 against run-1*".replace("= ", "*= "),
            "1 case of 40 broke:",
            " test_it?c7? tool_trajectory passed 5 of 5, now 0 of 12",
            '   now calls refund with customer="wrong", was customer="right"',
        ],
        consecutive=True,
    )
    assert ("c8" in result.text, "agent runs: 52 (12 to check" in result.text) == (False, True)
    run = project.stored()
    assert run.average_scores["tool_trajectory"] == 38 / 40
    assert [t.repeat for t in run.trials if t.case_id == "c7"] == list(range(12))
    assert [each.key.case_id for each in compare_runs("baseline", "run-2").broken_cases] == ["c7"]


def test_flukes_take_one_line_and_are_not_named(shop):
    result = shop.gate(c1="--+")
    assert (result.ret, shop.runs["c1"]) == (0, 3)
    assert "noise: 1 case dipped" in result.text
    assert not any(word in result.text for word in ("c1", "fell;", "leading cause", "rerun:"))


def test_a_broad_drop_gets_a_second_pass(project):
    shop = Shop(project, cases=20)
    shop.mark()
    first, second = (
        {f"c{n}": steps for n in some} for some, steps in ((range(2), "-+"), (range(2, 6), "+-+"))
    )
    result = shop.gate(**first, **second)
    assert_clear_error(result, "after a second pass", "20 in a second pass", status=1)
    assert project.stored().average_scores["tool_trajectory"] == 0.9
    assert project.uaef("compare", "baseline", "run-2")[0] == 1


def test_last_failed_reruns_the_broken_case(shop):
    shop.gate(c3="-")
    shop.gate("--lf", c3="-").assert_outcomes(passed=1, failed=1)
    assert list(shop.runs) == ["c3"]
    assert shop.gate("--lf").ret == 0


def test_shards_prove_their_own_cases_and_the_merge_decides(shop):
    for shard in "12":
        assert (
            shop.gate(f"--uaef-shard={shard}/2", f"--uaef-run=s{shard}", c3="-", c4="-+").ret == 0
        )
    status, output = shop.project.uaef("merge", "s1", "s2")
    assert (status, "test_it[c3] broke" in output, "c4" in output) == (1, True, False)


def test_a_replayed_baseline_keeps_its_trials(shop):
    shop.run("--uaef-replay=baseline", "--uaef-run=again")
    assert (shop.runs, len(shop.project.stored("again").trials)) == ({}, 60)
    assert shop.run("--uaef-baseline=again", c3="-").ret == 1


@pytest.mark.parametrize("cap", [0, 2])
def test_doubt_that_the_cap_leaves_is_stated_with_what_would_settle_it(shop, cap):
    result = shop.gate(f"--uaef-confirm={cap}", c3="-")
    assert (result.ret, sum(shop.runs.values())) == (0, 12 + cap)
    assert "in doubt: test_it[c3]" in result.text
    (advice,) = [word for word in result.text.split() if word.startswith("--uaef-confirm=")]
    assert shop.gate(advice, c3="-").ret == 1


def test_a_baseline_of_one_trial_leaves_doubt(project):
    shop = Shop(project)
    shop.mark("--uaef-baseline-trials=1")
    result = shop.gate(c3="-")
    assert_clear_error(result, "in doubt: test_it[c3]", "--uaef-baseline-trials=5", status=0)
    assert shop.runs["c3"] == 4


@pytest.mark.parametrize("gate", ["off", "threshold"])
def test_other_gates_take_no_extra_trials(shop, gate):
    shop.gate(f"--uaef-gate={gate}", c3="-")
    assert shop.runs["c3"] == 1


FIXTURES = """
def note(text):
    with open("log", "a") as file:
        file.write(text + " ")

@pytest.fixture(scope="session")
def server():
    note("start")
    yield
    note("stop")
    assert not os.path.exists("stuck"), "the server is stuck"

@pytest.fixture
def database(server):
    note("open")
    yield []
    note("close")

class TestIt:
    @pytest.mark.uaef_dataset(CASES)
    @pytest.mark.uaef("tool_trajectory")
    def test_it(self, uaef, uaef_case, database):
        assert not database and not vars(self)
        database.append(1)
        self.used = True
        note(str(uaef.repeat))
        uaef.evaluate(agent(uaef_case.input))
"""


@pytest.mark.parametrize("flags", [[], ["-n1"]])
def test_an_extra_trial_has_fresh_function_fixtures_and_the_sessions_own(project, flags):
    shop = Shop(project, FIXTURES, cases=1)
    project.write("test_later.py", "def test_plain(): pass")
    shop.mark("--uaef-baseline-trials=2", *flags).assert_outcomes(passed=2)
    assert (project.path / "log").read_text() == "start open 0 close open 1 close stop "
    project.write("stuck", "")
    shop.gate(*flags).assert_outcomes(passed=2, errors=1)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize("flags", [[], ["-n1"]])
def test_nothing_reports_an_extra_trial(project, flags):
    project.test("""
        def test_it(uaef, subtests):
            with subtests.test():
                assert uaef.repeat == 0
            uaef.evaluate("a", {"expected_output": "a"})
            assert uaef.repeat == 0
    """)
    assert project.run("--uaef-set-baseline", "-x", *flags).ret == 0
    assert len(project.stored("baseline").trials) == 5


@pytest.mark.parametrize("dist", ["loadscope", "loadgroup", "worksteal"])
def test_any_scheduler_will_do(shop, dist):
    assert "test_it[c3] broke" in shop.gate("-n2", f"--dist={dist}", c3="-").text


class TestDoubtNeverTurnsGreen:
    @BOTH_WAYS
    @pytest.mark.parametrize("steps", ["--E", "--K"])
    def test_after_errors_or_an_interrupt(self, shop, steps, flags):
        result = shop.gate(*flags, c3=steps, subprocess=True)
        assert result.ret == (1 if "E" in steps else 2), result.text
        run = shop.project.stored("run-2")
        assert [t.scores for t in run.trials if t.case_id == "c3"][:2] == [
            {"tool_trajectory": 0}
        ] * 2
        assert not compare_runs("baseline", "run-2").passed
        assert shop.runs["c3"] <= 5

    def test_after_a_crash(self, shop):
        assert_clear_error(
            shop.gate("-n2", c3="--X"), "a worker crashed in an extra trial", status=1
        )
        run = shop.project.stored("run-2")
        assert (run.status, sum(t.case_id == "c3" for t in run.trials)) == ("incomplete", 2)

    def test_an_error_is_made_up_for(self, shop):
        assert (shop.gate(c3="-EE+").ret, shop.gate(c3="-E-E-").ret) == (0, 1)

    def test_when_errors_use_up_the_cap(self, shop):
        result = shop.gate("--uaef-confirm=3", c3="-EE-")
        assert_clear_error(result, "could not settle its doubt", "slow down", status=1)

    @BOTH_WAYS
    def test_when_a_failed_test_stops_the_session(self, shop, flags):
        assert shop.gate("-x", *flags, c3="-", c9="E").ret != 0
        assert shop.runs["c3"] == 1

    def test_a_baseline_that_errors_left_short_is_not_marked(self, shop):
        assert shop.mark(c3="+E+E+").ret == 0
        result = shop.run("--uaef-set-baseline", c3="++E")
        assert_clear_error(result, "without 3 trials", "slow down", "not marked", status=1)
