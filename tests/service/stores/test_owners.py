"""Listing and counting each owner's sessions, and the session limit per owner."""

import asyncio
import sqlite3
import time
from contextlib import closing
from secrets import token_hex

import pytest

from rollproof_service.stores.protocol import DELETED_HEAD_ID, AppendResult
from rollproof_service.stores.redis import index as redis_index
from tests.helpers.stores import build_first_append, build_next_append, run_store, wait_until_async


def test_list_sessions_by_owner(store):
    owner = token_hex(4)
    own_appends = sorted(build_first_append(owner) for _ in range(7))
    other_appends = [
        build_first_append(owner + "2"),
        build_first_append(owner[:-1]),
        build_first_append(),
    ]

    async def scenario(backend):
        await backend.purge_expired()
        initial_count = await backend.count_sessions()
        await asyncio.gather(*map(backend.append_entry, own_appends + other_appends))
        await backend.append_entry(build_next_append(own_appends[0], owner="another owner"))
        deleted = own_appends.pop(2)
        assert await backend.delete_session(deleted.session_id, deleted.head_id)
        assert await backend.count_sessions() == initial_count + 9

        first_page = await backend.list_owner_sessions(owner, "", 4)
        second_page = await backend.list_owner_sessions(owner, first_page[-1].id, 4)
        assert [info.id for info in first_page] == [append.session_id for append in own_appends[:4]]
        assert [info.id for info in second_page] == [
            append.session_id for append in own_appends[4:]
        ]
        assert await backend.list_owner_sessions("", "", 9) == []

        session_info = await backend.get_session_info(own_appends[0].session_id)
        assert (
            session_info
            == first_page[0]
            == (own_appends[0].session_id, "head-1", owner, 2, session_info.last_write_time, None)
        )
        assert session_info.last_write_time == pytest.approx(time.time(), abs=60)
        assert (await backend.get_session_info(deleted.session_id))[1:4] == (DELETED_HEAD_ID, "", 0)
        assert await backend.get_session_info(token_hex(16)) is None
        all_ids = [info.id async for info in backend.iter_sessions()]
        assert len(all_ids) == len(set(all_ids))
        assert {append.session_id for append in (*own_appends, *other_appends, deleted)} <= set(
            all_ids
        )

    store.run(scenario)


def test_owner_limit_is_independent(store, monkeypatch):
    monkeypatch.setattr(redis_index, "OPENING_GRACE_SECONDS", 0.2)
    owner, other_owner = token_hex(4), token_hex(4)

    async def open_concurrently(backend):
        first_appends = [build_first_append(owner) for _ in range(5)]
        results = await asyncio.gather(*map(backend.append_entry, first_appends))
        assert sorted(results) == [AppendResult.STORED] * 2 + [AppendResult.OWNER_FULL] * 3
        for unlimited_owner in (other_owner, "", "", ""):
            assert (
                await backend.append_entry(build_first_append(unlimited_owner))
                is AppendResult.STORED
            )
        surviving, deleted = (
            append
            for append, result in zip(first_appends, results, strict=True)
            if result is AppendResult.STORED
        )

        # A second owner that opens the same id neither gets the session nor uses quota for it.
        conflicting = surviving._replace(owner=other_owner, entry=b"late")
        assert await backend.append_entry(conflicting) is AppendResult.CONFLICT
        assert len(await backend.list_owner_sessions(owner, "", 9)) == 2
        assert await backend.append_entry(build_first_append(other_owner)) is AppendResult.STORED
        assert await backend.delete_session(deleted.session_id, deleted.head_id)
        return surviving

    async def open_expiring_session(backend):
        assert await backend.append_entry(build_first_append(owner)) is AppendResult.STORED

    async def open_after_expiry(backend):
        async def try_open():
            return await backend.append_entry(build_first_append(owner)) is AppendResult.STORED

        await wait_until_async(try_open)
        assert len(await backend.list_owner_sessions(owner, "", 9)) == 2
        assert await backend.append_entry(build_first_append(owner)) is AppendResult.OWNER_FULL

    store.run(open_concurrently, max_sessions_per_key=2)
    store.run(open_expiring_session, max_sessions_per_key=2, session_idle_seconds=1)
    store.run(open_after_expiry, max_sessions_per_key=2)


def delete_like_first_release(store, session_id):
    if store.nodes:
        redis, prefix = store.nodes[0].client, f"rollproof:{{{session_id}}}"
        redis.unlink(f"{prefix}:state", f"{prefix}:log", f"{prefix}:requests")
        redis.hset(f"{prefix}:state", "tip", DELETED_HEAD_ID)
        redis.zrem("rollproof:sessions", session_id)
    else:
        with closing(sqlite3.connect(store.address)) as db, db:
            assert db.execute("PRAGMA user_version").fetchone() == (1,)
            db.execute("UPDATE sessions SET id = NULL WHERE id = ?", (session_id,))
            tombstone = session_id, DELETED_HEAD_ID, time.time() + 999
            db.execute("INSERT INTO sessions (id, tip, expires) VALUES (?, ?, ?)", tombstone)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_legacy_deletion_frees_owner_quota(kind, tmp_path):
    first = build_first_append("app")
    with run_store(kind, tmp_path) as store:
        store.run(lambda backend: backend.append_entry(first))
        delete_like_first_release(store, first.session_id)
        assert store.run(lambda backend: backend.count_sessions()) == 0
        result = store.run(
            lambda backend: backend.append_entry(build_first_append("app")), max_sessions_per_key=1
        )
        assert result is AppendResult.STORED
