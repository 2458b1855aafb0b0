"""`rollproof sessions` keeps the undelivered webhook events of the sessions that it deletes."""

import sqlite3
from contextlib import closing

import pytest

from tests.helpers.cli import run_cli
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import run_store
from tests.helpers.webhook_receiver import Receiver

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_deletion_keeps_undelivered_events(backend, tmp_path):
    receiver = Receiver()
    with run_store(backend, tmp_path) as store:
        with store.create_server(**receiver.settings) as server:
            by_id, by_age = sessions = SessionDriver(server), SessionDriver(server)
            for session in sessions:
                session.roll()
            logs = [session.export_log() for session in sessions]
        settings = {"data_dir": tmp_path, **store.settings}
        result = run_cli(settings, "sessions", "--delete", by_id.id)
        assert result.output == f"Deleted {by_id.id}.\n"
        result = run_cli(settings, "sessions", "--idle-days", 0, "--delete-listed")
        assert result.output == f"Deleted {by_age.id}.\n"
        saved_queues = store.run(lambda backend: backend.outbox.list_saved_queues())
        assert set(saved_queues) == {by_id.id, by_age.id}
        with receiver, store.create_server(**receiver.settings):
            for session, log in zip(sessions, logs, strict=True):
                events = receiver.wait_for_events(session, 1)
                assert [event["data"]["entry"]["receipt"]["token"] for event in events] == log


def test_corrupt_session_is_still_deleted(tmp_path):
    with (
        run_store("sqlite", tmp_path) as store,
        store.create_server(**Receiver().settings) as server,
    ):
        session = SessionDriver(server)
    with closing(sqlite3.connect(store.address)) as connection, connection:
        connection.execute("UPDATE entries SET entry = substr(entry, 1, 20)")
    result = run_cli({"data_dir": tmp_path}, "sessions", "--delete", session.id)
    assert (result.exit_code, result.stdout) == (0, f"Deleted {session.id}.\n")
    assert "undelivered webhook events" in result.stderr
