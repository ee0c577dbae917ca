import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_uaef import compare_runs
from pytest_uaef.comparison.compare import compare
from pytest_uaef.errors import StoreError
from pytest_uaef.models import RedactedRun
from pytest_uaef.report.case_view import highlighted
from pytest_uaef.report.files import STEP_SUMMARY_BYTES
from pytest_uaef.report.summary import summary
from pytest_uaef.settings import Settings
from pytest_uaef.store import open_store
from tests.builders import joined, reading, run_of
from tests.project import assert_clear_error
from tests.report.runs import HOSTILE, shop, unpacked

NAMES = ["r.html", "r.md", "r.csv"]


def rows(path, **options):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **options))


@pytest.fixture
def stored(project):
    """run-2 was gated with run-1, and failed."""
    store = open_store(Settings(root=project.path))
    before, after = shop(), shop(broken=3)
    after.baseline_id = before.id
    store.save(before)
    store.save(after)
    return project


def test_pytest_and_the_command_write_the_same_bytes_whatever_runs_follow(project):
    project.scripted([1] * 10)
    project.run()
    project.rescore([0.9] * 8 + [1] * 2)
    flags = [f"--uaef-report={name}" for name in NAMES]
    result = project.run("--uaef-baseline=run-1", "--uaef-threshold=12", *flags)
    assert result.ret == 0
    assert "wrote r.html; wrote r.md; wrote r.csv" in result.text
    project.run()
    assert project.uaef("report", "run-2", "-o", *(f"again/{name}" for name in NAMES))[0] == 0
    for name in NAMES:
        assert (project.path / name).read_bytes() == (project.path / "again" / name).read_bytes()
    assert (project.path / "r.md").read_text().startswith("### Passed: `run-2 against run-1")
    project.uaef("report", "run-2", "--threshold=5", "-o", "r.md")
    assert (project.path / "r.md").read_text().startswith("### Failed")


def test_a_failed_gate_stays_failed_when_its_baseline_is_gone(project):
    run = run_of([1])
    run.baseline_id, run.passed = "gone", False
    open_store(Settings(root=project.path)).save(run)
    status, output = project.uaef("report", "-o", "r.md")
    assert (status, "not compared" in output) == (0, True)
    text = (project.path / "r.md").read_text()
    assert text.startswith("### Failed")
    assert "its baseline cannot be read" in text


def test_a_bad_name_is_refused_before_anything_is_written(stored):
    status, output = stored.uaef("report", "-o", "r.md", "r.pdf")
    assert (status, ".html, .md, .csv or .json" in output) == (2, True)
    assert not (stored.path / "r.md").exists()
    assert_clear_error(stored.run("--uaef-report=r.pdf"), "r.pdf: a report is a file")


def test_the_step_summary_is_added_to_within_its_limit(written, tmp_path, monkeypatch):
    path, runs = tmp_path / "step_summary_1", (shop(), shop(broken=3))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    whole = written("r.md", *runs).read_text()
    path.write_text("earlier")
    assert written(path.name, *runs).read_text() == f"earlier\n\n{whole}"
    path.write_text("x" * (STEP_SUMMARY_BYTES - len(whole) // 2))
    assert "**Leading cause:**" in written(path.name, *runs).read_text()
    assert path.stat().st_size <= STEP_SUMMARY_BYTES
    path.write_text("x" * STEP_SUMMARY_BYTES)
    with pytest.raises(StoreError, match="limit of 1 MiB"):
        written(path.name, *runs)


def test_the_csv_has_a_row_for_each_trial_beside_the_baselines_mean(written):
    before, after = run_of({"a": [1, 0.5]}), run_of({"a": [0, 0.25], "b": 1})
    header, *body = rows(written("r.csv", before, after))
    wanted = [header.index(name) for name in ("case_id", "repeat", "quality", "baseline_quality")]
    assert [[row[at] for at in wanted] for row in body] == [
        ["a", "0", "0.0", "0.75"],
        ["a", "1", "0.25", "0.75"],
        ["b", "0", "1.0", ""],
    ]


@pytest.fixture(scope="module")
def hostile():
    runs = [shop(text=HOSTILE, broken=n, name="a|b` <i>") for n in (0, 3)]
    for run in runs:
        run.failures.append(HOSTILE)
    return runs


@pytest.mark.parametrize("delimiter", ",;")
def test_the_csv_holds_no_formula(written, hostile, delimiter):
    table = rows(written("r.csv", *hostile), delimiter=delimiter)
    cells = [cell for row in table for cell in row]
    assert len(table) == 11
    assert any("SUM(1)" in cell for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("sides", [1, 2])
def test_markdown_keeps_foreign_text_in_code(written, hostile, sides):
    tokens = (
        MarkdownIt("commonmark")
        .enable("table")
        .parse(written("r.md", *hostile[-sides:]).read_text())
    )
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    prose = "".join(each.content for each in inline if each.type == "text")
    assert not set(prose) & set("@#<>[]|`\x1b")
    assert any("@team" in each.content for each in inline)
    kinds = [token.type for token in tokens]
    assert (kinds.count("heading_open"), kinds.count("html_block")) == (1, 0)
    assert kinds.count("th_open") == kinds.count("td_open") == (2, 6)[sides - 1]


def test_the_terminal_gets_no_escape_codes(hostile):
    lines = summary(hostile[1], compare_runs(*hostile), width=400)
    assert any("no longer calls refund=1" in line.text for line in lines)
    assert all(line.text.isprintable() for line in lines)


def test_markdown_fits_a_comment_however_large_the_run(written):
    metrics = [reading(f"metric_{n}") for n in range(100)]
    runs = [run_of([{m.name: score for m in metrics}] * 3, metrics=metrics) for score in (1, 0)]
    runs[1].failures = [f"{n} {'x' * 9000}" for n in range(20)]
    assert len(written("r.md", *runs).read_text()) < 20_000


@pytest.mark.parametrize("kept_in_a_store", [False, True])
def test_personal_data_reaches_no_report_unasked(written, tmp_path, kept_in_a_store):
    email = "ana.lima@example.org"
    runs = [shop(text=f" {email} ", broken=n, keep_pii=kept_in_a_store) for n in (0, 3)]
    if kept_in_a_store:
        store = open_store(Settings(root=tmp_path, keep_pii=True))
        runs = [(store.save(run), store.load(run.id))[1] for run in runs]
    comparison = compare(*runs, Settings())
    assert isinstance(comparison.current, RedactedRun)
    assert not any(isinstance(run, RedactedRun) for run in runs)
    assert email not in str(summary(comparison.current, comparison, width=400))
    for name in NAMES:
        text = unpacked(written(name, *runs))
        assert "no longer calls" in text
        assert email not in text
        assert email in unpacked(written(name, *runs, keep_pii=True))


def test_damaged_traces_leave_the_scores_and_say_why(stored):
    (stored.path / ".uaef/runs/run-2/results.jsonl").write_text("{torn\n")
    assert stored.uaef("report", "-o", *NAMES)[0] == 0
    for name in NAMES[:2]:
        text = unpacked(stored.path / name)
        assert "-30.0%" in text
        assert "some traces cannot be read" in text
    assert "The transcript cannot be read" in unpacked(stored.path / "r.html")
    assert len(rows(stored.path / "r.csv")) == 11


def test_encrypted_traces_are_shown_only_with_their_key(project, monkeypatch):
    key = "A" * 43 + "="
    open_store(Settings(root=project.path, encryption={"key": key})).save(shop(broken=3))
    assert project.uaef("report", "-o", "r.html")[0] == 0
    text = unpacked(project.path / "r.html")
    assert ("0.700" in text, "cannot be read" in text, "Refund order" in text) == (
        True,
        True,
        False,
    )
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", key)
    project.uaef("report", "-o", "r.html")
    assert "Refund order" in unpacked(project.path / "r.html")


def test_runs_that_hold_only_averages(stored):
    stored.write("means.json", json.dumps({"average_scores": {"tool_trajectory": 0.9}}))
    for references in (["run-2", "--baseline=means.json"], ["means.json"]):
        assert stored.uaef("report", *references, "-o", *NAMES)[0] == 0
        assert "0.900" in (stored.path / "r.html").read_text()
        assert "0.900" in (stored.path / "r.md").read_text()


def test_transcripts_past_the_limit_are_left_out_and_the_page_says_so(written, monkeypatch):
    monkeypatch.setattr("pytest_uaef.report.html._BLOCK_CHARACTERS", 1)
    monkeypatch.setattr("pytest_uaef.report.html.PACKED_BYTES", 1)
    text = unpacked(written("r.html", shop(broken=1)))
    assert "the last 9 cases of the list have their scores but no transcript" in text
    assert ("Refund order 0" in text, "Refund order 1" in text) == (True, False)


@given(st.text("ab \nß.İ", max_size=30), st.lists(st.text("aAb .s", min_size=1, max_size=6)))
def test_highlighting_never_changes_the_text(text, passages):
    parts = highlighted(text, passages)
    assert "".join(parts) == text
    assert len(parts) > 1 or not any(passage in text for passage in passages)


def test_every_outcome_and_every_kind_of_unpaired_case_is_listed(project):
    source = """
        from tests.builders import reading
        @pytest.mark.parametrize("case", {cases})
        @pytest.mark.uaef(reading("quality"), quality=1, pass_rate=0.1)
        @pytest.mark.uaef_repeat(2)
        def test_it(uaef, case):
            if case == "raises":
                raise RuntimeError("the model is down")
            for _ in range(2):
                uaef.evaluate(AgentTrace(metadata={{"quality": float(case != {low!r})}}))
            if case == "known":
                pytest.xfail()
    """
    project.test(source.format(cases=["a", "b", "gone", "raises"], low=""))
    project.run()
    project.test(source.format(cases=["a", "b", "added", "raises", "known"], low="b"))
    project.run("--uaef-baseline=run-1", *(f"--uaef-report={name}" for name in NAMES))
    page = unpacked(project.path / "r.html")
    listed = json.loads(page.partition('id="rows">')[2].partition("</script>")[0])
    assert {row[0]: row[1] for row in listed} == {
        "test_it[b]": ["fell", "missed"],
        "test_it[raises]": ["error"],
        "test_it[a]": ["passed"],
        "test_it[added]": ["passed", "new"],
        "test_it[known]": ["xfail"],
    }
    assert "Only in the baseline: 1 case" in page
    assert "ends in the error RuntimeError: the model is down" in page


def test_a_shard_alone_does_not_pass(written):
    run = shop().model_copy(update={"shard": "1/2", "status": "partial"})
    assert written("r.md", run).read_text().startswith("### No verdict")


def test_an_error_comes_before_the_falls_and_a_cause_is_told_once(written):
    before, after = shop(), shop(broken=5)
    after.trials[-1].outcome, after.trials[-1].error = "error", "it timed out"
    lines = written("r.md", before, after).read_text().splitlines()
    assert lines[4] == "- `1 of 10 trials ended in an error, first c9: it timed out`"
    advice = [line.partition(". ")[2].partition(".")[0] for line in lines if line[:2] == "1."]
    assert advice == ["No longer calls `refund`", "Ends in the error `it timed out`"]
    assert 'id="rows">[["c9", ["error"]' in written("r.html", before, after).read_text()


def test_a_regression_of_the_run_is_not_listed_again_for_its_test(written):
    runs = [
        joined(run_of([score] * 6, test="f::a"), run_of([{"other": 1}], test="f::b"))
        for score in (1, 0.2)
    ]
    assert [row.metric_name for row in compare_runs(*runs).regressions].count("quality") == 2
    table = written("r.html", *runs).read_text().partition('id="regressions"')[2]
    assert table.partition("</table>")[0].count("quality") == 1


def test_the_safety_page_tells_repeats_apart(written):
    safe = reading("safe", dimension="responsible_ai")
    run = run_of(
        {"a": [{"safe": 1}, {"safe": 0.5}]},
        metrics=[safe, reading("unscored", dimension="responsible_ai")],
    )
    page = written("r.html", run).read_text()
    assert "<small>trial 2</small>" in page
    assert "No case was scored for unscored." in page
