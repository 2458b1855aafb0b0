"""The SQLite schema and its migrations, and opening and locking the database file.

Table and column names are part of the stored format, so some differ from the names in the code.
"""

import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path

from rollproof_service import limits
from rollproof_service.stores.protocol import DELETED_HEAD_ID, TAG_PREFIX

_creation_lock = threading.Lock()


def open_private_database(path: Path) -> sqlite3.Connection:
    """Connect to `path`, creating it readable only by this user, since it holds secret seeds."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Closing a descriptor releases all of the process's locks on that file, so never reopen it.
    with _creation_lock, suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return sqlite3.connect(path, timeout=limits.STORE_SECONDS, isolation_level=None)


class WriteLock:
    """A lock that lets one process at a time commit or checkpoint. Use it from a single thread.

    SQLite's own write lock does not cover a checkpoint, and before 3.51.3 a checkpoint that races
    another connection's commit can corrupt the file (sqlite.org/wal.html#walresetbug). Even a
    TRUNCATE checkpoint proceeds without that lock if it cannot acquire it. This lock is a
    transaction on an empty database, which is portable and is released when its process exits.
    """

    def __init__(self, database_path: Path) -> None:
        self.path = Path(f"{database_path}-lock")
        self._db: sqlite3.Connection | None = None

    def __enter__(self) -> None:
        if self._db is None:
            db = open_private_database(self.path)
            db.execute("PRAGMA journal_mode = MEMORY")  # It then needs no free disk space.
            self._db = db
        self._db.execute("BEGIN IMMEDIATE")

    def __exit__(self, *_: object) -> None:
        if self._db:
            self._db.rollback()

    def close(self) -> None:
        """Close the connection to the lock file."""
        if self._db:
            self._db.close()


SCHEMA_VERSION = 1
"""Increased only if an earlier release would misread the file. Additions are detected by name."""

MARK_PREFIX = "~"
"""A mark is stored as a field whose name has this prefix, which sorts after all other names."""

# sessions.number is the row id that the other tables' `session` columns refer to. sessions.tip is
# the head id, and is '' while a copy is being staged. sessions.contended is set when an append
# conflicts. A deleted session's id becomes NULL immediately, and its rows are purged in batches.
_BASE_MIGRATION = (
    """CREATE TABLE sessions (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT UNIQUE,
        tip TEXT NOT NULL,
        expires REAL,
        contended INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE fields (
        session INTEGER NOT NULL,
        name TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (session, name)
    )""",
    """CREATE TABLE entries (
        session INTEGER NOT NULL,
        sequence INTEGER NOT NULL,
        request_key TEXT,
        entry BLOB NOT NULL,
        PRIMARY KEY (session, sequence),
        UNIQUE (session, request_key)
    )""",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)

_INCREMENT_COUNT_SQL = f"""
    INSERT INTO counts SELECT new.owner, 1
    WHERE new.id IS NOT NULL AND new.tip != '{DELETED_HEAD_ID}'
    ON CONFLICT (owner) DO UPDATE SET sessions = sessions + 1;"""
_DECREMENT_COUNT_SQL = f"""
    UPDATE counts SET sessions = sessions - 1
    WHERE owner = old.owner AND old.id IS NOT NULL AND old.tip != '{DELETED_HEAD_ID}';"""

# sessions.active is the last write time. Triggers keep each owner's session count in `counts`.
_OWNERS_MIGRATION = (
    "ALTER TABLE sessions ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
    "ALTER TABLE sessions ADD COLUMN active REAL",
    "CREATE INDEX sessions_by_owner ON sessions (owner, id) WHERE owner != ''",
    "CREATE INDEX sessions_by_expiry ON sessions (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE counts (owner TEXT PRIMARY KEY, sessions INTEGER NOT NULL) WITHOUT ROWID",
    f"""INSERT INTO counts SELECT owner, count(*) FROM sessions
        WHERE id IS NOT NULL AND tip != '{DELETED_HEAD_ID}' GROUP BY owner""",
    f"CREATE TRIGGER count_new AFTER INSERT ON sessions BEGIN {_INCREMENT_COUNT_SQL} END",
    f"CREATE TRIGGER uncount_old AFTER DELETE ON sessions BEGIN {_DECREMENT_COUNT_SQL} END",
    f"""CREATE TRIGGER recount AFTER UPDATE OF id, owner ON sessions
        BEGIN {_DECREMENT_COUNT_SQL} {_INCREMENT_COUNT_SQL} END""",
)

# The one row of `life` is the current `rollback_detector.Generation`. sessions.life is the id of
# the generation in which the session was opened or last renewed its seed, and is NULL if it was
# copied in or written by an earlier release. sessions.reserved makes its tombstone permanent.
_GENERATION_MIGRATION = (
    "ALTER TABLE sessions ADD COLUMN life INTEGER",
    "ALTER TABLE sessions ADD COLUMN reserved INTEGER NOT NULL DEFAULT 0",
    "CREATE TABLE life (id INTEGER, commits INTEGER, lock_changed INTEGER)",
    "INSERT INTO life VALUES (0, 0, 0)",
    # Anonymous clients are owners too, so rows with a count of 0 must not accumulate.
    """CREATE TRIGGER forget_owner AFTER UPDATE ON counts WHEN new.sessions = 0
        BEGIN DELETE FROM counts WHERE owner = new.owner; END""",
)

# `attendance` holds presence data: attendance.note is one worker's payload for a session id.
_PRESENCE_MIGRATION = (
    """CREATE TABLE attendance (
        session TEXT NOT NULL,
        worker TEXT NOT NULL,
        note BLOB NOT NULL,
        expires REAL NOT NULL,
        PRIMARY KEY (session, worker)
    )""",
    "CREATE INDEX attendance_by_expiry ON attendance (expires)",
)

IS_TAG_SQL = f"name GLOB '{TAG_PREFIX}*'"
_OUTBOX_MIGRATION = (
    # One row per queue, keyed by session id, with the pending sequences range(start, stop). `noted`
    # is the time of the last enqueue, and `due` the time from which it can be leased. While it is
    # leased to `holder`, `since` is the lowest sequence enqueued during the lease.
    """CREATE TABLE outbox (
        session TEXT PRIMARY KEY,
        start INTEGER NOT NULL,
        stop INTEGER NOT NULL,
        noted REAL NOT NULL,
        due REAL NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0,
        holder TEXT,
        since INTEGER
    ) WITHOUT ROWID""",
    "CREATE INDEX outbox_by_due ON outbox (due)",
    f"CREATE INDEX fields_by_tag ON fields (name) WHERE {IS_TAG_SQL}",
)

_SAVED_EVENTS_MIGRATION = (
    """CREATE TABLE saved_events (
        queue TEXT NOT NULL,
        sequence INTEGER NOT NULL,
        expires REAL NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (queue, sequence)
    )""",
    "CREATE INDEX saved_events_by_expiry ON saved_events (expires)",
)

POSSIBLE_DATA_LOSS_SQL = (
    f"(tip NOT IN ('', '{DELETED_HEAD_ID}') AND life IS NOT (SELECT id FROM life))"
)
IS_RESERVED_SQL = f"(reserved OR {POSSIBLE_DATA_LOSS_SQL})"
"""Whether a tombstone is permanent. Possible data loss counts, as a reservation may be lost."""


def get_sqlite_error_name(error: Exception) -> str:
    """Return the SQLite result code of `error`, such as "SQLITE_BUSY", or "" if it has none."""
    return getattr(error, "sqlite_errorname", "")


def open_connection(path: Path, lock: WriteLock, exclusive: bool = False) -> sqlite3.Connection:
    """Open the database at `path`, apply pending migrations under `lock`, and return it.

    With `exclusive`, other connections are blocked until this one is closed. Raises `sqlite3.Error`
    or `OSError` if the file is unusable, belongs to another program or has a later schema version.
    """
    deadline = time.monotonic() + limits.STORE_SECONDS
    while True:
        db = open_private_database(path)
        try:
            if exclusive:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
            _initialize_connection(db, lock)
        except (sqlite3.Error, OSError) as error:
            db.close()
            # Switching to WAL ignores the busy timeout, and workers start concurrently.
            if get_sqlite_error_name(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return db


def _initialize_connection(db: sqlite3.Connection, lock: WriteLock) -> None:
    pending_migrations = _get_pending_migrations(db)
    db.execute("PRAGMA fullfsync = ON")  # On macOS, fsync does not flush the drive cache.
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA temp_store = MEMORY")  # A container may have no temporary directory.
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA journal_mode = WAL")
    if pending_migrations:
        with lock, db:
            db.execute("BEGIN IMMEDIATE")
            for statement in _get_pending_migrations(db):  # Another worker may have migrated it.
                db.execute(statement)


def _get_pending_migrations(db: sqlite3.Connection) -> tuple[str, ...]:
    """Return the SQL statements that bring the schema of `db` up to date."""
    query = "SELECT user_version, name FROM pragma_user_version LEFT JOIN sqlite_master"
    rows = db.execute(query).fetchall()
    version, object_names = rows[0][0], {name for _, name in rows if name}
    if (
        object_names
        and not object_names >= {"sessions", "fields", "entries"}
        and version <= SCHEMA_VERSION
    ):
        raise sqlite3.DatabaseError("this file is another program's database")
    if version > SCHEMA_VERSION:
        raise sqlite3.DatabaseError(
            f"a later release wrote this file (schema version {version}, expected at most"
            f" {SCHEMA_VERSION}): upgrade Rollproof"
        )
    migrations_by_table = {
        "sessions": _BASE_MIGRATION,
        "counts": _OWNERS_MIGRATION,
        "life": _GENERATION_MIGRATION,
        "attendance": _PRESENCE_MIGRATION,
        "outbox": _OUTBOX_MIGRATION,
        "saved_events": _SAVED_EVENTS_MIGRATION,
    }
    return tuple(
        statement
        for table, migration in migrations_by_table.items()
        if table not in object_names
        for statement in migration
    )
