"""Both sides of each edge in floors, `--uaef-fail-under`, `pass_rate` and `need`."""

import pytest

ROUNDED = 0.7 - 0.4  # A little under 0.3.
at_the_edge = pytest.mark.parametrize(("score", "status"), [(ROUNDED, 0), (0.299999, 1)])


@at_the_edge
def test_rounding_does_not_miss_a_floor(project, score, status):
    project.scripted([score], "uaef(quality=0.3)")
    assert project.run().ret == status


@at_the_edge
def test_rounding_does_not_miss_a_fail_under(project, score, status):
    project.scripted([score])
    assert project.run("--uaef-fail-under=quality=0.3").ret == status


@pytest.mark.parametrize(("rate", "status"), [("1 - 1 / 3", 0), ("0.666667", 1)])
def test_rounding_does_not_miss_a_pass_rate(project, rate, status):
    project.scripted([1, 1, 0], f"uaef(quality=1, pass_rate={rate})")
    assert project.run().ret == status


def test_a_score_of_zero_counts_towards_the_pass_rate(project):
    project.scripted([0, 0], "uaef(quality=0, pass_rate=1)")
    assert "2 of 2 cases pass quality" in project.run().text


def test_a_fail_under_on_a_metric_that_was_never_scored_fails(project):
    project.scripted([1], "uaef('quality', 'exact_match')")
    result = project.run("--uaef-fail-under=exact_match=0.5")
    assert result.ret == 1
    assert "nothing was scored for exact_match, which has a fail-under" in result.text


def test_need_is_rounded_up_when_the_count_changes(project):
    project.scripted([[1, 0]], "uaef(quality=1)", "uaef_repeat(3, need=2)")
    result = project.run("-k", "trial1 or trial2")
    assert result.ret == 1
    assert "passed 1 of 2 trials, and needs 2" in result.text


def test_a_trial_misses_if_it_misses_any_floor_of_its_marker(project):
    project.scripted([0.5, 1], "uaef(quality=0.9, business=0.1, pass_rate=1)")
    result = project.run()
    assert result.ret == 1
    assert "1 of 2 cases pass" in result.text
