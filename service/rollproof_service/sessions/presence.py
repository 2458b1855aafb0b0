"""Tracks which players' keys are subscribed to a session, across workers. It is advisory only."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson

from rollproof_service.sessions.record import SessionRecord
from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.protocol import Store, StoreUnavailableError, store_timeout

HEARTBEAT_SECONDS = 15
PRESENCE_TTL_SECONDS = 40
"""How long the connections of a killed worker remain listed."""


class PresenceTracker:
    """Counts this worker's connections, and publishes them to the store with a heartbeat."""

    def __init__(self, store: Store) -> None:
        self._store, self._worker_id = store, secrets.token_hex(8)
        self._local_connections: dict[str, Counter[tuple[str, str]]] = {}
        self._changed_session_ids: set[str] = set()
        self._wakeup = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def track_connection(self, session_id: str, actor: str, key: str) -> Iterator[None]:
        """List `actor` with `key` as connected to `session_id` while the context is active."""
        self._adjust_connection_count(session_id, (actor, key), 1)
        try:
            yield
        finally:
            self._adjust_connection_count(session_id, (actor, key), -1)

    def _adjust_connection_count(
        self, session_id: str, thrower: tuple[str, str], delta: int
    ) -> None:
        counts = self._local_connections.pop(session_id, Counter())
        counts[thrower] += delta
        if counts := +counts:
            self._local_connections[session_id] = counts
        self._changed_session_ids.add(session_id)
        self._wakeup.set()
        self._task = self._task or asyncio.create_task(self._publish_presence_periodically())

    async def _publish_presence_periodically(self) -> None:
        while True:
            self._changed_session_ids |= self._local_connections.keys()
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    while True:
                        await self._publish_presence_changes()
                        await self._wakeup.wait()

    async def _publish_presence_changes(self) -> None:
        self._wakeup.clear()
        changed, self._changed_session_ids = self._changed_session_ids, set()
        await asyncio.gather(*map(self._publish_session_presence, changed))

    async def _publish_session_presence(self, session_id: str) -> None:
        throwers = [*self._local_connections.get(session_id, ())]
        value = orjson.dumps([time.time() + PRESENCE_TTL_SECONDS, throwers]) if throwers else b""
        with suppress(StoreUnavailableError):
            async with store_timeout():
                await self._store.set_presence(
                    session_id, self._worker_id, value, PRESENCE_TTL_SECONDS
                )

    async def list_connected_throwers(self, record: SessionRecord) -> list[tuple[str, str]]:
        """Return the connected (player name, key) pairs of the session `record`.

        Each player's most recently used key comes last.
        """
        connected = {*self._local_connections.get(record.id, ())}
        for worker_id, value in (await self._store.get_presence(record.id)).items():
            expiry_time, throwers = orjson.loads(value)
            if worker_id != self._worker_id and expiry_time > time.time():
                connected.update(map(tuple, throwers))
        state = record.state
        registered = [(name, key) for name in state.players for key in state.keys.get(name, ())]
        return [thrower for thrower in registered if thrower in connected]

    async def close(self) -> None:
        """Stop the heartbeat, and publish any remaining changes."""
        await cancel_tasks(self._task)
        await self._publish_presence_changes()
