"""Building webhook events from a log, and saving those that must be delivered without it."""

from typing import NamedTuple, Self

import orjson

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json
from rollproof.sessions.state import VIEWER
from rollproof_service import limits
from rollproof_service.request_context import ANONYMOUS_PREFIX
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.sessions.views import SessionView
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    Outbox,
    SessionInfo,
    Store,
    store_timeout,
)

MAX_PAGE_EVENTS = 50
MAX_PAGE_BYTES = 128 * 1024

OMITTABLE_PATHS = (
    "entry.rolls",
    "entry.outcome",
    "entry.characters",
    "entry.receipt.token",
    "entry.summary",
    "entry.notice",
    "due.throws",
    "due.turn.players",
)
"""The fields of `data` that can be large. Input limits keep all the others under the size limit."""


class WebhookEvent(NamedTuple):
    """A serialized event, with its entry's sequence and its `webhook-id`."""

    sequence: int
    id: str
    body: bytes

    @classmethod
    def from_payload(cls, payload: Json) -> Self:
        """Serialize `payload` in less than `WEBHOOK_EVENT_BYTES`."""
        entry = payload["data"]["entry"]
        return cls(entry["sequence"], entry["receipt"]["id"], _serialize_within_limit(payload))

    def serialize_without_due(self) -> bytes:
        """Return the body with nothing due, since a saved event cannot track the session."""
        payload = orjson.loads(self.body)
        data = payload["data"]
        data["due"] = {"turn": None, "throws": []}
        data["omitted"] = [path for path in data["omitted"] if not path.startswith("due.")]
        return orjson.dumps(payload)


def _serialize_within_limit(payload: Json) -> bytes:
    """Set the largest fields to null until the body fits, and list them in `data.omitted`."""
    data = payload["data"]
    omitted = data.setdefault("omitted", [])
    if len(body := orjson.dumps(payload)) < limits.WEBHOOK_EVENT_BYTES:
        return body
    fields = []
    for path in OMITTABLE_PATHS:
        *parent_names, name = path.split(".")
        parent = data
        for parent_name in parent_names:
            parent = parent[parent_name] or {}
        if parent.get(name):
            fields.append((len(orjson.dumps(parent[name])), path, parent, name))
    for _, path, parent, name in sorted(fields, reverse=True):
        parent[name] = None
        omitted.append(path)
        if len(body := orjson.dumps(payload)) < limits.WEBHOOK_EVENT_BYTES:
            break
    return body


async def load_events(
    cache: SessionCache, queue_id: str, sequences: range
) -> list[WebhookEvent] | None:
    """Return the first page of the events with `sequences`, from the log or else the saved copies.

    The result is None if the session is deleted and has no such event, and empty if they are not
    stored yet.

    Raises:
        Refusal: The store is unavailable, or the session is damaged.
    """
    store = cache.store
    session_info = await store.get_session_info(queue_id)
    if session_info and session_info.head_id != DELETED_HEAD_ID:
        if session_info.entry_count <= sequences.start:
            return []
        # If the session is deleted during these reads, its events have been saved.
        try:
            record = cache.cached_records.get(queue_id)
            if record is None or record.head_id != session_info.head_id:
                record = (await cache.load_session(queue_id)).record
            if events := await _build_events(store, record, session_info, sequences):
                return events
        except Refusal as error:
            if error.code != ErrorCode.SESSION_NOT_FOUND:
                raise
    count = min(len(sequences), MAX_PAGE_EVENTS)
    bodies = await store.outbox.load_events(queue_id, sequences.start, count)
    if not bodies and session_info and session_info.head_id == DELETED_HEAD_ID:
        return None
    return [WebhookEvent.from_payload(orjson.loads(body)) for body in bodies.values()]


async def _build_events(
    store: Store, record: SessionRecord, session_info: SessionInfo, sequences: range
) -> list[WebhookEvent]:
    count = min(len(sequences), record.state.sequence + 1 - sequences.start, MAX_PAGE_EVENTS)
    stored = await store.read_entries(record.id, sequences.start, max(count, 0), MAX_PAGE_BYTES)
    entries = [*map(record.deserialize_entry, stored)]
    view = await SessionView(record, VIEWER).load_reveals(store, entries)
    key_name = (
        None if session_info.owner.startswith(ANONYMOUS_PREFIX) else session_info.owner or None
    )
    return [
        WebhookEvent.from_payload(view.render_webhook_event(entry, key_name)) for entry in entries
    ]


async def save_pending_events(store: Store, record: SessionRecord, start: int) -> None:
    """Copy the undelivered events of `record`, from sequence `start`, into the outbox.

    Each page has its own deadline, so that a backlog of any length can be saved.

    Raises:
        StoreUnavailableError: The store is down or full.
    """
    async with store_timeout():
        pending = await store.outbox.get_pending_sequences(record.id)
        session_info = await store.get_session_info(record.id)
    sequences = range(max(start, pending.start), min(pending.stop, record.state.sequence + 1))
    while session_info and sequences:
        async with store_timeout():
            if not (events := await _build_events(store, record, session_info, sequences)):
                return  # Another request has deleted the session.
            bodies = {event.sequence: event.serialize_without_due() for event in events}
            await store.outbox.save_events(record.id, bodies)
        sequences = sequences[len(events) :]


async def move_to_retry_queue(outbox: Outbox, session_id: str, event: WebhookEvent) -> None:
    """Give `event` a queue of its own, so that the session's later events can pass it.

    Raises:
        StoreUnavailableError: The store is down or full.
    """
    queue_id = f"{session_id}:{event.sequence}"
    await outbox.enqueue_entries(queue_id, range(event.sequence, event.sequence + 1))
    await outbox.save_events(queue_id, {event.sequence: event.serialize_without_due()})
