"""No event is lost when its session is deleted or expires."""

import threading
import time

import pytest

from tests.helpers.cli import run_cli
from tests.helpers.external_tools import wait_until
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import run_store
from tests.helpers.webhook_receiver import Receiver, get_backlog, get_sequences


def list_saved_queues(store):
    return store.run(lambda backend: backend.outbox.list_saved_queues())


@pytest.mark.parametrize(
    "store", ["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.slow)], indirect=True
)
def test_close_export_delete_loses_nothing(store, receiver):
    with store.create_server(**receiver.settings) as server:
        exports = {}
        for _ in range(20):
            driver = SessionDriver(server)
            driver.perform("close-session")
            exports[driver] = driver.export_log()
            driver.perform("delete-session")
        wait_until(lambda: get_backlog(server) == (0, 0))
    for driver, export in exports.items():
        entries = [event["data"]["entry"] for event in receiver.filter_events(driver)]
        assert [entry["receipt"]["token"] for entry in entries] == export
    assert list_saved_queues(store) == []
    assert "webhook" not in server.log


def test_deleted_backlog_survives_restart(store):
    receiver = Receiver()
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        driver.perform("set-turns", {"order": ["mira"]})
        driver.perform("add-note", {"text": "Classified"}, secret=True)
        for _ in range(55):  # More than one page.
            driver.roll()
        entries = server.post_ok("session-entries", driver.viewer, id=driver.id, first=100)
        driver.perform("delete-session")
        assert server.post_rest("session", driver.owner, id=driver.id).status_code == 404
    with receiver, store.create_server(**receiver.settings):
        events = receiver.wait_for_events(driver, 57)
    assert [event["data"]["entry"] for event in events] == entries
    assert all(event["data"]["due"] == {"turn": None, "throws": []} for event in events)
    assert list_saved_queues(store) == []


def test_rejected_deletion_saves_nothing(store):
    with store.create_server(**Receiver().settings) as server:
        driver = SessionDriver(server)
        assert driver.send("delete-session", token=driver.viewer).status_code == 403
    assert list_saved_queues(store) == []


@pytest.mark.slow
def test_expiry_waits_for_delivery(store, receiver):
    is_accepting = threading.Event()
    receiver.get_status = lambda event: 200 if is_accepting.is_set() else 503
    with store.create_server(session_idle_seconds=1, **receiver.settings) as server:
        driver = SessionDriver(server)
        driver.perform("close-session")
        time.sleep(2.1)  # Redis rounds the idle timeout up by a second.
        assert driver.get_state()["closed"]
        is_accepting.set()
        assert get_sequences(receiver.wait_for_events(driver, 1)) == [0, 1]
        wait_until(
            lambda: server.post_rest("session", driver.owner, id=driver.id).status_code == 404
        )


@pytest.mark.parametrize("store", ["redis"], indirect=True)
def test_full_redis_defers_deletion(store):
    receiver = Receiver()
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        store.nodes[0].client.config_set("maxmemory", 1)
        assert driver.send("delete-session").status_code == 503
        with receiver:
            receiver.wait_for_events(driver, 0)
            wait_until(lambda: get_backlog(server) == (0, 0))
        driver.perform("delete-session")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["copy-store", "backup"])
def test_saved_events_move_to_new_store(store, tmp_path, method):
    def run_command(settings, *arguments):
        result = run_cli(settings, *arguments)
        assert result.exit_code == 0, result.output

    receiver = Receiver()
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        driver.roll()
        driver.perform("delete-session")
    with run_store("sqlite" if store.nodes else "redis", tmp_path / "new") as new_store:
        new_store.directory.mkdir(exist_ok=True)
        new_server = new_store.create_server(**receiver.settings)
        if method == "copy-store":
            run_command({}, "copy-store", store.address, new_store.address)
        else:
            run_command(server.settings, "backup", tmp_path / "backup")
            run_command(new_server.settings, "restore", tmp_path / "backup")
        with receiver, new_server:
            assert get_sequences(receiver.wait_for_events(driver, 1)) == [0, 1]
