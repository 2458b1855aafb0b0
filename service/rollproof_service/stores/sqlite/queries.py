"""The SQLite store's queries.

Each function except `truncate_write_ahead_log` runs in the open transaction of `db`. One that is
named after a method of `Store` or `PortableStore` has that method's parameters and result.
`schema.py` describes the tables.
"""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from rollproof_service import limits
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    STAGING_TTL_SECONDS,
    TOMBSTONE_TTL_SECONDS,
    AppendRequest,
    AppendResult,
    EntryAnnotations,
    SessionInfo,
    Snapshot,
    StoreQuota,
)
from rollproof_service.stores.sqlite import outbox
from rollproof_service.stores.sqlite.schema import (
    IS_RESERVED_SQL,
    MARK_PREFIX,
    POSSIBLE_DATA_LOSS_SQL,
)

MAX_PURGE_ROWS = 500
MAX_PURGE_BYTES = 1024 * 1024
CHECKPOINT_TIMEOUT_MILLISECONDS = 100

_ENTRY_COUNT_SQL = "(SELECT coalesce(max(sequence) + 1, 0) FROM entries WHERE session = number)"
# An expired session with a reserved id reads as the tombstone that purging will replace it with.
_IS_EXPIRED_SQL = "coalesce(expires <= ?, 0) AS expired"
_IS_VISIBLE_SQL = f"(NOT expired OR {IS_RESERVED_SQL})"
_FIND_SESSION = f"""
    SELECT {_IS_EXPIRED_SQL}, number, tip, contended, {POSSIBLE_DATA_LOSS_SQL},
        (SELECT entry FROM entries WHERE session = number AND request_key = ?)
    FROM sessions WHERE id = ? AND {_IS_VISIBLE_SQL}"""
_SET_FIELD = """
    INSERT INTO fields VALUES (?, ?, ?)
    ON CONFLICT (session, name) DO UPDATE SET value = excluded.value"""
_ADD_ENTRY = "INSERT INTO entries VALUES (?, ?, nullif(?, ''), ?)"


class _SessionRow(NamedTuple):
    row_id: int = 0
    head_id: str = ""
    is_contended: int = 0
    possible_data_loss: int = 0
    request_entry: bytes | None = None


def _find_session(db: sqlite3.Connection, session_id: str, request_key: str = "") -> _SessionRow:
    """Return the row of `session_id`. If there is none, `head_id` is empty."""
    parameters = time.time(), request_key, session_id
    is_expired, *row = db.execute(_FIND_SESSION, parameters).fetchone() or (0,)
    return _SessionRow(head_id=DELETED_HEAD_ID) if is_expired else _SessionRow(*row)


def load_session(
    db: sqlite3.Connection, session_id: str, request_key: str, cached_head_id: str, skip_prefix: str
) -> Snapshot | None:
    """Return a snapshot of `session_id`, or None if it has no session and no tombstone."""
    row_id, head_id, _, possible_data_loss, request_entry = _find_session(
        db, session_id, request_key
    )
    if not head_id:
        return None
    query = "SELECT name, value FROM fields WHERE session = ? AND name < ? AND name NOT GLOB ?"
    parameters = row_id, MARK_PREFIX, skip_prefix and f"{skip_prefix}*"
    fields = {} if head_id == cached_head_id else dict(db.execute(query, parameters))
    return Snapshot(head_id, fields, request_entry, bool(possible_data_loss))


def get_marked_sequences(
    db: sqlite3.Connection, session_id: str, sequences: Sequence[int]
) -> set[int]:
    """Return those of `sequences` that are marked in `session_id`."""
    row_id = _find_session(db, session_id).row_id
    query = "SELECT 1 FROM fields WHERE session = ? AND name = ?"
    return {
        sequence
        for sequence in sequences
        if db.execute(query, (row_id, f"{MARK_PREFIX}{sequence}")).fetchone()
    }


def read_entries(
    db: sqlite3.Connection, session_id: str, start: int, max_count: int, max_bytes: int
) -> list[bytes]:
    """Return a page of entries from sequence `start`, limited by `max_count` and `max_bytes`."""
    page, remaining_bytes = list[bytes](), max_bytes
    query = (
        "SELECT entry FROM entries WHERE session = ? AND sequence >= ? ORDER BY sequence LIMIT ?"
    )
    row_id = _find_session(db, session_id).row_id
    with closing(db.execute(query, (row_id, start, max_count))) as rows:
        for (entry,) in rows:
            remaining_bytes -= len(entry)
            if page and remaining_bytes < 0:
                break
            page.append(entry)
    return page


def list_sessions(
    db: sqlite3.Connection, max_count: int, where_clause: str, *values: Any
) -> list[SessionInfo]:
    """Return, by id, up to `max_count` sessions and tombstones that match `where_clause`.

    `values` are bound to the clause's placeholders.
    """
    query = f"""
        SELECT {_IS_EXPIRED_SQL}, id, tip, owner, {_ENTRY_COUNT_SQL}, active, expires FROM sessions
        WHERE {where_clause} AND tip != '' AND {_IS_VISIBLE_SQL} ORDER BY id LIMIT ?"""
    return [
        SessionInfo(row[0], DELETED_HEAD_ID, "", 0, None, None) if is_expired else SessionInfo(*row)
        for is_expired, *row in db.execute(query, (time.time(), *values, max_count))
    ]


def read_owner_fields(db: sqlite3.Connection, owner: str, field_name: str) -> list[bytes]:
    """Return the value of the field `field_name` in each unexpired session of `owner`."""
    query = """
        SELECT value FROM sessions CROSS JOIN fields ON session = number AND name = ?
        WHERE owner = ? AND owner != '' AND id NOT NULL AND (expires IS NULL OR expires > ?)"""
    return [value for (value,) in db.execute(query, (field_name, owner, time.time()))]


def count_sessions(db: sqlite3.Connection, owner: str | None = None) -> int:
    """Return the number of sessions of `owner`, or of all owners if it is None."""
    where_clause, values = ("", ()) if owner is None else ("WHERE owner = ?", (owner,))
    return int(
        db.execute(f"SELECT total(sessions) FROM counts {where_clause}", values).fetchone()[0]
    )


def append_entry(db: sqlite3.Connection, append: AppendRequest, quota: StoreQuota) -> AppendResult:
    """Store `append`, or return why it was rejected. A new session must fit in `quota`."""
    row_id, head_id, is_contended, possible_data_loss, request_entry = _find_session(
        db, append.session_id, append.request_key
    )
    if request_entry is not None or (possible_data_loss and not append.renews_seed):
        return AppendResult.CONFLICT
    if head_id != append.previous_head_id:
        db.execute(
            "UPDATE sessions SET contended = 1 WHERE number = ? AND NOT contended", (row_id,)
        )
        return AppendResult.CONFLICT
    if not head_id:
        expire_sessions(db, append.session_id)
        if violation := _find_quota_violation(db, append, quota):
            return violation
        row_id = _insert_session(db, append.session_id, "", append.owner, None)

    now, ttl = time.time(), quota.get_ttl(append)
    db.execute(
        "UPDATE sessions SET tip = ?, active = ?, expires = ?, contended = 0 WHERE number = ?",
        (append.head_id, now, ttl and now + ttl, row_id),
    )
    if possible_data_loss or not head_id:
        db.execute("UPDATE sessions SET life = (SELECT id FROM life) WHERE number = ?", (row_id,))
    if possible_data_loss or append.reserves_id:
        db.execute("UPDATE sessions SET reserved = 1 WHERE number = ?", (row_id,))
    db.execute(_ADD_ENTRY, (row_id, append.sequence, append.request_key, append.entry))
    _write_session_fields(db, row_id, append.fields, append.marked_sequences)
    if append.has_webhook_event:
        outbox.enqueue_entries(db, append.session_id, range(append.sequence, append.sequence + 1))
    return AppendResult.STORED_CONTENDED if is_contended else AppendResult.STORED


def _find_quota_violation(
    db: sqlite3.Connection, append: AppendRequest, quota: StoreQuota
) -> AppendResult | None:
    max_owner_sessions = (
        quota.max_sessions_per_owner
        if append.max_owner_sessions is None
        else append.max_owner_sessions
    )
    if (
        append.owner
        and max_owner_sessions is not None
        and count_sessions(db, append.owner) >= max_owner_sessions
    ):
        return AppendResult.OWNER_FULL
    if quota.max_sessions is not None and count_sessions(db) >= quota.max_sessions:
        return AppendResult.STORE_FULL
    return None


def _insert_session(
    db: sqlite3.Connection, session_id: str, head_id: str, owner: str, expiry_time: float | None
) -> int:
    query = "INSERT INTO sessions (id, tip, owner, expires) VALUES (?, ?, ?, ?)"
    return db.execute(query, (session_id, head_id, owner, expiry_time)).lastrowid or 0


def _write_session_fields(
    db: sqlite3.Connection,
    row_id: int,
    fields: Mapping[str, bytes],
    marked_sequences: Sequence[int],
) -> None:
    rows = [(row_id, f"{MARK_PREFIX}{sequence}", b"1") for sequence in marked_sequences]
    for name, value in fields.items():
        if value:
            rows.append((row_id, name, value))
        else:
            db.execute("DELETE FROM fields WHERE session = ? AND name = ?", (row_id, name))
    db.executemany(_SET_FIELD, rows)


def delete_session(db: sqlite3.Connection, session_id: str, expected_head_id: str) -> bool:
    """Replace `session_id` with a tombstone. Return False if it is not at `expected_head_id`."""
    query = f"""
        SELECT {IS_RESERVED_SQL} FROM sessions
        WHERE id = ? AND tip = ? AND tip != '{DELETED_HEAD_ID}'"""
    if not (row := db.execute(query, (session_id, expected_head_id)).fetchone()):
        return False
    db.execute("UPDATE sessions SET id = NULL WHERE id = ?", (session_id,))
    purge_batch(db)
    (is_reserved,) = row
    expiry_time = None if is_reserved else time.time() + TOMBSTONE_TTL_SECONDS
    _insert_session(db, session_id, DELETED_HEAD_ID, "", expiry_time)
    return True


def set_presence(
    db: sqlite3.Connection, session_id: str, worker_id: str, payload: bytes, ttl_seconds: int
) -> None:
    """Replace the presence `payload` of `worker_id`, and delete all expired presence rows."""
    now = time.time()
    delete_query = "DELETE FROM attendance WHERE expires < ? OR (session = ? AND worker = ?)"
    db.execute(delete_query, (now, session_id, worker_id))
    if payload:
        row = session_id, worker_id, payload, now + ttl_seconds
        db.execute("INSERT INTO attendance VALUES (?, ?, ?, ?)", row)


def get_annotations(db: sqlite3.Connection, session_id: str) -> EntryAnnotations:
    """Return the request keys and marks of `session_id`."""
    row_id = _find_session(db, session_id).row_id
    keys_query = (
        "SELECT sequence, request_key FROM entries WHERE session = ? AND request_key NOT NULL"
    )
    mark_rows = db.execute(
        "SELECT name FROM fields WHERE session = ? AND name > ?", (row_id, MARK_PREFIX)
    )
    return EntryAnnotations(
        dict(db.execute(keys_query, (row_id,))), sorted(int(name[1:]) for (name,) in mark_rows)
    )


def _has_expected_head_id(
    db: sqlite3.Connection, session_id: str, head_id: str, entry_count: int
) -> bool:
    expire_sessions(db, session_id)
    query = f"SELECT tip, {_ENTRY_COUNT_SQL} FROM sessions WHERE id = ?"
    return (db.execute(query, (session_id,)).fetchone() or ("", 0)) == (head_id, entry_count)


def stage_entries(
    db: sqlite3.Connection,
    session_id: str,
    previous_head_id: str,
    start: int,
    rows: Sequence[tuple[str, bytes]],
) -> bool:
    """Add `rows` to a log of `start` entries. Return False if its length or head id differs."""
    if not _has_expected_head_id(db, session_id, previous_head_id, start):
        return False
    row_id = _find_session(db, session_id).row_id
    row_id = row_id or _insert_session(db, session_id, "", "", time.time() + STAGING_TTL_SECONDS)
    db.executemany(
        _ADD_ENTRY, [(row_id, sequence, *row) for sequence, row in enumerate(rows, start)]
    )
    return True


def commit_staged_session(
    db: sqlite3.Connection,
    session_info: SessionInfo,
    previous_head_id: str,
    fields: Mapping[str, bytes],
    marked_sequences: Sequence[int],
) -> bool:
    """Make a staged log a session. Return False if its length or head id is not as expected."""
    if session_info.head_id == DELETED_HEAD_ID:
        db.execute("UPDATE sessions SET id = NULL WHERE id = ? AND tip = ''", (session_info.id,))
    if not _has_expected_head_id(db, session_info.id, previous_head_id, session_info.entry_count):
        return False
    row_id = _find_session(db, session_info.id).row_id or _insert_session(
        db, session_info.id, session_info.head_id, "", None
    )
    db.execute(
        "UPDATE sessions SET tip = ?, owner = ?, active = ?, expires = ?, life = NULL"
        " WHERE number = ?",
        (
            session_info.head_id,
            session_info.owner,
            session_info.last_write_time,
            session_info.expiry_time,
            row_id,
        ),
    )
    db.execute("DELETE FROM fields WHERE session = ?", (row_id,))
    _write_session_fields(db, row_id, fields, marked_sequences)
    return True


def replace_session(
    db: sqlite3.Connection,
    staging_id: str,
    session_info: SessionInfo,
    previous_head_id: str,
    fields: Mapping[str, bytes],
    marked_sequences: Sequence[int],
) -> bool:
    """Rename the log `staging_id` to `session_info.id` and commit it. Old rows are purged later."""
    if (
        not _has_expected_head_id(db, staging_id, "", session_info.entry_count)
        or _find_session(db, session_info.id).head_id != previous_head_id
    ):
        return False
    db.execute("UPDATE sessions SET id = NULL WHERE id = ?", (session_info.id,))
    db.execute("UPDATE sessions SET id = ? WHERE id = ?", (session_info.id, staging_id))
    return commit_staged_session(db, session_info, "", fields, marked_sequences)


def has_purgeable_rows(db: sqlite3.Connection) -> bool:
    """Return True if `purge_batch` has anything to delete."""
    query = """
        SELECT 1 FROM sessions WHERE id IS NULL OR expires <= ?1
        UNION ALL SELECT 1 FROM saved_events WHERE expires <= ?1 LIMIT 1"""
    return bool(db.execute(query, (time.time(),)).fetchone())


def expire_sessions(db: sqlite3.Connection, session_id: str = "") -> None:
    """Clear the ids of a batch of expired sessions and tombstones, including `session_id` if due.

    Each reserved id gets a tombstone that never expires.
    """
    batch_query = f"SELECT number FROM sessions WHERE expires <= ?1 LIMIT {MAX_PURGE_ROWS}"
    query = f"""
        SELECT number, id, {IS_RESERVED_SQL} FROM sessions
        WHERE number IN ({batch_query}) OR id = ?2 AND expires <= ?1"""
    expired_rows = db.execute(query, (time.time(), session_id)).fetchall()
    clear_id_query = "UPDATE sessions SET id = NULL, expires = NULL WHERE number = ?"
    db.executemany(clear_id_query, [(row_id,) for row_id, _, _ in expired_rows])
    tombstones = [
        (expired_id, DELETED_HEAD_ID)
        for _, expired_id, is_reserved in expired_rows
        if expired_id and is_reserved
    ]
    db.executemany("INSERT INTO sessions (id, tip) VALUES (?, ?)", tombstones)


def purge_batch(db: sqlite3.Connection) -> None:
    """Delete one batch of the rows of deleted and expired sessions and expired webhook events.

    Batches are small, so that other writers are not blocked for long.
    """
    expire_sessions(db)
    events_query = f"SELECT rowid FROM saved_events WHERE expires <= ? LIMIT {MAX_PURGE_ROWS}"
    db.execute(f"DELETE FROM saved_events WHERE rowid IN ({events_query})", (time.time(),))
    remaining_rows, remaining_bytes = MAX_PURGE_ROWS, MAX_PURGE_BYTES
    deleted_sessions = db.execute(
        "SELECT number FROM sessions WHERE id IS NULL LIMIT ?", (remaining_rows,)
    ).fetchall()
    for (row_id,) in deleted_sessions:
        for table, column in (("fields", "value"), ("entries", "entry")):
            query = f"SELECT rowid, length({column}) FROM {table} WHERE session = ? LIMIT ?"
            rowids_to_delete = []
            for rowid, length in db.execute(query, (row_id, remaining_rows)).fetchall():
                if remaining_bytes > 0:
                    rowids_to_delete.append((rowid,))
                    remaining_rows, remaining_bytes = remaining_rows - 1, remaining_bytes - length
            db.executemany(f"DELETE FROM {table} WHERE rowid = ?", rowids_to_delete)
            if remaining_rows <= 0 or remaining_bytes <= 0:
                return
        db.execute("DELETE FROM sessions WHERE number = ?", (row_id,))


def truncate_write_ahead_log(db: sqlite3.Connection) -> None:
    """Checkpoint and truncate the write-ahead log, which holds old copies of deleted pages.

    This blocks writers, so it waits only briefly for a long-running reader.
    """
    db.execute(f"PRAGMA busy_timeout = {CHECKPOINT_TIMEOUT_MILLISECONDS}")
    try:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    finally:
        db.execute(f"PRAGMA busy_timeout = {limits.STORE_SECONDS * 1000:.0f}")
