"""The examples, run as the README says."""

import re
import shutil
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


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(
        r"^python3 .*\[test\].*$", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert command in (ROOT / ".ci/run").read_text().splitlines()
