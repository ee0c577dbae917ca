import pytest

from pytest_uaef.datasets import load_dataset
from pytest_uaef.errors import DatasetError
from tests.datasets.helpers import calls

FIND = [("find", {"id": 7})]


@pytest.mark.parametrize("name", ["c.json", "c.jsonl"])
def test_deepeval_goldens(load, name):
    golden = {
        "input": "Where is 7?",
        "actualOutput": "In Oslo",
        "expected_output": "Oslo",
        "context": "a|b" if name.endswith("l") else ["a", "b"],
        "retrieval_context": None,
        "tools_called": [{"name": "find", "input_parameters": {"id": 8}, "output": "Oslo"}],
        "expected_tools": [{"name": "find", "type": "FUNCTION", "inputParameters": {"id": 7}}],
        "input_token_count": 12,
        "additional_metadata": {"team": "ops"},
    }
    [case] = load(name, [golden])
    assert (case.expected_output, calls(case), case.context_documents) == ("Oslo", FIND, ["a", "b"])
    assert (case.trace.final_answer, calls(case.trace)) == ("In Oslo", [("find", {"id": 8})])
    assert (case.trace.tool_calls[0].result, case.trace.input_tokens) == ("Oslo", 12)
    assert case.metadata["team"] == "ops"


def test_what_a_golden_does_not_record_stays_unknown(load):
    unrun, answered = load("c.csv", "input,expected,actual_output,tools_called\na,x,,\nb,x,y,")
    assert unrun.trace is None
    assert (answered.trace.final_answer, answered.trace.tool_calls) == ("y", None)


def test_deepeval_conversations(load):
    turns = [
        {"role": "assistant", "content": "Welcome"},
        {"role": "user", "content": "Hi", "tools_called": None},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "Find 7"},
        {"role": "assistant", "content": "Wait", "tools_called": [{"name": "find"}]},
        {"role": "assistant", "content": "Oslo", "tools_called": [{"name": "log"}]},
    ]
    [case] = load("c.json", [{"scenario": "A lost parcel", "turns": turns}])
    assert (case.inputs, case.metadata) == (["Hi", "Find 7"], {"scenario": "A lost parcel"})
    assert [turn.final_answer for turn in case.trace.turns] == ["Hello", "Oslo"]
    assert calls(case.trace) == [("find", None), ("log", None)]


def said(text):
    return {"parts": [{"text": text}]}


def test_adk_evalsets(load):
    call = {"name": "find", "args": {"id": 7}}
    parts = [{"functionCall": call}, {"functionCall": {"name": "adk_request_confirmation"}}]
    conversation = [
        {"user_content": said("a"), "intermediate_data": {"tool_uses": [call]}},
        {
            "userContent": said("b"),
            "finalResponse": {"parts": [{"text": "hm", "thought": True}, {"text": "Oslo"}]},
            "intermediateData": {"invocationEvents": [{"content": {"parts": parts}}, {}]},
        },
        {"user_content": said("c"), "intermediate_data": {}},
        {"user_content": said("d")},
    ]
    picture = {"parts": [{"text": "What is it?"}, {"inline_data": {"data": "AA=="}}]}
    eval_cases = [
        {"evalId": "chat", "conversation": conversation, "session_input": {"user_id": "u"}},
        {"eval_id": "picture", "conversation": [{"user_content": picture}]},
        {
            "eval_id": "plan",
            "conversation_scenario": {"starting_prompt": "Hi", "conversation_plan": "Chat"},
        },
    ]
    chat, shown, plan = load("c.evalset.json", {"eval_set_id": "x", "eval_cases": eval_cases})
    assert (chat.id, chat.inputs, chat.trace) == ("chat", list("abcd"), None)
    assert [calls(turn) for turn in chat.turns] == [FIND, FIND, [], None]
    assert [turn.expected_output for turn in chat.turns] == [None, "Oslo", None, None]
    assert chat.metadata == {"session_input": {"user_id": "u"}}
    assert (shown.input, plan.input) == (picture, "Hi")


OLD_TURNS = [
    {"query": "a", "expected_tool_use": [], "reference": "A"},
    {"query": "b", "expected_tool_use": [{"tool_name": "find", "tool_input": {"id": 7}}]},
]


@pytest.mark.parametrize("content", [OLD_TURNS, [{"name": "chat", "data": OLD_TURNS}]])
def test_old_adk_files_are_conversations(load, content):
    [case] = load("c.json", content)
    assert [(t.input, t.expected_output, calls(t)) for t in case.turns] == [
        ("a", "A", []),
        ("b", None, FIND),
    ]


def test_bedrock_prompts(load):
    replies = [{"response": name.upper(), "modelIdentifier": name} for name in ("m", "n")]
    plain, brought, result, first, second = load(
        "c.jsonl",
        [
            {"prompt": "a", "referenceResponse": "A", "category": "Letters"},
            {"prompt": "b", "referenceResponse": "B", "modelResponses": replies[:1]},
            {"inputRecord": {"prompt": "c"}, "modelResponses": replies[1:]},
            {"prompt": "d", "modelResponses": replies},
        ],
    )
    assert (plain.input, plain.expected_output, plain.trace) == ("a", "A", None)
    assert plain.metadata == {"category": "Letters"}
    assert (brought.expected_output, brought.trace.final_answer) == ("B", "M")
    assert (result.input, result.trace.model, result.trace.tool_calls) == ("c", "n", None)
    assert [(c.id[-2:], c.trace.final_answer) for c in (first, second)] == [
        ("-m", "M"),
        ("-n", "N"),
    ]


def test_bedrock_rag_records(load):
    def turn(text):
        return {
            "prompt": {"content": [{"text": text}]},
            "referenceResponses": [{"content": [{"text": text.upper()}]}],
        }

    passages = {"retrievalResults": [{"content": {"text": "doc"}}]}
    output = {"output": {"text": "said", "retrievedPassages": passages}}
    records = [[{"inputRecord": turn("a")} | output], [turn("b"), turn("c") | output]]
    single, chat = load("c.jsonl", [{"conversationTurns": turns} for turns in records])
    assert (single.input, single.expected_output, single.context_documents) == ("a", "A", ["doc"])
    assert single.trace.final_answer == "said"
    # A reference answer is never passed off as the agent's reply.
    assert [turn.final_answer for turn in chat.trace.turns] == [None, "said"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"eval_id": "a", "conversation": [{}]}, r"conversation\[0\].userContent.*ADK"),
        ({"conversationTurns": [{"prompt": "a"}]}, r"conversationTurns\[0\].prompt.*Bedrock"),
    ],
)
def test_a_damaged_record_names_its_place(load, cells, message):
    with pytest.raises(DatasetError, match=f"c.jsonl, line 1: {message}"):
        load("c.jsonl", [cells])


def test_public_files(shared_data):
    def public(name):
        return load_dataset(name, base=shared_data / "public")

    goldens = public("deepeval-goldens.csv")
    assert len({case.id for case in goldens}) == 15
    assert all(c.expected_output and c.expected_tool_calls and c.trace.tool_calls for c in goldens)
    [orders] = public("adk-evalset-orders.json")
    assert [len(turn.expected_tool_calls) for turn in orders.turns] == [1, 1, 4, 1]
    [helm] = public("adk-evalset-helm.json")
    assert calls(helm) == [("helm_list_releases", {})]
    assert [bool(case.expected_output) for case in public("insurance-faqs.xlsx")] == [True] * 6
