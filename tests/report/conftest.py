import pytest

from pytest_uaef.comparison.compare import compare
from pytest_uaef.report.content import Report
from pytest_uaef.report.files import write
from pytest_uaef.settings import Settings
from tests.browser import browser, tab  # noqa: F401


@pytest.fixture(autouse=True)
def _outside_a_job(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def written(tmp_path):
    """Writes the report of a run, or of a baseline and a run, and gives its path."""

    def write_one(name, *runs, **settings):
        chosen = Settings(root=tmp_path, **settings)
        comparison = compare(*runs, chosen) if len(runs) == 2 else None
        write(tmp_path / name, Report(runs[-1], comparison, chosen))
        return tmp_path / name

    return write_one
