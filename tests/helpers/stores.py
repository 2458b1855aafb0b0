"""Running each kind of store for tests, and building requests for a store backend."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex

import pytest

from rollproof_service.settings import Settings
from rollproof_service.stores.factory import create_store
from rollproof_service.stores.protocol import AppendRequest
from tests.helpers.redis_servers import RedisServer, run_cluster
from tests.helpers.servers import Server, get_key_settings


def on_stores(*kinds):
    """Return a marker that runs a test with the `store` fixture of each of `kinds`."""
    return pytest.mark.parametrize("store", kinds, indirect=True, scope="session")


on_all_stores = on_stores(
    "sqlite", "redis", "cluster", pytest.param("valkey", marks=pytest.mark.slow)
)


@dataclass
class StoreFixture:
    """A running store: its directory, the server settings that select it, and its Redis nodes."""

    directory: Path
    settings: dict = field(default_factory=dict)
    nodes: list = field(default_factory=list)

    def create_server(self, **settings):
        """Return an unstarted `Server` on this store, with additional `settings`."""
        return Server(self.directory, **self.settings | settings)

    @property
    def address(self):
        """The Redis URL or SQLite file path, as `rollproof copy-store` accepts it."""
        return self.settings.get("redis_url") or str(self.directory / "sessions.sqlite3")

    def build_settings(self, **settings):
        """Return the `Settings` for this store, with additional `settings`."""
        defaults = {"data_dir": self.directory, **get_key_settings(self.settings)}
        return Settings(**defaults | self.settings | settings)

    def run(self, scenario, **settings):
        """Return the result of `await scenario(backend)`, on a new backend with `settings`."""

        async def run_scenario():
            backend = create_store(self.build_settings(**settings))
            try:
                return await scenario(backend)
            finally:
                await backend.close()

        return asyncio.run(run_scenario())

    def read_raw_bytes(self):
        """Return the contents of all of the store's data files."""
        # Read the write-ahead log first, since a checkpoint may move its pages into the database.
        patterns = "**/*.aof", "sessions.sqlite3-wal", "sessions.sqlite3"
        return b"".join(
            file.read_bytes() for pattern in patterns for file in self.directory.glob(pattern)
        )


def build_first_append(owner="", **changes):
    """Return an `AppendRequest` that opens a new session for `owner`, with `changes` applied."""
    first_append = AppendRequest(
        token_hex(16), "", "head-0", 0, b"first", "key-0", {"a": b"0"}, owner=owner
    )
    return first_append._replace(**changes)


def build_next_append(append, **changes):
    """Return the `AppendRequest` that follows `append`, with `changes` applied."""
    sequence = append.sequence + 1
    entry = f"entry {sequence}".encode()
    next_append = AppendRequest(
        append.session_id,
        append.head_id,
        f"head-{sequence}",
        sequence,
        entry,
        f"key-{sequence}",
        {"a": entry},
    )
    return next_append._replace(**changes)


async def wait_until_async(predicate, timeout=60):
    """Await `predicate` until it returns a truthy result, for at most `timeout` seconds."""
    async with asyncio.timeout(timeout):
        while not (result := await predicate()):  # noqa: ASYNC110
            await asyncio.sleep(0.03)
    return result


@contextmanager
def run_store(kind, directory, *options):
    """Yield a `StoreFixture` of `kind` in `directory`. `options` are passed to cluster nodes."""
    if kind == "sqlite":
        yield StoreFixture(directory)
    elif kind in ("redis", "valkey"):
        server_options = {"server": ["valkey-server"]} if kind == "valkey" else {}
        with RedisServer(directory / "redis", **server_options) as node:
            yield StoreFixture(directory, {"redis_url": node.url}, [node])
    else:
        with run_cluster(directory, *options) as nodes:
            yield StoreFixture(directory, {"redis_url": nodes[0].url, "redis_cluster": True}, nodes)
