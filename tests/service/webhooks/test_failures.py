"""How failed, rejected and hanging requests affect other events."""

import asyncio
import json
import math
import threading
import time
from contextlib import asynccontextmanager
from email.utils import formatdate

import pytest

from rollproof_service import limits
from rollproof_service.service_factory import create_api_service
from rollproof_service.webhooks import dispatcher
from rollproof_service.webhooks.dispatcher import DeliveryFailure
from rollproof_service.webhooks.sender import WebhookSender, parse_retry_after
from tests.helpers.external_tools import wait_until
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import wait_until_async
from tests.helpers.webhook_receiver import SECRET, get_backlog, get_sequences


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(dispatcher, "get_backoff_seconds", lambda failure_count: 0)
    monkeypatch.setattr(dispatcher, "BATCH_DELAY_SECONDS", 0.001)
    monkeypatch.setattr(dispatcher, "POLL_SECONDS", 0.01)


@asynccontextmanager
async def run_dispatcher(store, backend, receiver):
    """Deliver the outbox in this process, where a test can patch the limits."""
    webhook_dispatcher = create_api_service(
        store.build_settings(**receiver.settings), store=backend
    ).webhook_dispatcher
    async with WebhookSender(receiver.settings["webhook_url"], SECRET) as sender:
        webhook_dispatcher.start(sender.send_event)
        try:
            yield
        finally:
            await webhook_dispatcher.close()


async def enqueue_events(backend, queue_id, event_count=1):
    def build_body(sequence):
        entry = {"sequence": sequence, "receipt": {"id": f"{queue_id}-{sequence}"}}
        return json.dumps({"data": {"entry": entry, "omitted": []}}).encode()

    await backend.outbox.enqueue_entries(queue_id, range(event_count))
    await backend.outbox.save_events(queue_id, {n: build_body(n) for n in range(event_count)})


async def wait_for_condition(predicate):
    async def check_predicate():
        return predicate()

    await wait_until_async(check_predicate)


def get_ids(events):
    return [event["id"] for event in events]


@pytest.mark.slow
@pytest.mark.waits
def test_rejected_event_arrives_later(store, receiver):
    receiver.get_status = lambda event: 413 if get_sequences([event]) == [1] else 200
    with store.create_server(**receiver.settings) as server:
        driver = SessionDriver(server)
        driver.perform("set-turns", {"order": ["mira"]})
        driver.roll()
        receiver.wait_for_events(driver, 2)
        driver.perform("delete-session")
        receiver.get_status = lambda event: 200
        events = receiver.wait_for_events(driver, 1)
        wait_until(lambda: get_backlog(server) == (0, 0))
    assert get_sequences(events) == [0, 2, 1]
    assert [bool(event["data"]["due"]["turn"]) for event in events[1:]] == [True, False]
    assert len({event["id"] for event in receiver.attempts}) == 3


@pytest.mark.parametrize(("status", "attempt_count"), [(400, 5), (403, 20), (500, 20)])
def test_later_events_pass_rejected_ones(store, receiver, no_backoff, status, attempt_count):
    receiver.get_status = lambda event: 200 if event["id"] == "s-2" else status

    async def scenario(backend):
        await enqueue_events(backend, "s", 3)
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: receiver.accepted)
            receiver.get_status = lambda event: 200
            await wait_for_condition(lambda: len(receiver.accepted) == 3)

    store.run(scenario)
    assert get_ids(receiver.attempts)[:attempt_count] == ["s-0"] * attempt_count
    assert sorted(get_ids(receiver.accepted)) == ["s-0", "s-1", "s-2"]


def test_outage_keeps_order(store, receiver, no_backoff):
    receiver.get_status = lambda event: 503 if len(receiver.attempts) <= 25 else 200

    async def scenario(backend):
        await enqueue_events(backend, "s", 2)
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: len(receiver.accepted) == 2)

    store.run(scenario)
    assert get_ids(receiver.attempts) == ["s-0"] * 26 + ["s-1"]


def test_gone_stops_until_restart(store, receiver, no_backoff, caplog):
    receiver.get_status = lambda event: 410

    async def scenario(backend):
        await enqueue_events(backend, "first")
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: "Webhooks are disabled" in caplog.text)
            await enqueue_events(backend, "second")
            await asyncio.sleep(0.3)
        assert get_ids(receiver.attempts) == ["first-0"]
        receiver.get_status = lambda event: 200
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: len(receiver.accepted) == 2)

    store.run(scenario)


@pytest.mark.parametrize(("status", "delays_others"), [(429, True), (503, True), (500, False)])
def test_retry_after_delays_attempts(store, receiver, no_backoff, caplog, status, delays_others):
    receiver.get_status = lambda event: status if event["id"] == "first-0" else 200
    receiver.response_headers = {"retry-after": "600"}

    async def scenario(backend):
        await enqueue_events(backend, "first")
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: "A webhook failed" in caplog.text)
            await enqueue_events(backend, "second")
            await wait_for_condition(lambda: delays_others or receiver.accepted)
            await asyncio.sleep(0.3)
        # The delay is stored, so it applies to other workers too.
        leases = await backend.outbox.acquire_leases("other", 9, 60, 9)
        assert [lease.session_id for lease in leases] == ["second"] * delays_others

    store.run(scenario)
    assert get_ids(receiver.attempts) == ["first-0"] + ["second-0"] * (not delays_others)


def test_throttle_durations():
    statuses = 410, 429, 500, 503
    durations = [DeliveryFailure("", True, status).get_throttle_seconds() for status in statuses]
    assert durations == [math.inf, 1, 0, 0]


def test_retry_after_formats():
    http_date = formatdate(time.time() + 600, usegmt=True)
    assert parse_retry_after(http_date) == pytest.approx(600, abs=30)
    headers = "120", "-5", "nan", "9" * 400, "Sun Nov  6 08:49:37 1994", "soon", ""
    assert [*map(parse_retry_after, headers)] == [120, 0, 0, 3600, 0, None, None]


@pytest.mark.slow
@pytest.mark.parametrize("failure_count", [0, 1])
def test_hanging_requests_block_no_other(store, receiver, monkeypatch, failure_count):
    # No request times out, so the healthy event can only be sent while the others hang.
    monkeypatch.setattr(limits, "WEBHOOK_SECONDS", 600)
    monkeypatch.setattr(dispatcher, "LEASE_SECONDS", 600)
    released, queue_ids = threading.Event(), [f"hanging{n}" for n in range(600)]
    receiver.get_status = lambda event: (
        200 if event["id"] == "healthy-0" or released.wait() else 500
    )
    hanging_count = limits.WEBHOOK_RETRIES_AT_ONCE if failure_count else len(queue_ids)

    async def scenario(backend):
        outbox = backend.outbox
        await asyncio.gather(*(enqueue_events(backend, queue_id) for queue_id in queue_ids))
        await outbox.acquire_leases("test", len(queue_ids), 60)
        await asyncio.gather(
            *(outbox.release_lease("test", queue_id, 0, failure_count, 0) for queue_id in queue_ids)
        )
        async with run_dispatcher(store, backend, receiver):
            try:
                await wait_for_condition(lambda: len(receiver.attempts) >= hanging_count)
                await enqueue_events(backend, "healthy")
                await wait_for_condition(lambda: receiver.accepted)
                assert get_ids(receiver.accepted) == ["healthy-0"]
                assert len(receiver.attempts) == hanging_count + 1
            finally:
                released.set()

    store.run(scenario)


def test_expired_event_is_logged(store, receiver, no_backoff, monkeypatch, caplog):
    monkeypatch.setattr(limits, "WEBHOOK_RETENTION_SECONDS", 0)
    monkeypatch.setattr(dispatcher, "MISSING_ENTRY_SECONDS", 0)

    async def scenario(backend):
        await enqueue_events(backend, "s")
        await backend.outbox.acquire_leases("test", 1, 60)
        await backend.outbox.release_lease("test", "s", 0, 1, 0)
        await backend.purge_expired()
        async with run_dispatcher(store, backend, receiver):
            await wait_for_condition(lambda: "An undelivered webhook expired" in caplog.text)
        assert await backend.outbox.get_backlog() == (0, 0)

    store.run(scenario)
    assert receiver.attempts == []
