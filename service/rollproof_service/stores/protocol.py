"""The interface that sessions require of a store, which holds opaque bytes.

A session is an append-only log of entries and a map of named fields. Its head id is the id of its
last receipt, and every write is a compare-and-swap on it. Deleting a session leaves a tombstone.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import NamedTuple, Protocol

from rollproof.core.errors import ErrorCode, Refusal
from rollproof_service import limits

DELETED_HEAD_ID = "deleted"
"""The head id of a tombstone. While it exists, no session can be opened with the same id."""

TOMBSTONE_TTL_SECONDS = 30 * 24 * 60 * 60

TAG_PREFIX = "tag:"
"""A field of a session's first append whose name has this prefix is a tag to list it by."""


class Snapshot(NamedTuple):
    """A session as one `Store.load_session` call read it."""

    head_id: str
    """The id of the last receipt."""
    fields: Mapping[str, bytes]
    """Empty if `head_id` equals the caller's `cached_head_id`."""
    request_entry: bytes | None
    """The entry that is already stored under the caller's `request_key`, if any."""
    possible_data_loss: bool = False
    """Whether entries may have been lost since the session was opened or its seed last renewed."""
    is_intact: bool = True
    """False if the store has lost part of the session, which can then only be deleted."""


class AppendRequest(NamedTuple):
    """One log entry and its related changes, which are stored atomically."""

    session_id: str
    previous_head_id: str
    """The expected current head id, or "" to open the session."""
    head_id: str
    sequence: int
    entry: bytes
    request_key: str
    """An idempotency key that is unique in the session, or ""."""
    fields: Mapping[str, bytes]
    """Fields to set. An empty value removes one."""
    marked_sequences: Sequence[int] = ()
    """Earlier entries to mark permanently. Marks are not loaded with the session."""
    owner: str = ""
    """The API key name or anonymous client that opens the session.

    Only the first append uses it.
    """
    max_owner_sessions: int | None = None
    """Overrides `StoreQuota.max_sessions_per_owner` for this owner."""
    renews_seed: bool = False
    """Whether it clears `Snapshot.possible_data_loss`.

    While that is set, other appends conflict.
    """
    is_urgent: bool = False
    """Whether to store it even when the store is too full for ordinary entries."""
    reserves_id: bool = False
    """Whether deletion or expiry of the session leaves a tombstone that never expires."""
    has_webhook_event: bool = False
    """Whether to enqueue the entry in the outbox."""


class AppendResult(IntEnum):
    """The result of `Store.append_entry`."""

    CONFLICT = 0
    """The head id has changed, the request key is in use, or the session may have lost data."""
    STORED = 1
    STORED_CONTENDED = 2
    """Stored, and another writer has had a conflict since the previous append."""
    STORE_FULL = 3
    """The store has reached `StoreQuota.max_sessions`."""
    OWNER_FULL = 4
    """The owner has reached its session limit."""


class StoreQuota(NamedTuple):
    """Limits on the number and lifetime of sessions. None means no limit."""

    max_sessions: int | None = None
    max_sessions_per_owner: int | None = None
    idle_timeout_seconds: int | None = None

    def get_ttl(self, append: AppendRequest) -> int | None:
        """Return the seconds until the session expires after `append`, or None for no expiry.

        An undelivered webhook event postpones the expiry, until `Outbox.release_lease` resets it.
        """
        retention = limits.WEBHOOK_RETENTION_SECONDS if append.has_webhook_event else 0
        return self.idle_timeout_seconds and self.idle_timeout_seconds + retention


class SessionInfo(NamedTuple):
    """A session's metadata, available without loading it. Times are Unix timestamps."""

    id: str
    head_id: str
    owner: str
    """The name of the API key that opened it, or ""."""
    entry_count: int
    last_write_time: float | None
    """When its last entry was stored. Release 0.1.0 did not record this."""
    expiry_time: float | None
    """None if it never expires. A tombstone that never expires is a reserved id."""


class OutboxLease(NamedTuple):
    """A worker's temporary exclusive right to deliver one session's pending webhook events."""

    session_id: str
    sequences: range
    """The pending entries.

    The last may never be stored, as it can be enqueued before its append.
    """
    failure_count: int
    """The number of consecutive failures to deliver the first pending entry."""
    age_seconds: float
    """The time since the latest entry was enqueued."""


class OutboxBacklog(NamedTuple):
    """The number of sessions with undelivered webhook events, and the number of those events."""

    session_count: int
    entry_count: int


class Outbox(Protocol):
    """A queue per session of the entries to deliver by webhook. An empty queue is not stored."""

    async def enqueue_entries(self, session_id: str, sequences: range) -> None:
        """Extend the queue of `session_id` to include `sequences`."""

    async def get_pending_sequences(self, session_id: str) -> range:
        """Return the sequences in the queue of `session_id`."""

    async def acquire_leases(
        self, holder: str, max_count: int, lease_seconds: float, max_retry_count: int = 0
    ) -> list[OutboxLease]:
        """Lease queues that are due to `holder` for `lease_seconds`.

        Return up to `max_count` queues with no failures, and up to `max_retry_count` others.
        """

    async def release_lease(
        self,
        holder: str,
        session_id: str,
        next_sequence: int,
        failure_count: int,
        backoff_seconds: float,
    ) -> None:
        """Release the lease on `session_id`, unless `holder` no longer holds it.

        Entries before `next_sequence` are dequeued. The queue keeps `failure_count`, and is due
        again after `backoff_seconds`. If it is empty, it is removed with its saved events, and its
        session's idle timeout applies again.
        """

    async def save_events(self, queue_id: str, events: Mapping[int, bytes]) -> None:
        """Save `events`, bodies by sequence, for `WEBHOOK_RETENTION_SECONDS`, apart from the log.

        Do nothing unless the queue `queue_id` exists. That is a session id, or any other key that
        was passed to `enqueue_entries`.
        """

    async def load_events(self, queue_id: str, start: int, max_count: int) -> dict[int, bytes]:
        """Return up to `max_count` saved events of `queue_id` in order, from sequence `start`."""

    async def list_saved_queues(self) -> list[str]:
        """Return the id of each queue that has saved events."""

    async def get_backlog(self) -> OutboxBacklog:
        """Return the total size of all queues."""


class Store(Protocol):
    """Session storage. Any coroutine raises `StoreUnavailableError` if its outcome is unknown."""

    is_in_memory: bool
    """Whether it holds every log in memory, which makes compressing entries worthwhile."""
    outbox: Outbox

    async def load_session(
        self,
        session_id: str,
        request_key: str = "",
        cached_head_id: str = "",
        skip_prefix: str = "",
    ) -> Snapshot | None:
        """Return a snapshot of `session_id`, or None if it has no session and no tombstone.

        Args:
            request_key: The idempotency key whose entry to include, if one is stored.
            cached_head_id: If this is the current head id, no fields are loaded.
            skip_prefix: Fields whose names have this prefix are omitted.
        """

    async def get_marked_sequences(self, session_id: str, sequences: Sequence[int]) -> set[int]:
        """Return those of `sequences` that are marked in `session_id`."""

    async def append_entry(self, append: AppendRequest) -> AppendResult:
        """Store `append` atomically, or return why it was rejected."""

    async def confirm_replication(self, session_id: str, sequence: int, entry: bytes) -> None:
        """Raise `StoreUnavailableError` if a failover could still lose `entry` at `sequence`."""

    async def read_entries(
        self, session_id: str, start: int, max_count: int, max_bytes: int
    ) -> list[bytes]:
        """Return up to `max_count` entries of `session_id`, from sequence `start`.

        They total at most `max_bytes`, except that the first is returned whatever its size.
        """

    async def delete_session(self, session_id: str, expected_head_id: str) -> bool:
        """Delete `session_id` if its head id is `expected_head_id`, and return whether it was."""

    async def get_session_info(self, session_id: str) -> SessionInfo | None:
        """Return the metadata of `session_id`, or None if it does not exist.

        A tombstone has the head id `DELETED_HEAD_ID` and no owner.
        """

    async def list_owner_sessions(
        self, owner: str, after_id: str, max_count: int, tag: str = ""
    ) -> list[SessionInfo]:
        """Return, by id, up to `max_count` of `owner`'s sessions whose ids sort after `after_id`.

        With `tag`, return only the sessions that have it. Only the last page is short.
        """

    async def read_owner_fields(self, owner: str, field_name: str) -> list[bytes]:
        """Return the value of the field `field_name` in each session that `owner` opened."""

    def iter_sessions(self) -> AsyncIterator[SessionInfo]:
        """Yield every session and tombstone once, in no order, fetching them in pages."""

    async def count_sessions(self) -> int:
        """Return the number of sessions. One that has just expired may still be counted."""

    async def purge_expired(self) -> None:
        """Finish erasing deleted and expired sessions. A server's store does this automatically."""

    def watch_session(self, session_id: str, on_change: Callable[[], None]) -> None:
        """Call `on_change` soon after `session_id` changes. A notification may be lost."""

    def unwatch_session(self, session_id: str) -> None:
        """Remove the callback that `watch_session` registered for `session_id`."""

    async def set_presence(
        self, session_id: str, worker_id: str, payload: bytes, ttl_seconds: int
    ) -> None:
        """Store `payload` for `worker_id` and `session_id`, for at least `ttl_seconds`.

        An empty `payload` removes it.
        """

    async def get_presence(self, session_id: str) -> Mapping[str, bytes]:
        """Return the presence payloads of `session_id` by worker id.

        They are not part of the session, and are not copied with it.
        """

    async def ping(self) -> None:
        """Raise `StoreUnavailableError` unless the store can accept entries."""

    async def close(self) -> None:
        """Stop background tasks and close all connections."""


class EntryAnnotations(NamedTuple):
    """The request keys and marks that are stored with a log's entries, by sequence."""

    request_keys: Mapping[int, str]
    marked_sequences: Sequence[int]


STAGING_TTL_SECONDS = 24 * 60 * 60
"""How long the staged entries of an unfinished copy are kept."""


class PortableStore(Store, Protocol):
    """A store that sessions can be copied to and from.

    Each write returns False and changes no session unless the head id is `previous_head_id`.
    """

    async def get_annotations(self, session_id: str) -> EntryAnnotations:
        """Return the request keys and marks of `session_id`."""

    async def stage_entries(
        self, session_id: str, previous_head_id: str, start: int, rows: Sequence[tuple[str, bytes]]
    ) -> bool:
        """Add `rows` of (request key, entry) to a log of `start` entries, keeping its head id."""

    async def commit_staged_session(
        self,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        """Make a fully staged log the session that `session_info` describes, ignoring the quota.

        `fields` and `marked_sequences` are stored with it. The session then reports
        `possible_data_loss`, and its id is reserved, as it may have been in the source store.
        """

    async def replace_session(
        self,
        staging_id: str,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        """Like `commit_staged_session`, but atomically replace a session, intact or not.

        `staging_id` is the id under which the new log was staged: `session_info.id`, ":" and any
        suffix.
        """


class StoreUnavailableError(Refusal):
    """A store operation failed or timed out, so a write may or may not have been committed."""

    def __init__(self, cause: str = "", message: str = "") -> None:
        self.cause = cause
        """The underlying error, for the operator's log. It is never sent to a client."""
        super().__init__(
            ErrorCode.STORE_UNAVAILABLE,
            message
            or "The session store did not respond, so a change may or may not have been stored."
            " Retry with the same requestId.",
        )


@asynccontextmanager
async def store_timeout(timeout_seconds: float = limits.STORE_SECONDS) -> AsyncIterator[None]:
    """Raise `StoreUnavailableError` if the block runs longer than `timeout_seconds`.

    The default lets the client receive the error within two seconds.
    """
    try:
        async with asyncio.timeout(timeout_seconds):
            yield
    except TimeoutError:
        raise StoreUnavailableError from None
