"""Subscriptions to a log. Each subscriber has its own cursor, so a slow one delays no other."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Hashable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any, NamedTuple

from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.models import Json
from rollproof.sessions.state import OWNER, VIEWER
from rollproof_service import limits
from rollproof_service.request_context import RequestContext
from rollproof_service.schemas.sessions import FollowArguments
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.presence import PresenceTracker
from rollproof_service.sessions.reader import SessionReader
from rollproof_service.sessions.record import (
    SessionRecord,
    build_session_not_found_error,
    require_token,
)
from rollproof_service.sessions.views import SessionView
from rollproof_service.stores.protocol import Store, store_timeout

POLL_SECONDS = 2
RETRY_SECONDS = 0.25
MAX_PAGE_ENTRIES = 50
MAX_PAGE_BYTES = 64 * 1024


class SharedEntry(Json):
    """A rendered entry. All subscribers with the same permissions receive the same instance."""

    def __init__(self, entry: Json) -> None:
        super().__init__(entry)
        self.render_cache: dict[Hashable, Any] = {}
        """A transport's serializations of the entry, for reuse by other subscribers."""


class _EntryPage(NamedTuple):
    record: SessionRecord
    first_sequence: int
    entries: list[Entry]
    revealed_sequences: Collection[int]
    shared_entries: dict[tuple[int, bool, bool], SharedEntry]

    def get_shared_entry(self, entry: Entry, actor: str) -> SharedEntry:
        """Return `entry` as `actor` may see it, rendered once for each set of permissions."""
        view = SessionView(self.record, actor, self.revealed_sequences)
        cache_key = entry.sequence, actor == OWNER, view.can_read_entry(entry)
        if (shared_entry := self.shared_entries.get(cache_key)) is None:
            shared_entry = self.shared_entries[cache_key] = SharedEntry(view.render_entry(entry))
        return shared_entry


class _SessionWatcher:
    """Keeps one session's record up to date for all of its subscribers in this worker."""

    def __init__(self, manager: SessionSubscriptions, record: SessionRecord) -> None:
        self._manager = manager
        self.record: SessionRecord | None = record
        self.load_error = build_session_not_found_error()
        self.subscriber_count = 0
        self.changed = asyncio.Event()
        self.refresh_requested = asyncio.Event()
        self._next_refresh_done = asyncio.Event()
        self._page = _EntryPage(record, 0, [], (), {})
        self._page_lock = asyncio.Lock()
        self.task = asyncio.create_task(self._refresh_record_continuously(record.id))

    async def sync_with_record(self, known_record: SessionRecord) -> None:
        """Wait for a reload from the store if the head differs from that of `known_record`.

        Comparing sequences would not show which is newer, since a store can lose entries.
        """
        if not self.record or self.record.head_id != known_record.head_id:
            self.refresh_requested.set()
            await self._next_refresh_done.wait()

    async def _refresh_record_continuously(self, session_id: str) -> None:
        while True:
            # A notification can be lost with its connection, so also poll.
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self.refresh_requested.wait()
            self.refresh_requested.clear()
            refresh_done, self._next_refresh_done = self._next_refresh_done, asyncio.Event()
            record = await self._load_record(session_id)
            if (record and record.head_id) != (self.record and self.record.head_id):
                self.record = record
                self.changed.set()
                self.changed = asyncio.Event()
            refresh_done.set()

    async def _load_record(self, session_id: str) -> SessionRecord | None:
        while True:
            try:
                async with store_timeout():
                    return (await self._manager.cache.load_session(session_id)).record
            except Refusal as refusal:
                if refusal.code is not ErrorCode.STORE_UNAVAILABLE:
                    self.load_error = refusal
                    return None
            await asyncio.sleep(RETRY_SECONDS)

    async def load_page(self, record: SessionRecord, start: int) -> _EntryPage:
        """Return a page of `record` that includes entry `start`, cached for other subscribers."""
        async with self._page_lock:
            page, reader = self._page, self._manager.reader
            offset = start - page.first_sequence
            if page.record is not record or not 0 <= offset < len(page.entries):
                stored = await reader.load_stored_entries(
                    record, start, MAX_PAGE_ENTRIES, MAX_PAGE_BYTES
                )
                entries = [*map(record.deserialize_entry, stored)]
                view = await reader.load_reveals(SessionView(record, VIEWER), entries)
                page = self._page = _EntryPage(record, start, entries, view.revealed_sequences, {})
        return page


class SessionSubscriptions:
    """All of one worker's subscriptions, with one watcher for each session."""

    def __init__(
        self, store: Store, reader: SessionReader, cache: SessionCache, presence: PresenceTracker
    ) -> None:
        self.store, self.reader, self.cache, self._presence = store, reader, cache, presence
        self._watchers: dict[str, _SessionWatcher] = {}
        self._fairness_lock = asyncio.Lock()
        self._subscriber_count = 0

    async def subscribe(
        self, arguments: FollowArguments, context: RequestContext
    ) -> AsyncGenerator[SharedEntry]:
        """Stream each entry after `after`, once and in order, until the session closes."""
        view = await self.reader.load_view(arguments.id, context)
        if self._subscriber_count >= limits.FEEDS_ON_A_WORKER:
            raise over_limit(
                f"The server has reached its limit of {limits.FEEDS_ON_A_WORKER:,} subscriptions."
            )
        presence_context: AbstractContextManager[None] = nullcontext()
        if key := arguments.public_key:
            if key not in view.record.state.keys.get(view.actor, ()):
                raise invalid(
                    "publicKey is not one of your keys. Add it with registerKey.", "publicKey"
                )
            presence_context = self._presence.track_connection(arguments.id, view.actor, key)
        return self._stream_entries(
            view.record, require_token(arguments.id, context), arguments.start, presence_context
        )

    async def _stream_entries(
        self,
        record: SessionRecord | None,
        token: str,
        start: int,
        presence_context: AbstractContextManager[None],
    ) -> AsyncGenerator[SharedEntry]:
        assert record
        session_id, watcher, last_receipt_id = record.id, self._add_subscriber(record), ""
        with ExitStack() as stack:
            stack.callback(self._remove_subscriber, session_id, watcher)
            stack.enter_context(presence_context)
            await watcher.sync_with_record(record)
            while record := watcher.record:
                actor, sequence = record.authenticate_token(token), record.state.sequence
                if start > sequence:
                    if last_receipt_id and last_receipt_id != record.head_id:
                        raise _build_log_forked_error(start - 1)
                    if record.state.closed:
                        return
                    await watcher.changed.wait()
                    continue
                try:
                    page = await watcher.load_page(record, start)
                except Refusal:
                    # The store is down or has lost the record's entries. Reload the record.
                    await asyncio.sleep(RETRY_SECONDS)
                    watcher.refresh_requested.set()
                    continue
                for entry in page.entries[start - page.first_sequence :]:
                    if last_receipt_id and last_receipt_id != entry.claims["session"]["previous"]:
                        raise _build_log_forked_error(start - 1)
                    # One delivery per event loop iteration, so that writers are not starved.
                    async with self._fairness_lock:
                        await asyncio.sleep(0)
                    shared_entry = page.get_shared_entry(entry, actor)
                    start, last_receipt_id = start + 1, shared_entry["receipt"]["id"]
                    yield shared_entry
            raise Refusal.from_errors(watcher.load_error.errors)

    def _add_subscriber(self, record: SessionRecord) -> _SessionWatcher:
        if (watcher := self._watchers.get(record.id)) is None:
            watcher = self._watchers[record.id] = _SessionWatcher(self, record)
            self.store.watch_session(record.id, watcher.refresh_requested.set)
            watcher.refresh_requested.set()
        watcher.subscriber_count += 1
        self._subscriber_count += 1
        return watcher

    def _remove_subscriber(self, session_id: str, watcher: _SessionWatcher) -> None:
        watcher.subscriber_count -= 1
        self._subscriber_count -= 1
        if not watcher.subscriber_count:
            watcher.task.cancel()
            self.store.unwatch_session(session_id)
            del self._watchers[session_id]


def _build_log_forked_error(sequence: int) -> Refusal:
    return Refusal(
        ErrorCode.LOG_FORKED,
        f"The log has forked: the store no longer has entry {sequence} as this subscription"
        " delivered it. Keep your receipts, and read the session again from entry 0.",
    )
