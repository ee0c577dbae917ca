import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_uaef._util import yaml as yaml_text
from pytest_uaef._util.yaml import parse_yaml
from pytest_uaef.errors import ConfigError, UaefError


@pytest.fixture(params=[yaml_text._LOADER, yaml.SafeLoader], ids=["fastest", "pure"])
def parse(request, monkeypatch):
    monkeypatch.setattr(yaml_text, "_LOADER", request.param)
    return lambda text: parse_yaml(text, "rules.yaml", error=ConfigError)


@pytest.mark.parametrize(
    "text",
    ["0042", "no", "NO", "on", "12:30", "2024-05-20", "1_000", "0x1F", "+49", ".inf", "None"],
)
def test_text_stays_text(parse, text):
    assert parse(f"a: {text}") == {"a": text}


def test_json_values_are_typed_and_keys_are_text(parse):
    data = parse("{1: 7, true: -1.50, no: true, d: False, e: null, f: '7', g: !!str 7, h: 1e3}")
    assert json.dumps(data) == (
        '{"1": 7, "true": -1.5, "no": true, "d": false, "e": null, "f": "7", "g": "7", "h": 1000.0}'
    )


def test_an_empty_document_is_none(parse):
    assert parse("# nothing yet\n") is None


def test_aliases_and_merges_make_copies(parse):
    data = parse("a: &a {x: [1], y: 2}\nb: &b {<<: *a, y: 3}\nc: {<<: [*b, *a]}\nd: *b")
    assert data["b"] == data["c"] == data["d"] == {"x": [1], "y": 3}
    assert data["a"]["x"] is not data["b"]["x"]


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' appears twice"),
        ("a: 1\nb: c: d", "line 2: mapping values are not allowed"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: the tag .* is not read"),
        ("a: &a [*a]", r"line 1: the alias \*a has no anchor"),
        ("a: {{name}}", "a key must be text"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a: {<<: 3}", "merges only mappings"),
        ("a: \x00", "Remove that character"),
        ("[" * 100_000, "nest"),
        ("".join(f"&a{n} [" for n in range(500)), "nested more than 100 levels"),
        (BOMB, "aliases expand"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 5000}]", "aliases expand"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_the_place(parse, text, message):
    with pytest.raises(ConfigError, match=f"rules.yaml.*{message}"):
        parse(text)


JSON_DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(JSON_DATA)
def test_what_pyyaml_writes_reads_back(data):
    assert parse_yaml(yaml.safe_dump(data), "x") == data


@given(st.text("ab&*<:-[]{},!|'\" \n1", max_size=30))
def test_any_text_gives_plain_data_or_our_error(text):
    try:
        data = parse_yaml(text, "x")
    except UaefError:
        return
    assert json.loads(json.dumps(data)) == data
