"""Notifications of other workers' writes, over one pub/sub connection per node and worker.

In a cluster the channels are sharded, so a notification stays within the session's shard.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from hiredis import pack_command
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoPermissionError

from rollproof_service.logs import log
from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.redis.node import (
    REDIS_ERRORS,
    Command,
    CommandRouter,
    NodeAddress,
    create_connection,
)

READ_TIMEOUT_SECONDS = 0.05
RETRY_DELAY_SECONDS = 0.5
NO_PERMISSION_BACKOFF_SECONDS = 30
IDLE_TIMEOUT_SECONDS = 2


class PubSubListener:
    """Subscribes to channels on the nodes that own them, and reconnects after failures."""

    def __init__(self, options: dict[str, Any], router: CommandRouter, is_sharded: bool) -> None:
        self._options, self._command_router = options, router
        self._command_prefix = "S" if is_sharded else ""
        self._callbacks: dict[bytes, Callable[[], None]] = {}
        self._channels_changed = asyncio.Event()
        self._channels_by_node: dict[NodeAddress, set[bytes]] = {}
        self._assignment_task: asyncio.Task[None] | None = None
        self._node_tasks: dict[NodeAddress, asyncio.Task[None]] = {}
        self._has_warned = False

    def add_channel(self, channel: bytes, on_message: Callable[[], None]) -> None:
        """Call `on_message` for each message on `channel`, and each time it is subscribed."""
        self._callbacks[channel] = on_message
        self._channels_changed.set()
        if self._assignment_task is None or self._assignment_task.done():
            self._assignment_task = asyncio.create_task(self._assign_channels_to_nodes())

    def remove_channel(self, channel: bytes) -> None:
        """Unsubscribe from `channel`."""
        del self._callbacks[channel]
        self._channels_changed.set()

    async def _assign_channels_to_nodes(self) -> None:
        """Keep each channel assigned to its node, as channels are added and slots migrate."""
        while self._callbacks:
            self._channels_changed.clear()
            self._channels_by_node = defaultdict(set)
            for channel in self._callbacks:
                self._channels_by_node[self._command_router.get_key_address(channel)].add(channel)
            self._node_tasks = {
                node_address: task
                for node_address, task in self._node_tasks.items()
                if not task.done()
            }
            for address in self._channels_by_node.keys() - self._node_tasks.keys():
                self._node_tasks[address] = asyncio.create_task(
                    self._listen_with_reconnect(address)
                )
            await asyncio.sleep(READ_TIMEOUT_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_DELAY_SECONDS):
                    await self._channels_changed.wait()
        self._channels_by_node = {}

    async def _listen_with_reconnect(self, address: NodeAddress) -> None:
        while address in self._channels_by_node:
            connection, delay_seconds = (
                create_connection(self._options, address),
                RETRY_DELAY_SECONDS,
            )
            try:
                async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                    await connection.connect()  # type: ignore[no-untyped-call]
                return await self._read_messages(address, connection)
            except NoPermissionError as error:
                self._warn_no_permission(error)
                delay_seconds = NO_PERMISSION_BACKOFF_SECONDS
            except REDIS_ERRORS:
                self._command_router.schedule_slot_refresh()
            finally:
                await connection.disconnect(nowait=True)
            await asyncio.sleep(delay_seconds)
        return None

    async def _read_messages(self, address: NodeAddress, connection: AbstractConnection) -> None:
        subscribed_channels: set[bytes] = set()
        last_activity_time, is_ping_pending = monotonic(), False
        while assigned_channels := self._channels_by_node.get(address):
            if assigned_channels is not subscribed_channels:
                await self._update_subscriptions(connection, subscribed_channels, assigned_channels)
                subscribed_channels = assigned_channels
            if message := await connection.read_response(timeout=READ_TIMEOUT_SECONDS):
                last_activity_time, is_ping_pending = monotonic(), False
                message_type, channel = message[:2]
                if message_type == b"sunsubscribe" and channel in subscribed_channels:
                    # Its slot has migrated. Resubscribing fails, which refreshes the slot map.
                    subscribed_channels = subscribed_channels - {channel}
                # A subscription confirmation also notifies, to cover writes made just before it.
                if on_message := self._callbacks.get(channel):
                    on_message()
            elif monotonic() > last_activity_time + IDLE_TIMEOUT_SECONDS:
                if is_ping_pending:
                    raise TimeoutError
                await connection.send_command("PING")
                last_activity_time, is_ping_pending = monotonic(), True

    async def _update_subscriptions(
        self, connection: AbstractConnection, old_channels: set[bytes], new_channels: set[bytes]
    ) -> None:
        # Send one command per channel, since sharded channels in different slots cannot share one.
        commands: list[Command] = [
            (f"{self._command_prefix}SUBSCRIBE", channel) for channel in new_channels - old_channels
        ]
        commands += [
            (f"{self._command_prefix}UNSUBSCRIBE", channel)
            for channel in old_channels - new_channels
        ]
        if commands:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                await connection.send_packed_command(b"".join(map(pack_command, commands)))

    def _warn_no_permission(self, error: Exception) -> None:
        if not self._has_warned:
            message = "Subscriptions will be delayed, since the Redis user may not use channels"
            log.warning(message, extra={"details": {"cause": str(error)}})
        self._has_warned = True

    async def close(self) -> None:
        """Stop listening and close all connections."""
        await cancel_tasks(self._assignment_task, *self._node_tasks.values())
