"""The webhook outbox in SQLite. An append enqueues its entry in the same transaction.

`schema.py` describes the columns of the `outbox` and `saved_events` tables.
"""

import sqlite3
import time
from collections.abc import Callable, Mapping

from rollproof_service import limits
from rollproof_service.stores.protocol import OutboxBacklog, OutboxLease, StoreQuota
from rollproof_service.stores.sqlite.connection import ConnectionWorker

_ENQUEUE_ENTRIES = """
    INSERT INTO outbox (session, start, stop, noted, due) VALUES (?1, ?2, ?3, ?4, ?4)
    ON CONFLICT (session) DO UPDATE SET noted = ?4,
        start = min(start, ?2), stop = max(stop, ?3), since = min(coalesce(since, ?2), ?2)"""
_SELECT_DUE = """
    SELECT session, start, stop, failures, ?1 - noted FROM outbox
    WHERE due <= ?1 AND (failures > 0) = ?3 ORDER BY due LIMIT ?2"""
_ACQUIRE_LEASE = "UPDATE outbox SET holder = ?, due = ?, since = NULL WHERE session = ?"
_DELETE_IF_EMPTY = """
    DELETE FROM outbox WHERE session = ?1 AND holder = ?2 AND since IS NULL AND stop <= ?3"""
_RELEASE_LEASE = """
    UPDATE outbox SET holder = NULL, start = min(coalesce(since, ?3), ?3), failures = ?4, due = ?5
    WHERE session = ?1 AND holder = ?2"""
_RESTORE_EXPIRY = """
    UPDATE sessions SET expires = active + ?2 WHERE id = ?1 AND expires > active + ?2"""
_SAVE_EVENT = """
    INSERT OR REPLACE INTO saved_events SELECT session, ?2, ?3, ?4 FROM outbox WHERE session = ?1"""
_LOAD_EVENTS = """
    SELECT sequence, body FROM saved_events
    WHERE queue = ? AND sequence >= ? ORDER BY sequence LIMIT ?"""
_DELETE_EVENTS = "DELETE FROM saved_events WHERE queue = ?"


def enqueue_entries(db: sqlite3.Connection, session_id: str, sequences: range) -> None:
    """Extend the queue of `session_id` to include `sequences`, in the open transaction of `db`."""
    db.execute(_ENQUEUE_ENTRIES, (session_id, sequences.start, sequences.stop, time.time()))


class SqliteOutbox:
    """The SQLite implementation of `Outbox`, which documents each method."""

    def __init__(
        self,
        reader: ConnectionWorker,
        writer: ConnectionWorker,
        database_exists: Callable[[], bool],
        quota: StoreQuota,
    ) -> None:
        self._reader, self._writer, self._database_exists = reader, writer, database_exists
        self._idle_timeout_seconds = quota.idle_timeout_seconds

    async def enqueue_entries(self, session_id: str, sequences: range) -> None:
        await self._writer.run_job(lambda db: enqueue_entries(db, session_id, sequences))

    async def get_pending_sequences(self, session_id: str) -> range:
        query = "SELECT start, stop FROM outbox WHERE session = ?"
        row = await self._reader.run_job(lambda db: db.execute(query, (session_id,)).fetchone())
        return range(*row or (0,))

    async def acquire_leases(
        self, holder: str, max_count: int, lease_seconds: float, max_retry_count: int = 0
    ) -> list[OutboxLease]:
        def acquire_in_transaction(db: sqlite3.Connection) -> list[OutboxLease]:
            rows = db.execute(_SELECT_DUE, (now := time.time(), max_count, False)).fetchall()
            rows += db.execute(_SELECT_DUE, (now, max_retry_count, True))
            db.executemany(_ACQUIRE_LEASE, [(holder, now + lease_seconds, row[0]) for row in rows])
            return [
                OutboxLease(session_id, range(start, stop), *other_columns)
                for session_id, start, stop, *other_columns in rows
            ]

        return await self._writer.run_job(acquire_in_transaction) if self._database_exists() else []

    async def release_lease(
        self,
        holder: str,
        session_id: str,
        next_sequence: int,
        failure_count: int,
        backoff_seconds: float,
    ) -> None:
        def release_in_transaction(db: sqlite3.Connection) -> None:
            if not db.execute(_DELETE_IF_EMPTY, (session_id, holder, next_sequence)).rowcount:
                due_time = time.time() + backoff_seconds
                parameters = session_id, holder, next_sequence, failure_count, due_time
                db.execute(_RELEASE_LEASE, parameters)
                return
            db.execute(_DELETE_EVENTS, (session_id,))
            if self._idle_timeout_seconds:
                db.execute(_RESTORE_EXPIRY, (session_id, self._idle_timeout_seconds))

        await self._writer.run_job(release_in_transaction)

    async def save_events(self, queue_id: str, events: Mapping[int, bytes]) -> None:
        expiry_time = time.time() + limits.WEBHOOK_RETENTION_SECONDS
        rows = [(queue_id, sequence, expiry_time, body) for sequence, body in events.items()]
        await self._writer.run_job(lambda db: db.executemany(_SAVE_EVENT, rows).close())

    async def load_events(self, queue_id: str, start: int, max_count: int) -> dict[int, bytes]:
        parameters = queue_id, start, max_count
        return await self._reader.run_job(lambda db: dict(db.execute(_LOAD_EVENTS, parameters)))

    async def list_saved_queues(self) -> list[str]:
        query = "SELECT DISTINCT queue FROM saved_events"
        return await self._reader.run_job(
            lambda db: [queue_id for (queue_id,) in db.execute(query)]
        )

    async def get_backlog(self) -> OutboxBacklog:
        query = "SELECT count(*), coalesce(sum(stop - start), 0) FROM outbox"
        if not self._database_exists():
            return OutboxBacklog(0, 0)
        return OutboxBacklog(*await self._reader.run_job(lambda db: db.execute(query).fetchone()))
