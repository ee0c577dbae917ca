import pytest

from pytest_uaef import Case, UaefError, batch_evaluate, compare_runs, evaluate, load_run, metric
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from tests.project import assert_clear_error
from tests.store.runs import QUALITY, made, names_in, scores_of, trace

KEEP = {"metrics": [QUALITY], "persist": True}


def test_an_experiment_is_found_by_id_or_name_or_else_created(store):
    assert evaluate(trace(1), metrics=[QUALITY]).experiment_id is None
    assert names_in(store) == []
    first = evaluate(trace(1), experiment_name="v2", experiment_objective="be brief", **KEEP)
    by_name = batch_evaluate([trace(0), trace(0.5)], experiment_name="v2", **KEEP)
    by_id = evaluate(trace(0.5), experiment_id=first.experiment_id, experiment_name="x", **KEEP)
    unnamed = evaluate(trace(0), **KEEP)
    run = load_run(first.experiment_id)
    assert {each.experiment_id for each in (*by_name.results, by_id, *run.results)} == {run.id}
    assert (run.experiment, run.experiment_objective) == ("v2", "be brief")
    assert (scores_of(run), run.average_scores) == ([1, 0, 0.5, 0.5], {"quality": 0.5})
    assert [trial.case_id for trial in run.trials] == ["0", "1", "2", "3"]
    assert (load_run(unnamed.experiment_id).name, names_in(store)) == ("default", ["default", "v2"])


def test_experiments_compare_by_case(project):
    cases = [Case(id=name, input=name, tags=["refund"]) for name in "abc"]
    batch_evaluate([trace(1)] * 3, cases, experiment_name="v1", **KEEP)
    for case in cases[::-1]:
        evaluate(trace(0), case, experiment_name="v2", **KEEP)
    comparison = compare_runs("v1", "v2")
    assert (comparison.shared_cases, comparison.passed) == (3, False)
    assert load_run("v2").trials[0].tags == ["refund"]


def test_a_finished_run_is_never_altered(store, project):
    project.scripted([1, 1])
    project.run("--uaef-run=default")
    before = store.load("latest")
    with pytest.raises(UaefError, match="finished run default, which is never altered"):
        evaluate(trace(0), experiment_id=before.id, **KEEP)
    assert load_run(evaluate(trace(0), **KEEP).experiment_id).name == "default-2"
    assert store.load("latest").model_dump() == before.model_dump()


def test_a_named_batch_is_a_run_of_its_own(project):
    for name in ("v1", "v2"):
        run = batch_evaluate([trace(1)], name=name, experiment_name="prompts", **KEEP)
        stored = load_run(run.results[0].experiment_id)
        assert (stored.name, stored.experiment, stored.evaluation_count) == (name, "prompts", 1)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"experiment_id": "../nothing"}, "No experiment .* has the id"),
        ({"experiment_id": "0" * 32}, "No experiment .* has the id"),
        ({"experiment_name": ""}, "is empty"),
        ({"experiment_name": "a", "persist": False}, "need persist=True"),
        ({"experiment_id": "a", "name": "b"}, "Leave out name or experiment_id"),
        ({"store": "none"}, "store none"),
    ],
)
def test_a_bad_destination_is_refused_before_anything_is_scored(project, keywords, words):
    calls = []
    paid_for = metric(name="paid_for")(lambda trace: calls.append(trace) or 1)
    with pytest.raises(UaefError, match=words):
        batch_evaluate(["a"], metrics=[paid_for], **{"persist": True} | keywords)
    assert calls == []


def test_what_is_persisted_is_redacted(store, written):
    email = "ann.lee@example.com"
    named = {"experiment_name": "mail", "experiment_objective": email, **KEEP}
    result = evaluate(trace(1, email), Case(id=email), **named)
    batch = batch_evaluate([trace(1, email)] * 2, name=email, **named)
    assert result.trace.final_answer == email
    assert ("EMAIL" in written(), "example.com" in written()) == (True, False)
    assert load_run("mail").redacted == {"email": 1}
    assert load_run(email).redacted == batch.redacted == {"email": 2}


def test_a_runs_name_is_redacted_and_finds_it_while_it_is_the_only_one(store, project, written):
    project.scripted([1])
    result = project.run("--uaef-run=ann@example.com", "--uaef-set-baseline")
    assert "stored as REDACTED;" in result.text
    assert "example.com" not in written() + str(list(project.path.rglob("*")))
    assert load_run("baseline").id == load_run("ann@example.com").id
    project.run("--uaef-run=bo@example.com")
    with pytest.raises(UaefError, match="Several runs"):
        load_run("bo@example.com")


def test_an_experiment_cannot_be_named_after_a_person(store, project, written):
    project.scripted([1])
    assert_clear_error(project.run("--uaef-experiment=bo@example.com"), "personal data")
    with pytest.raises(UaefError, match="personal data"):
        evaluate(trace(1), experiment_name="for bo@example.com", **KEEP)


def test_an_experiment_that_format_1_hashed_goes_on(store):
    store.append(made(1, experiment="pii_fb98d44ad7"))
    evaluate(trace(0), experiment_name="a@b.com", **KEEP)
    assert load_run("a@b.com").evaluation_count == 2


def test_naming_a_table_or_a_bucket_selects_aws(cloud, project):
    stored = evaluate(trace(1), **KEEP).experiment_id
    assert [row["experiment_id"]["S"] for row in cloud.rows()] == [stored]
    assert not (project.path / ".uaef").exists()
    evaluate(trace(1), store=".uaef", **KEEP)
    assert (
        load_run("default", ".uaef").evaluation_count == load_run("default").evaluation_count == 1
    )


@pytest.mark.parametrize("how", ["one result", "a batch", "a run", "saved later"])
def test_the_designs_prompt_loses_what_its_result_labels(project, how):
    told = {"role": "system", "content": "You serve Okafor, a@example.com, code 4821"}
    calls = [{"name": "find", "arguments": {"last_name": "Okafor", "pin": "4821"}}]
    given = {"messages": [told], "tool_calls": calls}
    if how == "one result":
        evaluate(given, persist=True)
    elif how == "saved later":
        open_store(load_settings()).save(batch_evaluate([given]))
    else:
        batch_evaluate([given], persist=True, name="own" if how == "a run" else None)
    prompt = load_run("latest").agent_design.system_prompt
    assert prompt == "You serve [NAME_1], [EMAIL_1], code [CREDENTIAL_1]"
    assert "Okafor" not in project.files()
