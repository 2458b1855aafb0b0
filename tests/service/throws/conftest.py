import pytest

from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice


@pytest.fixture
def session(server):
    return SessionDriver(server)


@pytest.fixture
def ada(session):
    return SigningDevice.create_player(session)
