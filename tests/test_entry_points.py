"""One table of scenarios. Every entry point must give the same verdict and store the same trials."""

import json
from typing import NamedTuple

import pytest

from pytest_uaef import (
    OnlineEvaluator,
    UaefError,
    batch_evaluate,
    compare_runs,
    evaluate,
    load_dataset,
    load_run,
)
from tests.web.site import Site

ANN, BO = "ann@example.com", "bo@example.com"
CASES = [{"id": f"c{n}", "input": f"question {n}", "expected_output": "yes"} for n in range(3)]
BY_EMAIL = [{"id": to, "input": f"write to {to}", "expected_output": "yes"} for to in (BO, ANN)]
UNLABELLED = {"id": "open", "input": "hello"}
PINS = [{"input": f"unlock with {pin}", "expected_output": "yes"} for pin in ("7733", "4821")]


class Scenario(NamedTuple):
    """`answers` has the repeats of each case. `before` are those of a baseline, if there is one."""

    passes: bool
    answers: list
    cases: list = CASES
    floors: dict = {}  # noqa: RUF012
    fail_under: dict = {}  # noqa: RUF012
    before: list | None = None
    edit: list | None = None


YES, NO, ERROR = ["yes"], ["no"], [None]
FLOOR = {"exact_match": 1}

SCENARIOS = {
    "floors hold": Scenario(True, [YES] * 3, floors=FLOOR),
    "a floor is missed": Scenario(False, [YES, NO, YES], floors=FLOOR),
    "no floors": Scenario(True, [NO] * 3),
    "a floor is never scored": Scenario(False, [YES] * 3, floors={"tool_trajectory": 1}),
    "nothing is scored": Scenario(False, [YES], [UNLABELLED]),
    "one case has no ground truth": Scenario(True, [YES] * 4, [*CASES, UNLABELLED], FLOOR),
    "fail_under holds": Scenario(True, [YES, NO, YES], fail_under={"exact_match": 0.6}),
    "fail_under is missed": Scenario(False, [YES, NO, YES], fail_under={"exact_match": 0.7}),
    "the agent fails": Scenario(False, [YES, ERROR, YES]),
    "repeats hold": Scenario(True, [YES * 2] * 3, floors=FLOOR),
    "a repeat misses": Scenario(False, [YES * 2, YES + NO, YES * 2], floors=FLOOR),
    "unchanged": Scenario(True, [YES, NO, YES], before=[YES, NO, YES]),
    "a regression": Scenario(False, [YES, NO, YES], before=[YES] * 3),
    "personal ids, unchanged": Scenario(True, [YES, NO], BY_EMAIL, before=[YES, NO]),
    "personal ids, a regression": Scenario(
        False, [YES] * 3 + [YES, NO], CASES + BY_EMAIL, before=[YES] * 5
    ),
    "a regression that hides a value's label": Scenario(False, [YES, NO], PINS, before=[YES] * 2),
    "a case is added": Scenario(True, [YES] * 3, before=[YES] * 2, edit=CASES[:2]),
    "a case is removed, and one breaks": Scenario(
        False, [YES, NO], CASES[:2], before=[YES] * 3, edit=CASES
    ),
    "an edited case is not compared": Scenario(
        True,
        [YES] * 3,
        [*CASES[:2], CASES[2] | {"expected_output": "no"}],
        before=[YES] * 3,
        edit=CASES,
    ),
}


def traces_of(case, answers):
    """A right answer to "unlock with PIN" makes the call that shows that it is a PIN."""
    for answer in answers:
        calls = [{"name": "unlock", "arguments": {"pin": case.input[-4:]}}]
        yield {
            "messages": [{"role": "user", "content": case.input}],
            "tool_calls": calls if answer == "yes" and "unlock" in case.input else [],
            **({"final_answer": answer} if answer else {"error": f"no reply for {ANN}"}),
        }


class Files(NamedTuple):
    """A scenario's cases and traces, which are also written to the project."""

    cases: list
    traces: dict

    @classmethod
    def write(cls, project, rows, answers):
        project.write("cases.json", rows)
        cases = load_dataset("cases.json")
        traces = {c.id: list(traces_of(c, a)) for c, a in zip(cases, answers, strict=True)}
        project.write("answers.json", traces)
        return cls(cases, traces)

    def one_file_each(self):
        return {
            f"{repeat}/{case_id}.json": json.dumps(trace)
            for case_id, traces in self.traces.items()
            for repeat, trace in enumerate(traces)
        }


def through_pytest(project, files, scenario, name, baseline, *flags):
    repeats = len(files.traces[files.cases[0].id])
    project.test(f"""
        import json

        @pytest.mark.uaef_dataset("cases.json")
        @pytest.mark.uaef("exact_match", **{scenario.floors})
        @pytest.mark.uaef_repeat({repeats})
        def test_it(uaef, uaef_case):
            with open("answers.json") as file:
                uaef.evaluate(json.load(file)[uaef_case.id][uaef.repeat])
    """)
    flags += (f"--uaef-baseline={baseline}", "--uaef-confirm=0") if baseline else ()
    return project.run(f"--uaef-run={name}", *flags).ret == 0


def through_xdist(*arguments):
    return through_pytest(*arguments, "-n2")


def through_the_library(project, files, scenario, name, baseline):
    pairs = [(trace, case) for case in files.cases for trace in files.traces[case.id]]
    return batch_evaluate(
        *zip(*pairs, strict=True),
        metrics=["exact_match"],
        thresholds=scenario.floors,
        baseline=baseline,
        persist=True,
        name=name,
    ).passed


def through_the_command(project, files, scenario, name, baseline):
    paths = [str(project.write(f"t/{path}", text)) for path, text in files.one_file_each().items()]
    flags = [f"--floor={metric}={floor}" for metric, floor in scenario.floors.items()]
    flags += [f"--baseline={baseline}"] if baseline else []
    status, output = project.uaef(
        "score", *paths, "--dataset=cases.json", "-m", "exact_match", f"--run={name}", *flags
    )
    assert status in (0, 1), output
    return status == 0


def through_the_page(project, files, scenario, name, baseline):
    site = Site(baseline=baseline)
    fields = [("dataset", ("cases.json", (project.path / "cases.json").read_text()))]
    fields += [("traces", item) for item in files.one_file_each().items()]
    fields += [("metric", metric) for metric in {"exact_match", *scenario.floors}]
    fields += [(f"floor-{metric}", str(floor)) for metric, floor in scenario.floors.items()]
    try:
        page = site.awaited(
            site.post("score", [*fields, ("run", name), ("baseline", baseline or "")])
        )
    finally:
        site.close()
    assert ("Passed" in page.text) != ("Failed" in page.text), page.text
    return "Passed" in page.text


ENTRY_POINTS = {
    "pytest": through_pytest,
    "xdist": through_xdist,
    "library": through_the_library,
    "command": through_the_command,
    "page": through_the_page,
}


def stored_trials(name):
    """Only pytest has tests, and so their names and the number of repeats that they ask for."""
    return [t.model_dump(exclude={"test", "nodeid", "rules"}) for t in load_run(name).trials]


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_the_same_verdict_and_the_same_trials(project, scenario):
    if scenario.before:
        files = Files.write(project, scenario.edit or scenario.cases, scenario.before)
        assert through_pytest(project, files, scenario, "before", None)
    project.write("uaef_config.yaml", {"fail_under": scenario.fail_under})
    files = Files.write(project, scenario.cases, scenario.answers)
    baseline = scenario.before and "before"

    verdicts = {n: run(project, files, scenario, n, baseline) for n, run in ENTRY_POINTS.items()}

    assert verdicts == dict.fromkeys(ENTRY_POINTS, scenario.passes)
    assert len(stored_trials("pytest")) == sum(map(len, scenario.answers))
    for name in ENTRY_POINTS:
        assert stored_trials(name) == stored_trials("pytest"), name
        assert load_run(name).passed == scenario.passes, name
        if baseline:
            comparison = compare_runs(baseline, name)
            assert comparison.passed == scenario.passes, name
            shared = [case for case in scenario.cases if case in (scenario.edit or [case])]
            assert comparison.shared_cases == len(shared), name
    assert "example.com" not in project.files()


def test_a_result_on_its_own_fails_a_floor_that_was_not_scored(project):
    asked = {"metrics": ["exact_match"], "thresholds": {"tool_trajectory": 1}}
    truth, later = {"expected_output": "yes"}, []
    with OnlineEvaluator(**asked, on_result=later.append, persist=True) as online:
        results = [online.evaluate("yes", truth), evaluate("yes", truth, **asked, persist=True)]
    results += [*later, *batch_evaluate(["yes"], [truth], **asked).results]
    assert [result.failures[0][:38] for result in results] == [
        "nothing was scored for tool_trajectory"
    ] * 4
    assert not any(result.passed for result in results)
    assert [load_run(name).trials[0].outcome for name in ("default", "production")] == [
        "failed"
    ] * 2


def test_a_floor_on_a_background_metric_waits_for_its_score(project):
    later = []
    with OnlineEvaluator(
        ["exact_match", "pii_leak"],
        thresholds={"exact_match": 1},
        background="exact_match",
        on_result=later.append,
    ) as online:
        assert online.evaluate("no", {"expected_output": "yes"}).passed
    assert not later[0].passed


@pytest.mark.parametrize(
    ("call", "setting"),
    [
        *((evaluate, s) for s in ({"threshold": 0.8}, {"baseline": "a"}, {"report": "a.html"})),
        *((evaluate, s) for s in ({"fail_under": {"overall": 1}}, {"set_baseline": True})),
        *((batch_evaluate, s) for s in ({"threshold": 0.8}, {"repeat": 3}, {"shard": "1/2"})),
        *((batch_evaluate, s) for s in ({"replay": "latest"}, {"agent": "http://127.0.0.1:9"})),
        (batch_evaluate, {"gate": "threshold"}),
        (lambda _, **given: OnlineEvaluator(**given), {"fail_under": {"overall": 1}}),
        (lambda _, **given: compare_runs("a", "b", **given), {"fail_under": {"overall": 1}}),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(project, call, setting):
    with pytest.raises(UaefError, match=f"cannot honour the setting {min(setting)}"):
        call(["yes"], **setting)


@pytest.mark.parametrize(
    ("name", "value"),
    [("shard", "1/2"), ("replay", "latest"), ("repeat", "3"), ("agent", "http://127.0.0.1:9")],
)
def test_the_command_refuses_a_variable_but_not_a_projects_setting(
    project, monkeypatch, name, value
):
    project.write("a.json", {"final_answer": "a"})
    project.write("uaef_config.yaml", {name: value})
    monkeypatch.setenv(f"UAEF_{name.upper()}", "")
    assert project.uaef("score", "a.json")[0] == 0
    assert (project.stored().status, project.stored().trial_count) == ("complete", 1)
    monkeypatch.setenv(f"UAEF_{name.upper()}", value)
    status, output = project.uaef("score", "a.json")
    assert (status, f"cannot honour UAEF_{name.upper()}" in output) == (2, True)


@pytest.mark.parametrize("name", ["gate", "threshold"])
def test_the_command_refuses_a_flag_of_the_gate_without_a_baseline(project, name):
    project.write("a.json", {"final_answer": "a"})
    project.write("uaef_config.yaml", {"gate": "threshold", "threshold": 3})
    score = ["score", "a.json", f"--{name}={'off' if name == 'gate' else 2}"]
    assert project.uaef(*score[:2])[0] == 0
    status, output = project.uaef(*score)
    assert (status, f"cannot honour the setting {name}" in output) == (2, True)
    assert project.uaef(*score, "--baseline=latest")[0] == 0


def test_a_batch_can_mark_gate_and_report(project):
    def batch(*answers, **settings):
        truths = [{"expected_output": "yes"}] * len(answers)
        return batch_evaluate(answers, truths, metrics=["exact_match"], **settings)

    first = batch("yes", "yes", set_baseline=True)
    assert load_run("baseline").id == first.id
    for baseline in ("baseline", first):
        worse = batch("yes", "no", baseline=baseline, report=["report.md"])
        assert (worse.passed, "exact_match fell 50.0%" in str(worse.failures)) == (False, True)
    assert "Failed" in (project.path / "report.md").read_text()
    assert not batch("yes", "no", fail_under={"exact_match": 0.6}).passed
    with pytest.raises(UaefError, match="No run or file is named 'absent'"):
        batch("yes", baseline="absent")
    with pytest.raises(UaefError, match="Did you mean 'exact_match'"):
        batch("yes", fail_under={"exact_mach": 1})


def test_a_projects_settings_gate_a_batch_but_never_move_its_baseline(project):
    project.write("uaef_config.yaml", {"baseline": "baseline", "set_baseline": True})
    truths = [{"expected_output": "yes"}]
    missing = batch_evaluate(["yes"], truths)
    assert (missing.passed, "has no baseline" in missing.failures[0]) == (False, True)
    assert batch_evaluate(["yes"], truths, baseline=None).passed
    assert not (project.path / ".uaef").exists()
