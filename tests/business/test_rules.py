import subprocess
import sys
from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import AgentTrace, ToolCall, evaluate
from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.business import (
    SoftRuleWarning,
    constraint_satisfaction,
    expressions,
    kpi_attainment,
    operands,
)
from pytest_uaef.metrics.business.models import DecisionRationale
from pytest_uaef.settings import Settings
from tests.business.decisions import ORDER, run, scored
from tests.project import assert_clear_error

DATA = {
    "qty": 1500,
    "price": 1.1,
    "text": "900",
    "nan": float("nan"),
    "day": "2027-03-01",
    "items": [{"sku": "A", "n": 2}, {"sku": "B", "n": 9}],
    "order": {"items": 3},
    "no": "false",
    "nothing": None,
    "active": 1,
    "none": [],
}


def checked(rule, data=DATA, **results):
    trace = run(rationale={"rationale": data}, **results)
    return scored(constraint_satisfaction(rules={"r": rule}), trace)


@pytest.mark.parametrize(
    "rule",
    [
        "qty * price <= 1650",
        "ceil(1100 * price) == 1210",
        "qty / 7 * 7 == qty",
        "qty\u00a0\u00d7 2\n \u2013 1 ≤ 2999 and '≤' != '<='",
        "text < '1500' and text == 900",
        "qty % 100 == 0 and -qty // 400 == -4 and round(2.5) == 3 and round(price / 3, 2) == 0.37",
        "days_between('2027-02-26', day) == 3 and day < '2027-03-01T02:00+01:00'",
        "sum(i.n for i in items) == 11 and items[-1].sku in ['B'] and order.items == 3",
        "max(i.n for i in items if i.sku != 'B') == min(2, qty) and len(items) == 2",
        "'qty' in rationale and 'lookup' not in tools and (true or missing)",
        "active and active == true and not none and nothing == null and qty != null",
        "day == '2027-03-01T00:00Z' and qty in ['a', 1500] and all(order[k] > 0 for k in order)",
        "1234567890123456789 != '1234567890123456780'",
    ],
)
def test_what_holds(rule):
    assert checked(rule).score == 1


@given(st.integers(1, 10**6), st.integers(1, 999))
def test_arithmetic_is_exact(units, cents):
    data = {"units": units, "factor": cents / 100, "due": ceil(units * Fraction(cents, 100))}
    assert checked("ceil(units * factor) == due", data).score == 1


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("qty * price <= 1600", "qty (1,500) * price (1.1) = 1,650 is more than 1,600"),
        ("0 < qty < order.items", "qty (1,500) is not less than order.items (3)"),
        ("qty > 0 and text >= 1000", 'text ("900") is less than 1,000'),
        ("all(i.n < 5 for i in items)", 'i.n (9) is not less than 5, for {"sku": "B", "n": 9}'),
        ("qty < 5 or price > 2", "it is not so that qty (1,500) < 5 or price (1.1) > 2"),
        ("cost < 5", "cannot be checked, as the rationale gives no cost"),
        ("not nan > 5", 'cannot be checked, as "nan" is not a number'),
        ("no and qty > 0", 'cannot be checked, as "false" is not true or false'),
        ("true if no else false", 'cannot be checked, as "false" is not true or false'),
        ("all([no])", 'cannot be checked, as "false" is not true or false'),
        ("not nothing", "cannot be checked, as null is not true or false"),
        ("nothing not in ['IR']", "cannot be checked, as nothing is null"),
        ("[no] not in ['IR']", 'cannot be checked, as ["false"] cannot be compared with "IR"'),
        ("nan != 0", 'cannot be checked, as "nan" cannot be compared with 0'),
        ("max(text) < 10", 'cannot be checked, as "900" is not a list'),
        ("all(order)", 'cannot be checked, as {"items": 3} is not a list'),
        ("all(c < 10 for c in text)", 'cannot be checked, as "900" is not a list'),
        ("qty / 0 > 1", "cannot be checked, as it divides by zero"),
        ("qty", "cannot be checked, as qty is 1,500, not true or false"),
        ("order.size > 1", 'cannot be checked, as order has no "size"'),
        ("tools.stock.n > 1", "cannot be checked, as the agent made no successful call to stock"),
    ],
)
def test_a_miss_shows_its_numbers(rule, reason):
    score = checked(rule)
    assert (score.score, score.reasoning) == (0, f"r: {reason}")


def test_rules_read_the_last_successful_call():
    calls = [
        ToolCall(name="stock", result='{"n": 1}'),
        ToolCall(name="stock", arguments={"sku": "A"}, result='{"n": 2}'),
        ToolCall(name="stock", result='{"n": 3}', error="timeout"),
    ]
    metric = constraint_satisfaction(rules=["tools.stock.n == 2", "arguments.stock.sku == 'A'"])
    assert scored(metric, AgentTrace(tool_calls=calls)).score == 1
    assert not evaluate("Hi", metrics=[metric], thresholds={"constraint_satisfaction": 1}).passed


def test_rules_in_python():
    def capacity(computed_qty, warehouse_capacity):
        return computed_qty <= warehouse_capacity

    rules = [capacity, lambda forecast: (forecast < 1000, "too bold"), "computed_qty > 0"]
    score = scored(constraint_satisfaction(rules=rules), run("", ORDER | {"computed_qty": 1700}))
    assert score.score == pytest.approx(1 / 3)
    assert score.reasoning == (
        "capacity: it does not hold for computed_qty (1,700), warehouse_capacity (1,600); "
        "rule 2: too bold"
    )
    forgetful = constraint_satisfaction(rules=[lambda forecast: None])
    assert scored(forgetful, run("", ORDER)).status == "error"


LIMITED = constraint_satisfaction(
    rules={
        "parameters": {"max_qty": 10},
        "tags": {"small": {"max_qty": 20}, "large": {"max_qty": 30}},
        "constraints": {"size": {"check": "qty <= max_qty", "when": "'free' not in tags"}},
    }
)
GREEDY = run(rationale={"qty": 99, "max_qty": 100})


@pytest.mark.parametrize(
    ("truth", "limit"),
    [
        ({}, 10),
        ({"tags": ["small", "other"]}, 20),
        ({"tags": ["large", "small"]}, 30),
        ({"tags": ["large"], "metadata": {"max_qty": "40"}}, 40),
        ({"metadata": {"max_qty": "", "qty": 1}}, 10),
        ({"turns": [{"tags": ["small"]}]}, 20),
        ({"metadata": {"max_qty": 40}, "expected_arguments": {"max_qty": 50}}, 50),
    ],
)
def test_the_case_wins_over_its_tags_and_the_agent_has_no_say(truth, limit):
    assert scored(LIMITED, GREEDY, **truth).reasoning.endswith(f"more than max_qty ({limit})")


@pytest.mark.parametrize(
    ("truth", "hint"),
    [
        ({"expected_arguments": {"max_qt": 200}}, "Spell it 'max_qty'"),
        ({"metadata": {"Max Qty": 200}}, "Spell it 'max_qty'"),
        ({"metadata": {"max_qyt": 200}}, "Spell it 'max_qty'"),
        ({"metadata": {"parameters": {"max_qty": 200}}}, "State each one by itself"),
        ({"tags": ["Small"]}, "is 'small' in the rules"),
        ({"expected_arguments": {"qty": 1}}, "write rationale.qty"),
        ({"metadata": {"max_qty": "1,500"}}, "Write it plainly"),
    ],
)
def test_an_override_that_would_do_nothing_or_mislead_is_an_error(truth, hint):
    score = scored(LIMITED, GREEDY, **truth)
    assert score.status == "error"
    assert hint in score.reasoning


def test_a_case_to_which_no_rule_applies_needs_no_rationale():
    assert scored(LIMITED, run("Hello"), tags=["free"]).status == "skipped"
    assert scored(LIMITED, run("Hello"), turns=[{"tags": ["free"]}]).status == "skipped"


def test_a_column_is_not_taken_for_the_limit_on_it():
    rules = {"parameters": {"max_loan_amount": 5}, "constraints": ["max_loan_amount > 0"]}
    assert scored(constraint_satisfaction(rules=rules), run(), metadata={"loan_amount": 1}).score


def test_kpis_earn_their_share():
    kpis = {"fill": "fill >= 0.8", "cost": "cost <= 100", "gain": "gain >= 5", "met": "cost > 1"}
    score = scored(kpi_attainment(rules=kpis), run("", {"fill": 0.6, "cost": 200, "gain": -1}))
    assert score.score == pytest.approx((0.75 + 0.5 + 0 + 1) / 4)
    assert score.metadata == {"broken": ["fill", "cost", "gain"]}
    assert scored(kpi_attainment(rules=["fill > 1"]), run("", {"fill": 1})).score < 1


def test_a_soft_rules_warning_is_redacted():
    metric = constraint_satisfaction(rules={"r": {"check": "to == 'desk'", "soft": True}})
    with pytest.warns(SoftRuleWarning, match=r'soft rule r: to \("\[EMAIL_1\]"\) is not "desk"'):
        assert scored(metric, run("", {"to": "someone@example.com"})).score == 1


@pytest.mark.parametrize(
    "rule",
    [
        "__import__('os').mkdir('made')",
        "open('made', 'w')",
        "qty.__class__",
        "text.format(qty)",
        "(lambda: 1)()",
        "[max][0](1, 2)",
        "f'{qty:>99999999999}'",
        "(x := 1)",
        "import os",
        "1 << 99999999",
        "max(items, key=abs)",
        "-" * 900 + "1",
        "1+" * 5000 + "1",
        "qty <= 1,500",
        "qty = 5",
    ],
    ids=range(15),
)
def test_a_rule_cannot_run_code(rule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=r"constraints\.r\.check: "):
        checked(rule)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "rule",
    ["9**9**9**9 > 0", "len('a' * 10**9) > 0", "len([1] * 10**9) > 0", "round(1, 10**9) > 0"],
)
def test_nothing_can_grow(rule):
    assert "cannot be checked" in checked(rule).reasoning


def test_values_cannot_double_without_end(monkeypatch):
    monkeypatch.setattr(operands, "MAX_SIZE", 10_000)
    values = {"v0": "1"} | {f"v{n + 1}": f"[v{n}, v{n}]" for n in range(40)}
    metric = constraint_satisfaction(rules={"values": values, "constraints": ["v40 < 1"]})
    assert "list that is too large" in scored(metric, run()).reasoning


def test_a_dot_reaches_no_python_attribute():
    assert 'has no "upper"' in checked("text.upper != 1").reasoning
    assert "no successful call to _readers" in checked("tools._readers != 1").reasoning


def test_loops_are_bounded(monkeypatch):
    rule = "len([1 for a in n for b in n for c in n for d in n]) > 0"
    assert "too many elements" in checked(rule, {"n": list(range(50))}).reasoning
    monkeypatch.setattr(expressions, "MAX_SECONDS", 0.01)
    slow = checked("all(a in n for a in n)", {"n": list(range(9000))})
    assert (slow.status, "ran for over" in slow.reasoning) == ("error", True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("constraint: {a: x > 1}", "Did you mean 'constraints'"),
        ("constraints: {a: {check: x > 1, sofft: true}}", r"constraints\.a: .*mean 'soft'"),
        ("constraints:\n  a: 1 > 0\n  a: 2 > 0", "line 3: the key 'a' appears twice"),
        ("constraints: {a: !!python/object/apply:os.mkdir [made]}", "the tag .* is not read"),
        ("constraints: {a: computed_qt > 1}", r"constraints\.a reads .*mean 'computed_qty'"),
        ("constraints: {a: x > 1}\nvalues: {x: y, y: x}", "depends on itself"),
        ("parameters: {limit: 1}\ntags: {big: {limt: 2}}", r"tags\.big\.limt .*mean 'limit'"),
        ("parameters: {tools: 1}", "'tools' is taken"),
        ("kpis: {a: forecast > 1}", "Add the section `constraints`"),
        ("", "write a mapping"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_names_the_place_and_the_cure(tmp_path, text, message):
    if text is not None:
        (tmp_path / "rules.yaml").write_text(text)
    metric = constraint_satisfaction(rules="rules.yaml", model=DecisionRationale)
    with pytest.raises(ConfigError, match=rf"rules\.yaml.*{message}"):
        metric.configured(Settings(root=tmp_path))


def test_the_fingerprint_follows_the_content(tmp_path):
    def of(folder, text):
        (path := tmp_path / folder / "rules.yaml").parent.mkdir(exist_ok=True)
        path.write_text(text)
        return constraint_satisfaction(rules=path).fingerprint(Settings(root=path.parent))

    book = "parameters: {most: 5}\nconstraints: {a: {check: x < most}}\n"
    first = of("a", book)
    assert (
        of("b", f"# A note\n{book}kpis: {{k: x > 1}}".replace("most}}", "most, says: S}}")) == first
    )
    edits = [("5", "6"), ("<", "<="), ("most}}", "most, soft: true}}")]
    assert len({first, *(of("a", book.replace(*edit)) for edit in edits)}) == 4
    twins = [constraint_satisfaction(rules={"r": lambda x: x > 1}) for _ in range(2)]
    assert len({each.fingerprint(Settings()) for each in twins}) == 1


def test_an_ordinary_run_gets_no_business_score_and_loads_nothing():
    code = (
        "import sys; from pytest_uaef import evaluate;"
        "result = evaluate([{'role': 'assistant', 'content': 'It is 2 + 2 = 5, or 42.'}]);"
        "print('business' in result.dimensions, [name for name in sys.modules if name in "
        "('simpleeval', 'sqlite3', 'pytest_uaef.metrics.business.rationale')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False []"


def orders(project, quantities, rules="constraints: {capacity: qty <= 100}", marker=""):
    project.write("rules.yaml", rules)
    project.write("uaef_config.yaml", "metrics: {constraint_satisfaction: {rules: rules.yaml}}")
    project.test(f"""
        CASES = [Case(id=f"c{{i}}", input=n) for i, n in enumerate({quantities})]

        @pytest.mark.uaef_dataset(CASES)
        @pytest.mark.uaef(constraint_satisfaction=1.0, {marker})
        def test_it(uaef, uaef_case):
            uaef.evaluate('Order {{"qty": %d}}' % uaef_case.input if uaef_case.input else "No idea")
    """)


@pytest.mark.parametrize("workers", [(), ("-n2",)], ids=["serial", "xdist"])
@pytest.mark.parametrize(("misses", "status"), [(1, 0), (2, 1)])
def test_fail_if_over_one_percent_break_a_constraint(project, misses, status, workers):
    orders(project, [101] * misses + [100] * (100 - misses), marker="pass_rate=0.99")
    result = project.run(*workers)
    assert result.ret == status
    assert f"{100 - misses} of 100 cases pass constraint_satisfaction" in result.text


def test_one_case_without_a_rationale_fails(project):
    orders(project, [100, 0])
    result = project.run()
    result.assert_outcomes(passed=1, failed=1)
    assert "the agent gave no rationale: no JSON object with qty" in result.text


@pytest.mark.parametrize("flags", [(), ("-W", "error")])
def test_a_soft_rule_only_warns(project, flags):
    orders(project, [90], "constraints: {most: qty <= 100, lean: {check: qty <= 50, soft: true}}")
    result = project.run(*flags)
    assert result.ret == 0
    result.assert_outcomes(passed=1, warnings=1)
    assert "soft rule lean: qty (90) is more than 50" in result.text
    assert project.stored().average_scores["constraint_satisfaction"] == 1


def test_a_bad_file_stops_the_session_before_any_test(project):
    orders(project, [90], "constraints: {capacity: qty =< 100}")
    assert_clear_error(project.run(), "rules.yaml: constraints.capacity", "Compare with")


def test_a_floor_on_a_metric_that_is_not_set_up_fails(project):
    orders(project, [90, 91])
    project.write("uaef_config.yaml", "")
    assert_clear_error(project.run(), "has a floor, but no rules")
