"""Compression of log entries, which the Redis store uses."""

from uuid import uuid4

import pytest

from rollproof.registry.rulebook import BUILT_IN
from rollproof_service.sessions import entries
from rollproof_service.sessions.entries import Entry
from tests.helpers.cases import load_cases
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import run_store

TOKENS = load_cases("logs")["cases"][0]["log"]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("disclosure", ["", "~WyJzYWx0Iiwic2VhbGVkIix7fV0~"])
def test_entry_round_trip(compress, disclosure):
    for token in TOKENS:
        entry = Entry(BUILT_IN, token + disclosure, 'A "line"\nand Zoë 🎲', [], "print", "opener")
        stored = entry.serialize(compress)
        assert Entry.deserialize(BUILT_IN, stored) == entry
        assert entries.is_compressed(stored) == (
            compress and entry.size <= entries.MAX_COMPRESSED_ENTRY_BYTES
        )


def test_large_entry_is_not_compressed():
    assert not entries.is_compressed(
        Entry(BUILT_IN, TOKENS[1], "x" * entries.MAX_COMPRESSED_ENTRY_BYTES, [], "").serialize(True)
    )


@pytest.mark.slow
def test_typical_hit_uses_under_800_bytes(tmp_path):
    hit_count, fighter = 100, {"characterClass": "FIGHTER", "level": 7}
    characters = [
        {"id": f"hero-{index}", "name": "Belorgt", "combatant": fighter}
        for index in range(hit_count)
    ]
    with run_store("redis", tmp_path) as store, store.create_server() as server:
        driver, redis = SessionDriver(server, characters=characters), store.nodes[0].client
        driver.roll(requestId="first")

        def get_memory_usage():
            return sum(redis.memory_usage(key, samples=0) for key in redis.scan_iter())

        initial_usage = get_memory_usage()
        responses = [
            driver.perform(
                "resolve-hit",
                {"character": character["id"], "damage": "2d6"},
                requestId=str(uuid4()),
            )
            for character in characters
        ]
        assert (get_memory_usage() - initial_usage) / hit_count <= 800
        assert driver.export_log()[2:] == [response["receipt"]["token"] for response in responses]
