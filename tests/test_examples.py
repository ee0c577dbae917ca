"""The examples, run as the README says."""

import re
import shutil
import socket
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def support(project, monkeypatch):
    shutil.copytree(
        ROOT / "examples/support", project.path / "support", ignore=shutil.ignore_patterns("runs")
    )
    monkeypatch.setenv("COLUMNS", "80")
    return project


def test_the_example_passes_against_its_committed_baseline(support):
    result = support.run("support", "--uaef-baseline=run-42")
    result.assert_outcomes(passed=50)
    assert "gate passed" in result.text


def test_its_bug_fails_the_build_as_the_readme_shows(support, monkeypatch):
    monkeypatch.setenv("SUPPORT_BUG", "gift")
    result = support.run("support", "--uaef-baseline=run-42")
    readme = (ROOT / "README.md").read_text()
    assert result.ret == 1
    assert re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1] in result.text
    assert (
        re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
        in (support.path / "support/test_refunds.py").read_text()
    )


def test_its_repeatable_agent_has_a_bug_too(support, monkeypatch):
    monkeypatch.setenv("SUPPORT_BUG", "1")
    result = support.run("support", "--uaef-baseline=run-42")
    assert (result.ret, "now calls refund with amount=80" in result.text) == (1, True)


@pytest.fixture
def staged(project, monkeypatch):
    """The example, with no key and with a port that refuses every request as its model."""
    pytest.importorskip("pydantic_ai")
    pytest.importorskip("openai")
    local = shutil.ignore_patterns("runs", "cache")
    shutil.copytree(ROOT / "examples/staged", project.path, ignore=local, dirs_exist_ok=True)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("OPENAI_BASE_URL", "UAEF_LLM_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        yield project


def test_the_staged_examples_committed_cassettes_play_back(staged):
    result = staged.run("--uaef-baseline=baseline", subprocess=True)
    pins = re.findall(r"(.+)==(.+)", (staged.path / "requirements.txt").read_text())
    others = [f"{name} {version(name)}" for name, pinned in pins if version(name) != pinned]
    if others and "the request has changed" in result.text:
        pytest.skip(f"requests differ with {' and '.join(others)}: record examples/staged again")
    result.assert_outcomes(passed=3)
    assert "3 of 3 cases played back" in result.text
    assert "gate passed" in result.text
    assert [set(trial.scores.values()) for trial in staged.stored().trials] == [{1}] * 3


def test_recorded_again_with_any_version_its_bug_is_caught_under_playback(staged, monkeypatch):
    shutil.rmtree(staged.path / ".uaef/cassettes")
    flags = ["--uaef-cassettes=refresh", "--uaef-baseline=baseline", "--uaef-set-baseline"]
    assert staged.pytester.run(sys.executable, "scripted_model.py", "-p", "uaef", *flags).ret == 0
    shutil.rmtree(staged.path / ".uaef/cache")

    monkeypatch.setenv("STAGED_BUG", "1")
    result = staged.run("--uaef-baseline=baseline", subprocess=True)
    result.assert_outcomes(passed=3, failed=1)
    assert "3 of 3 cases played back" in result.text
    readme = (staged.path / "README.md").read_text()
    assert re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1] in result.text


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(
        r"^python3 .*\[test\].*$", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert command in (ROOT / ".ci/run").read_text().splitlines()
