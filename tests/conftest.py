import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.fork_server import ForkServer
from tests.helpers.servers import Server

pytest_plugins = ["tests.helpers.slow_marker"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    Server.forker = ForkServer()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Yield a shared server process with default settings. Fail if it logs a traceback."""
    with Server(tmp_path_factory.mktemp("server")) as shared_server:
        yield shared_server
    assert "Traceback" not in shared_server.log
