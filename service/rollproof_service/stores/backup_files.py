"""Checksums of a backup directory, and read-only checks of a SQLite store's files."""

import hashlib
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from rollproof.core.text import count
from rollproof_service.keys import key_files
from rollproof_service.stores.factory import SQLITE_FILENAME

CHECKSUM_FILE = "SHA256SUMS"
DATABASE_FILES = SQLITE_FILENAME, f"{SQLITE_FILENAME}-wal"
_BACKUP_FILES = *DATABASE_FILES, *key_files.KEY_FILES
_SQLITE_HEADER_BYTES = 100


class CorruptDatabaseError(Exception):
    """A database is damaged at the file level. The message names the file."""


def write_checksums(directory: Path) -> None:
    """Write `CHECKSUM_FILE` for the backup in `directory`, in the format of `sha256sum`."""
    lines = (f"{digest}  {name}\n" for name, digest in _hash_files(directory).items())
    key_files.create_file_once(directory / CHECKSUM_FILE, "".join(lines).encode())


def find_checksum_mismatches(directory: Path) -> list[str]:
    """Return the files of `directory` that are changed, missing or absent from `CHECKSUM_FILE`."""
    text = (directory / CHECKSUM_FILE).read_text(encoding="utf-8", errors="replace")
    rows = (line.partition(" ") for line in text.splitlines() if line.strip())
    expected = {name.strip(" *"): digest for digest, _, name in rows}
    actual = _hash_files(directory)
    return [name for name in _BACKUP_FILES if expected.get(name) != actual.get(name)]


def _hash_files(directory: Path) -> dict[str, str]:
    digests = {}
    for name in _BACKUP_FILES:
        with suppress(FileNotFoundError), (directory / name).open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def copy_database(directory: Path, output_directory: Path) -> Path:
    """Copy the database and WAL in `directory` to `output_directory`, and return the copy's path.

    Opening a store writes to it, so a backup is read through a copy.
    Raises `CorruptDatabaseError` if a file changes during the copy.
    """
    versions = _get_file_versions(directory)
    for name in versions:
        shutil.copyfile(directory / name, output_directory / name)
    if _get_file_versions(directory) != versions:
        raise CorruptDatabaseError(
            f"{SQLITE_FILENAME} changed while it was read."
            " Use `rollproof backup` on a running server"
        )
    return output_directory / SQLITE_FILENAME


def _get_file_versions(directory: Path) -> dict[str, tuple[int, int]]:
    stats = {name: path.stat() for name in DATABASE_FILES if (path := directory / name).exists()}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


def get_rollback_detector_path(database: Path) -> Path:
    """Return the file in which a server records the generation and commit count of `database`."""
    return Path(f"{database}-witness")


def check_database(database: Path, sidecar: Path, check_pages: bool = True) -> None:
    """Check `database` and its WAL without writing to either. A server may be using them.

    SQLite itself reads a partial page as zeros, a missing or very short file as an empty database,
    and a truncated WAL up to its last complete commit.

    Args:
        database: The file to check. It may be absent or empty if the store was never written.
        sidecar: The file from `get_rollback_detector_path`, which may be absent.
        check_pages: Also run SQLite's integrity check, which reads the whole file.

    Raises:
        CorruptDatabaseError: The database is missing, truncated or malformed, or lacks a commit
            that `sidecar` records.
    """
    # The sidecar is written after each commit, so it is read first and is never ahead.
    last_commit = _read_last_commit(sidecar)
    name, has_wal = database.name, Path(f"{database}-wal").exists()
    if not database.exists():
        if last_commit or has_wal:
            raise CorruptDatabaseError(f"{name} is missing, but its -witness or -wal file exists")
        return
    size = database.stat().st_size
    if not (size or last_commit or has_wal):
        return
    truncation_error = CorruptDatabaseError(f"{name} is truncated to {count(size, 'byte')}")
    if size < _SQLITE_HEADER_BYTES:  # SQLite would delete the WAL of such a file.
        raise truncation_error
    # Even a read-only connection creates a missing WAL, unless the file is declared immutable.
    uri = f"{database.resolve().as_uri()}?{'mode=ro' if has_wal else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            _check_no_commits_lost(connection, name, last_commit)
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
            if size % page_size:
                raise truncation_error
            if check_pages:
                (report,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
                if report != "ok":
                    raise sqlite3.DatabaseError(" ".join(report.split()))
    except (sqlite3.Error, UnicodeError) as error:
        raise CorruptDatabaseError(f"{name} cannot be read: {error}") from None


def _read_last_commit(sidecar: Path) -> tuple[int, int] | None:
    """Return the generation id and commit count in `sidecar`, or None if it has none."""
    try:
        generation_id, commit_count = map(int, sidecar.read_bytes().split())
    except FileNotFoundError, ValueError:
        return None
    return generation_id, commit_count


def _check_no_commits_lost(
    connection: sqlite3.Connection, name: str, last_commit: tuple[int, int] | None
) -> None:
    tables = {table for (table,) in connection.execute("SELECT name FROM sqlite_master")}
    if not tables >= {"sessions", "fields", "entries"}:
        raise CorruptDatabaseError(
            f"{name} has no session tables: {name}-wal is missing or truncated, or this is"
            " another program's database"
        )
    generation_id, expected_count = last_commit or (0, 0)
    query = "SELECT commits FROM life WHERE id = ?"
    row = "life" in tables and connection.execute(query, (generation_id,)).fetchone()
    if (actual_count := row[0] if row else 0) < expected_count:
        raise CorruptDatabaseError(
            f"{name}-wal is missing or truncated, or {name} was replaced: expected"
            f" {count(expected_count, 'commit')}, found {actual_count:,}"
        )
