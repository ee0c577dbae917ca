"""No stored id or digest depends on a redacted value, and cases still pair with their baseline."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import (
    Case,
    OnlineEvaluator,
    ScriptedJudge,
    batch_evaluate,
    compare_runs,
    evaluate,
    load_run,
    metric,
    rubric,
)
from pytest_uaef.privacy.wildcards import as_pattern, could_be_equal

# The agent verifies the customer, and so labels the value, unless the case is in BROKEN.
SUITE = """
import json, os, pytest
from pytest_uaef import AgentTrace, Case, assert_no_regression

ROWS = json.load(open("rows.json"))

def agent(question):
    if any(word in question for word in os.environ.get("BROKEN", "").split()):
        return AgentTrace(tool_calls=[], final_answer="no")
    key, value = question.split()[0], question.split()[-1]
    told = {"role": "system", "content": f"You are talking with {value}."}
    calls = [{"name": "verify", "arguments": {key: value}}]
    return AgentTrace(messages=[told], tool_calls=calls, final_answer="yes")

@pytest.mark.uaef_dataset([Case(**{"expected_output": "yes"} | row) for row in ROWS], agent=agent)
@pytest.mark.uaef("exact_match")
def test_it(uaef, uaef_trace, uaef_baseline):
    result = uaef.evaluate(uaef_trace)
    if os.environ.get("ASSERT") == "method":
        uaef.assert_no_regression(result, uaef_baseline)
    elif os.environ.get("ASSERT"):
        assert_no_regression(result, uaef_baseline)
"""

VALUES = {
    "found by its shape": ("to", "ann@example.com", "bo.li@example.org", "cy@example.net"),
    "labelled in the input": ("dob:", "1984-07-19", "1961-11-02", "2001-01-30"),
    "labelled only by the trace": ("otp", "4821", "773390", "1056"),
    "a name": ("last_name", "Okafor", "Lindqvist", "Tanaka"),
}
NAMING = {
    "no id": lambda value: {},
    "the value as the id": lambda value: {"id": value},
}


def row(key, value, naming=NAMING["no id"]):
    filler = "" if key.endswith(":") else "please use "
    return {"input": f"{key} {filler}{value}", **naming(value)}


@pytest.fixture(params=VALUES.values(), ids=VALUES)
def values(request):
    return request.param


@pytest.fixture(params=["no id", "the value as the id"])
def naming(request):
    return NAMING[request.param]


@pytest.fixture
def suite(project):
    project.write("test_it.py", SUITE)

    def run(rows, *flags, broken="", asserting=""):
        project.write("rows.json", rows)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BROKEN", broken)
            patch.setenv("ASSERT", asserting)
            return project.run(*flags)

    return run


def without_times(text):
    """Leave out what differs between any two runs."""
    volatile = r'"(id|created_at|session_id|timestamp|latency)": ?("[^"]*"|[\d.e-]+)'
    return re.sub(volatile, "", text)


def test_two_projects_that_differ_only_in_a_value_store_the_same(project, suite, values, naming):
    key, *secrets = values
    stored = []
    for pair in (secrets[:2], secrets[:0:-1]):
        shutil.rmtree(project.path / ".uaef", ignore_errors=True)
        rows = [row(key, value, naming) for value in pair]
        assert suite(rows, "--uaef-set-baseline", "--uaef-report=run.json").ret == 0
        files = [*sorted(project.path.glob(".uaef/baselines/*/*")), project.path / "run.json"]
        stored.append([without_times(file.read_text()) for file in files])
        assert not any(f"{value}." in project.files() for value in pair)
    assert stored[0] == stored[1]


def test_twins_stay_apart_and_pair_with_their_own_baseline(project, suite, values, naming):
    key, *secrets = values
    rows = [row(key, value, naming) for value in secrets]
    suite(rows, "--uaef-set-baseline", broken=secrets[0])
    assert len({trial.case_id for trial in project.stored().trials}) == 3
    ids = [Case(**each).id for each in rows]

    def gate(*flags, **how):
        result = suite(rows, "--uaef-baseline=baseline", *flags, **how)
        return result.ret, int(re.search(r"\((\d) shared", result.text)[1])

    assert gate(broken=secrets[0]) == (0, 3)
    assert gate(broken=f"{secrets[0]} {secrets[2]}") == (1, 3)
    assert compare_runs("baseline", "latest").fallen[0].worst_now.position == 2
    # The first always failed, so only another one's failure is news.
    assert gate("-k", ids[0].partition("@")[0], broken=secrets[0]) == (0, 1)
    assert gate("-k", ids[1].partition("@")[0], broken=secrets[1]) == (1, 1)
    assert gate(f"test_it.py::test_it[{ids[2]}]") == (0, 1)
    assert gate(f"test_it.py::test_it[{ids[2]}]", broken=secrets[2]) == (1, 1)


def test_an_inserted_row_moves_no_twin(project, suite, values, naming):
    key, *secrets = values
    rows = [row(key, value, naming) for value in secrets]
    suite(rows, "--uaef-set-baseline", broken=secrets[0])
    result = suite(
        [{"id": "new", "input": "hello"}, *rows], "--uaef-baseline=baseline", broken=secrets[0]
    )
    assert (result.ret, "3 shared cases, 1 new" in result.text) == (0, True)
    assert compare_runs("baseline", "latest").fallen == []


def test_an_assertion_finds_its_own_twin_or_none(project, suite):
    rows = [row("dob:", value) for value in ("1984-07-19", "1961-11-02")]
    first, second = (Case(**each).id for each in rows)
    suite(rows, "--uaef-set-baseline", broken="1961")
    rows.insert(0, {"id": "new", "input": "hello"})

    def failure(case_id, asserting, broken):
        flags = "--uaef-baseline=baseline", "--uaef-gate=off", "-k", case_id
        result = suite(rows, *flags, broken=broken, asserting=asserting)
        return "".join(line for line in result.outlines if line.startswith("E "))

    assert "exact_match fell from 1.000" in failure(first, "method", "dob")
    assert failure(second, "method", "dob") == ""
    unknown = failure(first, "function", "dob")
    assert ("could be any of 2 cases" in unknown, first in unknown) == (True, False)
    suite(rows, "--uaef-set-baseline")
    assert failure(second, "function", "") == ""
    assert "exact_match fell from 1.000" in failure(second, "function", "dob")


def test_a_case_is_edited_only_if_its_own_text_changed(project, suite, values):
    key, value, *_ = values
    rows = [row(key, value) | {"id": "a"}, {"id": "b", "input": "hello"}]
    suite(rows, "--uaef-set-baseline")
    gate = ["--uaef-baseline=baseline"]
    broken = suite(rows, *gate, broken=value, asserting="1")
    assert "2 shared cases" in broken.text
    assert "exact_match fell from 1.000" in broken.text
    for edit in (
        {"expected_output": "no"},
        {"input": rows[0]["input"].replace(" ", " and so ", 1)},
    ):
        edited = suite([rows[0] | edit, rows[1]], *gate, asserting="1")
        assert "1 shared case, 1 edited" in edited.text
        assert "has another input or ground truth" in edited.text


def test_a_moved_test_pairs_although_a_regression_hides_a_label(project, suite):
    names = VALUES["a name"][1:]
    rows = [row("last_name", name) | {"id": f"{name}-order"} for name in names]
    suite(rows, "--uaef-set-baseline")
    (project.path / "test_it.py").rename(project.path / "test_moved.py")
    result = suite(rows, "--uaef-baseline=baseline", broken=names[0])
    assert (result.ret, "(3 shared cases" in result.text) == (1, True), result.text


def test_other_settings_for_redaction_leave_the_cases_paired(project, suite):
    rows = [row("to", value) for value in ("ann@example.com", "E-1234", "E-9876", "plain")]
    suite(rows, "--uaef-set-baseline")
    for flag in ("--uaef-keep-pii", "--override-ini=uaef_pii_patterns={staff: 'E-[0-9]+'}"):
        result = suite(rows, "--uaef-baseline=baseline", flag, broken="E-9876")
        assert (result.ret, "4 shared cases)" in result.text) == (1, True), result.text
        assert "the agent is repeatable" in result.text


def test_a_replay_finds_each_twin_and_leaks_nothing(project, suite, values, naming):
    key, *secrets = values
    rows = [row(key, value, naming) for value in secrets]
    suite(rows, "--uaef-set-baseline")
    result = suite(
        rows, "--uaef-replay=baseline", "--uaef-baseline=baseline", broken=" ".join(secrets)
    )
    result.assert_outcomes(passed=3)
    before, replayed = project.stored("baseline"), project.stored("run-2")
    assert replayed.trials == before.trials
    assert not any(re.search(rf"\b{value}\b", project.files()) for value in secrets)


def test_batches_and_live_traffic_store_no_hash_of_a_value(project):
    def ids_and_digests(pin):
        shutil.rmtree(project.path / ".uaef", ignore_errors=True)
        trace = {
            "messages": [{"role": "user", "content": f"use {pin}"}],
            "tool_calls": [{"name": "unlock", "arguments": {"pin": pin}}],
        }
        recorded, asked = Case(trace=trace), Case(input=f"use {pin}")
        batch_evaluate([trace] * 2, [recorded, asked], persist=True, name="own")
        evaluate(trace, asked, persist=True)
        evaluate(trace, recorded, persist=True)
        with OnlineEvaluator(persist=True) as online:
            online.evaluate(trace)
        runs = map(load_run, ("own", "default", "production"))
        return [(t.case_id, t.case_digest, t.behaviour_digest) for r in runs for t in r.trials]

    assert ids_and_digests("4821") == ids_and_digests("7733")


@pytest.mark.parametrize("mark", ["", "@pytest.mark.xfail"])
def test_a_trial_with_no_evaluation_has_the_ids_of_one_that_was_scored(project, mark):
    calls = [{"name": "unlock", "arguments": {"last_name": "Okafor", "pin": "48213"}}]
    rows = [{"input": "use 48213", "tags": ["Okafor", "vip"]}, {"id": "Okafor-1", "input": "hi"}]
    project.write("cases.json", [row | {"expected_tool_calls": calls} for row in rows])
    project.test(f"""
        pytestmark = pytest.mark.uaef_dataset("cases.json")

        def test_scored(uaef, uaef_case):
            uaef.evaluate(AgentTrace(tool_calls=[]))

        {mark}
        def test_unscored(uaef, uaef_case):
            raise RuntimeError(f"down in {{uaef_case.id}}")
    """)
    project.run("--uaef-report=.uaef/report.md")
    stored = [(trial.case_id, trial.tags) for trial in project.stored().trials]
    assert stored[:2] == stored[2:]
    assert sorted(tags for _, tags in stored[:2]) == [[], ["REDACTED", "vip"]]
    assert [each for each in ("Okafor", Case(**rows[0]).id) if each in project.files()] == []


def test_a_trace_that_was_never_evaluated_still_labels_its_values(project):
    project.write("test_it.py", SUITE.replace("    result =", "    assert 0\n    result ="))
    project.write("rows.json", [row("otp", "4821")])
    project.run()
    assert project.stored().trials[0].case_id.startswith("REDACTED.")


def test_a_crashed_worker_leaves_no_hash_of_an_input(project):
    project.test("""
        import os

        @pytest.mark.uaef_dataset([Case(input="hello"), Case(input="DOB: 1990-04-05")])
        def test_it(uaef, uaef_case):
            uaef.evaluate("ok", {"expected_output": "ok"})
            if "DOB" in uaef_case.input:
                os._exit(1)
    """)
    summary = project.run("-n1", "-rN").text.partition("= uaef")[2]
    assert "a worker crashed in test_it.py::test_it" in summary
    assert sorted(t.outcome for t in project.stored("run-1").trials) == ["error", "passed"]
    assert Case(input="DOB: 1990-04-05").id not in summary + project.files()


def test_results_added_one_by_one_stay_apart(project):
    for to in ("ann@example.com", "bo@example.com"):
        evaluate("yes", Case(id=to, expected_output="yes"), persist=True)
    assert [t.case_id for t in load_run("default").trials] == ["REDACTED", "REDACTED~2"]


def test_a_secret_in_a_metrics_option_stays_out_of_its_fingerprint():
    @metric
    def says(trace, *, password=""):
        return password in trace.final_answer

    runs = [
        batch_evaluate(["a"], metrics=[says(password=word)]) for word in ("hunter2x", "swordf1sh")
    ]
    assert runs[0].rules == runs[1].rules


@pytest.mark.parametrize(
    "make",
    [
        lambda text: rubric(text),
        lambda text: rubric("It is polite.", levels=["a", "b", "c", "d", text]),
        lambda text: metric(name="own", depends_on=lambda: {"list": [text]})(lambda trace: 1),
    ],
)
def test_what_a_metric_depends_on_is_redacted_before_it_is_fingerprinted(make):
    texts = ("It mails ann@example.com", "It mails bo@example.org", "It calls ann@example.com")
    first, twin, edited = (
        batch_evaluate(["a"], metrics=[make(text)], judge=ScriptedJudge()).rules for text in texts
    )
    assert first == twin != edited


def test_a_metrics_source_is_redacted_before_it_is_digested(project):
    project.write("uaef_config.yaml", {"pii_patterns": {"staff": r"E-\d+"}})
    source = """
        @metric
        def own(trace): return trace.final_answer {}

        @pytest.mark.uaef("own")
        def test_it(uaef): uaef.evaluate("a")
    """
    digests = []
    for check in ('!= "a@x.com E-12"', '!= "bo@y.org E-345"', '> "a@x.com E-12"'):
        project.test(source.format(check))
        project.run()
        digests.append(project.stored().metrics["own"].source_digest)
    assert digests[0] == digests[1] != digests[2]


words = st.lists(st.text("abc1", min_size=1, max_size=3), min_size=1, max_size=6)


@given(words, st.data())
def test_any_two_redactions_of_a_text_could_be_equal(parts, data):
    def redaction():
        hidden = data.draw(st.sets(st.integers(0, len(parts))))
        return " ".join(f"[NAME_{n + 1}]" if n in hidden else w for n, w in enumerate(parts))

    first, second = redaction(), redaction()
    assert could_be_equal(as_pattern([first, "x"]), as_pattern([second, "x"]))
    assert not could_be_equal(as_pattern([first, "x"]), as_pattern([second, "y"]))


def test_a_placeholder_does_not_hide_an_edit_beside_it():
    assert not could_be_equal(*map(as_pattern, ["refund [EMAIL_1]", "cancel [EMAIL_1]"]))
    assert not could_be_equal(*map(as_pattern, ["to [EMAIL_1]", "to [EMAIL_1] twice"]))
    assert could_be_equal(as_pattern({"pin": 4821}), as_pattern({"pin": "[CREDENTIAL_1]"}))
    assert could_be_equal(*(as_pattern(json.dumps({"pin": v})) for v in (4821, "[CREDENTIAL_1]")))


@pytest.mark.parametrize(
    ("other", "agrees"),
    [
        ({"Adams": "12A", "Baker": "12B", "Cole": "12C"}, True),
        ({"[NAME_1]": "12C", "Baker": "12B", "[NAME_2]": "12A"}, True),
        ({"Adams": "12A", "Baker": "12C", "Cole": "12B"}, False),
        ({"Adams": "12A", "Baker": "12B", "Cole": "12A"}, False),
        ({"Adams": "12A", "Baker": "12B"}, False),
    ],
)
def test_a_redacted_key_may_stand_anywhere(other, agrees):
    redacted = {"[NAME_1]": "12A", "Baker": "12B", "[NAME_2]": "12C"}
    first, second = (as_pattern([as_pattern({"seats": each})]) for each in (redacted, other))
    assert (could_be_equal(first, second), could_be_equal(second, first)) == (agrees, agrees)


def test_a_redacted_key_neither_edits_a_case_nor_moves_a_twin(project):
    def run(names, labelled, **keywords):
        cases = [Case(input={name: "12A", "Baker": "12B"}) for name in names]
        cases = [case.model_copy(update={"expected_output": "ok"}) for case in cases]
        calls = [[{"name": "find", "arguments": {"last_name": name}}] * labelled for name in names]
        traces = [{"tool_calls": each, "final_answer": "ok"} for each in calls]
        return batch_evaluate(traces, cases, metrics="exact_match", persist=True, **keywords)

    run(["Adams", "Abbot"], labelled=True, name="before")
    run(["Adams", "Abbot"], labelled=False, name="after")
    comparison = compare_runs("before", "after")
    assert (comparison.shared_cases, comparison.edited_cases) == (2, [])
