"""Logging the start and end of a store outage, instead of every failure during it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rollproof_service.logs import log
from rollproof_service.stores.protocol import StoreUnavailableError

PROBE_INTERVAL_SECONDS = 0.5


class OutageMonitor:
    """Tracks whether a store is available.

    An outage ends only when `ping` succeeds, since a store that is full or partly down still
    completes some operations.
    """

    def __init__(self, ping: Callable[[], Awaitable[None]]) -> None:
        self._ping = ping
        self._is_failing = False
        self._probe_task: asyncio.Task[None] | None = None

    def record_failure(self, error: Exception) -> StoreUnavailableError:
        """Log `error` if it starts an outage, and return the exception for the caller to raise."""
        cause = f"{type(error).__name__}: {error}"
        self._is_failing = True
        if self._probe_task is None or self._probe_task.done():
            log.warning("The store is unavailable", extra={"details": {"cause": cause}})
            self._probe_task = asyncio.create_task(self._probe_until_available())
        return StoreUnavailableError(cause)

    async def _probe_until_available(self) -> None:
        while self._is_failing:
            self._is_failing = False
            await asyncio.sleep(PROBE_INTERVAL_SECONDS)
            with suppress(StoreUnavailableError):
                await self._ping()
        log.info("The store is available again")

    def close(self) -> None:
        """Stop probing the store."""
        if self._probe_task:
            self._probe_task.cancel()
