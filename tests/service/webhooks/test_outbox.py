"""The outbox contract, which every store implements."""

import pytest

from rollproof_service import limits
from tests.helpers.stores import build_first_append, build_next_append


def test_append_enqueues_only_on_request(store):
    async def scenario(backend):
        await backend.append_entry(first := build_first_append())
        assert await backend.outbox.acquire_leases("a", 9, 60) == []
        await backend.append_entry(second := build_next_append(first, has_webhook_event=True))
        await backend.append_entry(build_next_append(second, has_webhook_event=True))
        assert await backend.outbox.get_pending_sequences(first.session_id) == range(1, 3)
        assert await backend.outbox.get_backlog() == (1, 2)

    store.run(scenario)


def test_lease_is_exclusive_until_expiry(store):
    async def scenario(backend):
        outbox = backend.outbox
        await outbox.enqueue_entries("s", range(3, 6))
        assert await outbox.acquire_leases("a", 0, 60) == []
        assert [lease[:3] for lease in await outbox.acquire_leases("a", 9, 0)] == [
            ("s", range(3, 6), 0)
        ]
        assert len(await outbox.acquire_leases("b", 9, 60)) == 1
        await outbox.release_lease("a", "s", 6, 0, 0)
        await outbox.enqueue_entries("s", range(6, 7))
        assert await outbox.acquire_leases("c", 9, 60) == []
        await outbox.release_lease("b", "s", 4, 2, 0)
        assert await outbox.acquire_leases("c", 9, 60, max_retry_count=0) == []
        assert [lease[:3] for lease in await outbox.acquire_leases("c", 0, 60, 9)] == [
            ("s", range(4, 7), 2)
        ]
        await outbox.release_lease("c", "s", 7, 0, 0)
        assert await outbox.get_backlog() == (0, 0)

    store.run(scenario)


def test_new_entry_keeps_backoff(store):
    async def scenario(backend):
        outbox = backend.outbox
        await outbox.enqueue_entries("s", range(1))
        await outbox.acquire_leases("a", 9, 60)
        await outbox.release_lease("a", "s", 0, 1, 60)
        await outbox.enqueue_entries("s", range(1, 2))
        assert await outbox.acquire_leases("a", 9, 60, 9) == []

    store.run(scenario)


def test_replacement_entry_is_enqueued(store):
    async def scenario(backend):
        outbox = backend.outbox
        await outbox.enqueue_entries("s", range(5, 8))
        await outbox.acquire_leases("a", 9, 60)
        await outbox.enqueue_entries("s", range(6, 7))
        await outbox.release_lease("a", "s", 8, 0, 0)
        assert await outbox.get_pending_sequences("s") == range(6, 8)

    store.run(scenario)


def test_saved_events_end_with_their_queue(store):
    async def scenario(backend):
        outbox = backend.outbox
        await outbox.save_events("s", {0: b"no queue"})
        assert await outbox.list_saved_queues() == []
        await outbox.enqueue_entries("s", range(3))
        await outbox.save_events("s", {2: b"replaced"})
        await outbox.save_events("s", {1: b"one", 2: b"two"})
        assert await outbox.load_events("s", 0, 1) == {1: b"one"}
        assert await outbox.load_events("s", 2, 9) == {2: b"two"}
        assert await outbox.list_saved_queues() == ["s"]
        await outbox.acquire_leases("a", 9, 60)
        await outbox.release_lease("a", "s", 3, 0, 0)
        assert await outbox.load_events("s", 0, 9) == {}

    store.run(scenario)


def test_saved_events_expire(store, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_RETENTION_SECONDS", 0)

    async def scenario(backend):
        await backend.outbox.enqueue_entries("s", range(1))
        await backend.outbox.save_events("s", {0: b"zero"})
        await backend.purge_expired()
        assert await backend.outbox.load_events("s", 0, 9) == {}

    store.run(scenario)


def test_undelivered_entry_postpones_expiry(store):
    async def scenario(backend):
        await backend.append_entry(first := build_first_append(has_webhook_event=True))
        await backend.append_entry(build_next_append(first, has_webhook_event=True))
        for next_sequence, expected_ttl in ((1, 100 + limits.WEBHOOK_RETENTION_SECONDS), (2, 100)):
            await backend.outbox.acquire_leases("a", 9, 60)
            await backend.outbox.release_lease("a", first.session_id, next_sequence, 0, 0)
            session_info = await backend.get_session_info(first.session_id)
            assert session_info.expiry_time - session_info.last_write_time == pytest.approx(
                expected_ttl, abs=1
            )

    store.run(scenario, session_idle_seconds=100)
