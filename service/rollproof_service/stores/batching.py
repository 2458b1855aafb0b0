"""Batching of concurrent store operations, so that they share one round trip and one fsync."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

MAX_BATCH_SIZE = 256
MAX_COLLECT_ITERATIONS = 12
IDLE_ITERATIONS = 2


class Batcher[T]:
    """Passes submitted items to `batch_handler` in batches, one batch at a time.

    `batch_handler` returns one result per item. A result that is an exception is raised to the
    caller that submitted the item.
    """

    def __init__(self, batch_handler: Callable[[list[T]], Awaitable[Sequence[Any]]]) -> None:
        self._batch_handler = batch_handler
        self._pending_items: list[tuple[T, asyncio.Future[Any]]] = []
        self._task: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a batch is being collected or handled."""
        return self._task is not None and not self._task.done()

    def submit(self, item: T) -> asyncio.Future[Any]:
        """Queue `item` for the next batch, and return a future for its result."""
        future = asyncio.get_running_loop().create_future()
        self._pending_items.append((item, future))
        if not self.is_busy:
            self._task = asyncio.create_task(self._process_batches())
        return future

    async def _process_batches(self) -> None:
        while self._pending_items:
            if not (batch := await self._collect_batch()):
                continue
            try:
                results = await self._batch_handler([item for item, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    async def _collect_batch(self) -> list[tuple[T, asyncio.Future[Any]]]:
        """Yield to the event loop while items keep arriving, then return the next batch.

        It uses no timer, so it adds no delay when the loop is idle.
        """
        for _ in range(MAX_COLLECT_ITERATIONS // IDLE_ITERATIONS):
            item_count = len(self._pending_items)
            for _ in range(IDLE_ITERATIONS):
                await asyncio.sleep(0)
            if not item_count < len(self._pending_items) < MAX_BATCH_SIZE:
                break
        # Drop the items of cancelled callers, so that no backlog builds up during an outage.
        pending = [queued for queued in self._pending_items if not queued[1].done()]
        self._pending_items = pending[MAX_BATCH_SIZE:]
        return pending[:MAX_BATCH_SIZE]

    async def close(self) -> None:
        """Cancel the task that processes batches."""
        await cancel_tasks(self._task)


async def cancel_tasks(*tasks: asyncio.Task[Any] | None) -> None:
    """Cancel `tasks`, skipping any None, and wait for them to finish."""
    if cancelled_tasks := [task for task in tasks if task and task.cancel()]:
        await asyncio.wait(cancelled_tasks)
