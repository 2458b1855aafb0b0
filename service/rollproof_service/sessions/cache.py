"""A worker's cache of sessions. Every load checks the cached head against the store."""

from typing import NamedTuple

import orjson
from cachetools import LRUCache

from rollproof.registry.rulebook import Rulebook
from rollproof_service import limits
from rollproof_service.sessions.record import (
    CHARACTER_PREFIX,
    SessionRecord,
    check_storage_format_supported,
    require_readable_snapshot,
    serialize_character,
)
from rollproof_service.stores.protocol import DELETED_HEAD_ID, Snapshot, Store

MAX_CACHE_WEIGHT = 5_000
STATE_COST_PER_WEIGHT = 200
MIN_PARTIAL_LOAD_COST = 2_000
"""The total state cost below which parsing every character is cheaper than a second round trip."""
MAX_REPLAYED_ENTRIES = 50


class LoadResult(NamedTuple):
    """A session's record, and the store's snapshot that confirmed or produced it."""

    record: SessionRecord
    snapshot: Snapshot
    was_parsed: bool
    """True on a cache miss, when the request is charged for parsing the record."""


def _get_cache_weight(record: SessionRecord) -> int:
    weight = record.weight + record.total_state_cost // STATE_COST_PER_WEIGHT
    return min(weight, MAX_CACHE_WEIGHT // 2)  # LRUCache raises for an item above its capacity.


class SessionCache:
    """An LRU cache of session records, weighted by size."""

    def __init__(self, rulebook: Rulebook, store: Store) -> None:
        self.rulebook, self.store = rulebook, store
        self.cached_records: LRUCache[str, SessionRecord] = LRUCache(
            MAX_CACHE_WEIGHT, _get_cache_weight
        )

    async def load_session(self, session_id: str, request_key: str = "") -> LoadResult:
        """Return the current record of `session_id`, and any entry stored under `request_key`.

        Raise `Refusal` if the session is missing or damaged, or the store is unavailable.
        """
        cached = self.cached_records.get(session_id)
        is_partial = cached is not None and cached.total_state_cost >= MIN_PARTIAL_LOAD_COST
        snapshot = await self.store.load_session(
            session_id,
            request_key,
            cached.head_id if cached else "",
            CHARACTER_PREFIX if is_partial else "",
        )
        if cached and snapshot and snapshot.is_intact and snapshot.head_id == cached.head_id:
            return LoadResult(cached, snapshot, was_parsed=False)
        if (
            cached
            and is_partial
            and snapshot
            and snapshot.is_intact
            and snapshot.head_id != DELETED_HEAD_ID
        ):
            changed_fields = await self._read_changed_characters(cached, snapshot)
            if changed_fields is None:
                cached, snapshot = None, await self.store.load_session(session_id, request_key)
            else:
                snapshot = snapshot._replace(fields={**snapshot.fields, **changed_fields})
        self.cached_records.pop(session_id, None)
        snapshot = require_readable_snapshot(snapshot)
        record = SessionRecord.deserialize(self.rulebook, session_id, snapshot, cached)
        self.cached_records[session_id] = record
        return LoadResult(record, snapshot, was_parsed=True)

    async def _read_changed_characters(
        self, cached: SessionRecord, snapshot: Snapshot
    ) -> dict[str, bytes] | None:
        """Return the fields of the characters that changed between `cached` and `snapshot`.

        They come from the entries in between. Return None if those are too many or too large,
        or if they do not link the two heads, as after a fork.
        """
        check_storage_format_supported(snapshot)
        start = cached.state.sequence + 1
        entry_count = orjson.loads(snapshot.fields["head"])["sequence"] + 1 - start
        if snapshot.possible_data_loss or not 0 < entry_count <= MAX_REPLAYED_ENTRIES:
            return None
        stored = await self.store.read_entries(cached.id, start, entry_count, limits.PAGE_BYTES)
        if len(stored) < entry_count:
            return None
        entries = [*map(cached.deserialize_entry, stored)]
        if (
            entries[0].claims["session"]["previous"] != cached.head_id
            or entries[-1].id != snapshot.head_id
        ):
            return None
        changed = {
            character["id"]: character for entry in entries for character in entry.characters
        }
        return {
            CHARACTER_PREFIX + character_id: serialize_character(self.rulebook, character)
            for character_id, character in changed.items()
        }
