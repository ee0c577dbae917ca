import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef.datasets import row
from pytest_uaef.datasets.columns import Columns
from pytest_uaef.datasets.delimited import read_delimited
from pytest_uaef.errors import DatasetError
from pytest_uaef.models import Case

CLEAN = [Case(input="Où, ici?", expected_output="0042"), Case(input="a;b", expected_output="N/A")]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffquery,answer\r\n"Où, ici?",0042\r\na;b,N/A\r\n',
        'QUERY;Answer\nOù, ici?;0042\n"a;b";N/A',
        'sep=;\nquery;answer\nOù, ici?;0042\n"a;b";N/A',
        '```csv\nquery,answer\n"Où, ici?",0042\na;b,N/A\n```',
        "query\tanswer\rOù, ici?\t0042\ra;b\tN/A",
        'Question\n"Kept by ops, weekly",\n\nquery,answer,,\n,,,\n"Où, ici?",0042,,\n\na;b,N/A,,',
        'query , answer\n"Où, ici?", 0042 \nquery , answer\na;b, "N/A"',
    ],
)
def test_files_as_people_save_them(load, text):
    assert load("c.csv", text) == CLEAN


def test_answers_stay_text(load):
    cases = load("c.csv", "query,answer\na,0042\nb,None\nc,N/A\nd,")
    assert [case.expected_output for case in cases] == ["0042", "None", "N/A", None]


@pytest.mark.parametrize("more", ["", ",retrieval_context"])
def test_a_markdown_table_is_one_document(load, more):
    table = "| a | b |\n|---|---|\n| 1 | 2 |"
    [case] = load("c.csv", f'query,context{more}\nq,"{table}"')
    assert case.context_documents == [table]


def test_a_long_cell_loads_and_leaves_the_csv_module_as_it_was(load):
    limit = csv.field_size_limit()
    [case] = load("c.csv", f"query,context\nq,{'x' * 300_000}")
    assert (len(case.context_documents[0]), csv.field_size_limit()) == (300_000, limit)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('query,tools\na,\nb,"[{""name"":"', "row 3, column 'tools': not valid JSON"),
        ('query,answer\n"a\nb",c\n,d', r"row 3 \(line 4\), column 'query': blank"),
        ("query,answer\na,one, two", "row 2, column 3: the header has only 2"),
        ('query,answer\na,"open\nb,c', "row 2: a quoted cell does not end"),
        ("query,answer,answer\na,b,c", "row 1, column 'answer': it appears twice"),
        ("query,answer,Answer\na,b,c", "row 1, column 'Answer': it repeats 'answer'"),
        ("Title\ntext;gold\na;b", r"row 2: no input among its columns \(text, gold\)"),
        ("query,expcted\na,b", "row 1, column 'expcted': unknown column"),
    ],
)
def test_a_bad_table_names_its_place(load, text, message):
    with pytest.raises(DatasetError, match=f"c.csv, {message}"):
        load("c.csv", text)


CELL = st.text("ab,;|\t\"'\n é", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL), max_size=5), st.sampled_from(",;\t|"))
def test_what_csv_writes_reads_back(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("input", "answer"), *rows])
    read = read_delimited(text.getvalue(), "x", Columns(None))
    assert [tuple(r.cells.values()) for r in read] == rows


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    edit(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_sheet_with_a_title_and_margins(load):
    rows = [[], [None, "FAQ"], [None, "Query", "Answer"], [None, "Où, ici?", "0042"], []]
    assert load("c.xlsx", workbook(Cases=[*rows, [None, "a;b", "N/A"]])) == CLEAN


def test_typed_cells_read_as_text(load):
    values = [42, 0.1 + 0.2, True, datetime.date(2024, 5, 20), datetime.time(12, 30), "#N/A", None]
    rows = [["id", "input", "answer"], *([n, "q", value] for n, value in enumerate(values))]
    cases = load("c.xlsx", workbook(Cases=rows))
    assert [case.id for case in cases] == list("0123456")
    texts = ["42", "0.3", "TRUE", "2024-05-20", "12:30", "#N/A", None]
    assert [case.expected_output for case in cases] == texts


@pytest.mark.parametrize(("sheet", "expected"), [(None, "a"), ("more", "b"), (1, "old")])
def test_choosing_a_sheet(load, sheet, expected):
    content = workbook(
        lambda book: setattr(book["Old"], "sheet_state", "hidden"),
        Notes=[["Read me first"]],
        Old=[["input"], ["old"]],
        Cases=[["input"], ["a"]],
        More=[["input"], ["b"]],
    )
    assert [case.input for case in load("c.xlsx", content, sheet=sheet)] == [expected]


def test_a_session_id_merged_over_its_turns(load):
    rows = [["session_id", "input"], ["s", "a"], [None, "b"], [None, "c"]]
    cases = load("c.xlsx", workbook(lambda book: book["S"].merge_cells("A2:A3"), S=rows))
    assert [case.inputs for case in cases] == [["a", "b"], ["c"]]


def test_a_bad_workbook_names_its_place(load):
    content = workbook(Cases=[[], ["input", "tools"], ["a", "[{"]])
    with pytest.raises(DatasetError, match="xlsx, sheet 'Cases', row 3, column 'tools'"):
        load("c.xlsx", content)
    with pytest.raises(DatasetError, match=r"no sheet 'Case'\. Did you mean 'Cases'"):
        load("c.xlsx", content, sheet="Case")
    with pytest.raises(DatasetError, match="not a readable workbook"):
        load("c.xlsx", content[:500])


def test_a_far_cell_is_refused_before_the_grid_is_made(load):
    content = workbook(lambda book: book["S"].cell(1_000_000, 16_000, "x"), S=[["input"], ["a"]])
    with pytest.raises(DatasetError, match="1,000,000 rows and 16,000 columns"):
        load("c.xlsx", content)


def test_the_size_limit_counts_the_unpacked_workbook(load, monkeypatch):
    monkeypatch.setattr(row, "MAX_BYTES", 2**20)
    content = io.BytesIO(workbook(S=[["input"], ["a"]]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2**21)
    with pytest.raises(DatasetError, match="more than 1 MiB"):
        load("c.xlsx", content.getvalue())
