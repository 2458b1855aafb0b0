"""Copying sessions from one store to another.

A session's entries are staged first and its head is set last, so it appears atomically, and an
interrupted copy resumes after the entries that the target already has.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from enum import Enum
from itertools import batched

from rollproof_service.stores.protocol import DELETED_HEAD_ID, Outbox, PortableStore, SessionInfo

MAX_CONCURRENT_SESSIONS = 8
MAX_PAGE_ENTRIES = 500
MAX_PAGE_EVENTS = 50
MAX_PAGE_BYTES = 512 * 1024


class CopyResult(Enum):
    """The result of copying one session. Each value is the text that `copy-store` prints."""

    COPIED = "copied"
    PRESENT = "already there"
    AHEAD = "further on in TO"
    """The target has the whole log, and more."""
    DIFFERS = "has another log in TO"
    DELETED_IN_TARGET = "is deleted in TO"
    DELETED_IN_SOURCE = "is deleted in FROM, but not in TO"
    CHANGED = "changed while it was being copied"

    @property
    def is_complete(self) -> bool:
        """True if the target has every entry of the source's log."""
        return self in (CopyResult.COPIED, CopyResult.PRESENT, CopyResult.AHEAD)


async def map_sessions_concurrently[T](
    function: Callable[[str], Awaitable[T]], session_ids: Sequence[str]
) -> AsyncIterator[tuple[str, T]]:
    """Call `function` with each of `session_ids`, and yield each id with its result.

    The calls run concurrently, so that their writes share an fsync.
    """
    for batch in batched(session_ids, MAX_CONCURRENT_SESSIONS, strict=False):
        results = await asyncio.gather(*map(function, batch), return_exceptions=True)
        for session_id, result in zip(batch, results, strict=True):
            if isinstance(result, BaseException):
                raise result
            yield session_id, result


async def read_pages(
    store: PortableStore, session_id: str, start: int, stop: int
) -> AsyncIterator[list[bytes]]:
    """Yield pages of the entries of `session_id` in `store`, from `start` up to `stop` at most."""
    while start < stop:
        page_size = min(MAX_PAGE_ENTRIES, stop - start)
        if not (page := await store.read_entries(session_id, start, page_size, MAX_PAGE_BYTES)):
            return
        yield page
        start += len(page)


async def copy_saved_events(source: Outbox, target: Outbox) -> None:
    """Copy the undelivered webhook events that no log holds from `source` to `target`.

    A live `target` drops the queue of a deleted session with no saved events, so call this before
    copying deletion markers to one.
    """
    for queue_id in await source.list_saved_queues():
        pending = await source.get_pending_sequences(queue_id)
        while pending and (
            events := await source.load_events(queue_id, pending.start, MAX_PAGE_EVENTS)
        ):
            await target.enqueue_entries(queue_id, pending)
            await target.save_events(queue_id, events)
            pending = range(max(events) + 1, pending.stop)


class SessionCopier:
    """Copies sessions between two stores, and never overwrites an entry."""

    def __init__(
        self, source: PortableStore, target: PortableStore, undelete_ids: Collection[str] = ()
    ) -> None:
        """Copy from `source` to `target`. A session in `undelete_ids` replaces its marker there."""
        self._source, self._target, self._undelete_ids = source, target, undelete_ids
        self.processed_entry_count = 0
        """The number of entries copied or compared so far, for a progress display."""

    def copy_sessions(self, session_ids: Sequence[str]) -> AsyncIterator[tuple[str, CopyResult]]:
        """Copy the sessions with `session_ids`, and yield each id with its result."""
        return map_sessions_concurrently(self.copy_session, session_ids)

    async def copy_session(self, session_id: str) -> CopyResult:
        """Copy what the target lacks of `session_id`, and return the result.

        Raises `StoreUnavailableError` if either store fails.
        """
        source_info, target_info = (
            await self._source.get_session_info(session_id),
            await self._target.get_session_info(session_id),
        )
        if source_info is None:
            return CopyResult.CHANGED
        target_head_id = target_info.head_id if target_info else ""
        if (
            target_head_id == DELETED_HEAD_ID != source_info.head_id
            and session_id not in self._undelete_ids
        ):
            return CopyResult.DELETED_IN_TARGET
        if source_info.head_id == DELETED_HEAD_ID and target_head_id not in ("", DELETED_HEAD_ID):
            return CopyResult.DELETED_IN_SOURCE
        if target_head_id == source_info.head_id:
            self.processed_entry_count += source_info.entry_count
            return (
                CopyResult.PRESENT
                if await self._stores_have_same_log_head(source_info)
                else CopyResult.DIFFERS
            )

        # These reads are consistent with `source_info` if the last one finds the same head.
        annotations = await self._source.get_annotations(session_id)
        snapshot = await self._source.load_session(session_id)
        if snapshot is None or snapshot.head_id != source_info.head_id or not snapshot.is_intact:
            return CopyResult.CHANGED
        if failure := await self._stage_missing_entries(
            source_info, target_head_id, annotations.request_keys
        ):
            return failure
        if target_info and target_info.entry_count > source_info.entry_count:
            return CopyResult.AHEAD
        if undelivered := await self._source.outbox.get_pending_sequences(session_id):
            await self._target.outbox.enqueue_entries(session_id, undelivered)
        if not await self._target.commit_staged_session(
            source_info, target_head_id, snapshot.fields, annotations.marked_sequences
        ):
            return CopyResult.CHANGED
        return (
            CopyResult.COPIED
            if await self._stores_have_same_log_head(source_info)
            else CopyResult.CHANGED
        )

    async def _stage_missing_entries(
        self, source_info: SessionInfo, target_head_id: str, request_keys: Mapping[int, str]
    ) -> CopyResult | None:
        """Compare the target's entries and stage the rest. Return the failure, or None."""
        start = 0
        while start < source_info.entry_count:
            page_size = min(MAX_PAGE_ENTRIES, source_info.entry_count - start)
            if not (
                page := await self._source.read_entries(
                    source_info.id, start, page_size, MAX_PAGE_BYTES
                )
            ):
                return CopyResult.CHANGED
            if target_page := await self._target.read_entries(
                source_info.id, start, len(page), MAX_PAGE_BYTES
            ):
                if target_page != page[: len(target_page)]:
                    return CopyResult.DIFFERS
                page = target_page
            else:
                rows = [
                    (request_keys.get(sequence, ""), entry)
                    for sequence, entry in enumerate(page, start)
                ]
                if not await self._target.stage_entries(
                    source_info.id, target_head_id, start, rows
                ):
                    return CopyResult.CHANGED
            start += len(page)
            self.processed_entry_count += len(page)
        return None

    async def _stores_have_same_log_head(self, source_info: SessionInfo) -> bool:
        """Return True if both stores have the same head id, state and last entry."""
        last_sequence = max(source_info.entry_count - 1, 0)
        contents = []
        for store in (self._source, self._target):
            snapshot = await store.load_session(source_info.id)
            entries = await store.read_entries(source_info.id, last_sequence, 2, 2 * MAX_PAGE_BYTES)
            contents.append((snapshot and snapshot._replace(possible_data_loss=False), entries))
        return contents[0] == contents[1]
