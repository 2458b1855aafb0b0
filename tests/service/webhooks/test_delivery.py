"""Events arrive at least once and in order, despite server and receiver failures."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollproof_service import limits
from rollproof_service.service_factory import create_api_service
from rollproof_service.webhooks import dispatcher
from rollproof_service.webhooks.dispatcher import DeliveryFailure, get_backoff_seconds
from tests.helpers.external_tools import wait_until
from tests.helpers.servers import COMMAND, build_environment
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import run_store, wait_until_async
from tests.helpers.webhook_receiver import Receiver, get_backlog, get_metric, get_sequences


def get_unique_sequences(events):
    return [*dict.fromkeys(get_sequences(events))]


@pytest.mark.parametrize(
    "backend_name", ["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.slow)]
)
def test_replicas_deliver_serially(backend_name, tmp_path, receiver):
    delivery_lock = threading.Lock()

    def reject_concurrent_request(event):
        if not delivery_lock.acquire(blocking=False):
            return 500
        threading.Event().wait(0.005)
        delivery_lock.release()
        return 204

    receiver.get_status = reject_concurrent_request
    with (
        run_store(backend_name, tmp_path) as store,
        store.create_server(**receiver.settings) as server,
        store.create_server(**receiver.settings) as other_server,
    ):
        driver = SessionDriver(server)
        with ThreadPoolExecutor(4) as pool:
            [*pool.map(lambda via: driver.roll(via=via), [server, other_server] * 30)]
        assert get_unique_sequences(receiver.wait_for_events(driver, 60)) == [*range(61)]
        wait_until(lambda: get_backlog(other_server) == (0, 0))
    assert receiver.attempts == receiver.accepted
    assert "Traceback" not in server.log + other_server.log


def test_backlog_survives_restart(store):
    receiver = Receiver()
    with store.create_server(**receiver.settings) as server:
        drivers = [SessionDriver(server), SessionDriver(server)]
        for _ in range(3):
            drivers[0].roll()
        assert get_backlog(server) == (2, 5)
        wait_until(lambda: get_metric(server, 'webhooks_total{result="failed"}') >= 2)
    assert server.log.count("A webhook failed") == 1
    assert "ClientConnectorError" in server.log
    with receiver, store.create_server(**receiver.settings) as server:
        assert get_sequences(receiver.wait_for_events(drivers[0], 3)) == [0, 1, 2, 3]
        wait_until(lambda: get_backlog(server) == (0, 0))
        assert get_metric(server, 'webhooks_total{result="taken"}') == 5


def test_day_long_outage_loses_nothing(store, monkeypatch):
    backoffs = [get_backoff_seconds(failure_count) for failure_count in range(1, 1_000)]
    assert backoffs[0] <= 1
    assert max(backoffs) <= limits.WEBHOOK_PAUSE_SECONDS <= 2 * min(backoffs[9:])
    settings, delays, delivered = Receiver().settings, [], []
    with store.create_server(**settings) as server:
        SessionDriver(server).roll()
    monkeypatch.setattr(dispatcher, "BATCH_DELAY_SECONDS", 0)
    monkeypatch.setattr(
        dispatcher, "get_backoff_seconds", lambda n: delays.append(backoffs[n - 1]) or 0
    )

    async def send_event(event_id, body):
        is_down = sum(delays) < 24 * 60 * 60
        return DeliveryFailure("down") if is_down else delivered.append(json.loads(body))

    async def scenario(backend):
        async def is_done():
            return await backend.outbox.get_backlog() == (0, 0)

        webhook_dispatcher = create_api_service(
            store.build_settings(**settings), store=backend
        ).webhook_dispatcher
        webhook_dispatcher.start(send_event)
        await wait_until_async(is_done)
        await webhook_dispatcher.close()

    store.run(scenario)
    assert get_sequences(delivered) == [0, 1]
    assert len(delays) < 500


@pytest.mark.slow
@pytest.mark.waits
def test_killed_delivery_repeats_same_id(store, receiver):
    killed = threading.Event()
    receiver.get_status = lambda event: 200 if killed.is_set() else killed.wait() and 500
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        driver.roll()
        wait_until(lambda: receiver.attempts)
        server.kill()
        killed.set()
        server.start()
        driver.roll()
        assert get_sequences(receiver.wait_for_events(driver, 2)) == [0, 1, 2]
    assert receiver.attempts[0]["id"] == receiver.accepted[0]["id"]


def test_failure_blocks_only_own_session(store, receiver):
    recovered = threading.Event()

    def get_status(event):
        name, sequence = event["data"]["session"]["name"], event["data"]["entry"]["sequence"]
        if name == "slow":
            recovered.wait()
        return 200 if recovered.is_set() or (name, sequence) != ("bad", 1) else 400

    receiver.get_status = get_status
    with store.create_server(**receiver.settings) as server:
        slow, bad, good = (SessionDriver(server, name=name) for name in ("slow", "bad", "good"))
        for driver in (slow, bad, good) * 2:
            driver.roll()
        receiver.wait_for_events(good, 2)
        wait_until(
            lambda: get_sequences(receiver.filter_events(bad, receiver.attempts))[:3] == [0, 1, 1]
        )
        assert (
            get_sequences(receiver.filter_events(slow)),
            get_sequences(receiver.filter_events(bad)),
        ) == ([], [0])
        recovered.set()
        assert [get_sequences(receiver.wait_for_events(driver, 2)) for driver in (slow, bad)] == [
            [0, 1, 2]
        ] * 2


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_redirect_is_not_followed(store, receiver):
    receiver.get_status = lambda event: 307
    with store.create_server(**receiver.settings) as server:
        SessionDriver(server)
        wait_until(lambda: len(receiver.attempts) > 1)
        assert get_backlog(server) == (1, 1)
    assert {event["path"] for event in receiver.attempts} == {"/hook"}
    assert "HTTP 307" in server.log


def test_entries_before_webhook_are_skipped(store, receiver):
    with store.create_server() as server:
        driver = SessionDriver(server)
        assert get_backlog(server) == (0, 0)
    with store.create_server(**receiver.settings) as server:
        driver.roll(via=server)
        events = receiver.wait_for_events(driver, 1)
    assert get_sequences(events) == [1]


def test_missing_entry_is_dropped(store, monkeypatch):
    monkeypatch.setattr(dispatcher, "MISSING_ENTRY_SECONDS", 0.2)

    async def scenario(backend):
        await backend.outbox.enqueue_entries("0" * 32, range(1))
        webhook_dispatcher = create_api_service(
            store.build_settings(**Receiver().settings), store=backend
        ).webhook_dispatcher
        webhook_dispatcher.start(None)

        async def is_empty():
            return not await backend.outbox.get_pending_sequences("0" * 32)

        await wait_until_async(is_empty)
        await webhook_dispatcher.close()

    store.run(scenario)


@pytest.mark.slow
def test_backlog_moves_to_new_store(store, tmp_path):
    receiver = Receiver()
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        driver.roll()
    with run_store("sqlite" if store.nodes else "redis", tmp_path / "new") as new_store:
        new_store.directory.mkdir(exist_ok=True)
        command = [*COMMAND, "copy-store", store.address, new_store.address]
        subprocess.run(command, env=build_environment(), check=True, capture_output=True)
        with receiver, new_store.create_server(**receiver.settings):
            assert get_sequences(receiver.wait_for_events(driver, 1)) == [0, 1]
