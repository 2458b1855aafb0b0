import pytest

from tests.helpers.participants import Party
from tests.helpers.stores import run_store


@pytest.fixture(scope="session", params=["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def store(request, tmp_path_factory):
    with run_store(request.param, tmp_path_factory.mktemp(request.param)) as running:
        yield running


@pytest.fixture(scope="session")
def store_server(store):
    """A server on each store backend. Tests that do not depend on the store use `server`."""
    with store.create_server() as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def party(server):
    return Party(server)
