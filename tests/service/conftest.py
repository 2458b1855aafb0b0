"""Fixtures for tests that run on each kind of store."""

import pytest

from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import run_store


@pytest.fixture(scope="session", params=["sqlite", "redis"])
def store(request, tmp_path_factory):
    """A shared store. A test selects other kinds with `tests.helpers.stores.on_stores`."""
    with run_store(request.param, tmp_path_factory.mktemp(request.param)) as store_fixture:
        yield store_fixture


@pytest.fixture(scope="session")
def servers(store):
    """Two servers that share `store`."""
    with (
        store.create_server(access_log=True) as first,
        store.create_server(access_log=True) as second,
    ):
        yield first, second
    assert "Traceback" not in first.log + second.log


@pytest.fixture
def driver(servers):
    """A `SessionDriver` for a new session on the first server."""
    return SessionDriver(servers[0])
