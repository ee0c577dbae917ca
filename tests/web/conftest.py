import pytest

from tests.agents.conftest import server  # noqa: F401
from tests.browser import browser, tab  # noqa: F401
from tests.store.conftest import aws, cloud, store  # noqa: F401
from tests.web.site import Site


@pytest.fixture
def site(project, request):
    """`uaef ui` over the project's store: each in turn, if the test also takes `store`."""
    if "store" in request.fixturenames:
        request.getfixturevalue("store")
    started = Site()
    yield started
    started.close()
