"""The quota on the total log size of the sessions that one anonymous address has opened.

The store keeps no counter, so deletion, expiry and restores have none to update. A worker sums
the log sizes in the store, adds its own writes, and sums again before it has used much of the rest.
"""

import asyncio
import time
from dataclasses import dataclass, field

import orjson

from rollproof.core.errors import over_limit
from rollproof_service.request_context import ANONYMOUS_PREFIX
from rollproof_service.stores.protocol import Store, StoreUnavailableError, store_timeout

CACHE_SIZE = 10_000
OWNER_CACHE_SECONDS = 600
REFRESH_DIVISOR = 32
"""A worker sums again once it has written 1/32 of the bytes that were left at its last sum."""
REUSE_SECONDS_PER_SESSION = 0.0002
"""How long a sum that is over the quota is reused, which bounds the CPU cost of rejections."""
SUM_TIMEOUT_SECONDS = 0.5
SUM_RETRY_SECONDS = 5


@dataclass(slots=True)
class _ByteUsage:
    stored_bytes: int | None = None
    """The last sum from the store, or None before the first."""
    written_bytes: int = 0
    """What this worker has written since that sum began."""
    reuse_until: float = 0.0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def is_stale(self, max_bytes: int) -> bool:
        if time.monotonic() < self.reuse_until:
            return False
        if self.stored_bytes is None:
            return True
        return self.written_bytes * REFRESH_DIVISOR >= max_bytes - self.stored_bytes


def _insert_bounded[ValueT](cache: dict[str, ValueT], key: str, value: ValueT) -> None:
    """Set `key` in `cache`, and evict the oldest key if there are more than `CACHE_SIZE`."""
    cache[key] = value
    if len(cache) > CACHE_SIZE:
        del cache[next(iter(cache))]


class ByteQuota:
    """One worker's view of each anonymous address's usage."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # Plain dicts, because every write reads both, and cachetools would add 5% to its CPU time.
        self._usages: dict[str, _ByteUsage] = {}
        self._owners: dict[str, tuple[str, float]] = {}
        """Each session's owner, and when that cache entry expires."""

    async def get_owner(self, session_id: str) -> str:
        """Return the API key name or the anonymous address that opened `session_id`, or ""."""
        owner, expiry_time = self._owners.get(session_id, ("", 0.0))
        if time.monotonic() >= expiry_time:
            session_info = await self._store.get_session_info(session_id)
            self.set_owner(session_id, owner := session_info.owner if session_info else "")
        return owner

    def set_owner(self, session_id: str, owner: str) -> None:
        """Cache that `owner` opened `session_id`."""
        _insert_bounded(self._owners, session_id, (owner, time.monotonic() + OWNER_CACHE_SECONDS))

    async def check_usage(self, owner: str, max_bytes: int, spare_bytes: int = 0) -> None:
        """Raise `Refusal` if `owner` is an address whose logs fill `max_bytes` + `spare_bytes`."""
        if not owner.startswith(ANONYMOUS_PREFIX):
            return
        if (usage := self._usages.get(owner)) is None:
            _insert_bounded(self._usages, owner, usage := _ByteUsage())
        if usage.is_stale(max_bytes):
            async with usage.lock:
                if usage.is_stale(max_bytes):  # Another request may have refreshed it meanwhile.
                    await self._refresh_usage(owner, usage, max_bytes)
        if (usage.stored_bytes or 0) + usage.written_bytes >= max_bytes + spare_bytes:
            raise over_limit(
                f"The sessions that one address opens without an API key are limited to"
                f" {max_bytes:,} bytes in total. Export and delete a session, or ask the server's"
                " operator for an API key or for a higher ROLLPROOF_MAX_BYTES_PER_ADDRESS."
            )

    async def _refresh_usage(self, owner: str, usage: _ByteUsage, max_bytes: int) -> None:
        counted_bytes = usage.written_bytes
        try:
            async with store_timeout(SUM_TIMEOUT_SECONDS):
                heads = await self._store.read_owner_fields(owner, "head")
        except StoreUnavailableError:
            # A shard that is down must not stop sessions on the others. Own writes still count.
            usage.reuse_until = time.monotonic() + SUM_RETRY_SECONDS
            return
        usage.stored_bytes = sum(orjson.loads(head)["logBytes"] for head in heads)
        usage.written_bytes -= counted_bytes
        if usage.stored_bytes >= max_bytes:
            usage.reuse_until = time.monotonic() + REUSE_SECONDS_PER_SESSION * len(heads)

    def add_usage(self, owner: str, byte_count: int) -> None:
        """Count an entry of `byte_count` bytes that this worker stored in a session of `owner`."""
        if usage := self._usages.get(owner):
            usage.written_bytes += byte_count
