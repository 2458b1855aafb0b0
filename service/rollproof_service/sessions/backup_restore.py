"""Backing up a store that is in use, and restoring or repairing its sessions from a backup."""

import secrets
from collections.abc import AsyncIterator, Collection, Mapping
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from rollproof.registry.rulebook import Rulebook
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.integrity import IntegrityChecker, IntegrityError, has_later_format
from rollproof_service.stores.copier import (
    CopyResult,
    SessionCopier,
    copy_saved_events,
    map_sessions_concurrently,
    read_pages,
)
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    PortableStore,
    SessionInfo,
    Snapshot,
    StoreUnavailableError,
)


class RepairStatus(Enum):
    """The result for a session that the store holds in a damaged form."""

    REPAIRED = auto()
    """The store's state and later entries were kept, and the backup supplied the rest."""
    ROLLED_BACK = auto()
    """The store had lost the entries after the backup's head, so the session returned to it."""
    UNREPAIRABLE = auto()
    """The store has entries that the backup lacks, but no valid state for them. It is unchanged."""


class StoredLog(NamedTuple):
    """A session's state at a fixed head, and the stores that hold the entries up to it."""

    session_id: str
    snapshot: Snapshot
    store: PortableStore
    prefix_store: PortableStore | None = None
    """If set, the first `prefix_count` entries are read from here."""
    prefix_count: int = 0

    async def read_pages(self, entry_count: int) -> AsyncIterator[list[bytes]]:
        """Yield the first `entry_count` entries in pages, or as many as are stored."""
        prefix_end = min(self.prefix_count, entry_count)
        if self.prefix_store:
            async for page in read_pages(self.prefix_store, self.session_id, 0, prefix_end):
                yield page
        async for page in read_pages(self.store, self.session_id, prefix_end, entry_count):
            yield page


async def back_up_store(
    rulebook: Rulebook, store: PortableStore, backup: PortableStore
) -> dict[str, str]:
    """Copy each session of `store` to the empty `backup`, up to its head when its copy begins.

    Returns the reason for each session that was omitted, by id.
    """
    session_ids = [session_info.id async for session_info in store.iter_sessions()]
    results = map_sessions_concurrently(
        partial(_back_up_session, rulebook, store, backup), session_ids
    )
    omitted = {session_id: reason async for session_id, reason in results if reason}
    # Last, since deleting a session meanwhile moves its undelivered events out of its log.
    await copy_saved_events(store.outbox, backup.outbox)
    return omitted


async def _back_up_session(
    rulebook: Rulebook, store: PortableStore, backup: PortableStore, session_id: str
) -> str | None:
    snapshot, session_info = (
        await store.load_session(session_id),
        await store.get_session_info(session_id),
    )
    if snapshot is None or session_info is None:
        return None  # It has expired.
    if (
        session_info.head_id == DELETED_HEAD_ID
        or snapshot.head_id == DELETED_HEAD_ID
        or has_later_format(snapshot)
    ):
        result = await SessionCopier(store, backup).copy_session(session_id)
        return None if result.is_complete else result.value
    if not snapshot.is_intact:
        return "is damaged (the store has lost part of it)"
    try:
        log = StoredLog(session_id, snapshot, store)
        checker = await _check_and_stage_log(rulebook, log, backup, session_id)
    except IntegrityError as error:
        current = await store.get_session_info(session_id)
        if current and current.head_id != DELETED_HEAD_ID:
            return f"is damaged ({error})"
        # It was deleted during the copy, so copy its deletion marker.
        await SessionCopier(store, backup).copy_session(session_id)
        return None
    pending = await store.outbox.get_pending_sequences(session_id)
    if pending := range(pending.start, min(pending.stop, checker.entry_count)):
        await backup.outbox.enqueue_entries(session_id, pending)
    session_info = session_info._replace(head_id=snapshot.head_id, entry_count=checker.entry_count)
    is_committed = await backup.commit_staged_session(
        session_info, "", snapshot.fields, sorted(checker.marked_sequences)
    )
    return None if is_committed else CopyResult.CHANGED.value


async def find_corrupt_sessions(
    rulebook: Rulebook, backup: PortableStore, has_checksums: bool
) -> dict[str, str]:
    """Check every session in `backup`, and return the reason for each that fails, by id.

    A session in a later release's format cannot be checked, and passes only if `has_checksums`.
    """
    reasons = {}
    async for session_info in backup.iter_sessions():
        try:
            snapshot = await backup.load_session(session_info.id)
            if not snapshot or snapshot.head_id == DELETED_HEAD_ID:
                continue
            if has_checksums and has_later_format(snapshot):
                continue
            checker = await _check_log_integrity(
                rulebook, StoredLog(session_info.id, snapshot, backup)
            )
            if session_info.entry_count != checker.entry_count:
                reasons[session_info.id] = "it has entries after its head"
        except IntegrityError as error:
            reasons[session_info.id] = str(error)
        except StoreUnavailableError as error:
            reasons[session_info.id] = error.cause
    return reasons


class SessionRestorer:
    """Adds what a store lacks from a checked backup. It never removes a readable entry."""

    def __init__(
        self,
        rulebook: Rulebook,
        backup: PortableStore,
        store: PortableStore,
        undelete_ids: Collection[str],
        has_checksums: bool,
    ) -> None:
        """Restore from `backup` to `store`, and parse sessions with `rulebook`.

        Sessions in `undelete_ids` replace their deletion markers in `store`.
        With `has_checksums`, the backup also overrides data that the integrity check cannot cover.
        """
        self._rulebook, self._backup, self._store = rulebook, backup, store
        self._copier = SessionCopier(backup, store, undelete_ids)
        self._has_checksums = has_checksums

    async def restore_sessions(
        self, excluded_ids: Collection[str]
    ) -> AsyncIterator[tuple[str, CopyResult | RepairStatus]]:
        """Restore every session except `excluded_ids`, and yield each id with its result.

        A deletion marker is yielded only if it conflicts with the store.
        """
        await copy_saved_events(self._backup.outbox, self._store.outbox)
        session_infos = [
            info async for info in self._backup.iter_sessions() if info.id not in excluded_ids
        ]
        marker_ids = [info.id for info in session_infos if info.head_id == DELETED_HEAD_ID]
        async for session_id, result in self._copier.copy_sessions(marker_ids):
            if not result.is_complete:
                yield session_id, result
        session_ids = [info.id for info in session_infos if info.head_id != DELETED_HEAD_ID]
        async for session_id, status in map_sessions_concurrently(
            self._restore_session, session_ids
        ):
            yield session_id, status

    async def _restore_session(self, session_id: str) -> CopyResult | RepairStatus:
        saved, current = (
            await self._backup.load_session(session_id),
            await self._store.load_session(session_id),
        )
        saved_info = await self._backup.get_session_info(session_id)
        session_info = await self._store.get_session_info(session_id)
        if (
            not (saved and saved_info and current and session_info)
            or current.head_id == DELETED_HEAD_ID
        ):
            return await self._copier.copy_session(session_id)
        if has_later_format(saved) or has_later_format(current):
            return (
                await self._copier.copy_session(session_id)
                if current.is_intact
                else CopyResult.DIFFERS
            )

        log = StoredLog(session_id, current, self._store)
        shared_count = min(saved_info.entry_count, session_info.entry_count)
        has_same_prefix = await self._store_and_backup_share_log_prefix(session_id, shared_count)
        is_intact = current.is_intact and await self._is_valid_log(log)
        if (
            is_intact
            and has_same_prefix
            and (saved.head_id != current.head_id or _are_snapshot_fields_equal(saved, current))
        ):
            return await self._copier.copy_session(session_id)
        if is_intact and not self._has_checksums:
            return CopyResult.DIFFERS

        session_info = _merge_session_info(session_info, saved_info, has_state=bool(current.fields))
        is_longer = session_info.entry_count > saved_info.entry_count
        saved_log = StoredLog(session_id, saved, self._backup)
        if not is_longer and await self._contains_receipt(saved_info, current.head_id):
            return await self._replace_session(
                saved_log, session_info, current.head_id, RepairStatus.REPAIRED
            )
        merged = log._replace(prefix_store=self._backup, prefix_count=saved_info.entry_count)
        if await self._is_valid_log(merged):
            return await self._replace_session(
                merged, session_info, current.head_id, RepairStatus.REPAIRED
            )
        if has_same_prefix and not is_longer:
            status = RepairStatus.ROLLED_BACK if current.fields else CopyResult.COPIED
            return await self._replace_session(saved_log, session_info, current.head_id, status)
        return CopyResult.DIFFERS if is_intact else RepairStatus.UNREPAIRABLE

    async def _is_valid_log(self, log: StoredLog) -> bool:
        try:
            await _check_log_integrity(self._rulebook, log)
        except IntegrityError:
            return False
        return True

    async def _store_and_backup_share_log_prefix(self, session_id: str, entry_count: int) -> bool:
        start = 0
        async for page in read_pages(self._backup, session_id, 0, entry_count):
            pages = read_pages(self._store, session_id, start, start + len(page))
            if page != [entry async for stored_page in pages for entry in stored_page]:
                return False
            start += len(page)
        return True

    async def _contains_receipt(self, saved_info: SessionInfo, receipt_id: str) -> bool:
        async for page in read_pages(self._backup, saved_info.id, 0, saved_info.entry_count):
            if any(Entry.deserialize(self._rulebook, stored).id == receipt_id for stored in page):
                return True
        return False

    async def _replace_session(
        self,
        log: StoredLog,
        session_info: SessionInfo,
        expected_head_id: str,
        status: CopyResult | RepairStatus,
    ) -> CopyResult | RepairStatus:
        """Swap in `log` atomically and return `status`, if the head is `expected_head_id`."""
        staging_id = f"{log.session_id}:repair-{secrets.token_hex(8)}"
        try:
            checker = await _check_and_stage_log(self._rulebook, log, self._store, staging_id)
        except IntegrityError:  # It has passed the same check, so the store changed since.
            return CopyResult.CHANGED
        session_info = session_info._replace(
            head_id=log.snapshot.head_id, entry_count=checker.entry_count
        )
        fields, marked_sequences = log.snapshot.fields, sorted(checker.marked_sequences)
        is_replaced = await self._store.replace_session(
            staging_id, session_info, expected_head_id, fields, marked_sequences
        )
        return status if is_replaced else CopyResult.CHANGED


def _are_snapshot_fields_equal(saved: Snapshot, current: Snapshot) -> bool:
    return dict(saved.fields) == dict(current.fields)


def _merge_session_info(current: SessionInfo, saved: SessionInfo, has_state: bool) -> SessionInfo:
    """Fill in the metadata that Redis loses with a session's keys."""
    return current._replace(
        owner=current.owner or saved.owner,
        last_write_time=current.last_write_time or saved.last_write_time,
        expiry_time=current.expiry_time if has_state else saved.expiry_time,
    )


async def _check_log_integrity(rulebook: Rulebook, log: StoredLog) -> IntegrityChecker:
    checker = IntegrityChecker(rulebook, log.session_id, log.snapshot)
    async for page in log.read_pages(checker.entry_count):
        for stored in page:
            checker.check_entry(stored)
    checker.check_head()
    return checker


async def _check_and_stage_log(
    rulebook: Rulebook, log: StoredLog, target: PortableStore, staging_id: str
) -> IntegrityChecker:
    """Check `log` and stage it in `target`. A lost request key is rebuilt from its receipt."""
    checker = IntegrityChecker(rulebook, log.session_id, log.snapshot)
    request_keys = await _read_request_keys(log)
    async for page in log.read_pages(checker.entry_count):
        start, rows = checker.checked_count, []
        for sequence, stored in enumerate(page, start):
            derived_key = checker.check_entry(stored)
            rows.append((request_keys.get(sequence, derived_key), stored))
        if not await target.stage_entries(staging_id, "", start, rows):
            raise IntegrityError(f"entry {start} could not be staged")
    checker.check_head()
    return checker


async def _read_request_keys(log: StoredLog) -> Mapping[int, str]:
    request_keys = dict((await log.store.get_annotations(log.session_id)).request_keys)
    if log.prefix_store:
        request_keys |= (await log.prefix_store.get_annotations(log.session_id)).request_keys
    return request_keys
