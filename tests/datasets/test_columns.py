from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.datasets import load_dataset
from pytest_uaef.datasets.columns import ALIASES
from pytest_uaef.errors import DatasetError
from tests.datasets.helpers import calls


def one(cells, **options):
    [case] = load_dataset([{"input": "hi"} | cells], **options)
    return case


@pytest.mark.parametrize("asked", ["question", "Query", "INPUT"])
@pytest.mark.parametrize("answer", ["answer", "Expected Answer", "expectedOutput", "expected"])
def test_uaef_names(load, asked, answer):
    [case] = load("c.csv", f"{asked},{answer},Context,Tools,owner\nq,a,doc,lookup,ops")
    assert (case.input, case.expected_output, case.context_documents) == ("q", "a", ["doc"])
    assert (calls(case), case.metadata) == ([("lookup", None)], {"owner": "ops"})


def test_the_earlier_alias_wins_and_the_other_is_kept():
    case = one({"question": "q", "answer": "said", "expected_output": "right"})
    assert (case.input, case.expected_output) == ("q", "right")
    assert case.metadata == {"input": "hi", "answer": "said"}


@pytest.mark.parametrize(
    ("column", "meant"),
    [
        ("expected_tool_call", "expected_tool_calls"),
        ("expcted_output", "expected_output"),
        ("Expected Ouptut", "expected_output"),
        ("anwser", "expected_output"),
        ("contxt", "context_documents"),
        ("tag", "tags"),
    ],
)
def test_a_near_miss_is_an_error_unless_kept_on_purpose(column, meant):
    with pytest.raises(DatasetError, match=f"row 1, column '{column}'.*Did you mean '{meant}'"):
        one({column: "x"})
    assert one({column: "x"}, columns={"metadata": column}).metadata == {column: "x"}


@pytest.mark.parametrize(
    ("column", "value", "meant"),
    [
        ("stubs", {"refund": {"result": "ok"}}, "tool_stubs"),
        ("Tool mocks", '{"refund": [{"error": "down"}]}', "tool_stubs"),
        ("user", {"goal": "A refund.", "facts": "A7"}, "simulated_user"),
        ("user_simulator", "Get a refund.", "simulated_user"),
        ("final_state", {"a": 1}, "expected_state"),
        ("End state", '{"a": 1}', "expected_state"),
    ],
)
def test_a_near_name_with_the_fields_shape_is_an_error_in_any_row(column, value, meant):
    with pytest.raises(DatasetError, match=f"row 2, column '{column}'.*Did you mean '{meant}'"):
        load_dataset([{"input": "a", column: None}, {"input": "b", column: value}])
    assert one({column: value}, columns={"metadata": column}).metadata == {column: value}


def test_a_near_name_with_another_shape_is_metadata():
    cells = {"stubs": "none", "mocked": True, "user": {"name": "Ann"}, "final_state": "closed"}
    cells |= {"initial_state": {"a": 1}, "scenario": "refund", "user_note": "[urgent", "sim": 3}
    assert one(cells).metadata == cells


def test_ordinary_columns_are_metadata():
    names = "trace_id question_id answered content race expected_intent expected_cost text type"
    cells = dict.fromkeys(names.split(), "x")
    assert one(cells).metadata == cells


@pytest.mark.parametrize(
    "columns",
    [
        {"input": "Utterance", "expected_output": "Gold"},
        {"Utterance": "input", "Gold": "expected_output"},
        {"query": "utterance", "gold": "answer"},
    ],
)
def test_a_column_map_reads_in_both_directions(load, columns):
    [case] = load("c.csv", "Utterance,Gold,answer\nq,a,old", columns=columns)
    assert (case.input, case.expected_output, case.metadata) == ("q", "a", {"answer": "old"})


def test_a_map_of_two_known_names_goes_from_field_to_column():
    case = one({"context": "a"}, columns={"expected_output": "context"})
    assert (case.expected_output, case.context_documents) == ("a", None)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"expected_output": "gld"}, "'gld', which no row has. Did you mean 'gold'"),
        ({"expected_outpt": "gold"}, "is no field. Did you mean 'expected_output'"),
        (["gold"], "must map fields to columns"),
    ],
)
def test_a_wrong_column_map(columns, message):
    with pytest.raises(DatasetError, match=message):
        one({"gold": "a"}, columns=columns)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (" ", None),
        ("None", []),
        ("[]", []),
        ("No tools.", []),
        ("lookup, refund", [("lookup", None), ("refund", None)]),
        ("web.search;mcp__a-b -> c", [("web.search", None), ("mcp__a-b", None), ("c", None)]),
        ('["a", {"tool_name": "b", "parameters": {}}]', [("a", None), ("b", {})]),
        ("[{'name': 'a', 'args': {'ok': True}}]", [("a", {"ok": True})]),
        (
            {"type": "function", "function": {"name": "a", "arguments": '{"n": 1}'}},
            [("a", {"n": 1})],
        ),
    ],
)
def test_a_calls_cell(cell, expected):
    assert calls(one({"tools": cell})) == expected


def test_matchers_in_a_listed_row_survive():
    case = one({"tools": [{"name": "a", "arguments": {"id": ANY}}]})
    assert case.expected_tool_calls[0].arguments["id"] is ANY


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ('[{"name":', "not valid JSON"),
        ("lookup(id=7)", "neither JSON nor tool names"),
        ("N/A", "neither JSON nor tool names"),
        (",", "names no tool"),
        ([{"name": "a", "argumnts": {}}], "Did you mean 'arguments'"),
        ([{"name": "a", "arguments": "id=7"}], "no JSON object"),
        ([{"name": "a", "args": {}, "input": {}}], "arguments twice"),
        (["a", {"arguments": {}}], "call 2: name"),
        ([{"name": "a", "parameters": {"type": "object", "properties": {}}}], "schema"),
    ],
)
def test_a_bad_calls_cell(cell, message):
    with pytest.raises(DatasetError, match=f"row 1, column 'tools': .*{message}"):
        one({"tools": cell})


@pytest.mark.parametrize(
    ("cell", "documents"),
    [("a|b, c", ["a|b, c"]), ('["a", "b"]', ["a", "b"]), ("[1] A source", ["[1] A source"])],
)
def test_a_context_cell(cell, documents):
    assert one({"context": cell}).context_documents == documents


def test_an_empty_message_is_an_input():
    assert one({"input": ""}).input == ""


NAMES = st.sampled_from([*ALIASES, "role", "content", "name", "function", "data", "inputRecord"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text("a1[]{}\"', ", max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(NAMES, VALUES, max_size=3))
def test_any_row_gives_a_case_or_names_itself(cells):
    try:
        outcome = one(cells).id and "row 1"
    except DatasetError as error:
        outcome = str(error)
    assert "row 1" in outcome


def test_a_conversation_column_is_no_misspelt_session_id():
    [case] = load_dataset([{"input": "Hi", "conversation": "support"}])
    assert case.metadata == {"conversation": "support"}
