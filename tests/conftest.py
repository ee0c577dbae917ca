import compileall
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Set at import, so that packages which read them on import, and subprocesses, see them.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="true",
    DEEPEVAL_TELEMETRY_OPT_OUT="1",
    RAGAS_DO_NOT_TRACK="true",
    DO_NOT_TRACK="1",
    NO_PROXY="127.0.0.1,localhost",
)
for name in list(os.environ):
    if name.startswith(("UAEF_", "AWS_PROFILE", "AWS_BEARER", "AWS_SESSION", "AWS_ENDPOINT")):
        del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_sessionstart():
    # Many tests start a Python that may not write bytecode, and each would compile the package.
    compileall.compile_dir(Path(__file__).parents[1] / "pytest_uaef", quiet=1)


def pytest_collection_finish():
    # The frameworks fill the heap, and each full collection would search all of it again.
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """Recordings and public files that are kept beside the checkout, not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the recorded and public data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def _everything_imported():
    from tests.project import import_everything

    import_everything()


@pytest.fixture
def project(_everything_imported, pytester, monkeypatch, capsys):
    from tests.project import Project

    return Project(pytester, monkeypatch, capsys)


@pytest.fixture(autouse=True)
def _own_registries():
    """Metrics and adapters that a test declares end with it."""
    from pytest_uaef.adapters import registry as adapters
    from pytest_uaef.metrics import registry as metrics

    saved = [(table, dict(table)) for table in (metrics._declared, adapters._registered)]
    yield
    for table, before in saved:
        table.clear()
        table.update(before)


@pytest.fixture(scope="session")
def _moto(_everything_imported):
    from tests.store.cloud import Cloud

    cloud = Cloud()
    # pytester unloads what is first imported during a run, so each service is called before.
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
        cloud.new_store()
        cloud.client("sts").get_caller_identity()
        cloud.client("kms").list_keys()
    yield cloud
    cloud.stop()


@pytest.fixture
def moto(_moto, monkeypatch):
    """Every AWS service, on loopback."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _moto.url)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    _moto.heal()
    return _moto


@pytest.fixture
def empty_store(moto, monkeypatch):
    """moto, with an empty table and bucket, which `aws` as a store then means."""
    moto.new_store()
    moto.requests.clear()
    monkeypatch.setenv("UAEF_DYNAMODB_TABLE", moto.table)
    monkeypatch.setenv("UAEF_S3_BUCKET", moto.bucket)
    return moto


@pytest.fixture(scope="module")
def _one_server():
    """One for the module, because each new endpoint costs a new boto3 client."""
    from tests.agents.fakes import Server

    fake = Server()
    yield fake
    fake.close()


@pytest.fixture
def fake_aws(_one_server, monkeypatch):
    """Every AWS service, answered by the test's own function."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _one_server.url)
    _one_server.reset()
    return _one_server


@pytest.fixture(autouse=True)
def _collect_only_between_tests():
    """Otherwise earlier tests' garbage is collected at any moment.

    That can outlast a short deadline, or run a finalizer while deep input has filled the stack.
    """
    gc.disable()
    yield
    gc.enable()
