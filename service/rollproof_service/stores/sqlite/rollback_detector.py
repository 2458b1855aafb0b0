"""Detecting that the database file was restored or copied, and so may lack recent commits.

The database holds a *generation*: a random id and a commit count, in the table `life`. After each
commit, and before any response, both are also written to a sidecar file, `DATABASE-witness`. A new
generation starts if the sidecar is missing, has another id or a higher commit count, or is itself a
copy. Every existing session then reports `possible_data_loss`.
"""

import os
import secrets
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_TIMESTAMP_SKEW_NANOSECONDS = 100_000_000


class Generation(NamedTuple):
    """A period during which the database is known not to have been rolled back."""

    id: int
    commit_count: int
    lock_ctime_ns: int
    """The ctime of the lock file.

    That file is never written, and no copy can preserve its ctime.
    """


class RollbackDetector:
    """Compares the generation in a database with the one in its sidecar file."""

    def __init__(self, database_path: Path, lock_path: Path) -> None:
        self._sidecar_path, self._lock_path = Path(f"{database_path}-witness"), lock_path
        self._is_original = False

    def read_generation(self, db: sqlite3.Connection) -> Generation | None:
        """Return the generation of `db`, or None if the sidecar file does not confirm it.

        Without the write lock, a concurrent commit can cause a spurious None.
        """
        try:
            with self._sidecar_path.open("rb", buffering=0) as file:
                sidecar_id, sidecar_commit_count = map(int, file.read(100).split())
            generation = Generation(
                *db.execute("SELECT id, commits, lock_changed FROM life").fetchone()
            )
            # Check only once, or unstable file timestamps would cause endless seed renewals.
            self._is_original = self._is_original or not self._was_data_directory_copied(generation)
        except FileNotFoundError, ValueError:
            return None
        # The sidecar's count is lower if a worker was killed just after a commit.
        is_valid = (
            self._is_original
            and sidecar_id == generation.id
            and sidecar_commit_count <= generation.commit_count
        )
        return generation if is_valid else None

    def _was_data_directory_copied(self, generation: Generation) -> bool:
        """Return True if file timestamps show that the data directory was copied.

        A plain copy changes the lock file's ctime. A copy that preserves timestamps may skip the
        lock file, but leaves the sidecar's mtime before its ctime. That test does not apply on
        Windows, where ctime is the creation time.
        """
        sidecar_stat = self._sidecar_path.stat()
        is_backdated = (
            os.name != "nt"
            and sidecar_stat.st_ctime_ns - sidecar_stat.st_mtime_ns > MAX_TIMESTAMP_SKEW_NANOSECONDS
        )
        return is_backdated or self._lock_path.stat().st_ctime_ns != generation.lock_ctime_ns

    def start_generation(self, db: sqlite3.Connection) -> Generation:
        """Write a new generation to the sidecar file and to `db`, and return it.

        If the transaction fails, the two ids differ, so the next transaction starts another.
        """
        generation = Generation(secrets.randbits(63), 0, self._lock_path.stat().st_ctime_ns)
        self._write_sidecar(generation, os.O_TRUNC)
        self._is_original = True
        db.execute("UPDATE life SET id = ?, commits = ?, lock_changed = ?", generation)
        return generation

    def increment_commit_count(self, db: sqlite3.Connection, generation: Generation) -> Generation:
        """Count one more commit in `db`, and return `generation` with the new count."""
        db.execute("UPDATE life SET commits = commits + 1")
        return generation._replace(commit_count=generation.commit_count + 1)

    def record_generation(self, generation: Generation) -> None:
        """Write `generation` to the sidecar file after a commit.

        It never raises, since the commit has succeeded. If the write fails, the sidecar is deleted,
        since a stale one could confirm a rolled-back database.
        """
        try:
            self._write_sidecar(generation)
        except OSError:
            with suppress(OSError):
                self._sidecar_path.unlink()

    def _write_sidecar(self, generation: Generation, flags: int = 0) -> None:
        # Overwrite in place with a fixed length, so that the write needs no free disk space.
        descriptor = os.open(self._sidecar_path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
        try:
            os.write(descriptor, f"{generation.id:20} {generation.commit_count:20}".encode())
        finally:
            os.close(descriptor)
