import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from tests.project import assert_clear_error


@pytest.fixture
def marked(project):
    """A project whose baseline has ten perfect cases."""
    project.scripted([1] * 10)
    assert project.run("--uaef-set-baseline").ret == 0
    return project


def test_an_unchanged_agent_passes(marked):
    result = marked.run("--uaef-baseline=run-1")
    result.assert_outcomes(passed=10)
    result.stdout.fnmatch_lines(["*uaef: run-2 against run-1 (10 shared cases)*", "gate passed"])


@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_a_regression_shows_in_the_status_the_last_line_and_junit(marked, extra):
    marked.rescore([0, 0] + [1] * 8)
    result = marked.run("--uaef-baseline=baseline", "--junitxml=junit.xml", *extra)
    assert result.ret == 1
    assert "1 failed, 10 passed" in result.outlines[-1]
    result.stdout.fnmatch_lines([" quality *1.000 *0.800 *-20.0% * REGRESSION severe"])
    junit = (marked.path / "junit.xml").read_text()
    suite = ElementTree.fromstring(junit).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("11", "1")
    assert "quality fell 20.0%" in suite.find("testcase/failure").get("message")
    assert "behaviour_digest" not in junit


def test_the_printed_command_reruns_the_worst_cases(marked):
    marked.rescore([0, 0] + [1] * 8)
    result = marked.run("--uaef-baseline=latest", "--uaef-repeat=2")
    (command,) = [line for line in result.outlines if line.startswith("rerun: pytest ")]
    again = marked.run(*shlex.split(command)[2:])
    again.assert_outcomes(passed=2, failed=1)
    assert "against run-1" in again.text


@pytest.mark.parametrize(
    ("before", "after"),
    [([1, 1, 1], [1, 0, 1]), ([1] * 9 + [0], [0] * 6 + [1] * 4)],
    ids=["one of three broken", "six broken and one fixed of ten"],
)
def test_a_deterministic_agent_gets_no_allowance_for_noise(project, before, after):
    project.scripted(before)
    project.run()
    project.rescore(after)
    assert_clear_error(project.run("--uaef-baseline=run-1"), "the agent is repeatable", status=1)


def test_noise_is_inconclusive_unless_the_plain_rule_is_chosen(project):
    project.scripted([1] * 9 + [0], noisy=True)
    project.run()
    project.rescore([0, 0] + [1] * 8, noisy=True)
    result = project.run("--uaef-baseline=run-1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(
        [
            "*moderate, inconclusive",
            "*--uaef-repeat=* in both runs*",
            "in doubt: *c0*c1*",
            "*too few trials*",
        ]
    )
    assert project.run("--uaef-baseline=run-1", "--uaef-gate=threshold").ret == 1
    assert (
        project.run("--uaef-baseline=run-1", "--uaef-gate=threshold", "--uaef-threshold=12").ret
        == 0
    )


def test_the_gate_can_be_off(marked):
    marked.rescore([0] * 10)
    result = marked.run("--uaef-baseline=run-1", "--uaef-gate=off")
    assert (result.ret, "gate off" in result.text, "-100.0%" in result.text) == (0, True, True)


def test_new_cases_are_listed_and_not_compared(project):
    project.scripted({"a": 1, "b": 1})
    project.run()
    project.rescore({"a": 1, "b": 1, "c": 0})
    result = project.run("--uaef-baseline=run-1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*(2 shared cases, 1 new)*", "new: test_it?c?"])


def test_a_renamed_test_is_still_compared(marked):
    marked.scripted([0] * 10, function="test_renamed")
    result = marked.run("--uaef-baseline=run-1")
    assert_clear_error(
        result, "10 shared cases", "renamed: test_it.py::test_it -> ", "REGRESSION", status=1
    )


@pytest.mark.parametrize("edit", [{"input": "other"}, {"expected_output": "other"}])
def test_an_edited_case_is_listed_and_not_compared(project, edit):
    cases = [{"id": name, "input": name, "expected_output": name} for name in "abc"]
    project.write("cases.json", cases)
    project.test("""
        @pytest.mark.uaef_dataset("cases.json", agent=lambda question: question)
        def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
    """)
    project.run()
    project.write("cases.json", [cases[0] | edit, *cases[1:]])
    result = project.run("--uaef-baseline=run-1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*(2 shared cases, 1 edited)*", "edited: test_it?a?"])


def test_a_metric_that_is_now_skipped_is_lost_coverage(project):
    project.scripted([0.4] * 4, "uaef(quality, 'pii_leak')")
    project.run()
    project.rescore([None, None, None, 0.4])
    assert_clear_error(
        project.run("--uaef-baseline=run-1"), "lost coverage: quality is left with 1 of 4", status=1
    )


def test_a_gate_with_no_tests_to_judge_is_red(marked):
    marked.write("test_it.py", "def test_plain(): pass")
    assert_clear_error(marked.run("--uaef-baseline=run-1"), "nothing was scored", status=1)
    marked.scripted([1] * 10, "skip")
    assert_clear_error(marked.run("-o", "uaef_baseline=run-1"), "nothing was scored", status=1)


def test_a_changed_metric_is_not_comparable_until_the_baseline_is_replayed(project):
    source = """
        CASES = [Case(id=n, input=n, expected_output=n) for n in "ab"]
        def agent(question):
            open("calls.txt", "a").write(question)
            return question.upper()
        @pytest.mark.uaef_dataset(CASES, agent=agent)
        @pytest.mark.uaef(get_metric("exact_match", ignore_case=%s), "pii_leak")
        def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
    """
    project.test(source % True)
    project.run()
    project.test(source % False)
    result = project.run("--uaef-baseline=run-1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(
        ["not comparable*: exact_match", "*again: pytest --uaef-replay=run-1"]
    )
    assert project.run("--uaef-replay=run-1").ret == 0
    assert (project.path / "calls.txt").read_text() == "abab"
    assert project.stored("run-3").status == "replayed"
    assert project.stored("latest").name == "run-2"
    assert "not comparable" not in project.run("--uaef-baseline=run-3").text


@pytest.mark.parametrize("extra", [[], ["-n2"]])
def test_a_test_can_check_its_own_case_against_the_baseline(marked, extra):
    after = "uaef.assert_no_regression(result, request.getfixturevalue('uaef_baseline'))"
    marked.scripted([0.5] + [1] * 9, after=after)
    source = (marked.path / "test_it.py").read_text()
    marked.write("test_it.py", source.replace("(uaef, uaef_case)", "(uaef, uaef_case, request)"))
    result = marked.run("--uaef-baseline=run-1", "--uaef-gate=off", *extra)
    result.assert_outcomes(passed=9, failed=1)
    assert "quality fell from 1.000 in run-1 to 0.500" in result.text


class TestReferences:
    @pytest.mark.parametrize("extra", [[], ["-n2"]])
    def test_an_unknown_one_is_a_usage_error(self, marked, monkeypatch, extra):
        result = marked.run("--uaef-baseline=run1", *extra)
        assert_clear_error(result, "Did you mean 'run-1'?")
        monkeypatch.setenv("UAEF_BASELINE", "run1")
        assert_clear_error(marked.run(*extra), "Did you mean 'run-1'?")
        assert marked.stored().name == "run-1"

    def test_the_first_baseline_needs_none(self, project):
        project.scripted([1])
        assert_clear_error(project.run("--uaef-baseline=baseline"), "--uaef-set-baseline")
        assert project.run("--uaef-baseline=baseline", "--uaef-set-baseline").ret == 0
        assert_clear_error(project.run("--uaef-baseline=typo", "--uaef-set-baseline"), "typo")

    def test_a_report_is_a_reference(self, project):
        project.scripted([1, 1])
        project.run("--uaef-store=none", "--uaef-report=out/a.json", "--uaef-run=main")
        project.rescore([1, 0])
        result = project.run("--uaef-store=none", "--uaef-baseline=out/a.json")
        assert_clear_error(result, "against main", 'now answers "0 ", was "1 "', status=1)
        assert not (project.path / ".uaef").exists()

    def test_averages_alone_get_the_plain_rule(self, project):
        project.write("old.json", {"name": "old", "average_scores": {"quality": 0.9}})
        project.scripted([0.8, 0.8], noisy=True)
        assert_clear_error(
            project.run("--uaef-baseline=old.json"), "averages only", "fell 11.1%", status=1
        )

    def test_experiments_have_their_own(self, marked):
        assert_clear_error(marked.run("--uaef-experiment=b", "--uaef-baseline=latest"), "'b'")
        marked.run("--uaef-experiment=b", "--uaef-set-baseline")
        assert marked.stored("baseline").name == marked.stored("latest").name == "run-1"

    def test_git(self, project):
        def git(*arguments):
            identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
            command = ["git", *identity, *arguments]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        project.scripted([1, 1])
        git("init"), git("add", "."), git("commit", "-m", "first")
        project.run("-p", "no:cacheprovider")
        assert git("status", "--porcelain") == ""
        project.rescore([1, 0])
        project.run("-p", "no:cacheprovider")
        first, second = project.stored("run-1"), project.stored("run-2")
        assert first.git_commit == second.git_commit == git("rev-parse", "HEAD").strip()
        assert (first.git_dirty, second.git_dirty) == (False, True)
        assert project.stored("git:HEAD").name == "run-1"
        assert_clear_error(project.run("--uaef-baseline=git:--all"), "git knows no such revision")

        project.uaef("baseline", "run-1")
        git("add", "."), git("commit", "-m", "mark"), git("clean", "-fdx")
        assert not (project.path / ".uaef/runs").exists()
        assert "run-2 against run-1" in project.run("--uaef-baseline=run-1").text


class TestMarking:
    @pytest.mark.parametrize(
        ("scores", "flags"),
        [
            ([0] * 10, ["--uaef-baseline=baseline"]),
            ([1] * 10, ["-k", "c1"]),
            (["raise"] + [1] * 9, []),
        ],
        ids=["regressed", "narrowed", "errored"],
    )
    def test_only_a_complete_run_that_passed_is_marked(self, marked, scores, flags):
        marked.rescore(scores)
        assert "not marked as the baseline" in marked.run("--uaef-set-baseline", *flags).text
        assert marked.stored("baseline").name == "run-1"
        assert marked.uaef("baseline", "run-2")[0] == 0
        assert marked.stored("baseline").name == "run-2"

    def test_a_run_of_some_files_cannot_shrink_the_baseline(self, project):
        project.scripted([1] * 4)
        project.test("def test_other(uaef): uaef.evaluate('hi')", "test_other.py")
        project.run("--uaef-set-baseline")
        assert "it left out test_it.py" in project.run("test_other.py", "--uaef-set-baseline").text
        assert project.run("test_other.py", "--uaef-baseline=baseline").ret == 0
        assert project.stored("baseline").name == "run-1"

    def test_a_move_without_a_comparison_says_what_it_replaces(self, marked):
        marked.rescore([0.4] * 10)
        assert "replaces run-1 (overall 1.000 -> 0.400)" in marked.run("--uaef-set-baseline").text

    def test_a_taken_name_gets_a_suffix(self, project):
        project.scripted([1])
        project.run("--uaef-run=feature/x")
        assert (
            "stored as feature/x-2 (feature/x is taken)" in project.run("--uaef-run=feature/x").text
        )
        assert project.stored("feature/x").id != project.stored("feature/x-2").id


class TestPartialRunsCannotHideARegression:
    @pytest.fixture
    def two_files(self, project):
        project.scripted([1] * 6)
        project.write("test_other.py", (project.path / "test_it.py").read_text())
        project.run("--uaef-set-baseline")
        return project

    @pytest.mark.parametrize(
        "flags", [["test_other.py"], ["--ignore-glob=*_it.py"], ["--ignore=test_it.py"]]
    )
    def test_some_files_are_never_latest(self, two_files, flags):
        assert "it left out test_it.py" in two_files.run(*flags).text
        assert two_files.stored("latest").name == "run-1"

    def test_a_mostly_skipped_run_is_not_marked(self, two_files):
        two_files.write("test_other.py", "import pytest\npytest.importorskip('absent')")
        two_files.rescore([1])
        assert "it has 1 of the 12 cases" in two_files.run("--uaef-set-baseline").text
        assert two_files.stored("baseline").name == "run-1"

    @pytest.mark.parametrize("extra", [[], ["-n1"]])
    def test_a_module_that_skips_itself_fails_a_gate_from_a_variable(
        self, marked, monkeypatch, extra
    ):
        marked.write("test_it.py", "import pytest\npytest.importorskip('absent')")
        marked.write("test_unit.py", "def test_unit(): pass")
        monkeypatch.setenv("UAEF_BASELINE", "baseline")
        assert_clear_error(marked.run(*extra), "nothing was scored", status=1)

    @pytest.mark.parametrize("extra", [[], ["-n1"]])
    def test_a_renamed_test_pairs_while_another_is_deselected(self, two_files, extra):
        two_files.scripted([0] * 6, function="test_new")
        result = two_files.run("-k", "not other", "--uaef-baseline=baseline", *extra)
        assert_clear_error(
            result, "test_it.py::test_it -> test_it.py::test_new", "REGRESSION", status=1
        )

    def test_a_mistyped_reference_is_not_taken_for_a_first_baseline(self, project):
        project.scripted([1])
        project.run("--uaef-run=golden")
        assert_clear_error(project.run("--uaef-baseline=goldn", "--uaef-set-baseline"), "'golden'")

    def test_a_report_cannot_replace_its_baseline(self, marked):
        marked.run("--uaef-report=b.json")
        assert_clear_error(
            marked.run("--uaef-baseline=b.json", "--uaef-report=b.json"), "overwrite"
        )

    def test_an_early_exit_is_not_green(self, marked):
        marked.scripted(
            [1] * 10, after="assert uaef_case.id < 'c2' or pytest.exit('bye', returncode=0)"
        )
        assert marked.run("--uaef-baseline=baseline").ret == 1


def test_results_that_are_out_of_step_are_not_shown_as_another_cases(marked):
    path = marked.path / ".uaef/runs/run-1/results.jsonl"
    path.write_text(path.read_text().partition("\n")[2])
    status, output = marked.uaef("show", "run-1", "c1")
    assert (status, "is damaged" in output) == (2, True)


def test_the_rerun_command_keeps_another_ini_file(project):
    project.scripted([1, 1])
    project.write("cfg/eval.ini", "[pytest]")
    project.run("-c", "cfg/eval.ini", ".")
    project.rescore([1, 0])
    result = project.run("-c", "cfg/eval.ini", ".", "--uaef-baseline=latest")
    (command,) = [line for line in result.outlines if line.startswith("rerun: ")]
    assert command.startswith("rerun: pytest 'test_it.py::test_it[c1]' --config-file=cfg/eval.ini")
