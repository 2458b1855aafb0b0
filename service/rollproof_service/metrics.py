"""Prometheus metrics. No label value comes from a client, so the number of series is bounded."""

import asyncio
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

# prometheus_client reads this variable on import, and would treat "" as the current directory.
if not os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
    os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from rollproof.core.errors import Refusal

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
IN_SESSION = "inSession"
FLUSH_INTERVAL_SECONDS = 0.1
FLUSH_BATCH_SIZE = 1_000

_MULTIPROCESS_DIRECTORY = os.environ.get("PROMETHEUS_MULTIPROC_DIR")

_REQUESTS = Counter(
    "rollproof_requests", "API requests that received a response.", ["door", "operation", "status"]
)
_REQUEST_DURATION = Histogram(
    "rollproof_request_seconds",
    "Duration of API requests, excluding streams.",
    ["door"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2, 10),
)
_ERRORS = Counter("rollproof_refusals", "Errors by code, including those in payloads.", ["code"])
_WEBHOOKS = Counter("rollproof_webhooks", "Webhook delivery attempts.", ["result"])
_OPEN_SUBSCRIPTIONS = Gauge(
    "rollproof_open_feeds", "Open subscriptions.", multiprocess_mode="livesum"
)
# An earlier process with the same pid may have left its count in the shared directory.
_OPEN_SUBSCRIPTIONS.set(0)

_pending_requests: deque[tuple[str, str, int, float | None]] = deque()
_get_error_counter = cache(_ERRORS.labels)
_get_request_counter = cache(_REQUESTS.labels)
_get_duration_histogram = cache(_REQUEST_DURATION.labels)
_delivered_webhooks, _failed_webhooks = _WEBHOOKS.labels("taken"), _WEBHOOKS.labels("failed")


def initialize_error_counters(codes: Iterable[str]) -> None:
    """Create a zero counter for each of `codes`, so that rate() sees each code's first error."""
    for code in codes:
        _get_error_counter(str(code))


def count_request(transport: str, operation: str, status: int, seconds: float | None) -> None:
    """Queue one request's metrics, which are recorded in batches to save CPU.

    `transport`, `operation` and the HTTP `status` are labels. `seconds` is the request's duration,
    or None for a stream.
    """
    _pending_requests.append((transport, operation, status, seconds))
    if len(_pending_requests) % FLUSH_BATCH_SIZE == 1:
        asyncio.get_running_loop().call_later(FLUSH_INTERVAL_SECONDS, flush_request_metrics)


def flush_request_metrics() -> None:
    """Record the metrics of every queued request."""
    # Drain the queue. A scrape's thread may be draining it concurrently.
    with suppress(IndexError):
        while True:
            transport, operation, status, seconds = _pending_requests.popleft()
            _get_request_counter(transport, operation, status).inc()
            if seconds is not None:
                _get_duration_histogram(transport).observe(seconds)


def count_error(refusal: Refusal) -> None:
    """Increment the error counter for the code of `refusal`."""
    _get_error_counter(str(refusal.code)).inc()


def count_webhook(delivered: bool) -> None:
    """Count one webhook attempt, as successful if `delivered` is True."""
    (_delivered_webhooks if delivered else _failed_webhooks).inc()


def track_subscription() -> AbstractContextManager[None]:
    """Return a context manager that counts one open subscription while it is entered."""
    return _OPEN_SUBSCRIPTIONS.track_inprogress()


class StoreMetrics(NamedTuple):
    """A separate collector for the store's totals, which must not be summed over workers."""

    sessions: int
    backlog_sessions: int
    backlog_entries: int

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield one gauge for each field."""
        for name, description, value in (
            ("stored_sessions", "Sessions in the store.", self.sessions),
            ("webhook_backlog_sessions", "Sessions with a backlog.", self.backlog_sessions),
            ("webhook_backlog_entries", "Undelivered entries.", self.backlog_entries),
        ):
            yield GaugeMetricFamily(f"rollproof_{name}", description, value)


def render_metrics(store_metrics: StoreMetrics | None) -> bytes:
    """Return all metrics in Prometheus's text format.

    `store_metrics` is None if the store is unavailable.
    """
    return _render_worker_metrics() + (generate_latest(store_metrics) if store_metrics else b"")


def _render_worker_metrics() -> bytes:
    flush_request_metrics()
    if not _MULTIPROCESS_DIRECTORY:
        return generate_latest(REGISTRY)
    if os.name == "posix":
        _remove_dead_worker_files(_MULTIPROCESS_DIRECTORY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _remove_dead_worker_files(directory: str) -> None:
    """Delete the subscription gauges that killed workers have left in `directory`."""
    for file in Path(directory).glob("gauge_livesum_*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            mark_process_dead(pid, directory)  # type: ignore[no-untyped-call]
