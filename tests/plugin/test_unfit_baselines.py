"""Cases that a baseline never scored cannot be seen to fall, so it cannot pass a run."""

import pytest

from pytest_uaef import compare_runs
from tests.project import assert_clear_error


def assert_cannot_vouch(project):
    """The cases that `main` scored are as good as before, and the others are broken."""
    project.rescore([1, 1, 0, 0, 0])
    assert_clear_error(project.run("--uaef-baseline=main", "--uaef-run=now"), "vouch", status=1)
    assert not compare_runs("main", "now").passed


def test_a_killed_run(project):
    project.scripted([1, 1, "crash", 1, 1])
    project.run("--uaef-run=main", subprocess=True)
    assert len(project.stored("main").trials) == 2
    assert_cannot_vouch(project)


@pytest.mark.parametrize(
    ("scores", "flags"),
    [
        ([1] * 5, ["-k", "c0 or c1"]),
        ([1] * 5, ["test_it.py::test_it[c0]", "test_it.py::test_it[c1]"]),
        ([1, 1, "raise", 1, 1], ["-x"]),
        ([1, 1, "raise", "raise", "raise"], []),
    ],
    ids=["deselected", "chosen by id", "stopped early", "mostly errors"],
)
def test_a_run_that_scored_few_of_the_cases(project, scores, flags):
    project.scripted(scores)
    project.run("--uaef-run=main", *flags)
    assert_cannot_vouch(project)


def test_a_narrowed_run_vouches_for_one_that_is_narrowed_alike(project):
    project.scripted([1, 1, 0])
    project.run("--uaef-run=main", "-k", "not c2")
    assert project.run("--uaef-baseline=main", "-k", "not c2").ret == 0


def test_a_few_errors_leave_a_baseline_fit(project):
    project.scripted([1, 1, "raise", "raise"])
    project.run("--uaef-run=main")
    project.rescore([1] * 4)
    assert project.run("--uaef-baseline=main").ret == 0
