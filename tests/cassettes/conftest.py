from importlib import import_module

import pytest

from tests.cassettes.models import Model

KEYS = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY")


@pytest.fixture(scope="session")
def _sdk_imported():
    """pytester unloads what an in-process run imports, so each would import it again."""
    for name in (
        "openai.resources",
        "openai.resources.chat",
        "httpcore2",
        "anyio._backends._asyncio",
    ):
        import_module(name)


@pytest.fixture
def model(monkeypatch):
    server = Model()
    monkeypatch.setenv("MODEL_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL"):
        monkeypatch.setenv(name, server.url)
    for name in KEYS:
        monkeypatch.setenv(name, "key-of-the-developer")
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def lose_keys(monkeypatch):
    def lose():
        for name in (*KEYS, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)

    return lose
