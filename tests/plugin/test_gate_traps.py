"""Ways in which running cases again could mislead the gate."""

from textwrap import dedent

import pytest

from tests.plugin.shop import OUR_CALL, OWN_CALL, Shop
from tests.project import assert_clear_error

SAVED = """
    import json
    ANSWERS = json.load(open("answers.json"))

    @pytest.mark.uaef_dataset([Case(id=name, input=name) for name in ANSWERS])
    @pytest.mark.uaef(metric(lambda trace: "right" in trace.final_answer, name="right"))
    def test_it(uaef, uaef_case):
        saved = ANSWERS[uaef_case.id]
        uaef.evaluate(saved[uaef.repeat % len(saved)])
"""


@pytest.mark.parametrize("each", [1, 2])
def test_a_saved_answer_that_is_read_again_is_no_new_trial(project, each):
    def save(day, wrong):
        words = ("wrong" if case in wrong else "right" for case in range(20))
        answers = [[f"{word} {day} {n}" for n in range(each)] for word in words]
        project.write("answers.json", {f"c{case}": own for case, own in enumerate(answers)})

    project.test(SAVED)
    save("monday", {0})
    project.run("--uaef-set-baseline")
    save("tuesday", {1, 2})
    assert_clear_error(project.run("--uaef-baseline=baseline"), "may be copies", status=0)


@pytest.mark.parametrize("test", [OUR_CALL, OWN_CALL], ids=["uaef_trace", "own call"])
class TestAnAgentWithFewReplies:
    @pytest.mark.parametrize("trials", [1, 5])
    def test_is_still_noisy(self, project, test, trials):
        shop = Shop(project, test, wordy=False)
        shop.mark(f"--uaef-baseline-trials={trials}")
        assert shop.gate(c3="-+").ret == 0

    def test_gives_real_trials(self, project, test):
        shop = Shop(project, test, wordy=False)
        shop.mark(c0="++-+")
        assert_clear_error(shop.gate(c3="-"), "passed 5 of 5, now 0 of 9", status=1)

    @pytest.mark.parametrize("flags", [[], ["--uaef-confirm=0"]])
    def test_that_never_varies_fails_on_any_case(self, project, test, flags):
        shop = Shop(project, test, wordy=False, cases=40)
        shop.mark()
        assert_clear_error(shop.gate(*flags, c3="-"), "c3] broke", "is repeatable", status=1)

    def test_cannot_hide_a_broken_case_behind_a_fixed_one(self, project, test):
        shop = Shop(project, test, wordy=False)
        shop.mark(c0="-")
        assert_clear_error(shop.gate(c3="-"), "c3] broke", status=1)


@pytest.mark.parametrize("flags", [[], ["-n1"]])
def test_a_lucky_rerun_hides_no_drop(project, flags):
    shop = Shop(project, OUR_CALL.replace('"tool_trajectory"', "tool_trajectory=1"))
    shop.mark()
    steps = {f"c{n}": "-+" for n in range(6)}
    result = shop.gate("-p", "rerunfailures", "--reruns=3", *flags, **steps)
    assert result.parseoutcomes() == {"passed": 12, "failed": 1, "rerun": 6}
    assert "tool_trajectory fell 50.0%" in result.text


def test_a_graded_score_is_proved_by_rank(project):
    project.scripted([[0.8, 0.85, 0.9, 0.75, 0.8]] * 10, noisy=True)
    project.run("--uaef-set-baseline")
    project.rescore([[0.3, 0.4]] + [[0.7, 0.9]] + [0.85] * 8, noisy=True)
    result = project.run("--uaef-baseline=baseline")
    assert_clear_error(
        result, "1 case of 10 broke", "0.75..0.90 in 5 trials, now 0.30..0.40", status=1
    )


def test_a_rise_needs_the_same_evidence_as_a_drop(project):
    shop = Shop(project)
    shop.mark(**{f"c{n}": "+-+" for n in range(6)})
    lucky = shop.gate().text
    assert ("+11.1%" in lucky, "improved" in lucky) == (True, False)
    shop.mark(**{f"c{n}": "-" for n in range(6)})
    assert "improved" in shop.gate().text


TOOLS = """
    import json, uuid
    SCRIPT = json.load(open("tools.json"))

    def agent(case):
        tools = SCRIPT.get(case, ["look", "refund"])
        return AgentTrace(tool_calls=tools, final_answer="Done", messages=[{"role": "assistant", "content": str(uuid.uuid4())}])

    @pytest.mark.uaef_dataset([Case(id=c, input=c, expected_output=%r) for c in "abcdef"], agent=agent)
    @pytest.mark.uaef("tool_success", "pii_leak", %s)
    def test_it(uaef, uaef_trace): uaef.evaluate(uaef_trace)
"""


class TestACaseThatExpectsNoCalls:
    def gate(self, project, tools, *flags, checked=False):
        project.test(TOOLS % (("Done", "'exact_match'") if checked else (None, "")))
        project.write("tools.json", {})
        project.run("--uaef-set-baseline", *flags)
        project.write("tools.json", {"b": tools})
        return project.run("--uaef-baseline=baseline", *flags)

    @pytest.mark.parametrize(
        ("tools", "record"),
        [
            (["look"], "refund called in 5 of 5, now 0"),
            (["look", "refund", "wipe"], "wipe called in 0"),
        ],
    )
    def test_is_held_to_its_tools_until_the_change_is_accepted(self, project, tools, record):
        result = self.gate(project, tools)
        assert_clear_error(result, "test_it[b] changed its tools", record, status=1)
        command = result.text.partition("accept it with `pytest ")[2].partition("`")[0]
        assert project.run("-o", "uaef_baseline=baseline", *command.split()).ret == 0
        assert project.run("--uaef-baseline=baseline").ret == 0

    def test_only_has_the_change_noted_if_a_metric_checks_it(self, project):
        result = self.gate(project, ["look"], checked=True)
        assert_clear_error(result, "no longer calls refund in 1 case", status=0)

    def test_is_not_held_to_ignored_tools(self, project):
        assert self.gate(project, ["refund"], "-o", "uaef_ignore_tools=lo*").ret == 0


@pytest.mark.parametrize("steps", ["B", "-B"])
def test_a_case_that_now_gives_a_bare_reply_is_broken(project, steps):
    shop = Shop(project, cases=25)
    shop.mark()
    assert_clear_error(shop.gate(c3=steps), "test_it[c3] broke", status=1)


def test_a_date_in_one_saved_answer_makes_no_trials_of_the_others(project):
    project.test(
        "import uuid\n" + dedent(SAVED).replace("len(saved)]", "len(saved)].format(uuid.uuid4())")
    )
    for wrong, flag in [({1, 2}, "--uaef-set-baseline"), ({3, 4}, "--uaef-baseline=baseline")]:
        answers = {f"c{case}": ["wrong" if case in wrong else "right"] for case in range(20)}
        project.write("answers.json", answers | {"c0": ["right at {}"]})
        assert project.run(flag).ret == 0


def test_a_shard_without_noise_still_takes_the_trials_that_the_merge_needs(project):
    shop = Shop(project, wordy=False)
    shop.mark(c0="+-+")
    for shard in "12":
        shop.gate(f"--uaef-shard={shard}/2", f"--uaef-run=s{shard}", c1="-")
    status, output = project.uaef("merge", "s1", "s2")
    assert (status, "test_it[c1] broke" in output) == (1, True)


def test_shards_are_told_that_they_need_the_baselines_flags(project):
    shop = Shop(project)
    shop.run("--uaef-shard=1/1", "--uaef-set-baseline", "--uaef-store=none", "--uaef-report=s.json")
    assert "proves little" not in project.uaef("merge", "s.json", "--set-baseline")[1]
    shop.run("--uaef-shard=1/1", "--uaef-run=s", c3="-")
    output = project.uaef("merge", "s", "--baseline=baseline", "--set-baseline")[1]
    assert ("in every shard" in output, "proves little" in output) == (True, True)


class TestStateThatOutlivesATrial:
    def test_hides_no_broken_case(self, project):
        shop, once = Shop(project, wordy=False), {f"c{n}": "+-" for n in range(12)}
        assert "only first trials compare" in shop.mark(**once).text
        assert "improved" not in shop.gate(**once).text
        assert_clear_error(shop.gate(**once | {"c3": "-"}), "test_it[c3] broke", status=1)

    def test_fails_no_unchanged_agent(self, project):
        shop, learns = Shop(project, wordy=False), {f"c{n}": "-+" for n in range(8)}
        shop.mark(**learns)
        assert shop.gate(**learns).ret == 0


@pytest.mark.parametrize(("cases", "status"), [(2, 0), (9, 1)])
def test_attempts_without_scores_are_counted(project, cases, status):
    shop = Shop(project)
    shop.mark()
    result = shop.gate("-p", "rerunfailures", "--reruns=1", **{f"c{n}": "E+" for n in range(cases)})
    assert_clear_error(result, f"{cases} cases got scores only on a retry", status=status)


def test_the_command_holds_a_run_to_the_limits_that_it_was_gated_with(project):
    shop = Shop(project)
    shop.mark()
    assert shop.gate("--uaef-max-increase=cost=25").ret == 1
    assert project.uaef("compare", "baseline", "run-2")[0] == 1
