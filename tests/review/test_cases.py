import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_uaef import Case, load_dataset
from pytest_uaef.review import ReviewError
from pytest_uaef.review.appending import append_case
from tests.review.making import chat, queued

NEW = Case(id="new", input="two\nlines")
CALLS = [
    {"name": "refund", "arguments": {"id": "1e5"}, "result": "ok"},
    {"name": "mail", "error": "down"},
]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.yaml", "# mine\n- input: a  # first\n", ""),
        ("a.yaml", "\ufeff- input: ä\r\n", ""),
        ("a.yml", "  - input: a", ""),
        ("a.yaml", "---\n- input: a\n", "...\n"),
        ("a.yaml", "owners: [x, y]\ncases:\n  - input: |\n      ä\n", "version: 2\n"),
        ("a.yaml", "cases:\n- &a {input: a}\n- {<<: *a, id: b}\n\n# end\n", ""),
        ("a.yaml", "cases:\n", ""),
        ("a.yaml", "# none yet\n", ""),
        ("a.jsonl", '{"input": "a"}', ""),
        ("a.jsonl", '\ufeff{"input": "a"}\r\n', ""),
    ],
)
def test_what_is_there_keeps_its_bytes(tmp_path, name, before, after):
    path = tmp_path / name
    path.write_bytes((before + after).encode())
    path.chmod(0o600)
    append_case(path, NEW)
    text = path.read_bytes().decode()
    assert text.startswith(before)
    assert text.endswith(after)
    assert "\r" not in before or text.count("\n") == text.count("\r\n")
    assert load_dataset(path)[-1] == NEW
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [path])


def test_an_empty_list_and_a_link(tmp_path):
    (tmp_path / "real.yaml").write_text("cases: []\n")
    (tmp_path / "link.yaml").symlink_to("real.yaml")
    append_case(tmp_path / "link.yaml", NEW)
    assert load_dataset(tmp_path / "real.yaml") == [NEW]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "[{input: a}]\n", "would change how the file reads"),
        ("a.yaml", "input: a\n", "would change how the file reads"),
        ("a.yaml", "- input: |\n    a", "would change how the file reads"),
        ("a.yaml", "- {id: new, input: a}\n", "already has the case 'new'"),
        ("a.csv", "input\na\n", "only to a .yaml or .jsonl"),
    ],
)
def test_a_file_that_cannot_take_the_case_is_left_alone(tmp_path, name, text, message):
    path = tmp_path / name
    path.write_text(text)
    with pytest.raises(ReviewError, match=message):
        append_case(path, NEW)
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


@given(st.text() | st.text("a \n\r\t#:-.\"'1e\x85\u2028"), st.sampled_from(["yaml", "jsonl"]))
@example("1e5", "yaml")
@example("a\n \n...\n\n", "yaml")
def test_any_text_comes_back_as_it_was(tmp_path_factory, text, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text('  - {"input": "a"}\n' if suffix == "yaml" else "")
    cases = [Case(id=id, expected_arguments={text: text}, input=text) for id in "bc"]
    for case in cases:
        append_case(path, case)
    assert load_dataset(path)[-2:] == cases


def test_a_failure_becomes_a_case_without_its_behaviour(project, queue):
    id = queued(queue, trace=chat("Refund ann@example.com", "No, I refuse.", tool_calls=CALLS))
    assert "Nobody has reviewed" in project.uaef("review", "case", id, "c.yaml")[1]
    queue.label(id, "qa", {"overall": 0})
    assert (
        "cannot be the expectation" in project.uaef("review", "case", id, "c.yaml", "--accept")[1]
    )
    output = project.uaef("review", "case", id, "c.yaml")[1]
    assert "states no expectation" in output
    assert "placeholders ([EMAIL_1])" in output
    assert load_dataset("c.yaml") == [Case(id=id, input="Refund [EMAIL_1]")]


def test_a_conversation_keeps_its_turns_and_takes_the_stated_expectation(project, queue):
    truth = {"turns": [{"expected_output": "Hello"}, {}], "tags": ["chat"]}
    id = queued(
        queue, trace=chat("Hi", "Go away, please.", "Refund it", "No, I refuse."), truth=truth, qa=0
    )
    options = ["--case-id=refund", "--expected-output=Done", "--expected-calls=lookup, refund"]
    assert project.uaef("review", "case", id, "c.jsonl", *options) == (
        0,
        "Added the case refund to c.jsonl.\n",
    )
    (case,) = load_dataset("c.jsonl")
    assert (case.inputs, case.tags) == (["Hi", "Refund it"], ["chat"])
    assert [part.expected_output for part in (case, *case.turns)] == ["Done", "Hello", None]
    assert [call.name for call in case.expected_tool_calls] == ["lookup", "refund"]


def test_good_behaviour_can_be_accepted(project, queue):
    id = queued(queue, trace=chat("Refund it", "It is refunded.", tool_calls=CALLS), qa=1)
    project.uaef("review", "case", id, "c.yaml", "--accept")
    calls = [{"name": "refund", "arguments": {"id": "1e5"}}]
    assert load_dataset("c.yaml") == [
        Case(id=id, input="Refund it", expected_output="It is refunded.", expected_tool_calls=calls)
    ]
