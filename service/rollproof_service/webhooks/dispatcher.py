"""At-least-once delivery of webhook events, and the retry policy.

A worker leases a queue from the outbox, posts its events in order, and records its progress. If the
worker dies, the lease expires and another worker posts them again. Status codes are handled as
Standard Webhooks recommends.
"""

import asyncio
import math
import random
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from rollproof.core.errors import Refusal
from rollproof_service import limits
from rollproof_service.logs import log, mask_unexpected_error
from rollproof_service.sessions.cache import SessionCache
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.protocol import OutboxLease, StoreUnavailableError, store_timeout
from rollproof_service.webhooks.events import load_events, move_to_retry_queue, save_pending_events

PAYLOAD_STATUSES = frozenset({400, 413, 415, 422})
"""The receiver rejects this body, so a retry is unlikely to succeed."""
ENDPOINT_STATUSES = frozenset({410, 429, 503})
"""The receiver would reject any body."""

MAX_PAYLOAD_FAILURES = 5
MAX_OTHER_FAILURES = 20
DEFAULT_THROTTLE_SECONDS = 1


class DeliveryFailure(NamedTuple):
    """Why an event was not delivered."""

    cause: str
    """For the log. It never contains the URL, which may hold a password."""
    reached_receiver: bool = False
    """False if no connection was made, so that the event's content cannot be the cause."""
    status: int | None = None
    retry_after: float | None = None
    """The response's `Retry-After`, in seconds."""

    def should_unblock_queue(self, failure_count: int) -> bool:
        """Return True if later events should pass one that has failed `failure_count` times."""
        if not self.reached_receiver or self.status in ENDPOINT_STATUSES:
            return False
        is_payload_error = self.status in PAYLOAD_STATUSES
        return failure_count >= (MAX_PAYLOAD_FAILURES if is_payload_error else MAX_OTHER_FAILURES)

    def get_throttle_seconds(self) -> float:
        """Return how long the worker must send no event at all: infinity after a 410."""
        match self.status:
            case HTTPStatus.GONE:
                return math.inf
            case HTTPStatus.TOO_MANY_REQUESTS:
                return self.retry_after or DEFAULT_THROTTLE_SECONDS
            case HTTPStatus.SERVICE_UNAVAILABLE:
                return self.retry_after or 0
        return 0


def get_backoff_seconds(failure_count: int) -> float:
    """Return the exponential backoff, with jitter, after `failure_count` consecutive failures."""
    max_seconds: float = min(2 ** min(failure_count - 1, 20), limits.WEBHOOK_PAUSE_SECONDS)
    return random.uniform(max_seconds / 2, max_seconds)


type SendEvent = Callable[[str, bytes], Awaitable[DeliveryFailure | None]]
"""Accepts an event's id and body, and returns None if the event was delivered."""

SEND_WINDOW_SECONDS = 3
"""No request starts later than this after a lease begins, so the last one ends within the lease."""
LEASE_SECONDS = SEND_WINDOW_SECONDS + limits.WEBHOOK_SECONDS + 2
MAX_LEASE_BATCH = 256
BATCH_DELAY_SECONDS = 0.05
"""The minimum time between two polls, so that a busy worker batches its round trips."""
POLL_SECONDS = 1
"""The interval of polling for retries, and for queues that other workers have left."""
MISSING_ENTRY_SECONDS = 60
"""An entry that is still missing this long after it was enqueued was never stored."""
WARNING_INTERVAL_SECONDS = 10


class WebhookDispatcher:
    """The background task that drains the outbox."""

    def __init__(self, cache: SessionCache) -> None:
        self._cache, self._outbox = cache, cache.store.outbox
        self._deliveries: set[asyncio.Task[None]] = set()
        self._retries: set[asyncio.Task[None]] = set()
        """The deliveries whose queue has failed before."""
        self._wakeup = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._throttled_until = self._next_warning_time = 0.0

    def start(self, send_event: SendEvent) -> None:
        """Start delivering events through `send_event`."""
        self._task = asyncio.create_task(self._poll_outbox(send_event))

    def request_poll(self) -> None:
        """Poll the outbox without waiting for `POLL_SECONDS`."""
        self._wakeup.set()

    async def save_pending_events(self, record: SessionRecord, start: int) -> None:
        """Keep the undelivered events of `record`, from sequence `start`, past its deletion.

        Raises:
            StoreUnavailableError: The store is down or full.
        """
        await save_pending_events(self._cache.store, record, start)

    async def close(self) -> None:
        """Give running requests `SEND_WINDOW_SECONDS` to finish, then release their leases."""
        await cancel_tasks(self._task)
        if self._deliveries:
            await asyncio.wait(self._deliveries, timeout=SEND_WINDOW_SECONDS)
        await cancel_tasks(*self._deliveries)

    async def _poll_outbox(self, send_event: SendEvent) -> None:
        while True:
            self._wakeup.clear()
            if time.monotonic() >= self._throttled_until:
                with suppress(StoreUnavailableError):
                    await self._start_deliveries(send_event)
            await asyncio.sleep(BATCH_DELAY_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._wakeup.wait()

    async def _start_deliveries(self, send_event: SendEvent) -> None:
        # Retries have a share of their own, so queues that keep timing out block no other.
        free_retries = limits.WEBHOOK_RETRIES_AT_ONCE - len(self._retries)
        free_slots = limits.WEBHOOKS_AT_ONCE - len(self._deliveries) - free_retries
        count, holder = min(free_slots, MAX_LEASE_BATCH), secrets.token_hex(8)
        send_deadline = time.monotonic() + SEND_WINDOW_SECONDS
        async with store_timeout():
            leases = await self._outbox.acquire_leases(
                holder, max(count, 0), LEASE_SECONDS, free_retries
            )
        for lease in leases:
            task = asyncio.create_task(
                self._deliver_event_page(send_event, holder, lease, send_deadline)
            )
            self._deliveries.add(task)
            task.add_done_callback(self._deliveries.discard)
            if lease.failure_count:
                self._retries.add(task)
                task.add_done_callback(self._retries.discard)
        if len(leases) >= MAX_LEASE_BATCH:
            self.request_poll()

    async def _deliver_event_page(
        self, send_event: SendEvent, holder: str, lease: OutboxLease, send_deadline: float
    ) -> None:
        queue_id, next_sequence = lease.session_id, lease.sequences.start
        failure_count, delay = lease.failure_count, 0.0
        try:
            async with store_timeout():
                sequences = lease.sequences[:1] if lease.failure_count else lease.sequences
                events = await load_events(self._cache, queue_id, sequences)
            if events is None or (not events and lease.age_seconds > MISSING_ENTRY_SECONDS):
                next_sequence = lease.sequences.stop
                if lease.failure_count:
                    details = {"session": queue_id, "sequence": lease.sequences.start}
                    log.error("An undelivered webhook expired", extra={"details": details})
            elif not events:
                delay = min(lease.age_seconds, POLL_SECONDS)
            for event in events or ():
                if not self._throttled_until <= time.monotonic() <= send_deadline:
                    break
                if failure := await send_event(event.id, event.body):
                    failure_count += 1
                    delay = self._handle_failure(queue_id, event.sequence, failure, failure_count)
                    is_blocking = event.sequence + 1 < lease.sequences.stop
                    if is_blocking and failure.should_unblock_queue(failure_count):
                        async with store_timeout():
                            await move_to_retry_queue(self._outbox, queue_id, event)
                        next_sequence, failure_count = event.sequence + 1, 0
                        delay = failure.retry_after or 0
                    break
                next_sequence, failure_count = event.sequence + 1, 0
        except Exception as error:
            cause = str(
                (error if isinstance(error, Refusal) else mask_unexpected_error(error)).code
            )
            failure_count += 1
            delay = self._handle_failure(
                queue_id, next_sequence, DeliveryFailure(cause), failure_count
            )
        finally:
            with suppress(StoreUnavailableError):
                async with store_timeout():
                    await self._outbox.release_lease(
                        holder, queue_id, next_sequence, failure_count, delay
                    )
            self.request_poll()

    def _handle_failure(
        self, queue_id: str, sequence: int, failure: DeliveryFailure, failure_count: int
    ) -> float:
        """Log `failure`, throttle the worker if it requires that, and return the queue's delay."""
        now, throttle_seconds = time.monotonic(), failure.get_throttle_seconds()
        details = {"details": {"session": queue_id, "sequence": sequence, "cause": failure.cause}}
        if throttle_seconds == math.inf != self._throttled_until:
            log.error("Webhooks are disabled until this server restarts", extra=details)
        elif now > self._next_warning_time:
            self._next_warning_time = now + WARNING_INTERVAL_SECONDS
            log.warning("A webhook failed", extra=details)
        self._throttled_until = max(self._throttled_until, now + throttle_seconds)
        return max(get_backoff_seconds(failure_count), failure.retry_after or 0)
