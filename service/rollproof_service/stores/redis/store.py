"""Sessions in Redis or Valkey, on one node or a cluster, which any number of replicas share."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from itertools import chain

from rollproof_service.logs import log
from rollproof_service.stores.protocol import (
    AppendRequest,
    AppendResult,
    EntryAnnotations,
    Outbox,
    SessionInfo,
    Snapshot,
    StoreQuota,
    StoreUnavailableError,
)
from rollproof_service.stores.redis import scripts
from rollproof_service.stores.redis.client import SCAN_BATCH_SIZE, RedisClient
from rollproof_service.stores.redis.index import SessionIndex
from rollproof_service.stores.redis.lua_helpers import ConfigCheck
from rollproof_service.stores.redis.options import parse_connection_options
from rollproof_service.stores.redis.outbox import RedisOutbox
from rollproof_service.stores.redis.pubsub import PubSubListener

_SESSION_KEY_PATTERN = re.compile(rb"rollproof:\{(.*)\}:(?:state|log|requests|standing)")


def _get_session_keys(session_id: str) -> tuple[str, ...]:
    # The braces keep the keys in one slot of a cluster. Only ids that we made ever get here.
    # A staging id is "ID:SUFFIX", and its keys share the slot of ID.
    base_id, separator, suffix = session_id.partition(":")
    tag = f"rollproof:{{{base_id}}}{separator}{suffix}"
    return f"{tag}:state", f"{tag}:log", f"{tag}:requests", f"{tag}:standing"


def _get_presence_key(session_id: str) -> str:
    return f"rollproof:{{{session_id}}}:attendance"


def _get_mark_field(sequence: int) -> str:
    return f"{scripts.MARK_PREFIX}{sequence}"


def _check_replica(reply: int, consequence: str) -> None:
    if reply == scripts.REPLICA_MISSING:
        cause = "The Redis primary has lost its replicas"
        log.warning(cause)
        raise StoreUnavailableError(cause, f"{cause}. {consequence} Retry the same request.")


class RedisStore:
    is_in_memory = True

    def __init__(
        self, url: str, use_cluster: bool, quota: StoreQuota, config_check: ConfigCheck = "none"
    ) -> None:
        """No session is opened or renewed on a Redis that fails `config_check`."""
        self._config_check = config_check
        options = parse_connection_options(url, use_cluster)
        self._client = RedisClient(options, use_cluster, config_check)
        self._listener = PubSubListener(options, self._client.router, is_sharded=use_cluster)
        self._index = SessionIndex(self._client, quota, self.get_session_info)
        self.outbox: Outbox = RedisOutbox(self._client, quota, _get_session_keys)
        self._quota = quota
        self._publish_command = "SPUBLISH" if use_cluster else "PUBLISH"

    async def load_session(
        self,
        session_id: str,
        request_key: str = "",
        cached_head_id: str = "",
        skip_prefix: str = "",
    ) -> Snapshot | None:
        arguments = _get_session_keys(session_id), request_key, cached_head_id, skip_prefix
        reply = await self._client.run_script(scripts.LOAD_SESSION, *arguments)
        if reply[2] and reply[5]:
            # An answer, on a Redis with replicas. Its writer may have waited for them in vain.
            reply = await self._client.run_script(scripts.LOAD_SESSION_REPLICATED, *arguments)
        tip, flat, answer, in_doubt, whole, _ = reply
        fields = {
            name.decode(): value
            for name, value in zip(flat[::2], flat[1::2], strict=True)
            if name not in (b"tip", b"contended")
        }
        return Snapshot(tip.decode(), fields, answer, bool(in_doubt), bool(whole)) if tip else None

    async def get_marked_sequences(self, session_id: str, sequences: Sequence[int]) -> set[int]:
        if not sequences:
            return set()
        found = await self._client.send_command(
            "HMGET", _get_session_keys(session_id)[2], *map(_get_mark_field, sequences)
        )
        return {sequence for sequence, mark in zip(sequences, found, strict=True) if mark}

    async def append_entry(self, append: AppendRequest) -> AppendResult:
        session_id, opening = append.session_id, not append.previous_head_id
        if opening:
            verdict = await self._index.admit_session(
                session_id, append.owner, append.max_owner_sessions
            )
            if verdict is not AppendResult.STORED:
                return verdict
            await self._index.add_tags(session_id, append.owner, append.fields)
        if append.has_webhook_event:
            await self.outbox.enqueue_entries(
                session_id, range(append.sequence, append.sequence + 1)
            )
        reply = await self._client.run_script(
            scripts.APPEND_URGENT_ENTRY if append.is_urgent else scripts.APPEND_ENTRY,
            _get_session_keys(session_id),
            append.previous_head_id,
            append.head_id,
            append.sequence,
            append.entry,
            append.request_key,
            self._quota.get_ttl(append) or 0,
            " ".join(map(_get_mark_field, append.marked_sequences)),
            append.owner,
            self._publish_command,
            *map(int, (append.renews_seed, append.reserves_id)),
            self._config_check,
            *chain.from_iterable(append.fields.items()),
        )
        # Whoever opened it first may have another name.
        if (
            opening
            and reply == AppendResult.CONFLICT
            and (first := await self.get_session_info(session_id))
        ):
            await self._index.update_session(session_id, first)
        return AppendResult(reply)

    async def confirm_replication(self, session_id: str, sequence: int, entry: bytes) -> None:
        keys = _get_session_keys(session_id)
        reply = await self._client.run_script(scripts.CONFIRM_REPLICATION, keys, sequence, entry)
        _check_replica(reply, "The change is in effect, but a failover could undo it.")
        if not reply:
            raise StoreUnavailableError(f"entry {sequence} was lost before it was replicated")

    async def read_entries(
        self, session_id: str, start: int, max_count: int, max_bytes: int
    ) -> list[bytes]:
        keys = _get_session_keys(session_id)
        page: list[bytes] = await self._client.run_script(
            scripts.READ_ENTRIES, keys, start, max_count, max_bytes
        )
        return page

    async def delete_session(self, session_id: str, expected_head_id: str) -> bool:
        deleted = await self._client.run_script(
            scripts.DELETE_SESSION,
            _get_session_keys(session_id),
            expected_head_id,
            self._publish_command,
        )
        _check_replica(deleted, "The session was not deleted, since a failover could undo that.")
        if deleted:
            await self._index.update_session(session_id, None)
        return bool(deleted)

    async def get_session_info(self, session_id: str) -> SessionInfo | None:
        reply = await self._client.run_script(
            scripts.GET_SESSION_INFO, _get_session_keys(session_id)
        )
        tip, owner, entries, active, expires = reply
        times = float(active) if active else None, expires if expires > 0 else None
        return (
            SessionInfo(session_id, tip.decode(), owner.decode(), entries, *times) if tip else None
        )

    async def list_owner_sessions(
        self, owner: str, after_id: str, max_count: int, tag: str = ""
    ) -> list[SessionInfo]:
        return await self._index.list_owner_sessions(owner, after_id, max_count, tag)

    async def read_owner_fields(self, owner: str, field_name: str) -> list[bytes]:
        session_ids = await self._index.list_ids(owner)
        replies = [
            self._client.send_command("HGET", _get_session_keys(each)[0], field_name)
            for each in session_ids
        ]
        return [*filter(None, await asyncio.gather(*replies))]

    async def iter_sessions(self) -> AsyncIterator[SessionInfo]:
        # From the keys themselves, since the index holds no deletion markers.
        seen: set[str] = set()
        async for keys in self._client.scan_keys("rollproof:{*"):
            ids = {
                found[1].decode() for found in map(_SESSION_KEY_PATTERN.fullmatch, keys) if found
            } - seen
            seen |= ids
            for listing in filter(None, await asyncio.gather(*map(self.get_session_info, ids))):
                yield listing

    async def count_sessions(self) -> int:
        return await self._index.count_sessions()

    async def purge_expired(self) -> None:
        await self._index.reconcile_overdue()

    async def get_annotations(self, session_id: str) -> EntryAnnotations:
        request_keys, marks, cursor = {}, set(), None
        while cursor != b"0":
            page = _get_session_keys(session_id)[2], cursor or 0, "COUNT", SCAN_BATCH_SIZE
            cursor, flat = await self._client.send_command("HSCAN", *page)
            for name, value in zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True):
                if not name.startswith(scripts.MARK_PREFIX):
                    request_keys[int(value)] = name
                elif name not in (scripts.OWNER_FIELD, scripts.LAST_WRITE_FIELD):
                    marks.add(int(name[1:]))
        return EntryAnnotations(request_keys, sorted(marks))

    async def stage_entries(
        self, session_id: str, previous_head_id: str, start: int, rows: Sequence[tuple[str, bytes]]
    ) -> bool:
        arguments = previous_head_id, start, *chain.from_iterable(rows)
        return bool(
            await self._client.run_script(
                scripts.STAGE_ENTRIES, _get_session_keys(session_id), *arguments
            )
        )

    async def commit_staged_session(
        self,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        return await self._commit_staged_keys(
            _get_session_keys(session_info.id),
            session_info,
            previous_head_id,
            fields,
            marked_sequences,
        )

    async def replace_session(
        self,
        staging_id: str,
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        keys = _get_session_keys(session_info.id) + _get_session_keys(staging_id)
        return await self._commit_staged_keys(
            keys, session_info, previous_head_id, fields, marked_sequences
        )

    async def _commit_staged_keys(
        self,
        keys: tuple[str, ...],
        session_info: SessionInfo,
        previous_head_id: str,
        fields: Mapping[str, bytes],
        marked_sequences: Sequence[int],
    ) -> bool:
        # The index comes first, since a copy that is run again passes over a finished session.
        await self._index.update_session(session_info.id, session_info)
        await self._index.add_tags(session_info.id, session_info.owner, fields)
        adopted = await self._client.run_script(
            scripts.COMMIT_STAGED_SESSION,
            keys,
            previous_head_id,
            session_info.head_id,
            session_info.entry_count,
            session_info.owner,
            int(session_info.last_write_time) if session_info.last_write_time else "",
            math.ceil(session_info.expiry_time) if session_info.expiry_time else "",
            " ".join(map(_get_mark_field, marked_sequences)),
            *chain.from_iterable(fields.items()),
        )
        if not adopted:
            await self._index.update_session(
                session_info.id, await self.get_session_info(session_info.id)
            )
        return bool(adopted)

    def watch_session(self, session_id: str, on_change: Callable[[], None]) -> None:
        self._listener.add_channel(_get_session_keys(session_id)[0].encode(), on_change)

    def unwatch_session(self, session_id: str) -> None:
        self._listener.remove_channel(_get_session_keys(session_id)[0].encode())

    async def set_presence(
        self, session_id: str, worker_id: str, payload: bytes, ttl_seconds: int
    ) -> None:
        key = _get_presence_key(session_id)
        if payload:
            await self._client.run_script(
                scripts.SET_PRESENCE, (key,), worker_id, payload, ttl_seconds
            )
        else:
            await self._client.send_command("HDEL", key, worker_id)

    async def get_presence(self, session_id: str) -> Mapping[str, bytes]:
        flat = await self._client.run_script(scripts.GET_PRESENCE, (_get_presence_key(session_id),))
        return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))

    async def ping(self) -> None:
        await self._client.ping()

    async def close(self) -> None:
        await self._listener.close()
        await self._client.close()
