"""What release 0.1.0 stored of cases with personal data. make_personal_fixture.py wrote it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pytest_uaef import Case, OnlineEvaluator, ScriptedJudge, compare_runs, load_run
from pytest_uaef.review import ReviewQueue
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store
from tests.store import make_fixture
from tests.store.make_personal_fixture import KEY, SUITE

OLD = Path(__file__).with_name("format_1") / "personal"
# The places of the cases in the suite.
PLAIN, EMAIL_ID, NAME_ID, BIRTHDAY, PIN, OTHER_PIN, ANN, BO, DOWN = range(9)
BO_ID = Case(input="write to bo@example.com").id


@pytest.fixture
def old(project):
    shutil.copytree(OLD / "baselines", project.path / ".uaef/baselines")
    project.write("test_it.py", SUITE)
    return project


def gated(project, *flags, broken=""):
    """How many cases the gate pairs with the baseline, and the places of those that fell."""
    project.write(
        "conftest.py",
        """
        import json

        def pytest_uaef_run_finished(comparison):
            fallen = sorted(case.worst_now.position for case in comparison.fallen)
            with open("gate.json", "w") as file:
                json.dump([comparison.shared_cases, fallen], file)
    """,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BROKEN", broken)
        project.run("--uaef-baseline=baseline", *flags)
    return tuple(json.loads((project.path / "gate.json").read_text()))


def guessable(run):
    """The ids and digests of the cases that have personal data."""
    (plain,) = [t for t in run.trials if t.case_id == Case(input="hello there").id]
    others = [t for t in run.trials if t is not plain]
    found = {t.case_id for t in others} | {t.case_digest for t in others}
    found |= {t.behaviour_digest for t in others if t.scores.get("exact_match")}
    return found - {None, "birthday"}


def test_every_case_pairs_with_a_new_run(old):
    assert gated(old) == (9, [])
    assert gated(old, broken="cy@ Okafor 1984 7733 ann@") == (
        9,
        [EMAIL_ID, NAME_ID, BIRTHDAY, OTHER_PIN, ANN],
    )
    assert gated(old, "-n1", broken="ann@") == (9, [ANN])
    assert gated(old, "-k", BO_ID) == (1, [])
    assert gated(old, "-k", Case(input="write to ann@example.com").id, broken="ann@") == (1, [ANN])


def test_what_format_1_left_in_the_clear_is_not_shown(old, monkeypatch):
    monkeypatch.setenv("BROKEN", "Okafor")
    flags = "--uaef-baseline=baseline", "--uaef-report=report.html", "-v"
    for source in (SUITE, re.sub(r".*Okafor.*\n", "", SUITE)):
        old.write("test_it.py", source)
        summary = old.run(*flags, "-rN").text.partition("= uaef")[2]
        assert "no longer calls" in summary or "missing: " in summary
        shown = summary + (old.path / "report.html").read_text()
        # Without its label, the name is not known in the new trace.
        assert 'last_name="Okafor"' not in shown
    assert "Okafor" not in shown


def compared(baseline="baseline"):
    """The same as `gated`, for the stored run."""
    comparison = compare_runs(baseline, "latest")
    return comparison.shared_cases, sorted(case.worst_now.position for case in comparison.fallen)


def without_bo(project):
    """Leave only twins that did the same, in the suite and in its baseline."""
    project.write("test_it.py", re.sub(r".*write to bo@.*\n", "", SUITE))
    (folder,) = project.path.glob(".uaef/baselines/*/")
    for file in folder.glob("*.jsonl"):
        file.write_text(re.sub(rf".*{BO_ID}.*\n", "", file.read_text()))
    counts = {"trial_count": 8, "evaluation_count": 7}
    project.write(folder / "run.json", json.loads((folder / "run.json").read_text()) | counts)


@pytest.mark.parametrize("broken", ["", "4821", "cy@ Okafor 1984 4821 7733 ann@"])
def test_a_stored_run_compares_as_it_was_gated(old, broken):
    without_bo(old)
    old.write("test_it.py", re.sub(r".*(down for|write to bo@).*\n", "", SUITE))
    shared, fallen = gated(old, broken=broken)
    assert (shared, len(fallen)) == (7, len(broken.split()))
    assert compared() == (shared, fallen)
    assert old.uaef("compare", "baseline")[0] == bool(broken)


def test_a_stored_run_shows_an_edited_input(old):
    old.write("test_it.py", SUITE.replace('"dob: 1984-07-19"', '"hello again"'))
    old.run()
    assert [key.case_id for key in compare_runs("baseline", "latest").edited_cases] == ["birthday"]


def test_twins_that_cannot_be_paired_fail_the_gate(old):
    """Neither a stored run nor a converted baseline shows which of the two that write is which."""
    old.write("test_it.py", re.sub(r".*down for.*\n", "", SUITE))
    old.uaef("export", "baseline", "converted.json")
    assert gated(old, broken="ann@") == (8, [ANN])
    for baseline in ("baseline", "converted.json"):
        status, output = old.uaef("compare", baseline)
        assert (status, "2 cases cannot be paired" in " ".join(output.split())) == (1, True)
    result = old.run("--uaef-baseline=converted.json")
    assert (result.ret, "2 cases cannot be paired" in result.text) == (1, True)


def test_marking_it_again_leaves_no_old_id_or_digest_and_alike_twins_pair(old):
    without_bo(old)
    secrets = guessable(load_run("baseline"))
    assert len(secrets) > 15
    assert old.uaef("baseline", "baseline")[0] == 0
    committed = "".join(p.read_text() for p in old.path.glob(".uaef/baselines/**/*.*"))
    assert [each for each in secrets if each in committed] == []
    assert [path.name for path in old.path.glob(".uaef/baselines/*")] == ["default"]
    assert len(list(load_run("baseline").results)) == 7
    broken = [EMAIL_ID, NAME_ID, BIRTHDAY, OTHER_PIN, ANN]
    assert gated(old, broken="cy@ Okafor 1984 7733 ann@")[1] == broken


def test_twins_that_did_not_do_the_same_are_not_converted_into_a_baseline(project, store):
    (folder,) = OLD.glob("baselines/*/")
    project.uaef("export", str(folder), "converted.json")
    for ref in (str(folder), "converted.json"):
        status, output = project.uaef("baseline", ref)
        assert (status, "pytest --uaef-set-baseline" in output) == (2, True)
    assert (store.marked("default"), store.listing().runs) == (None, [])


def test_a_replay_makes_a_baseline_in_which_every_twin_pairs(old):
    secrets = guessable(load_run("baseline"))
    old.write("test_it.py", re.sub(r".*down for.*\n", "", SUITE))
    assert old.run("--uaef-replay=baseline", "--uaef-run=replayed").ret == 0
    assert old.uaef("baseline", "replayed")[0] == 0
    committed = "".join(p.read_text() for p in old.path.glob(".uaef/baselines/**/*.*"))
    assert [each for each in secrets if each in committed] == []
    assert gated(old, broken="ann@") == (8, [ANN])


def test_marking_an_encrypted_run_without_its_key_leaves_no_hash_of_an_input(old, monkeypatch):
    path = str(OLD / "encrypted.json")
    secrets = guessable(load_run(path)) - {"Okafor"}  # Only its trace says that it is a name.
    assert old.uaef("baseline", path)[0] == 0
    committed = "".join(p.read_text() for p in old.path.glob(".uaef/baselines/**/*.*"))
    assert [each for each in secrets if each in committed] == []
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)
    assert gated(old, broken="hello cy@")[1] == [PLAIN, EMAIL_ID]


def test_a_dead_letter_gets_the_score_that_was_still_to_come(project):
    shutil.copytree(OLD / "letters", project.path / "letters")
    results = []
    with OnlineEvaluator(
        ["pii_leak", "answer_relevance"],
        judge=ScriptedJudge(3),
        on_result=results.append,
        dead_letters="letters",
    ) as online:
        assert online.retry_dead_letters() == 1
    (result,) = results
    scores = {name: each.score for name, each in result.scores.items()}
    assert scores == {"pii_leak": 1, "answer_relevance": 0.5}
    assert list(project.path.glob("letters/*.json*")) == []


def test_a_replay_scores_a_users_metric_again_since_it_may_have_been_edited(old):
    """The metric has the name and the fingerprint of one in the baseline."""
    own = "from pytest_uaef import metric\n@metric\ndef own(trace): return 0.25\n"
    old.write(
        "test_it.py", own + re.sub(r".*down for.*\n", "", SUITE).replace("exact_match", "own")
    )
    old.run("--uaef-run=today")
    fingerprint = load_run("today").metrics["own"].fingerprint
    before = load_run("baseline").metrics["exact_match"].fingerprint
    for file in old.path.glob(".uaef/baselines/*/*"):
        file.write_text(file.read_text().replace("exact_match", "own").replace(before, fingerprint))
    old.run("--uaef-replay=baseline", "--uaef-run=replayed")
    assert [trial.scores for trial in load_run("replayed").trials] == [{"own": 0.25}] * 8


@pytest.mark.parametrize("sample", [0, 9])
def test_items_that_were_queued_keep_their_ids_and_labels(old, sample):
    shutil.copytree(OLD / "review", old.path / ".uaef/review")
    queue = ReviewQueue(open_store(load_settings()))
    before = {item.id: item.lead.conversation for item in queue.items()}
    assert queue.add_run(load_run("baseline"), sample=sample) == []
    old.write("test_it.py", SUITE.replace('"exact_match"', '"exact_match", "pii_leak"'))
    old.run()
    assert queue.add_run(load_run("latest"), sample=sample) == []
    items = queue.items()
    assert {(i.id, e.conversation) for i in items for e in i.entries} == before.items()
    assert [item.reviewers for item in items] == [["qa"]] * 8
    # The twins with a PIN read the same, so the new run's scores of both go to one of their items.
    assert sum("pii_leak" in item.scores for item in items) == 7


def test_the_changelogs_steps_leave_no_old_run_or_part(project, store, written, request):
    format_1 = OLD.parent
    if str(store).endswith(".uaef"):
        shutil.copytree(format_1 / "folder", project.path / ".uaef")
    else:
        cloud = request.getfixturevalue("cloud")
        held = json.loads((format_1 / "aws.json").read_text().replace("s3://", "s3://@"))
        for key, body in held["objects"].items():
            cloud.put_object(key, body)
        for row in held["rows"]:
            cloud.put_row(json.loads(json.dumps(row).replace(f"@{held['bucket']}", cloud.bucket)))
    # Each old run and part has these lines, which format 2 writes with a position.
    old_trial = re.compile(r'"case_id":"wrong","nodeid"')
    project.write("test_refund.py", make_fixture.SUITE)
    assert project.run("--uaef-baseline=baseline", "--uaef-set-baseline").ret == 0
    assert project.uaef("prune", "run-1")[0] == 0
    assert len(old_trial.findall(written())) == 1
    for command in (
        ["export", "default", "kept.json"],
        ["prune", "default"],
        ["copy", "kept.json", "--append", "--to", store.settings.store],
    ):
        assert project.uaef(*command)[0] == 0
    kept = load_run("default")
    assert (kept.format, kept.evaluation_count) == (2, 2)
    assert [run.format for run in store.listing().runs] == [2, 2]
    assert old_trial.findall(written()) == []
