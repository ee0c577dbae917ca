"""`--uaef-by` and `--by`."""

import pytest

from tests.project import assert_clear_error

both_ways = pytest.mark.parametrize("extra", [[], ["-n2"]], ids=["serial", "xdist"])

SUITE = """
CASES = [
    Case(id=f"c{n}", input="Same", expected_output="yes", tags=["hard"] * (n > 5), metadata={"language": "en" if n < 5 else "de"})
    for n in range(10)
]

@pytest.mark.uaef_dataset(CASES)
@pytest.mark.parametrize("model", ["small", "large"])
@pytest.mark.uaef("exact_match")
def test_it(uaef, uaef_case, model):
    open("called", "w").close()
    uaef.evaluate("yes" if int(uaef_case.id[1]) < {"small": 4, "large": 9}[model] else "no")
"""
BY_MODEL = [
    "by model small large",
    "cases 10 10",
    "exact_match 0.400 0.900",
    "95% interval -0.01..+0.84",
    "cost per trial unknown unknown",
]


def table(text, rows=5):
    lines = [" ".join(line.split()) for line in text.splitlines()]
    start = next(at for at, line in enumerate(lines) if line.startswith("by "))
    return lines[start : start + rows]


@both_ways
def test_a_parameter_is_paired_on_the_case_against_its_first_value(project, extra):
    project.test(SUITE)
    result = project.run(*extra, "--uaef-by=model", "--uaef-report=r.md")
    assert result.ret == 0
    assert table(result.text) == BY_MODEL
    assert "the difference from small, paired on 10 cases" in result.text
    assert "blend" not in result.text
    markdown = (project.path / "r.md").read_text()
    assert "| By `model` | `small` | `large` |\n|---|--:|--:|\n" in markdown
    assert "| `exact_match` | 0.400 | 0.900 (-0.01..+0.84) |" in markdown
    assert table(project.uaef("show")[1]) == BY_MODEL


@both_ways
def test_without_the_flag_the_variants_are_named(project, extra):
    project.test(SUITE)
    result = project.run(*extra, "--uaef-report=r.md")
    for text in (result.text, (project.path / "r.md").read_text()):
        assert "the means blend model (small, large); --uaef-by=model" in text
    assert table(project.uaef("show", "--by=model")[1]) == BY_MODEL
    assert "blend" not in project.run("-k", "small").text


@both_ways
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("language", ["by language en de", "cases 5 5", "exact_match 0.900 0.400"]),
        ("tag", ["by tag hard (no tag)", "cases 4 6", "exact_match 0.375 0.833"]),
    ],
)
def test_columns_and_tags_are_unpaired(project, name, rows, extra):
    project.test(SUITE)
    text = project.run(*extra, f"--uaef-by={name}").text
    assert table(text, 3) == rows
    assert ", unpaired" in text
    assert "the means blend model" in text
    project.run()
    assert table(project.uaef("show", f"--by={name}")[1]) == table(text)


def test_shards_are_grouped_when_they_are_merged(project):
    project.test(SUITE)
    for number in (1, 2, 3):
        project.run(f"--uaef-shard={number}/3", f"--uaef-run=s{number}")
    status, text = project.uaef("merge", "s1", "s2", "s3", "--by=modle", "--run=all")
    assert status != 0
    assert "Did you mean 'model'?" in text
    assert table(project.uaef("merge", "s1", "s2", "s3", "--by=model", "--run=all")[1]) == BY_MODEL
    assert table(project.uaef("show", "all")[1]) == BY_MODEL
    assert table(project.uaef("merge", "s1", "s2", "s3", "--by=language")[1], 2) == [
        "by language en de",
        "cases 5 5",
    ]


@both_ways
def test_an_unknown_name_is_refused_before_any_test_runs(project, extra):
    project.test(SUITE)
    assert_clear_error(
        project.run(*extra, "--uaef-by=langauge"), "--uaef-by=langauge", "Did you mean 'language'?"
    )
    assert not (project.path / "called").exists()


def test_a_name_may_belong_to_tests_that_are_left_out(project):
    project.test(SUITE)
    project.test(
        'def test_other(uaef): uaef.evaluate("a", {"expected_output": "a"})', "test_other.py"
    )
    assert "left out: 1 case with no model" in project.run("--uaef-by=model").text
    project.write("uaef_config.yaml", "by: model")
    for chosen in (["--uaef-by=model", "-k", "other"], ["test_other.py"]):
        result = project.run(*chosen)
        assert result.ret == 0
        assert "by=model: no case of this run has such a value" in result.text


def test_without_a_dataset_the_other_parameters_are_the_case(project):
    project.test("""
        @pytest.mark.parametrize("question", range(6))
        @pytest.mark.parametrize(("model", "size"), [("b", 1), ("a", 4)])
        def test_it(uaef, question, model, size):
            uaef.evaluate(str(question < size), {"expected_output": "True"}, metrics="exact_match")
    """)
    assert "blend" not in project.run().text
    text = project.uaef("show", "--by=model")[1]
    assert table(text, 3) == ["by model b a", "cases 6 6", "exact_match 0.167 0.667"]
    assert "paired on 6 cases" in text


def test_a_value_is_stored_as_the_id_shows_it(project):
    project.test("""
        @pytest.fixture(params=[object()], ids=["fast"])
        def engine(): pass

        @pytest.mark.uaef_dataset([Case(id="c", expected_output="a")])
        @pytest.mark.uaef_repeat(2)
        @pytest.mark.parametrize("prompt", ["A long prompt"], ids=["v1"])
        @pytest.mark.parametrize("town,heat", [("Tromsø-2", 0.5)])
        @pytest.mark.parametrize("host,word", [pytest.param("h", "hidden-word", id="prod")])
        def test_it(uaef, engine, prompt, town, heat, host, word):
            uaef.evaluate("a")
    """)
    assert project.run().ret == 0
    shown = {
        "engine": "fast",
        "prompt": "v1",
        "town": "Tromsø-2",
        "heat": "0.5",
        "host": "prod",
        "word": "prod",
    }
    assert [trial.variant for trial in project.stored().trials] == [shown, shown]
    assert "hidden-word" not in project.files()


def test_parameters_that_a_hook_sets_together(project):
    project.test("""
        def pytest_generate_tests(metafunc):
            metafunc.parametrize("model,client", [("a", object())])

        @pytest.mark.uaef_dataset([Case(id="c", expected_output="a")])
        def test_it(uaef, model, client):
            uaef.evaluate("a")
    """)
    assert project.run().ret == 0
    assert project.stored().trials[0].variant == {"model": "a", "client": "a-client0"}


@both_ways
@pytest.mark.parametrize("name", ["user", "password"])
def test_personal_values_are_redacted_and_stay_apart(project, name, extra):
    project.test("""
        CASES = [Case(id=f"c{n}", expected_output="a", metadata={"password": f"walnut{n}tree"}) for n in (1, 2)]

        @pytest.mark.uaef_dataset(CASES)
        @pytest.mark.parametrize("user", ["ann@corp-mail.com", "bob@corp-mail.com"])
        def test_it(uaef, user):
            uaef.evaluate("a")
    """)
    text = project.run(*extra, f"--uaef-by={name}").text
    assert table(text, 2) == [
        f"by {name} REDACTED~1 REDACTED~2",
        "cases 2 2" if name == "user" else "cases 1 1",
    ]
    assert "corp-mail" not in project.files()
    assert "walnut" not in project.files()


def test_a_value_that_only_the_trace_labels_is_redacted(project):
    project.test("""
        @pytest.mark.parametrize("word", ["walnut1tree", "walnut2tree"])
        def test_it(uaef, word):
            uaef.evaluate(AgentTrace(tool_calls=[ToolCall(name="login", arguments={"password": word})]))
    """)
    assert (
        "values that read alike once redacted share a column" in project.run("--uaef-by=word").text
    )
    assert "walnut" not in project.files()


def test_score_pairs_the_rows_that_ask_the_same(project):
    rows = [
        {
            "id": f"{model}{n}",
            "input": f"Q{n}",
            "expected_output": "yes",
            "model": model,
            "actual_output": "yes" if n < right else "no",
        }
        for model, right in (("small", 4), ("large", 9))
        for n in range(10)
    ]
    project.write("cases.json", rows)
    command = "score", "--dataset=cases.json", "-m", "exact_match"
    status, text = project.uaef(*command, "--by=model")
    assert (status, table(text)) == (0, BY_MODEL)
    status, text = project.uaef(*command, "--by=tag")
    assert status != 0
    assert "--by=tag: no case has a tag. Choose from: model." in text
