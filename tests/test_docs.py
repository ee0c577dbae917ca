"""The examples in the README and the docs are run, and their links are followed."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_no_workflow_uploads_the_judges_cache():
    """Its file names let a reader test a guess at a redacted value."""
    workflows = re.findall(r"```yaml\n(name: .*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    steps = [
        s for w in workflows for job in yaml.safe_load(w)["jobs"].values() for s in job["steps"]
    ]
    paths = [Path(p) for step in steps for p in step.get("with", {}).get("path", "").split()]
    assert paths
    assert [path for path in paths if Path(".uaef/cache").is_relative_to(path)] == []


def _examples():
    for page in PAGES:
        blocks = re.findall(r"(<!-- .* -->\n)?```python\n((?s:.*?))```", page.read_text())
        for number, (comment, code) in enumerate(blocks, start=1):
            yield pytest.param(comment, code, id=f"{page.name}-{number}")


@pytest.mark.parametrize(("comment", "code"), list(_examples()))
def test_examples(project, comment, code):
    """A comment before a block says why it can only be compiled, such as a need for AWS."""
    compile(code, "example", "exec")
    if not comment:
        project.write("test_example.py", code)
        result = project.run()
        assert result.ret == (0 if "def test_" in code else pytest.ExitCode.NO_TESTS_COLLECTED)
