"""Routing commands through a Redis Cluster.

Each node has its own pipeline, so a node that is down delays only its own sessions. The slot map is
refreshed in a background task, which no request's timeout can cancel. redis-py's cluster client
does neither.
"""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, RedisError, TryAgainError

from rollproof_service import limits
from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.redis.node import (
    DEMOTION_ERRORS,
    REDIS_ERRORS,
    Command,
    NodeAddress,
    NodeClient,
    create_connection,
    create_pool,
)

MAX_REDIRECTS = 12
MIGRATION_BACKOFF_SECONDS = 0.1
MIN_SLOT_REFRESH_INTERVAL_SECONDS = 0.2
MAX_QUERIED_NODES = 3


class ClusterClient:
    """The `CommandRouter` for a cluster. It calls `on_failure` when a node's connection fails."""

    def __init__(self, options: dict[str, Any], on_failure: Callable[[Exception], object]) -> None:
        self._options, self._on_failure = options, on_failure
        self._slot_map: list[NodeAddress] = [None] * REDIS_CLUSTER_HASH_SLOTS
        self._primary_addresses: set[NodeAddress] = set()
        self._member_addresses: set[NodeAddress] = set()
        self._node_clients: dict[NodeAddress, NodeClient] = {}
        self._refresh_task: asyncio.Task[Exception | None] | None = None
        self._last_refresh_time = float("-inf")

    async def send_command(self, key: str, command: Command) -> Any:
        """Send `command` to the primary for `key`, following redirects, and return the reply."""
        slot = key_slot(key.encode())
        if self._slot_map[slot] is None:
            await self._wait_for_slot_map()
        address, needs_asking = self._slot_map[slot], False
        for _ in range(MAX_REDIRECTS):
            node = self._get_node_client(address)
            try:
                return await (
                    node.submit_command_after_ask_redirect(command)
                    if needs_asking
                    else node.submit_command(command)
                )
            except AskError as redirect:
                address = redirect.host or self._get_host(address), redirect.port
                needs_asking = not isinstance(redirect, MovedError)
                if not needs_asking:
                    self._slot_map[slot] = address
                    self.schedule_slot_refresh()
            except TryAgainError:
                await asyncio.sleep(MIGRATION_BACKOFF_SECONDS)
                address, needs_asking = self._slot_map[slot], False
            except (ClusterDownError, *DEMOTION_ERRORS):
                self.schedule_slot_refresh()
                raise
        raise ClusterDownError(f"slot {slot} is still migrating after {MAX_REDIRECTS} attempts")

    def _get_host(self, address: NodeAddress) -> str:
        """Return the host of `address`, which is the default if a node announces an empty host."""
        return address[0] if address else self._options.get("host", "localhost")

    def _get_node_client(self, address: NodeAddress) -> NodeClient:
        if (node := self._node_clients.get(address)) is None:
            node = self._node_clients[address] = NodeClient(
                create_pool(self._options, address), self._handle_node_failure
            )
        return node

    def _handle_node_failure(self, error: Exception) -> None:
        self.schedule_slot_refresh()
        self._on_failure(error)

    async def get_primaries(self) -> list[NodeClient]:
        if not self._primary_addresses:
            await self._wait_for_slot_map()
        return [self._get_node_client(address) for address in self._primary_addresses]

    def get_key_address(self, key: bytes) -> NodeAddress:
        return self._slot_map[key_slot(key)]

    def schedule_slot_refresh(self) -> None:
        if self._refresh_task is None or self._refresh_task.done():
            self._refresh_task = asyncio.create_task(self._refresh_slot_map())

    async def _wait_for_slot_map(self) -> None:
        self.schedule_slot_refresh()
        if self._refresh_task and (error := await asyncio.shield(self._refresh_task)):
            raise error

    async def _refresh_slot_map(self) -> Exception | None:
        """Apply the slot map of the first node to respond. Return the last error if none does.

        The node in the URL is always queried, since all other addresses may have changed.
        """
        await asyncio.sleep(
            max(0, self._last_refresh_time + MIN_SLOT_REFRESH_INTERVAL_SECONDS - monotonic())
        )
        sampled_addresses = random.sample(
            [*self._member_addresses], min(MAX_QUERIED_NODES, len(self._member_addresses))
        )
        fetch_tasks = [
            asyncio.create_task(self._fetch_slot_map(address))
            for address in (None, *sampled_addresses)
        ]
        try:
            for fetch in asyncio.as_completed(fetch_tasks):
                if not (error := await fetch):
                    break
        finally:
            self._last_refresh_time = monotonic()
            await cancel_tasks(*fetch_tasks)
        for address in self._node_clients.keys() - self._primary_addresses:
            if not self._node_clients[address].is_busy:
                with suppress(*REDIS_ERRORS):
                    await self._node_clients.pop(address).close()
        return error

    async def _fetch_slot_map(self, address: NodeAddress) -> Exception | None:
        connection = create_connection(self._options, address)
        try:
            async with asyncio.timeout(limits.STORE_SECONDS):
                await connection.send_command("CLUSTER", "SLOTS")
                self._apply_slot_map(await connection.read_response(), self._get_host(address))
        except REDIS_ERRORS as error:
            return error
        finally:
            await connection.disconnect(nowait=True)
        return None

    def _apply_slot_map(self, slot_ranges: list[list[Any]], default_host: str) -> None:
        if not slot_ranges:
            raise RedisError("CLUSTER SLOTS returned no slot ranges")
        self._slot_map = [None] * REDIS_CLUSTER_HASH_SLOTS
        self._primary_addresses, self._member_addresses = set(), set()
        for first_slot, last_slot, *nodes in slot_ranges:
            shard = [(node[0].decode() if node[0] else default_host, node[1]) for node in nodes]
            self._slot_map[first_slot : last_slot + 1] = [shard[0]] * (last_slot + 1 - first_slot)
            self._primary_addresses.add(shard[0])
            self._member_addresses.update(shard)

    async def close(self) -> None:
        await cancel_tasks(self._refresh_task)
        for node in [*self._node_clients.values()]:
            await node.close()
        await cancel_tasks(self._refresh_task)  # A node may have failed meanwhile.


async def is_cluster_node(options: dict[str, Any]) -> bool:
    """Return True if the connection `options` point to a cluster node.

    Return False on any error. If the node is unreachable, the first command reports that.
    """
    client = ClusterClient(options, lambda _: None)
    try:
        return bool(await client.get_primaries())
    except REDIS_ERRORS:
        return False
    finally:
        await client.close()
