"""A worker with a stale cache of a large session loads only the characters that changed."""

import os
from contextlib import suppress

import pytest

from rollproof_service.sessions import cache, entries
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.stores.protocol import StoreUnavailableError
from tests.helpers.replicas import run_on_two_replicas
from tests.helpers.stores import run_store

SHEET = {f"v{number}": number for number in range(100)}
ROLL = {"notation": "d6"}


async def open_large_session(replica):
    characters = [{"id": f"c{number}", "sheet": SHEET} for number in range(20)]
    opened = await replica.call("openSession", None, input={"characters": characters})
    session = {"id": opened["session"]["id"]}

    async def write(worker, operation, input, **options):
        token = opened["ownerToken"]
        return await worker.call(operation, token, session=session, input=input, **options)

    return session["id"], write


async def assert_cache_matches_store(replica, session_id):
    cache = replica.service.feed.cache
    cached = (await cache.load_session(session_id)).record
    stored = SessionRecord.deserialize(
        cache.rulebook, session_id, await cache.store.load_session(session_id)
    )
    assert cached == stored
    assert [*cached.state.characters] == [*stored.state.characters]


def test_alternating_workers_skip_unchanged_characters(store, monkeypatch):
    async def scenario(first, second):
        _, write = await open_large_session(first)
        await write(second, "rollDice", ROLL)
        parsed_ids, loaded_bytes, read_character = set(), [], entries.upgrade_stored_character

        def record_parse(rulebook, stored):
            parsed_ids.add(stored["id"])
            return read_character(rulebook, stored)

        def record_loads(load):
            async def recorded_load(*arguments):
                snapshot = await load(*arguments)
                loaded_bytes.append(sum(map(len, snapshot.fields.values())))
                return snapshot

            return recorded_load

        monkeypatch.setattr(entries, "upgrade_stored_character", record_parse)
        for worker in first, second:
            worker.service.store.load_session = record_loads(worker.service.store.load_session)
        for worker in (first, second) * 2:
            await write(worker, "rollDice", ROLL)
        assert parsed_ids == set()
        for worker in (first, second) * 2:
            await write(worker, "adjustSheet", {"character": "c3", "name": "v1", "notation": "1"})
        assert parsed_ids == {"c3"}
        assert max(loaded_bytes) < 1_000

    run_on_two_replicas(store, scenario)


def test_partial_load_equals_full_load(store):
    async def scenario(writer, reader):
        session_id, write = await open_large_session(writer)
        await assert_cache_matches_store(reader, session_id)
        adjustment = "adjustSheet", {"character": "c1", "name": "v1", "notation": "d6"}
        invitation = {"name": "A", "characters": ["c1"], "operations": ["rollDice"]}
        for operations in (
            [adjustment] * 2,
            [("setCharacter", {"id": "new", "hidden": True, "sheet": {"hp": 9}})],
            [("adjustSheet", {"character": "new", "name": "hp", "notation": "d6"})],
            [("removeCharacter", {"character": "c2"}), ("setCharacter", {"id": "c2"})],
            [adjustment, ("removeCharacter", {"character": "c3"}), ("invitePlayer", invitation)],
            [adjustment] + [("rollDice", ROLL)] * cache.MAX_REPLAYED_ENTRIES,
        ):
            for operation, input in operations:
                await write(writer, operation, input)
            await assert_cache_matches_store(reader, session_id)

    run_on_two_replicas(store, scenario)


@pytest.mark.slow
def test_forked_log_forces_full_load(tmp_path):
    async def scenario(stale, writer):
        session_id, write = await open_large_session(stale)
        sizes = {file: file.stat().st_size for file in tmp_path.glob("**/*.incr.aof")}
        await write(stale, "setCharacter", {"id": "c1", "name": "Lost", "sheet": SHEET})
        store.nodes[0].kill()
        for file, size in sizes.items():
            os.truncate(file, size)
        store.nodes[0].start()
        for _ in range(2):
            await write(writer, "rollDice", ROLL)
        with suppress(StoreUnavailableError):  # Its connection was closed.
            await stale.service.store.ping()
        await assert_cache_matches_store(stale, session_id)

    with run_store("redis", tmp_path) as store:
        run_on_two_replicas(store, scenario)
