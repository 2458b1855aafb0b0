"""The format of the pending requests in users' stores does not change."""

import json
import subprocess

import pytest

from rollproof_client import FolderStore
from rollproof_client.pending import PendingRequest
from tests.clients.python.clients import create_sync_client
from tests.compatibility.conftest import latest_release  # noqa: F401
from tests.helpers.faulty_proxy import run_faulty_proxy

STORED_FIELDS = [
    # The key that release 0.3.0 stores, today's field name, and a value that is not the default.
    ("operation", "operation", "rollDice"),
    ("input", "input", {"notation": "d6"}),
    ("dice", "dice", {"seed": "troll"}),
    ("secret", "secret", True),
    ("call", "call", {"thrower": "Ada"}),
    ("request_id", "request_id", "id"),
    ("id_is_given", "has_custom_id", True),
    ("expected_sequence", "expected_sequence", 3),
    ("begun", "created_at_ns", 1),
    ("sent", "is_sent", True),
    ("after", "head_sequence", 4),
    ("commitment", "commitment", "commitment"),
    ("key", "public_key", "key"),
    ("signature", "signature", "signature"),
    ("hides", "has_hidden_character", True),
    ("turned_away", "rejected_attempt_count", 2),
]
RELEASED_CLIENT_SCRIPT = """
import sys
from contextlib import suppress
from rollproof import RollInput
from rollproof_client import Client, FolderStore, Unanswered

url, directory = sys.argv[1:]
with Client(url, store=FolderStore(directory), patience=0) as client:
    session = client.open()
    with suppress(Unanswered):
        client.play(RollInput(notation="d6"))
    with suppress(Unanswered):
        session.play(RollInput, notation="d20")
    print(session.id, session.token, session.public_key)
"""


def test_stored_keys_round_trip():
    stored = {key: value for key, _, value in STORED_FIELDS}
    request = PendingRequest.model_validate_json(json.dumps(stored))
    assert vars(request) == {name: value for _, name, value in STORED_FIELDS}
    assert json.loads(request.model_dump_json()) == stored


@pytest.mark.slow
def test_released_client_store_opens(server, latest_release, tmp_path):  # noqa: F811
    script = {"/v1/roll-dice": ["lost reply"] * 2}
    with run_faulty_proxy(server, script=script) as url:
        command = [latest_release.python, "-I", "-c", RELEASED_CLIENT_SCRIPT, url, tmp_path]
        session_id, token, public_key = subprocess.check_output(command, text=True).split()
        store = FolderStore(tmp_path)
        assert len(store) == 3
        with create_sync_client(url, store=store) as client:
            (played,) = client.settle()
            session = client.join(session_id, token)
    (entry,) = session.settled
    assert (played.committed, played.rolls[0].sides) == (True, 6)
    assert (entry.committed, entry.rolls[0].sides) == (True, 20)
    assert (entry.sequence, session.sequence, session.public_key) == (2, 2, public_key)
    assert [*store] == ["signing-key"]
