import pytest

from tests.helpers.stores import run_store
from tests.helpers.webhook_receiver import Receiver


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    with run_store(request.param, tmp_path) as running:
        yield running


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running
