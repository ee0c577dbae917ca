# ruff: noqa: RUF001
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef import AgentTrace, Handoff, ToolCall, batch_evaluate, load_run
from pytest_uaef.metrics.business import data_grounding, rationale_arithmetic
from pytest_uaef.metrics.business.models import DecisionRationale
from tests.business.decisions import ORDER, run, scored

GROUNDED = data_grounding(of="answer")
BOOK = {"arithmetic": {"computed_qty": "forecast * safety_factor"}}
FACTS = {name: value for name, value in ORDER.items() if name != "computed_qty"}


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        *((each, 1500) for each in ("1500", "1,500", "1 500", "1\u202f500", "1'500", "1.500")),
        *((each, 1500) for each in ("$1,500.00", "1.500,00 €", "USD1500", "1500kg", "**1.5k**")),
        *((each, 1500) for each in ("fifteen hundred", "one thousand five hundred", "１５００")),
        ("1.5e3", 1500),
        ("a hundred and twenty-five", 125),
        ("1,50,000", 150_000),
        ("$1.2M", 1_234_567),
        ("1.2 million", 1_234_567),
        ("about 1,500", 1487),
        ("25%", 0.25),
        ("25 per cent", 25),
        ("33.3%", 1 / 3),
        ("0,75", 0.75),
        (".75", 0.75),
        ("-40", -40),
        *((each, 1_200_000) for each in ("$1.2 M", "$1.2MM", "$1.2m", "1.2 Mio", "1,200 K")),
        *((each, 1500) for each in ("Rs.1500", "CAD1500", "_1,500_", "__1500__", "...1500")),
        *((each, 1500) for each in (r"1\,500", r"\$1{,}500", "[a](http://localhost/a)1500")),
        *((each, 1500) for each in ("{'n': 1500}", '{"n": 1500,}')),
        ("half a million", 500_000),
        ("two and a half million", 2_500_000),
        ("one point two five million", 1_250_000),
        ("1½", 1.5),
        ("25 bps", 0.0025),
        ("\n72.\n", 72),
    ],
)
def test_a_figure_is_known_however_it_is_spelled(spelling, value):
    answer = f"It is {spelling} in all."
    assert scored(GROUNDED, run(answer, lookup={"n": value})).score == 1
    assert scored(GROUNDED, run(answer, lookup={"n": value * 1.2})).score == 0


@given(st.integers(1, 10**12), st.sampled_from(["{}", "{:,}", "${:,.2f}", "({:,})", "{:,}."]))
def test_any_whole_number_is_told_from_its_neighbour(value, form):
    trace = run(f"We have {form.format(value)}", lookup=f"count: {value:,}")
    assert scored(GROUNDED, trace).score == 1
    assert scored(GROUNDED, run(trace.final_answer, lookup=value + 1)).score == 0


@given(st.text("0123456789.,' ()+-x/=%kme\n"))
def test_no_text_is_an_error(text):
    for metric in (GROUNDED, rationale_arithmetic(rules={})):
        assert scored(metric, run(text, lookup=text[::-1])).status != "error"


def test_names_dates_and_list_numbers_are_no_figures():
    answer = (
        "1. Ship SKU-1042 and A7B9 in Q3, on 2027-03-01 at 14:30 or March 5, 2027 at 9am.\n"
        "2) The 3rd one is due 5 May or 1/2/2027; see https://example.com/77, v1.2.3, [PHONE_1].\n"
        "> 3. By 2027/03/15, 15-03-2027, 15-Mar-2027 or 15 march 2027, as in step 4 [2].\n"
        "### 1.1 Loan 0042 is 3f2a9c10-1234-41d4-a716-446655440000"
    )
    assert scored(GROUNDED, run(answer)).reasoning == "the agent states no figure"


def test_what_is_a_source():
    trace = run(
        "For 12 weeks: 3 rows, item 1042, 77, 120 and 8.", asked="Plan 12 weeks of SKU-1042"
    )
    trace.tool_calls = [ToolCall(name="rows", result=["a,77,120", "b", "c"])]
    assert scored(GROUNDED, trace).reasoning == "no tool, input or arithmetic gives 8 in the answer"
    assert scored(GROUNDED, trace, context_documents=["At most eight."]).score == 1
    assert scored(GROUNDED(allow=[8]), trace).score == 1
    assert scored(GROUNDED(allow=[8], distrust=["row*"]), trace).score == 0.5


@pytest.mark.parametrize(
    "call",
    [
        ToolCall(name="forecaster", result="It is 1400."),
        ToolCall(name="save", arguments={"qty": 1400}, result="Saved 1,400 units"),
        ToolCall(name="save", arguments={"qty": 1400}, result={"qty": 1400}),
        ToolCall(name="lookup", result="No row 1400", error="failed"),
    ],
)
def test_an_invented_figure_cannot_be_passed_through_a_tool(call):
    handoffs = [Handoff(to_agent="forecaster")]
    trace = AgentTrace(final_answer="1,400", tool_calls=[call], handoffs=handoffs)
    assert scored(GROUNDED, trace).score == 0


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("1,200 x 1.25 = 1,500, and 1,500 - 1,200 = 300", 1),
        ("1,200 x 1.25 = 1,550", 2 / 3),
        ("1,400 x 1.25 = 1,750", 1 / 3),
        ("1,400 x 1 = 1,400", 0),
    ],
)
def test_arithmetic_grounds_only_what_follows_from_sources(answer, score):
    assert scored(GROUNDED, run(answer, lookup=[1200, 1.25])).score == pytest.approx(score)


def test_a_field_must_match_the_tools_field_of_that_name():
    metric = data_grounding(rules=BOOK, model=DecisionRationale)
    assert scored(metric, run("Order 1,500.", ORDER, lookup=FACTS)).score == 1
    invented = ORDER | {"forecast": 1600, "computed_qty": 2000}
    assert scored(metric, run("", invented, lookup=FACTS)).reasoning.endswith(
        "gives forecast of 1,600 (the tools gave 1,200); computed_qty of 2,000"
    )
    padded = ORDER | {"safety_factor": 1.3, "computed_qty": 1560}
    assert "safety_factor of 1.3" in scored(metric, run("", padded, lookup=FACTS)).reasoning
    assert scored(metric, run("Order 1,200.", lookup=FACTS)).score == 0


def test_a_part_of_an_id_is_known():
    trace = run("Card 7091239, ending in 1239.", cards={"id": "gift_card_7091239"})
    assert scored(GROUNDED, trace).score == 1


@pytest.mark.parametrize(
    ("answer", "result", "score"),
    [
        ("10-15%", [0.1, 0.15], 1),
        ("between $1 and $2 million", [1e6, 2e6], 1),
        ("36 months", {"36": 0.05}, 1),
        ("$1.2m", 1.2, 0),
        ("$1500", {"id": "LN-1500"}, 0),
        ("2,027 units", {"due": "2027-03-15"}, 0),
        ('{"n": NaN}', 5, 0),
    ],
)
def test_a_figures_surroundings_say_what_it_may_come_from(answer, result, score):
    assert scored(GROUNDED, run(answer, lookup=result)).score == score


@pytest.mark.parametrize(
    ("answer", "sources"),
    [
        *((f"Balance: {each}", [-12]) for each in ("-12", "−12", "–12", "-$12", "$-12", "**-12**")),
        ("The balance (-12) is new.", [-12]),
        ('{"balance": -12}', [-12]),
        ('{"balance": 12}', [12]),
        ("Balance: +12", [12]),
        ("Your savings balance is $12.", [12]),
        ("Costs fell. The balance rose by about 12.", [12]),
        ("It fell by 12. So the balance is 12.", [12]),
        ("The balance fell by 12.", [12, -12]),
        ("Your balance is $12 in the red.", [12, -12]),
        ("The balance is 12 below zero.", [12, -12]),
        *((each, [12, -12]) for each in ("Your bill was $12.", "Coffee | -$12", '{"bill": 12}')),
        *((f"Balance {each}", [12, -12]) for each in ("- $12", "+/-12", "($12)", "••••-12")),
    ],
)
def test_a_sign_counts_where_the_sentence_names_the_tools_field(answer, sources):
    metric = data_grounding(of="both")
    scores = {n: scored(metric, run(answer, lookup={"balance": n})).score for n in (12, -12)}
    assert [n for n, score in scores.items() if score == 1] == sources


@pytest.mark.parametrize("span", ["18-24", "18°-24°", "18€–24€", '18"-24"', "18 -24"])
def test_the_dash_of_a_range_is_no_minus(span):
    assert scored(GROUNDED, run(f"The range is {span}.", lookup={"range": [18, 24]})).score == 1


def test_the_reason_says_that_the_sign_is_wrong():
    score = scored(GROUNDED, run("Stock is -12.", lookup={"stock": 12}))
    assert score.reasoning.endswith("gives -12 in the answer (its source has the other sign)")
    assert scored(GROUNDED, run("Discount: -$12", lookup={"discount": 12})).score == 1


@pytest.mark.parametrize(
    "text",
    [
        *("It ships on 3/15.", "Due 3/4", "Friday, 3/4", "03/04", "Expires 12/2027"),
        *("Open 24/7", "24/7 services", "24x7", "24/7/365"),
    ],
)
def test_a_day_or_round_the_clock_is_no_figure(text):
    assert scored(GROUNDED, run(text)).reasoning == "the agent states no figure"
    assert scored(GROUNDED, run("$15, $24 or $4", lookup=text)).score == 0


@pytest.mark.parametrize(
    "text",
    [
        *("3/4", "3/15 seats", "on 3/15 of them", "Score: 08/10", "3/15 (20%)", "24/7 = 3.43"),
        *("Shipped 12/15.", "Seats available: 5/20", "We delivered on 4/5 orders.", "25/12°C"),
    ],
)
def test_a_pair_that_may_be_a_count_is_checked(text):
    assert scored(GROUNDED, run(text)).score == 0


def test_no_part_of_personal_data_is_stored_in_a_reason(tmp_path):
    trace = run("Charge 4111 1111 1111 1111 for 219-09-9999, badge 73 58.")
    options = {"store": tmp_path, "pii_patterns": {"badge": r"badge \d+ \d+"}}
    batch_evaluate([trace], metrics=[GROUNDED], persist=True, **options)
    (result,) = load_run("latest", tmp_path).results
    assert result.scores["data_grounding"].reasoning.endswith(
        "gives [CREDIT_CARD_1] in the answer; [SSN_1] in the answer; [BADGE_1] in the answer"
    )


def test_thousands_are_not_taken_for_a_decimal():
    assert scored(GROUNDED, run("Order 1,250.", lookup={"factor": 1.25})).score == 0
    assert scored(GROUNDED, run("1,250 kg zu 0,5 €", lookup=[1.25, 0.5])).score == 1


def test_figures_cannot_be_traced_without_call_data():
    assert scored(GROUNDED, AgentTrace(final_answer="It is 7.")).trace_lacks_data


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("1,200 × 1.25 = 1,500", "1,550"),
        ("1200x1.25 = 1500", "1501"),
        ("1,233 units * 1.25 = 1,542", "1,543"),
        ("(1,200 + 300) * $1.10 = $1,650.00", "$1,530.00"),
        ("1,200 + 25% = 1,500", "1,450"),
        ("1.200 x 1,25 = 1.500", "1.600"),
        ("300 / 1,200 = 25%", "30%"),
        ("1,000 ÷ 7 ≈ 140", "160"),
        ("2 x (3 + 4) = 2 x 7 = 14", "15"),
        ("3 x 4 = 12 + 1 = 13", "14"),
        ("$282 (Business) - $177 (Economy) = $105", "$115"),
        ("100 - 250 = -150", "150"),
        ("100 − 250 = −150", "−160"),
        ("100 x 3/15 = 20", "25"),
    ],
)
def test_written_sums_are_redone(right, wrong):
    metric = rationale_arithmetic(rules={})
    assert scored(metric, run(f"So {right} units.")).score == 1
    assert "is wrong" in scored(metric, run(f"So {right.rpartition(' ')[0]} {wrong}.")).reasoning


@pytest.mark.parametrize(
    "text", ["2 hours + 30 minutes = 2.5 hours", "stock - 100 + 5 = 905", "max(9, 2) + 5 = 14"]
)
def test_a_sum_that_cannot_be_redone_is_not_called_wrong(text):
    assert "shows no arithmetic" in scored(rationale_arithmetic(rules={}), run(text)).reasoning


def test_formulas():
    metric = rationale_arithmetic(rules=BOOK)
    assert scored(metric, run("", ORDER | {"forecast": 1201, "computed_qty": 1501})).score == 1
    score = scored(metric, run("", ORDER | {"computed_qty": 1501}))
    assert score.score == 0
    assert score.reasoning == (
        "computed_qty is 1,501, but forecast (1,200) * safety_factor (1.25) is 1,500"
    )
    assert scored(metric, run("Order 1,200 x 1.25 = 1,500.")).score == 0
