"""Running blocking SQLite calls on worker threads, and recovering from a full disk."""

import asyncio
import errno
import os
import shutil
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from rollproof_service.stores.batching import Batcher
from rollproof_service.stores.outage_monitor import OutageMonitor
from rollproof_service.stores.sqlite.rollback_detector import RollbackDetector
from rollproof_service.stores.sqlite.schema import WriteLock, get_sqlite_error_name, open_connection

MEBIBYTE = 1024 * 1024
RESERVE_BYTES = 8 * MEBIBYTE
"""Enough to checkpoint a full write-ahead log, and then to purge a batch of rows."""
INITIAL_RELEASE_BYTES = 32 * 1024
MIN_FREE_BYTES = 2 * RESERVE_BYTES
MIN_REUSABLE_BYTES = 64 * 1024
RECHECK_INTERVAL_SECONDS = 0.05

_SQLITE_ERRORS = (sqlite3.Error, OSError)

type Job[T] = Callable[[sqlite3.Connection], T]


def is_out_of_space(error: Exception) -> bool:
    """Return True if `error`, from SQLite or the operating system, indicates a full disk."""
    error_names = "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"
    error_numbers = errno.ENOSPC, errno.EDQUOT
    return (
        get_sqlite_error_name(error) in error_names or getattr(error, "errno", 0) in error_numbers
    )


class DiskReserve:
    """Keeps disk space available for deletions, which in SQLite are writes too.

    Appends stop before the disk is full. In case another program fills it, a reserve file holds
    some space. That program would consume any free space, so the reserve is released in small parts
    and refilled soon afterwards.
    """

    def __init__(self, database_path: Path) -> None:
        self._directory = database_path.parent
        self._reserve_path = Path(f"{database_path}-reserve")
        self._next_check_time = 0.0

    def check_free_space(self, db: sqlite3.Connection) -> None:
        """Raise `OSError` if the disk is low on space and `db` has too few free pages to reuse."""
        if monotonic() < self._next_check_time:
            return
        if shutil.disk_usage(self._directory).free >= MIN_FREE_BYTES:
            self._next_check_time = monotonic() + RECHECK_INTERVAL_SECONDS
            return
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        if db.execute(query).fetchone()[0] < MIN_REUSABLE_BYTES:
            raise OSError(f"The disk has under {MIN_FREE_BYTES // MEBIBYTE} MiB free")

    def run_with_reserve[T](self, operation: Callable[[], T]) -> T:
        """Return the result of `operation`, retrying it whenever the disk is full.

        Each retry first releases more of the reserve. The error is raised once none is left.
        """
        release_bytes = INITIAL_RELEASE_BYTES
        while True:
            try:
                return operation()
            except (sqlite3.Error, OSError) as error:
                if not (
                    is_out_of_space(error)
                    and release_bytes <= RESERVE_BYTES
                    and (reserve_bytes := self._get_reserve_bytes())
                ):
                    raise
            os.truncate(self._reserve_path, max(reserve_bytes - release_bytes, 0))
            release_bytes *= 2

    def fill_reserve(self) -> None:
        """Grow the reserve file to `RESERVE_BYTES`, or as far as the disk allows."""
        with suppress(OSError):
            if (missing_bytes := RESERVE_BYTES - self._get_reserve_bytes()) > 0:
                self._reserve_path.touch(mode=0o600)
                with self._reserve_path.open("ab") as file:
                    file.write(
                        os.urandom(missing_bytes)
                    )  # Zeros would take no space if compressed.

    def refill_existing_reserve(self) -> None:
        """Fill the reserve file, but only if it already exists."""
        if self._reserve_path.exists():
            self.fill_reserve()

    def _get_reserve_bytes(self) -> int:
        return self._reserve_path.stat().st_size if self._reserve_path.exists() else 0


class ConnectionWorker:
    """A connection with a dedicated thread. Jobs that are queued together share one transaction."""

    def __init__(
        self,
        path: Path,
        disk_reserve: DiskReserve,
        outage_monitor: OutageMonitor,
        *,
        is_writer: bool,
    ) -> None:
        self._path, self._disk_reserve, self._outage_monitor = path, disk_reserve, outage_monitor
        self._run_transaction = (
            self._run_write_transaction if is_writer else self._run_read_transaction
        )
        self._lock = WriteLock(path)
        self._rollback_detector = RollbackDetector(path, self._lock.path)
        self._executor = ThreadPoolExecutor(1, "sqlite")
        self._batcher: Batcher[Job[Any]] = Batcher(self._run_batch)
        self._db: sqlite3.Connection | None = None

    def run_job[T](self, job: Job[T]) -> asyncio.Future[T]:
        """Queue `job`, and return a future that resolves to its result after the commit.

        `job` may be rolled back and run again. A SQLite or OS error is raised as
        `StoreUnavailableError`.
        """
        return self._batcher.submit(job)

    async def run_outside_transaction[T](self, job: Job[T]) -> T:
        """Run `job` under the write lock but in no transaction, and return its result.

        A SQLite or OS error is raised as `StoreUnavailableError`.
        """

        def run_locked(db: sqlite3.Connection) -> T:
            with self._lock:
                return job(db)

        try:
            return await asyncio.wrap_future(
                self._executor.submit(self._run_with_connection, run_locked)
            )
        except _SQLITE_ERRORS as error:
            raise self._outage_monitor.record_failure(error) from None

    async def _run_batch(self, jobs: list[Job[Any]]) -> list[Any]:
        results = await asyncio.wrap_future(self._executor.submit(self._execute_jobs, jobs))
        return [
            self._outage_monitor.record_failure(result)
            if isinstance(result, _SQLITE_ERRORS)
            else result
            for result in results
        ]

    def _execute_jobs(self, jobs: list[Job[Any]]) -> list[Any]:
        try:
            return self._run_with_connection(partial(self._run_transaction, jobs))
        except Exception as error:
            if len(jobs) == 1 or get_sqlite_error_name(error) == "SQLITE_BUSY":
                return [error] * len(jobs)
        # Nothing was committed. Bisect the batch to isolate the job that fails.
        middle = len(jobs) // 2
        return self._execute_jobs(jobs[:middle]) + self._execute_jobs(jobs[middle:])

    def _run_read_transaction(self, jobs: list[Job[Any]], db: sqlite3.Connection) -> list[Any]:
        with db:
            db.execute("BEGIN")
            return [job(db) for job in jobs]

    def _run_write_transaction(self, jobs: list[Job[Any]], db: sqlite3.Connection) -> list[Any]:
        detector = self._rollback_detector
        with self._lock:
            with db:
                db.execute("BEGIN IMMEDIATE")
                initial_change_count = db.total_changes
                generation = detector.read_generation(db) or detector.start_generation(db)
                results = [job(db) for job in jobs]
                if db.total_changes == initial_change_count:
                    return results
                generation = detector.increment_commit_count(db, generation)
            detector.record_generation(generation)
        return results

    def _run_with_connection[T](self, job: Job[T]) -> T:
        try:
            return self._disk_reserve.run_with_reserve(lambda: job(self._get_connection()))
        except _SQLITE_ERRORS as error:
            if self._db or not is_out_of_space(error):
                raise
        # There is no space for the shared-memory file. An exclusive connection does not need one.
        with closing(open_connection(self._path, self._lock, exclusive=True)) as db:
            return job(db)

    def _get_connection(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = db = open_connection(self._path, self._lock)
            # Detect a rollback before the first load. Each write checks again, so this may fail.
            with suppress(*_SQLITE_ERRORS):
                if not self._rollback_detector.read_generation(db):
                    self._run_write_transaction([], db)
        return self._db

    async def close(self) -> None:
        """Close the connection and stop its thread."""
        await self._batcher.close()
        await asyncio.wrap_future(self._executor.submit(self._disconnect))
        self._executor.shutdown()

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            # Closing the last connection frees disk space that the next start will need.
            self._disk_reserve.refill_existing_reserve()
        self._lock.close()
