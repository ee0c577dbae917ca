"""What release 0.1.0 stored of cases with personal data. make_personal_fixture.py wrote it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pytest_uaef import Case, OnlineEvaluator, ScriptedJudge, load_run
from tests.store.make_personal_fixture import KEY, SUITE

OLD = Path(__file__).with_name("format_1") / "personal"
# The places of the cases in the suite.
PLAIN, EMAIL_ID, NAME_ID, BIRTHDAY, PIN, OTHER_PIN, ANN, BO, DOWN = range(9)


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
    assert gated(old, "-k", Case(input="write to bo@example.com").id) == (1, [])
    assert gated(old, "-k", Case(input="write to ann@example.com").id, broken="ann@") == (1, [ANN])


def test_marking_it_again_leaves_no_old_id_or_digest(old):
    secrets = guessable(load_run("baseline"))
    assert len(secrets) > 15
    assert old.uaef("baseline", "baseline")[0] == 0
    committed = "".join(p.read_text() for p in old.path.glob(".uaef/baselines/**/*.*"))
    assert [each for each in secrets if each in committed] == []
    assert [path.name for path in old.path.glob(".uaef/baselines/*")] == ["default"]
    assert len(list(load_run("baseline").results)) == 8


def test_once_marked_again_twins_pair_only_if_they_did_the_same(old):
    """Format 1 did not store their order. Nor did it store the input of a case in error."""
    old.uaef("baseline", "baseline")
    assert gated(old) == (6, [])
    assert gated(old, broken="cy@ Okafor 1984 7733") == (
        6,
        [EMAIL_ID, NAME_ID, BIRTHDAY, OTHER_PIN],
    )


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
