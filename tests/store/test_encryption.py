import json
import sys
from base64 import b64encode

import pytest

from pytest_uaef import UaefError, batch_evaluate, load_run
from pytest_uaef.judge.cache import DiskCache
from pytest_uaef.settings import Settings, load_settings
from pytest_uaef.store import open_store
from tests.project import assert_clear_error
from tests.store.runs import QUALITY, saved, scores_of, trace

KEY, OTHER = (b64encode(bytes([n]) * 32).decode() for n in (1, 2))

SUITE = """
    def said(case):
        system = {"role": "system", "content": "the marmalade prompt"}
        return {"messages": [system, {"role": "assistant", "content": f"marmalade {case}"}]}

    CASES = [Case(id=n, trace=said(n), expected_output=f"marmalade {n}") for n in "ab"]

    @pytest.mark.uaef_dataset(CASES)
    @pytest.mark.uaef("exact_match")
    def test_it(uaef, uaef_trace):
        uaef.evaluate(uaef_trace)
"""


@pytest.fixture
def keyed(monkeypatch):
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)


def test_no_trace_is_written_as_plain_text(keyed, store, project, written):
    project.test(SUITE)
    assert project.run("--uaef-set-baseline", "--uaef-report=report.json").ret == 0
    assert project.run("--uaef-replay=baseline", "--uaef-baseline=baseline").ret == 0
    project.test("def test_it(uaef): raise ValueError('marmalade')", "test_error.py")
    assert project.run().ret == 1
    batch_evaluate([trace(1, "marmalade")], metrics=[QUALITY], persist=True)
    store.write_document("review/item", "marmalade")
    assert ("exact_match" in written(), "marmalade" in written()) == (True, False)
    assert KEY not in written() + repr(store.settings) + repr(store.settings.model_dump())
    for ref in ("baseline", "report.json", "default"):
        assert "marmalade" in store.load(ref).results[0].trace.final_answer
    assert store.read_document("review/item") == "marmalade"


def test_a_run_in_progress_is_encrypted_too(keyed, aws, project):
    project.test(
        SUITE
        + """
    def test_meanwhile(request):
        spool = "".join(p.read_text() for p in request.config.rootpath.glob(".uaef/runs/*/*"))
        assert spool.count("uaef_encrypted") == 2 and "marma" + "lade" not in spool
    """
    )
    project.run().assert_outcomes(passed=3)


@pytest.mark.parametrize(("key", "words"), [(None, "no key is given"), (OTHER, "the given key is")])
def test_scores_need_no_key_but_traces_do(keyed, project, monkeypatch, written, key, words):
    project.test(SUITE)
    project.run()
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", key) if key else monkeypatch.delenv(
        "UAEF_ENCRYPTION_KEY"
    )
    for command in (
        ["compare", "run-1"],
        ["baseline", "run-1"],
        ["export", "run-1", "report.json"],
    ):
        assert project.uaef(*command)[0] == 0
    assert "marmalade" not in written()
    status, output = project.uaef("show", "run-1", "a")
    assert (status, words in output, "UAEF_ENCRYPTION_KEY" in output) == (2, True, True)
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)
    assert "marmalade a" in project.uaef("show", "report.json", "a")[1]


def test_a_plain_run_is_encrypted_as_it_is_copied(project, monkeypatch):
    project.test(SUITE)
    project.run()
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)
    assert "marmalade" not in project.uaef("export", "run-1")[1]


@pytest.mark.parametrize("content", [b"\x01" * 32, f"\ufeff{KEY}\r\n".encode()])
def test_a_key_file(project, monkeypatch, content):
    (project.path / "key").write_bytes(content)
    saved(open_store(load_settings({"encryption": {"key_path": "key"}})), 1)
    assert "final_answer" not in project.files()
    monkeypatch.setenv("UAEF_ENCRYPTION_KEY", KEY)
    assert scores_of(load_run("run-1")) == [1]


def test_kms_is_asked_once_each_way(cloud, project, monkeypatch):
    monkeypatch.setenv("UAEF_STORE", ".uaef")
    key = cloud.client("kms").create_key()["KeyMetadata"]["KeyId"]
    cloud.requests.clear()
    saved(open_store(load_settings({"encryption": {"kms_key_id": key}})), 1, 0, 1)
    assert "final_answer" not in project.files()
    cloud.fault = lambda request: "AccessDeniedException"
    with pytest.raises(UaefError, match=r"KMS cannot open it.*kms:Decrypt"):
        scores_of(load_run("run-1"))
    cloud.heal()
    assert scores_of(load_run("run-1")) == [1, 0, 1]
    assert [request.action for request in cloud.requests] == ["GenerateDataKey", *["Decrypt"] * 2]


@pytest.mark.parametrize("data", ["AAAA" * 20, "A", 7])
def test_an_altered_trace_is_refused(keyed, project, data):
    saved(open_store(load_settings()), 1)
    path = project.path / ".uaef/runs/run-1/results.jsonl"
    envelope = json.loads(path.read_text())["uaef_encrypted"]
    path.write_text(json.dumps({"uaef_encrypted": envelope | {"data": data}}))
    with pytest.raises(UaefError, match="result 1: the encrypted text was altered"):
        scores_of(load_run("run-1"))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("ENABLED", "true", "its key is missing"),
        ("KEY", "", "missing or empty"),
        ("KEY", "hunter2", "32 bytes in base64"),
        ("KEY_PATH", "absent", "the key cannot be read"),
        ("KEY_SOURCE", "kms", "Set UAEF_ENCRYPTION_KMS_KEY_ID"),
        ("KEY_SOURCE", "generated", "'env', 'file' or 'kms'"),
        ("KMS_KEY_ID", "alias/absent", "NotFound"),
    ],
)
def test_a_bad_key_stops_the_tests(cloud, project, monkeypatch, name, value, words):
    monkeypatch.setenv(f"UAEF_ENCRYPTION_{name}", value)
    project.test(SUITE)
    result = project.run()
    assert_clear_error(result, words)
    assert ("hunter2" in result.text, project.files()) == (False, "")


def test_the_missing_library_is_named(keyed, project, monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.ciphers.aead", None)
    project.test(SUITE)
    assert_clear_error(project.run(), "pip install cryptography")


def test_the_judges_cache_is_sealed(tmp_path):
    def cache(key=None):
        return DiskCache(Settings(root=tmp_path, encryption={"key": key}))

    def on_disk():
        return "".join(path.read_text() for path in cache().folder.glob("*.json"))

    cache().write("earlier", ["marmalade"], [], exact=True)
    cache(KEY).write("later", ["marmalade"], [], exact=True)
    assert on_disk().count("marmalade") == 1
    assert [cache(KEY).read(key, []) for key in ("earlier", "later")] == [["marmalade"]] * 2
    cache("a malformed key").write("unkept", ["marmalade"], [], exact=True)
    assert "marmalade" not in on_disk()
    assert [cache(key).read("earlier", []) for key in (KEY, OTHER, None)] == [
        ["marmalade"],
        None,
        None,
    ]
