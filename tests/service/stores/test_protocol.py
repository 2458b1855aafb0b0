"""The `Store` protocol on every backend, and the store's quotas."""

import asyncio
import time
from secrets import token_hex

import pytest

from rollproof import Refusal
from rollproof_service import limits
from rollproof_service.request_context import RequestContext
from rollproof_service.service_factory import create_api_service
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    TOMBSTONE_TTL_SECONDS,
    AppendRequest,
    AppendResult,
    SessionInfo,
    Snapshot,
)
from rollproof_service.transports.input.coercion import validate_leniently
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.external_tools import wait_until
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import (
    build_first_append,
    build_next_append,
    on_all_stores,
    run_store,
    wait_until_async,
)


@on_all_stores
def test_compare_and_append(store):
    async def scenario(backend, session_id):
        first = AppendRequest(
            session_id, "", "head-0", 0, b"[]", "key-0", {"a": b"{}", "b": b"\x00\xff"}
        )
        second = AppendRequest(
            session_id, "head-0", "head-1", 1, b"second", "key-1", {"a": b""}, [0, 7]
        )
        assert await backend.load_session(session_id) is None
        assert await backend.append_entry(second) is AppendResult.CONFLICT
        assert await backend.append_entry(first) is AppendResult.STORED
        assert (
            await backend.append_entry(second._replace(request_key="key-0"))
            is AppendResult.CONFLICT
        )
        assert (
            await backend.append_entry(second._replace(previous_head_id="other"))
            is AppendResult.CONFLICT
        )
        assert await backend.load_session(session_id, "key-1") == Snapshot(
            "head-0", first.fields, None
        )
        assert await backend.append_entry(second) is AppendResult.STORED_CONTENDED
        assert await backend.load_session(session_id, "key-0") == Snapshot(
            "head-1", {"b": b"\x00\xff"}, b"[]"
        )
        assert await backend.load_session(session_id, "key-0", cached_head_id="head-1") == Snapshot(
            "head-1", {}, b"[]"
        )
        assert await backend.get_marked_sequences(session_id, [0, 1, 7]) == {0, 7}
        assert await backend.get_marked_sequences(session_id, []) == set()
        assert await backend.read_entries(session_id, 0, 9, 99) == [b"[]", b"second"]
        assert await backend.read_entries(session_id, 0, 9, 1) == [b"[]"]
        assert not await backend.delete_session(session_id, "head-0")
        assert await backend.delete_session(session_id, "head-1")
        assert await backend.read_entries(session_id, 0, 9, 99) == []
        assert await backend.append_entry(first) is AppendResult.CONFLICT

    store.run(lambda backend: scenario(backend, token_hex(16)))


async def import_session(backend, expiry_time=None):
    """Stage and commit a session of one entry, as a copy does. Return its first append."""
    first = build_first_append()
    assert await backend.stage_entries(first.session_id, "", 0, [(first.request_key, first.entry)])
    assert await backend.load_session(first.session_id) is None
    assert await backend.get_session_info(first.session_id) is None
    session_info = SessionInfo(first.session_id, first.head_id, "", 1, time.time(), expiry_time)
    assert await backend.commit_staged_session(session_info, "", first.fields, [])
    return first


async def assert_id_is_reserved(backend, first):
    tombstone = SessionInfo(first.session_id, DELETED_HEAD_ID, "", 0, None, None)
    assert await backend.load_session(first.session_id, "key-0") == Snapshot(
        DELETED_HEAD_ID, {}, None
    )
    assert await backend.append_entry(first) is AppendResult.CONFLICT
    assert await backend.read_entries(first.session_id, 0, 9, 99) == []
    assert (await backend.get_session_info(first.session_id))._replace(
        last_write_time=None
    ) == tombstone
    assert tombstone in [
        session_info._replace(last_write_time=None)
        async for session_info in backend.iter_sessions()
    ]


async def assert_restorable(backend, first):
    """Assert that a restore can replace a tombstone, which remains until the commit."""
    session_id = first.session_id
    assert await backend.stage_entries(session_id, DELETED_HEAD_ID, 0, [("key-0", b"restored")])
    assert await backend.load_session(session_id) == Snapshot(DELETED_HEAD_ID, {}, None)
    assert await backend.commit_staged_session(
        SessionInfo(session_id, "head-0", "", 1, None, None), DELETED_HEAD_ID, first.fields, []
    )
    assert await backend.load_session(session_id, "key-0") == Snapshot(
        "head-0", first.fields, b"restored", True
    )


@on_all_stores
def test_restart_reports_no_data_loss(store):
    first = build_first_append()

    async def scenario(backend):
        snapshot = await backend.load_session(first.session_id)
        assert (snapshot.possible_data_loss, snapshot.is_intact) == (False, True)
        assert await backend.append_entry(build_next_append(first)) is AppendResult.STORED

    store.run(lambda backend: backend.append_entry(first))
    store.run(scenario)


@on_all_stores
def test_imported_session_requires_seed_renewal(store):
    async def renew_seed(backend):
        first, other = await import_session(backend), await import_session(backend)
        session_id, second = first.session_id, build_next_append(first, renews_seed=True)
        assert await backend.load_session(session_id, "key-0") == Snapshot(
            "head-0", first.fields, b"first", True
        )
        assert await backend.load_session(session_id, cached_head_id="head-0") == Snapshot(
            "head-0", {}, None, True
        )
        assert await backend.append_entry(build_next_append(first)) is AppendResult.CONFLICT
        assert (
            await backend.append_entry(build_next_append(first, is_urgent=True))
            is AppendResult.CONFLICT
        )
        assert (
            await backend.append_entry(second._replace(previous_head_id="other"))
            is AppendResult.CONFLICT
        )
        assert (await backend.load_session(session_id)).possible_data_loss
        assert await backend.append_entry(second) in (
            AppendResult.STORED,
            AppendResult.STORED_CONTENDED,
        )
        assert (await backend.load_session(other.session_id)).possible_data_loss
        return second

    async def append_then_reimport(backend):
        session_id = second.session_id
        assert await backend.load_session(session_id) == Snapshot("head-1", second.fields, None)
        assert await backend.append_entry(build_next_append(second)) is AppendResult.STORED
        assert await backend.stage_entries(session_id, "head-2", 3, [("key-3", b"copied")])
        assert await backend.commit_staged_session(
            SessionInfo(session_id, "head-3", "", 4, None, None), "head-2", {}, []
        )
        assert await backend.load_session(session_id) == Snapshot(
            "head-3", {}, None, possible_data_loss=True
        )

    second = store.run(renew_seed)
    store.run(append_then_reimport)


@on_all_stores
def test_reserved_id_has_permanent_tombstone(store):
    async def scenario(backend):
        unreserved, first = build_first_append(), build_first_append()
        second = build_next_append(first, reserves_id=True, is_urgent=True)
        for append in (unreserved, first, second, build_next_append(second)):
            assert await backend.append_entry(append) is AppendResult.STORED
        imported = await import_session(
            backend
        )  # Its id may have been reserved in the source store.
        for append in (unreserved, build_next_append(second), imported):
            assert await backend.delete_session(append.session_id, append.head_id)
        await assert_id_is_reserved(backend, first)
        await assert_id_is_reserved(backend, imported)
        expiry_time = (await backend.get_session_info(unreserved.session_id)).expiry_time
        assert expiry_time == pytest.approx(time.time() + TOMBSTONE_TTL_SECONDS, abs=60)

        tombstone = build_first_append()
        session_info = SessionInfo(tombstone.session_id, DELETED_HEAD_ID, "", 0, None, None)
        assert await backend.commit_staged_session(session_info, "", {}, [])
        await assert_id_is_reserved(backend, tombstone)
        await assert_restorable(backend, first)
        await assert_restorable(backend, unreserved)

    store.run(scenario)


@pytest.mark.slow
@on_all_stores
def test_reserved_id_survives_expiry(store):
    async def scenario(backend):
        unreserved, first = build_first_append(), build_first_append(token_hex(4))
        second = build_next_append(first, reserves_id=True)
        imported = await import_session(backend, expiry_time=time.time() + 1)
        for append in (first, second, build_next_append(second), unreserved):
            assert await backend.append_entry(append) is AppendResult.STORED

        async def is_expired():
            return await backend.load_session(unreserved.session_id) is None

        await wait_until_async(is_expired)
        for _ in ("before the purge", "after the purge"):
            await assert_id_is_reserved(backend, first)
            await assert_id_is_reserved(backend, imported)
            assert await backend.list_owner_sessions(first.owner, "", 9) == []
            await backend.purge_expired()
        assert await backend.append_entry(unreserved) is AppendResult.STORED
        await assert_restorable(backend, first)

    store.run(scenario, session_idle_seconds=2)


@on_all_stores
def test_append_overrides_owner_limit(store):
    async def scenario(backend):
        for max_sessions in (0, 1, 3):
            owner = f"address {token_hex(4)}::/64"
            results = [
                await backend.append_entry(
                    build_first_append(owner, max_owner_sessions=max_sessions)
                )
                for _ in range(4)
            ]
            assert results == [AppendResult.STORED] * max_sessions + [AppendResult.OWNER_FULL] * (
                4 - max_sessions
            )

    store.run(scenario, max_sessions_per_key=2)
    store.run(scenario)


@pytest.mark.parametrize("limit", [("LOG_ENTRIES", 2), ("LOG_BYTES", 1500)])
@on_all_stores
def test_full_log_allows_revoking_and_closing(store, monkeypatch, limit):
    monkeypatch.setattr(limits, *limit)

    async def run_scenario():
        settings = store.build_settings()
        service, owner = create_api_service(settings), token_hex(32)

        async def call_endpoint(operation, **body):
            arguments = validate_leniently(ENDPOINTS[operation].arguments, body)
            return await ENDPOINTS[operation].execute(
                service, arguments, RequestContext(token=owner)
            )

        try:
            opened = await call_endpoint("openSession", input={"ownerToken": owner})
            session = {"id": opened["session"]["id"]}
            player = {"name": "p", "characters": [], "operations": ["rollDice"]}
            await call_endpoint("invitePlayer", input=player, session=session)
            with pytest.raises(Refusal, match="log has reached its limit"):
                await call_endpoint("rollDice", input={"notation": "d6"}, session=session)
            await call_endpoint("revokePlayer", input={"name": "p"}, session=session)
            assert (await call_endpoint("closeSession", session=session))["outcome"] == {
                "entries": 4
            }
        finally:
            await service.store.close()

    asyncio.run(run_scenario())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "redis", "cluster"])
def test_deletion_and_expiry_free_quota(kind, tmp_path):
    with (
        run_store(kind, tmp_path) as store,
        store.create_server(max_sessions=2) as default_server,
        store.create_server(max_sessions=2, session_idle_seconds=1) as expiring_server,
    ):
        surviving, deleted = SessionDriver(default_server), SessionDriver(default_server)
        assert get_rest_error(default_server.post_rest("open-session", input={})) == (
            422,
            "LIMIT_EXCEEDED",
        )
        assert SessionDriver(default_server, ownerToken=surviving.owner).id == surviving.id
        deleted.perform("delete-session")
        idle = expiring_server.post_ok("open-session", input={})
        wait_until(lambda: default_server.post_rest("open-session", input={}).status_code == 200)
        response = default_server.post_rest("session", idle["ownerToken"], id=idle["session"]["id"])
        assert get_rest_error(response) == (404, "SESSION_NOT_FOUND")
        assert surviving.roll()["receipt"]["sequence"] == 1


@on_all_stores
def test_presence_is_stored_per_worker(store):
    async def scenario(backend):
        session_id, other_id = token_hex(16), token_hex(16)
        for worker, payload in (("a", b"old"), ("a", b"new"), ("b", b"removed"), ("b", b"")):
            await backend.set_presence(session_id, worker, payload, 60)
        assert (await backend.get_presence(session_id), await backend.get_presence(other_id)) == (
            {"a": b"new"},
            {},
        )
        await backend.set_presence(session_id, "a", b"", 60)
        assert await backend.get_presence(session_id) == {}

    store.run(scenario)
