"""How `simulated_user` and `expected_state` are loaded, and count in a case's identity."""

import json

import pytest

from pytest_uaef import Case, SimulatedUser, load_dataset
from pytest_uaef.errors import DatasetError
from pytest_uaef.models import digest


@pytest.fixture
def load(tmp_path):
    def load(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return load_dataset(tmp_path / name)

    return load


def test_yaml_keeps_facts_as_written_and_state_as_data(load):
    [case] = load(
        "c.yaml",
        "- input: Hi\n  expected_state: {paid: true, total: 7}\n"
        "  simulated_user: {goal: Pay, facts: {code: 007, country: NO}, max_turns: 4}",
    )
    facts = {"code": "007", "country": "NO"}
    assert case.simulated_user == SimulatedUser(goal="Pay", facts=facts, max_turns=4)
    assert case.expected_state == {"paid": True, "total": 7}


def test_a_sessions_last_row_states_them_for_the_whole(load):
    text = 'session_id,input,simulated_user,expected_state\ns,a,,\ns,b,Pay,"{""paid"": true}"'
    [case] = load("c.csv", text)
    assert (case.inputs, case.simulated_user.goal) == (["a", "b"], "Pay")
    assert case.ground_truth.expected_state == {"paid": True}


TURNS = [{"input": "a", "expected_output": "A"}, {"input": "b"}]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"turns": TURNS, "simulated_user": "Pay"}], "turn 1 has expected_output, but with a sim"),
        ([t | {"session_id": "s", "expected_state": {"a": 1}} for t in TURNS], "only the whole"),
        ([{"turns": ["a", "b"], "simulated_user": {"goal": "x", "max_turns": 2}}], "max_turns"),
        ([{"input": "a", "simulated_user": {"goal": "x", "fact": 1}}], "fact: unknown field"),
        ([{"input": "a", "simulated_user": {"persona": "x"}}], "goal"),
        ([{"input": "a", "expected_state": {}}], "expected_state"),
        ([{"input": "a", "expected_stat": {"a": 1}}], "Did you mean 'expected_state'"),
        ([{"input": "a", "simulated_usr": "x"}], "Did you mean 'simulated_user'"),
    ],
)
def test_refused(rows, words):
    with pytest.raises(DatasetError, match=words):
        load_dataset(rows)


def test_columns_that_only_look_alike_stay_metadata():
    row = {"expected_status": 200, "expected_date": "May", "expected_steps": 2}
    assert load_dataset([{"input": "a", **row}])[0].metadata == row


def test_they_count_in_digests_and_ids_only_when_set():
    assert Case(input="a", expected_output="b").ground_truth.digest == digest(
        {"expected_output": "b"}
    )
    more = [{}, {"simulated_user": "x"}, {"simulated_user": "y"}, {"expected_state": {"a": 1}}]
    cases = load_dataset([{"input": "a", **each} for each in more])
    assert len({c.id for c in cases}) == len({c.ground_truth.digest for c in cases}) == 4


def test_adk_scenarios(load):
    behavior = {"name": "n", "description": "Curt.", "behavior_instructions": ["No thanks."]}
    persona = {"id": "p", "description": "In a hurry.", "behaviors": [behavior]}
    scenarios = [
        {"starting_prompt": "Hi", "conversation_plan": "Roll a die.", "user_persona": persona},
        {"startingPrompt": "Yo", "conversationPlan": "Book.", "userPersona": "NOVICE"},
    ]
    eval_cases = [{"eval_id": f"e{n}", "conversation_scenario": s} for n, s in enumerate(scenarios)]
    for content in ({"scenarios": scenarios}, {"eval_set_id": "x", "eval_cases": eval_cases}):
        first, second = load("c.json", content)
        text = "In a hurry.\nCurt.\n- No thanks."
        assert first.simulated_user == SimulatedUser(goal="Roll a die.", persona=text, max_turns=20)
        assert (first.input, second.input, second.simulated_user.goal) == ("Hi", "Yo", "Book.")
        assert "only when asked" in second.simulated_user.persona
