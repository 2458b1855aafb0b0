import pytest

from tests.compatibility.releases import install_release
from tests.helpers.servers import Server


def get_shared_directory(tmp_path_factory, worker_id):
    """Return a temporary directory that all parallel workers share."""
    worker_directory = tmp_path_factory.getbasetemp()
    return worker_directory if worker_id == "master" else worker_directory.parent


@pytest.fixture(scope="session")
def released(tmp_path_factory, worker_id):
    return install_release(get_shared_directory(tmp_path_factory, worker_id), "0.2.0")


@pytest.fixture(scope="session")
def released_server(released, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("released"), command=released.command) as server:
        yield server


@pytest.fixture(scope="session")
def latest_release(tmp_path_factory, worker_id):
    return install_release(get_shared_directory(tmp_path_factory, worker_id), "0.3.0")


@pytest.fixture(scope="session")
def latest_release_server(latest_release, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("latest"), command=latest_release.command) as server:
        yield server
