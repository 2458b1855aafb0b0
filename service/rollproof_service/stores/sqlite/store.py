"""The store in a single SQLite file, which the workers on one machine share."""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.outage_monitor import OutageMonitor
from rollproof_service.stores.protocol import (
    AppendRequest,
    AppendResult,
    EntryAnnotations,
    Outbox,
    SessionInfo,
    Snapshot,
    StoreQuota,
    StoreUnavailableError,
)
from rollproof_service.stores.sqlite import queries
from rollproof_service.stores.sqlite.connection import ConnectionWorker, DiskReserve, Job
from rollproof_service.stores.sqlite.outbox import SqliteOutbox
from rollproof_service.stores.sqlite.schema import IS_TAG_SQL

POLL_INTERVAL_SECONDS = 0.05
PURGE_INTERVAL_SECONDS = 10
PURGE_BATCH_DELAY_SECONDS = 0.02
SESSIONS_PER_PAGE = 1_000


class SqliteStore:
    """The SQLite implementation of `PortableStore`, which documents each method.

    With `auto_purge`, a background task calls `purge_expired` periodically and after deletions.
    """

    is_in_memory = False

    def __init__(self, path: Path, quota: StoreQuota, auto_purge: bool = True) -> None:
        self._path, self._quota, self._auto_purge = path, quota, auto_purge
        self._disk_reserve, self._outage_monitor = DiskReserve(path), OutageMonitor(self.ping)
        self._reader = ConnectionWorker(
            path, self._disk_reserve, self._outage_monitor, is_writer=False
        )
        self._writer = ConnectionWorker(
            path, self._disk_reserve, self._outage_monitor, is_writer=True
        )
        self.outbox: Outbox = SqliteOutbox(self._reader, self._writer, self._database_exists, quota)
        self._watch_callbacks: dict[str, Callable[[], None]] = {}
        self._poll_task: asyncio.Task[None] | None = None
        self._purge_task: asyncio.Task[None] | None = None
        self._purge_requested = asyncio.Event()
        self._has_appended = False
        # Purge even if no request arrives. With no running event loop, the first call starts the
        # task.
        with suppress(RuntimeError):
            self._start_purge_task()

    async def load_session(
        self,
        session_id: str,
        request_key: str = "",
        cached_head_id: str = "",
        skip_prefix: str = "",
    ) -> Snapshot | None:
        self._start_purge_task()
        return await self._reader.run_job(
            lambda db: queries.load_session(
                db, session_id, request_key, cached_head_id, skip_prefix
            )
        )

    async def get_marked_sequences(self, session_id: str, sequences: Sequence[int]) -> set[int]:
        return await self._reader.run_job(
            lambda db: queries.get_marked_sequences(db, session_id, sequences)
        )

    async def append_entry(self, append: AppendRequest) -> AppendResult:
        write = self._writer.run_job if append.is_urgent else self._write_if_space_available
        result = await write(lambda db: queries.append_entry(db, append, self._quota))
        if not self._has_appended:
            self._has_appended = True
            self._purge_requested.set()  # A new file has no reserve yet.
        return result

    def _write_if_space_available[T](self, job: Job[T]) -> asyncio.Future[T]:
        def check_space_and_run(db: sqlite3.Connection) -> T:
            self._disk_reserve.check_free_space(db)
            return job(db)

        return self._writer.run_job(check_space_and_run)

    async def confirm_replication(self, session_id: str, sequence: int, entry: bytes) -> None:
        """Do nothing, since SQLite has no replicas and no failover."""

    async def read_entries(
        self, session_id: str, start: int, max_count: int, max_bytes: int
    ) -> list[bytes]:
        return await self._reader.run_job(
            lambda db: queries.read_entries(db, session_id, start, max_count, max_bytes)
        )

    async def delete_session(self, session_id: str, expected_head_id: str) -> bool:
        is_deleted = await self._writer.run_job(
            lambda db: queries.delete_session(db, session_id, expected_head_id)
        )
        self._purge_requested.set()
        return is_deleted

    async def get_session_info(self, session_id: str) -> SessionInfo | None:
        return next(iter(await self._query_sessions(1, "id = ?", session_id)), None)

    async def list_owner_sessions(
        self, owner: str, after_id: str, max_count: int, tag: str = ""
    ) -> list[SessionInfo]:
        if not tag:
            where_clause = "owner = ? AND owner != '' AND id > ? AND NOT expired"
            return await self._query_sessions(max_count, where_clause, owner, after_id)
        # Each unary + disables an index, so that SQLite scans the tag's sessions, not the owner's.
        tag_clause = f"number IN (SELECT session FROM fields WHERE name = ? AND {IS_TAG_SQL})"
        where_clause = f"{tag_clause} AND +owner = ? AND +id > ? AND NOT expired"
        return await self._query_sessions(max_count, where_clause, tag, owner, after_id)

    async def read_owner_fields(self, owner: str, field_name: str) -> list[bytes]:
        return await self._reader.run_job(
            lambda db: queries.read_owner_fields(db, owner, field_name)
        )

    async def iter_sessions(self) -> AsyncIterator[SessionInfo]:
        after_id = ""
        while page := await self._query_sessions(SESSIONS_PER_PAGE, "id > ?", after_id):
            for session_info in page:
                yield session_info
            after_id = page[-1].id

    async def _query_sessions(
        self, max_count: int, where_clause: str, *values: str
    ) -> list[SessionInfo]:
        return await self._reader.run_job(
            lambda db: queries.list_sessions(db, max_count, where_clause, *values)
        )

    async def count_sessions(self) -> int:
        return await self._reader.run_job(queries.count_sessions) if self._database_exists() else 0

    def _database_exists(self) -> bool:
        return os.path.exists(self._path)  # noqa: PTH110 - Path.exists may raise

    async def get_annotations(self, session_id: str) -> EntryAnnotations:
        return await self._reader.run_job(lambda db: queries.get_annotations(db, session_id))

    async def stage_entries(
        self, session_id: str, previous_head_id: str, start: int, rows: Sequence[tuple[str, bytes]]
    ) -> bool:
        return await self._write_if_space_available(
            lambda db: queries.stage_entries(db, session_id, previous_head_id, start, rows)
        )

    async def commit_staged_session(
        self,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        return await self._write_if_space_available(
            lambda db: queries.commit_staged_session(
                db, session_info, previous_head_id, fields, marked_sequences
            )
        )

    async def replace_session(
        self,
        staging_id: str,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        arguments = staging_id, session_info, previous_head_id, fields, marked_sequences
        return await self._write_if_space_available(
            lambda db: queries.replace_session(db, *arguments)
        )

    async def purge_expired(self) -> None:
        if not self._database_exists():
            return
        while await self._reader.run_job(queries.has_purgeable_rows):
            await self._writer.run_job(queries.purge_batch)
            await asyncio.sleep(PURGE_BATCH_DELAY_SECONDS)  # Let other workers acquire the lock.
        # Always truncate, since the last process to delete may have been killed before it could.
        await self._writer.run_outside_transaction(queries.truncate_write_ahead_log)
        await self._writer.run_outside_transaction(lambda _: self._disk_reserve.fill_reserve())

    def _start_purge_task(self) -> None:
        if self._auto_purge and self._purge_task is None:
            self._purge_task = asyncio.get_running_loop().create_task(self._purge_periodically())

    async def _purge_periodically(self) -> None:
        while True:
            self._purge_requested.clear()
            with suppress(StoreUnavailableError):
                await self.purge_expired()
            await asyncio.sleep(PURGE_INTERVAL_SECONDS / 20)  # Coalesce bursts of deletions.
            with suppress(TimeoutError):
                async with asyncio.timeout(PURGE_INTERVAL_SECONDS):
                    await self._purge_requested.wait()

    def watch_session(self, session_id: str, on_change: Callable[[], None]) -> None:
        self._watch_callbacks[session_id] = on_change
        if self._poll_task is None or self._poll_task.done():
            self._poll_task = asyncio.create_task(self._poll_watched_session_heads())

    def unwatch_session(self, session_id: str) -> None:
        del self._watch_callbacks[session_id]

    async def _poll_watched_session_heads(self) -> None:
        """Poll all watched sessions' head ids, as SQLite has no cross-process notifications."""
        query = "SELECT id, tip FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
        previous_head_ids: dict[str, str] = {}
        while self._watch_callbacks:
            with suppress(StoreUnavailableError):
                parameters = (json.dumps([*self._watch_callbacks]),)
                head_ids = await self._reader.run_job(
                    lambda db: dict(db.execute(query, parameters))  # noqa: B023
                )
                for session_id, on_change in self._watch_callbacks.items():
                    if head_ids.get(session_id) != previous_head_ids.get(session_id):
                        on_change()
                previous_head_ids = head_ids
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def set_presence(
        self, session_id: str, worker_id: str, payload: bytes, ttl_seconds: int
    ) -> None:
        write = self._write_if_space_available if payload else self._writer.run_job
        await write(
            lambda db: queries.set_presence(db, session_id, worker_id, payload, ttl_seconds)
        )

    async def get_presence(self, session_id: str) -> Mapping[str, bytes]:
        query = "SELECT worker, note FROM attendance WHERE session = ?"
        return await self._reader.run_job(lambda db: dict(db.execute(query, (session_id,))))

    async def ping(self) -> None:
        self._start_purge_task()
        await self._writer.run_job(self._disk_reserve.check_free_space)

    async def close(self) -> None:
        await cancel_tasks(self._poll_task, self._purge_task)
        await self._reader.close()
        await self._writer.close()
        self._outage_monitor.close()
