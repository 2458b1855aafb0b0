"""The client's exception hierarchy."""

import pytest

import rollproof_client
from rollproof_client import RollproofError
from tests.clients.python.clients import create_sync_client


def test_errors_share_a_base_class():
    exported = [getattr(rollproof_client, name) for name in rollproof_client.__all__]
    error_types = [
        value for value in exported if isinstance(value, type) and issubclass(value, Exception)
    ]
    assert len(error_types) == 8
    assert [value for value in error_types if not issubclass(value, RollproofError)] == []


def test_base_class_catches_rejections(server):
    with create_sync_client(server.url) as client:
        with pytest.raises(RollproofError, match="No session"):
            client.join("unknown", "token")
        with pytest.raises(RollproofError, match="is required") as raised:
            client.ask("castOdds")
    assert isinstance(raised.value, ValueError)
