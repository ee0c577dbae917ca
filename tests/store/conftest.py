from importlib import import_module

import pytest

from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store

# pytester unloads what is first imported during a run, which native modules do not survive.
for name in ("sqlite3", "boto3.dynamodb.types", "cryptography.hazmat.primitives.ciphers.aead"):
    import_module(name)


@pytest.fixture
def cloud(project, empty_store):
    """moto, with an empty store, and a project to use it."""
    return empty_store


@pytest.fixture
def aws(cloud, monkeypatch):
    """The AWS store, made the default of the project."""
    monkeypatch.setenv("UAEF_STORE", "aws")
    return open_store(load_settings())


@pytest.fixture(params=["local", "aws"])
def store(request, project, _moto):
    """moto starts before the project, which would otherwise unload its modules."""
    if request.param == "aws":
        return request.getfixturevalue("aws")
    return open_store(load_settings())


@pytest.fixture
def written(request, project):
    """Everything in the project's stores and reports, as one text."""

    def read():
        files = [*project.path.glob(".uaef/**/*"), *project.path.glob("report.*")]
        texts = [path.read_bytes() for path in files if path.is_file()]
        if "cloud" in request.fixturenames:
            cloud = request.getfixturevalue("cloud")
            texts += [*cloud.objects().values(), repr(cloud.rows()).encode()]
        return b"\n".join(texts).decode()

    return read
