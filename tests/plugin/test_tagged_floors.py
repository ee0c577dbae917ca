"""`uaef(..., tags=...)`."""

import pytest

from tests.project import SCRIPTED, assert_clear_error

both_ways = pytest.mark.parametrize("extra", [[], ["-n2"]], ids=["serial", "xdist"])

MOST, CRITICAL = "uaef(quality=1, pass_rate=0.8)", 'uaef(quality=1, tags="critical")'


def suite(project, scores, *markers, after="pass"):
    """c0 and c1 are critical, and c1 and c2 are about money."""
    project.scripted(scores, *markers, after=after)
    tags = "CASES[0].tags, CASES[1].tags, CASES[2].tags = ['critical'], ['critical', 'money'], ['money']"
    path = project.path / "test_it.py"
    path.write_text(path.read_text().replace(SCRIPTED, f"{SCRIPTED}\n{tags}"))


def failed(project):
    return sorted({t.case_id for t in project.stored().trials if t.outcome == "failed"})


@pytest.mark.parametrize("markers", [(MOST, CRITICAL), (CRITICAL, MOST)])
def test_a_pass_rate_for_all_and_a_strict_floor_for_critical_cases(project, markers):
    # The critical cases count toward the rate: without them it would be 6 of 8.
    suite(project, [1] * 8 + [0, 0], *markers)
    result = project.run()
    assert result.ret == 0
    assert "8 of 10 cases pass quality, which meets" in result.text

    project.rescore([0] + [1] * 9)
    result = project.run()
    assert (result.ret, failed(project)) == (1, ["c0"])
    assert "below its floor of 1 on cases tagged critical" in result.text
    assert "9 of 10 cases pass quality" in result.text

    project.rescore([1] * 7 + [0] * 3)
    result = project.run()
    assert (result.ret, failed(project)) == (1, [])
    assert "below pass_rate=0.8" in result.text


def test_other_cases_are_scored_with_no_floor(project):
    suite(project, [1, 1, 0, 0], CRITICAL)
    assert project.run().ret == 0
    assert project.stored().average_scores == {"quality": 0.5}


@pytest.mark.parametrize(
    ("markers", "fails", "words"),
    [
        (
            ["uaef(quality=0.9, pass_rate=0.5)", 'uaef(quality=0.5, tags="critical")'],
            [],
            "3 of 4 cases pass",
        ),
        (
            ["uaef(quality=0.5, pass_rate=1)", 'uaef(quality=0.9, tags="critical")'],
            ["c0"],
            "4 of 4 cases pass",
        ),
        (["uaef(quality=0.9)", 'uaef(quality=0.5, tags="critical")'], ["c0"], "floor of 0.9"),
        (
            ["uaef(quality=0.5)", 'uaef(quality=0.9, tags="critical", blocking=False)'],
            [],
            "1 of 2 cases miss quality on cases tagged critical",
        ),
        (
            ["uaef(quality=0.9, blocking=False)", 'uaef(quality=0.8, tags="critical")'],
            ["c0"],
            "floor of 0.8 on",
        ),
        (
            ['uaef(quality=0.9, tags="critical")', 'uaef(quality=0.5, tags="critical")'],
            [],
            "4 passed",
        ),
        (
            ['uaef(quality=0.9, tags=["money", "critical"], pass_rate=0.6)'],
            [],
            "2 of 3 cases pass quality on cases tagged critical or money",
        ),
    ],
)
def test_each_marker_keeps_its_own_floor(project, markers, fails, words):
    suite(project, [0.7, 1, 1, 1], *markers, after="assert result.passed or uaef_case.id == 'c0'")
    result = project.run()
    assert (result.ret, failed(project)) == (int(bool(fails)), fails)
    assert words in result.text


@both_ways
def test_need_holds_for_each_marker(project, extra):
    markers = "uaef(quality=0.5, pass_rate=0.75)", CRITICAL, "uaef_repeat(3, need=2)"
    suite(project, [[1, 0, 1], 1, 0.5, 0], *markers)
    assert project.run(*extra).ret == 0
    project.rescore([[1, 0.5, 0.5], 1, 0.5, 0])
    result = project.run(*extra)
    assert result.ret == 1
    assert "passed 1 of 3 trials, and needs 2 for quality on cases tagged critical" in result.text
    assert "3 of 4 cases pass quality, which meets" in result.text


def test_a_floor_that_no_tagged_case_is_scored_on_fails_the_build(project):
    suite(project, [None, None, 1], MOST, CRITICAL)
    result = project.run()
    assert result.ret == 1
    assert "nothing was scored for quality on cases tagged critical" in result.text


@both_ways
def test_an_unknown_tag_is_a_usage_error(project, extra):
    suite(project, ["crash"] * 3, 'uaef(quality=1, tags=["money", "critcal"])')
    assert_clear_error(
        project.run(*extra), "no case has the tag 'critcal'", "Did you mean 'critical'?"
    )


@pytest.mark.parametrize(
    ("marker", "words"),
    [
        ("uaef(quality=1, tags=[])", "use a tag or a list"),
        ("uaef(quality=1, tags=1)", "use a tag or a list"),
        ('uaef(quality=1, tag="critical")', "Did you mean 'tags'?"),
        ('uaef("quality", tags="critical")', "there is no floor"),
    ],
)
def test_bad_markers(project, marker, words):
    suite(project, [1, 1, 1], marker)
    assert_clear_error(project.run(), words)


def test_a_test_without_a_dataset_has_no_tags(project):
    project.test('@pytest.mark.uaef(exact_match=1, tags="critical")\ndef test_it(uaef): pass')
    assert_clear_error(project.run(), "no case has the tag 'critical'", "uaef_dataset")


@pytest.mark.parametrize(
    "chosen", [["-k", "c3"], ["-k", "c3", "-n2"], ["test_it.py::test_it[c3]"], ["--uaef-shard=4/4"]]
)
def test_the_tagged_cases_may_be_left_out(project, chosen):
    suite(project, [0, 0, 0, 1], MOST, CRITICAL)
    result = project.run(*chosen)
    assert result.ret == 0
    result.assert_outcomes(passed=1)


def test_merged_shards_count_each_marker(project):
    suite(
        project,
        [0.7, 1, 1, 1],
        "uaef(quality=0.5, pass_rate=1)",
        'uaef(quality=1, pass_rate=0.9, tags="critical")',
    )
    for number in (1, 2):
        assert project.run(f"--uaef-shard={number}/2", f"--uaef-run=s{number}").ret == 0
    status, text = project.uaef("merge", "s1", "s2")
    assert status == 1
    assert "4 of 4 cases pass quality, which meets" in text
    assert "1 of 2 cases pass quality on cases tagged critical" in text
