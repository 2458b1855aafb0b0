"""The Redis index that counts all sessions and lists each owner's.

It is in a different cluster slot from the sessions, so no script can update both atomically. A
session is added to the index before it is opened. Expired sessions and failed openings stay in the
index until it is reconciled with the sessions' own keys.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from cachetools import TTLCache

from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    TAG_PREFIX,
    AppendResult,
    SessionInfo,
    StoreQuota,
)
from rollproof_service.stores.redis import scripts
from rollproof_service.stores.redis.client import RedisClient

SESSIONS_KEY = "rollproof:sessions"
"""A sorted set of all session ids, scored by the time until which each is assumed to exist."""
OWNERS_KEY = f"rollproof:{{{SESSIONS_KEY}}}:owners"
BY_OWNER_KEY = f"rollproof:{{{SESSIONS_KEY}}}:by-owner"
INDEX_KEYS = SESSIONS_KEY, OWNERS_KEY, BY_OWNER_KEY

OPENING_GRACE_SECONDS = 5
REVALIDATION_INTERVAL_SECONDS = 60 * 60
RECONCILE_BATCH_SIZE = 100
MAX_BATCHES_PER_CALL = 5
SAMPLE_INTERVAL_SECONDS = 1
MAX_SAMPLED_OWNERS = 1_000


def _build_lexicographic_range(owner: str, after_id: str = "") -> tuple[str, str]:
    """Return the bounds in `BY_OWNER_KEY` of `owner`'s sessions with ids after `after_id`."""
    return f"({owner}\n{after_id}", f"({owner}\v"


def _build_tag_owner(owner: str, tag: str) -> str:
    """Return the pseudo-owner under which `owner`'s `tag` is indexed. No real owner has a tab."""
    return f"{owner}\t{tag}" if tag else owner


class SessionIndex:
    """Enforces `quota` and lists sessions. `get_session_info` reads a session's actual state."""

    def __init__(
        self,
        client: RedisClient,
        quota: StoreQuota,
        get_session_info: Callable[[str], Awaitable[SessionInfo | None]],
    ) -> None:
        self._client, self._quota, self._get_session_info = client, quota, get_session_info
        self._sampled_owners: TTLCache[str, bool] = TTLCache(
            MAX_SAMPLED_OWNERS, SAMPLE_INTERVAL_SECONDS
        )

    async def add_session_within_quota(
        self, session_id: str, owner: str, max_owner_sessions: int | None
    ) -> AppendResult:
        """Add `session_id` before `owner` opens it. Return STORED, or the limit that was reached.

        `max_owner_sessions`, unless None, overrides the quota's limit per owner.
        """
        if max_owner_sessions is None:
            max_owner_sessions = self._quota.max_sessions_per_owner
        result = await self._reserve_session(session_id, owner, max_owner_sessions)
        if result is AppendResult.STORED:
            return result
        await self.reconcile_overdue_sessions()
        await self._reconcile_random_sessions(owner if result is AppendResult.OWNER_FULL else "")
        return await self._reserve_session(session_id, owner, max_owner_sessions)

    async def _reserve_session(
        self, session_id: str, owner: str, max_owner_sessions: int | None
    ) -> AppendResult:
        limits = (
            "" if limit is None else limit
            for limit in (self._quota.max_sessions, max_owner_sessions)
        )
        arguments = session_id, owner, time.time(), *limits
        return AppendResult(
            await self._client.run_script(scripts.RESERVE_INDEX_ENTRY, INDEX_KEYS, *arguments)
        )

    async def add_tags(self, session_id: str, owner: str, field_names: Iterable[str]) -> None:
        """Index `owner`'s session `session_id` under each of `field_names` that is a tag."""
        tags = [
            _build_tag_owner(owner, name) for name in field_names if name.startswith(TAG_PREFIX)
        ]
        if owner and tags:
            await self._client.run_script(scripts.ADD_INDEX_TAGS, INDEX_KEYS, session_id, *tags)

    async def update_session(
        self, session_id: str, session_info: SessionInfo | None, *expected_score: float
    ) -> None:
        """Update the entry of `session_id` from `session_info`. None or a tombstone removes it.

        If `expected_score` is passed, do nothing unless the entry still has that score.
        """
        owner, score = "", ""
        if session_info and session_info.head_id != DELETED_HEAD_ID:
            revalidation_time = time.time() + REVALIDATION_INTERVAL_SECONDS
            owner = session_info.owner
            score = str(min(session_info.expiry_time or revalidation_time, revalidation_time))
        await self._client.run_script(
            scripts.UPDATE_INDEX_ENTRY, INDEX_KEYS, session_id, owner, score, *expected_score
        )

    async def reconcile_overdue_sessions(self) -> None:
        """Check a bounded number of entries whose score is in the past against their sessions."""
        for _ in range(MAX_BATCHES_PER_CALL):
            max_score = time.time() - OPENING_GRACE_SECONDS
            ids = await self._client.send_command(
                "ZRANGEBYSCORE", SESSIONS_KEY, 0, max_score, "LIMIT", 0, RECONCILE_BATCH_SIZE
            )
            await self._reconcile_sessions([member.decode() for member in ids])
            if len(ids) < RECONCILE_BATCH_SIZE:
                return

    async def _reconcile_random_sessions(self, owner: str) -> None:
        """Check a random sample, to find sessions that were removed without an index update."""
        if owner in self._sampled_owners:
            return
        self._sampled_owners[owner] = True
        if owner:
            session_count = await self._client.send_command(
                "ZLEXCOUNT", BY_OWNER_KEY, *_build_lexicographic_range(owner)
            )
            offset = random.randrange(0, session_count or 1, RECONCILE_BATCH_SIZE)
            await self._reconcile_sessions(
                await self._read_id_page(owner, "", offset, RECONCILE_BATCH_SIZE)
            )
        else:
            ids = await self._client.send_command("ZRANDMEMBER", SESSIONS_KEY, RECONCILE_BATCH_SIZE)
            await self._reconcile_sessions([member.decode() for member in ids])

    async def _reconcile_sessions(self, session_ids: Sequence[str]) -> None:
        async def reconcile_session(session_id: str, score: float) -> None:
            # A session with a more recent score may still be opening.
            if abs(time.time() - score) >= OPENING_GRACE_SECONDS:
                await self.update_session(
                    session_id, await self._get_session_info(session_id), score
                )

        if session_ids:
            scores = await self._client.send_command("ZMSCORE", SESSIONS_KEY, *session_ids)
            await asyncio.gather(
                *map(
                    reconcile_session,
                    session_ids,
                    (float(score or 0) for score in scores),
                    strict=False,
                )
            )

    async def _read_id_page(
        self, owner: str, after_id: str, offset: int, max_count: int
    ) -> list[str]:
        page = *_build_lexicographic_range(owner, after_id), "LIMIT", offset, max_count
        members = await self._client.send_command("ZRANGEBYLEX", BY_OWNER_KEY, *page)
        return [member.decode().rpartition("\n")[2] for member in members]

    async def list_ids(self, owner: str) -> list[str]:
        """Return the ids of all of `owner`'s sessions. Some may have expired."""
        return await self._read_id_page(owner, "", 0, -1)

    async def list_owner_sessions(
        self, owner: str, after_id: str, max_count: int, tag: str
    ) -> list[SessionInfo]:
        """Return a page of `owner`'s sessions, as `Store.list_owner_sessions` does."""
        sessions, index_owner = list[SessionInfo](), _build_tag_owner(owner, tag)
        while len(sessions) < max_count and (
            ids := await self._read_id_page(index_owner, after_id, 0, max_count)
        ):
            session_infos = await asyncio.gather(*map(self._get_session_info, ids))
            # The owner stored in the session overrides the index.
            owned_sessions = {
                info.id: info for info in session_infos if info and info.owner == owner
            }
            await self._reconcile_sessions(
                [session_id for session_id in ids if session_id not in owned_sessions]
            )
            sessions += owned_sessions.values()
            after_id = ids[-1]
        return sessions[:max_count]

    async def count_sessions(self) -> int:
        """Return the number of indexed sessions, after reconciling overdue entries."""
        await self.reconcile_overdue_sessions()
        return int(await self._client.send_command("ZCARD", SESSIONS_KEY))
