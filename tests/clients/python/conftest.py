import pytest

from tests.clients.python.clients import create_async_client, create_sync_client


@pytest.fixture(
    params=[create_sync_client, pytest.param(create_async_client, marks=pytest.mark.slow)]
)
def connect(request):
    return request.param


@pytest.fixture
def client(server):
    with create_sync_client(server.url) as client:
        yield client
