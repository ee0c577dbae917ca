"""`uaef.record`."""

import pytest

from tests.project import assert_clear_error


def write(project, body, *markers, fixtures="uaef, uaef_case", dataset=""):
    lines = [
        "import os",
        'CASES = [Case(id=f"c{n}", input=n, expected_output="Hi") for n in range(4)]',
        "def helper(uaef, **scores):\n    uaef.record(**scores)",
        f"@pytest.mark.uaef_dataset(CASES, {dataset})",
        *(f"@pytest.mark.{each}" for each in markers),
        f"def test_it({fixtures}):\n    {body}",
    ]
    project.test("\n".join(lines))


def scores(project, ref="latest"):
    return [trial.scores for trial in project.stored(ref).trials]


@pytest.mark.parametrize(
    "body", ["RECORD", 'uaef.evaluate("Hi"); RECORD', 'RECORD; uaef.evaluate("Hi")']
)
def test_scores_have_floors_with_or_without_evaluate(project, body):
    record = 'uaef.record(ok=(uaef_case.input > 0, "for ines@example.com"), share=0.5)'
    write(project, body.replace("RECORD", record), "uaef(ok=1)")
    result = project.run()
    result.assert_outcomes(passed=3, failed=1)
    assert_clear_error(result, "ok 0.000 is below its floor of 1", "ok: for [EMAIL_1]", status=1)
    run = project.stored()
    assert [(t.scores["ok"], t.scores["share"], t.evaluations) for t in run.trials[:2]] == [
        (0, 0.5, 1),
        (1, 0.5, 1),
    ]
    first = run.results[0]
    assert (first.passed, first.missed, first.dimensions["recorded"]) == (False, ["ok"], 0.25)
    assert first.scores["ok"].score == 0
    assert "ines@" not in project.files()


@pytest.mark.parametrize(("rate", "status"), [(0.75, 0), (0.8, 1)])
def test_pass_rate(project, rate, status):
    write(project, "uaef.record(ok=uaef_case.input > 0)", f"uaef(ok=1, pass_rate={rate})")
    assert_clear_error(project.run(), "3 of 4 cases pass ok", status=status)


@pytest.mark.parametrize(("need", "status"), [(2, 0), (3, 1)])
def test_need(project, need, status):
    write(project, "uaef.record(ok=uaef.repeat > 0)", "uaef(ok=1)", f"uaef_repeat(3, need={need})")
    assert_clear_error(project.run(), "passed 2 of 3 trials", status=status)


@pytest.mark.parametrize("flags", [[], ["-n2"]])
def test_the_gate_reruns_a_fluke_and_proves_a_break(project, monkeypatch, flags):
    write(project, 'uaef.record(ok=uaef_case.id != "c0" or eval(os.environ["OK"]))')
    monkeypatch.setenv("OK", "True")
    assert project.run("--uaef-set-baseline").ret == 0
    assert len(project.stored().trials) == 20
    for ok, status in [("uaef.repeat > 0", 0), ("False", 1)]:
        monkeypatch.setenv("OK", ok)
        result = project.run("--uaef-baseline=baseline", *flags)
        assert result.ret == status, result.text
        assert {t.case_id for t in project.stored().trials if t.extra == "confirm"} == {"c0"}


def test_a_misspelt_floor_is_refused_before_any_test_where_the_code_shows_it(project):
    write(project, "uaef.record(refunded=True)", "uaef(refundd=1)")
    assert_clear_error(project.run(), "'refundd' is no metric", "Did you mean 'refunded'?")
    write(project, 'uaef.evaluate("Hi")', "uaef(exact_mach=1)")
    assert_clear_error(project.run(), "Unknown metric 'exact_mach'")


@pytest.mark.parametrize("more", ["", "blocking=False", "pass_rate=0"])
def test_and_otherwise_is_an_error_of_each_test(project, more):
    write(project, "helper(uaef, refunded=True)", f"uaef(refundd=1, {more})")
    assert_clear_error(project.run(), "did not record it. Did you mean 'refunded'?", status=1)
    write(project, "helper(uaef, refunded=True)", f"uaef(refunded=1, {more})")
    project.run().assert_outcomes(passed=4)


def test_none_does_not_apply_but_some_case_must_be_scored(project):
    write(project, "uaef.record(ok=uaef_case.input == 1 or None)", "uaef(ok=1)")
    assert (project.run().ret, scores(project)) == (0, [{}, {"ok": 1}, {}, {}])
    write(project, "uaef.record(ok=None, other=1)", "uaef(ok=1)")
    assert_clear_error(project.run(), "nothing was scored for ok", status=1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("ok=2", "not 2"),
        ("ok=float('nan')", "not nan"),
        ("ok='yes'", "not a str"),
        ("ok=[True]", "not a list"),
        ("accuracy=1", "cannot use the name 'accuracy'"),
        ("overall=1", "cannot use the name 'overall'"),
        ("", "needs a score"),
    ],
)
def test_bad_scores(project, arguments, words):
    project.test(f"def test_it(uaef):\n    uaef.record({arguments})")
    assert_clear_error(project.run(), words, status=1)


def test_a_markers_metrics_still_need_evaluate(project):
    write(project, "uaef.record(ok=True)", 'uaef("exact_match", ok=1)')
    assert_clear_error(project.run(), "call uaef.evaluate(run)", status=1)


@pytest.mark.parametrize("evaluate", ["", 'uaef.evaluate("Hi");'])
def test_a_name_recorded_twice_is_averaged_and_each_is_held_to_the_floor(project, evaluate):
    body = f"{evaluate}uaef.record(ok=False); {evaluate}uaef.record(ok=True)"
    write(project, body, "uaef(ok=0.5)")
    project.run().assert_outcomes(failed=4)
    assert {(t.scores["ok"], t.evaluations) for t in project.stored().trials} == {(0.5, 2)}


def test_a_score_is_kept_when_an_assertion_fails_after_it(project):
    write(project, "uaef.record(ok=False); assert False", "uaef(ok=1, later=1)")
    project.write("conftest.py", "import pytest\n@pytest.fixture(autouse=True)\ndef f(uaef): pass")
    project.run().assert_outcomes(failed=4)
    assert [(t.outcome, t.scores) for t in project.stored().trials] == [("failed", {"ok": 0})] * 4


def test_a_fixture_may_record_as_it_ends(project):
    project.test("""
        @pytest.fixture
        def audited(uaef):
            yield
            uaef.record(clean=False)

        def test_it(uaef, audited):
            uaef.record(ok=True)
    """)
    project.run()
    assert scores(project) == [{"ok": 1, "clean": 0}]


def test_settings_may_name_a_recorded_score(project):
    write(project, "uaef.record(ok=uaef_case.input > 0)")
    assert project.run("--uaef-fail-under=ok=0.75").ret == 0
    assert_clear_error(project.run("--uaef-fail-under=ok=0.8"), "below fail-under", status=1)
    assert_clear_error(project.run("--uaef-fail-under=okk=0.8"), "Did you mean 'ok'?")


def test_replay_keeps_what_was_recorded_with_the_agents_trace(project):
    options = {"fixtures": "uaef, uaef_trace", "dataset": "agent=lambda sent: 'Hi'"}
    write(project, "uaef.record(ok=True)", "uaef(ok=1)", **options)
    project.run().assert_outcomes(passed=4)
    run = project.stored()
    assert (run.results[0].trace.final_answer, run.trials[0].source) == ("Hi", "agent")
    write(project, "uaef.record(ok=False, new=True)", "uaef(ok=1)", **options)
    project.run("--uaef-replay=latest").assert_outcomes(passed=4)
    assert scores(project, "run-2") == [{"ok": 1}] * 4
