"""A client that sends commands and Lua scripts to a single Redis node or a cluster."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from redis.exceptions import NoScriptError

from rollproof_service.stores.outage_monitor import OutageMonitor
from rollproof_service.stores.redis import scripts
from rollproof_service.stores.redis.cluster import ClusterClient
from rollproof_service.stores.redis.lua_helpers import ConfigCheck
from rollproof_service.stores.redis.node import (
    REDIS_ERRORS,
    CommandRouter,
    NodeClient,
    ReplicatedCommand,
    create_pool,
)

SCAN_BATCH_SIZE = 1_000


class RedisClient:
    """Sends commands to Redis, and raises `StoreUnavailableError` for every failure."""

    def __init__(
        self, options: dict[str, Any], use_cluster: bool, config_check: ConfigCheck
    ) -> None:
        self._config_check = config_check
        self._outage_monitor = OutageMonitor(self.ping)
        self.router: CommandRouter = (
            ClusterClient(options, self._outage_monitor.record_failure)
            if use_cluster
            else NodeClient(create_pool(options, None), self._outage_monitor.record_failure)
        )

    async def run_script(
        self, script: scripts.LuaScript, keys: tuple[str, ...], *arguments: Any
    ) -> Any:
        """Run `script` with `keys`, which must share a slot, and `arguments`. Return its reply."""
        script_arguments = len(keys), *keys, *arguments
        command_type = ReplicatedCommand if script.waits_for_replica else tuple
        try:
            try:
                command = command_type(("EVALSHA", script.sha, *script_arguments))
                return await self.router.send_command(keys[0], command)
            except NoScriptError:
                command = command_type(("EVAL", script.source, *script_arguments))
                return await self.router.send_command(keys[0], command)
        except REDIS_ERRORS as error:
            raise self._outage_monitor.record_failure(error) from None

    async def send_command(self, command_name: str, key: str, *arguments: Any) -> Any:
        """Send `command_name` with `key` and `arguments`, and return the reply."""
        try:
            return await self.router.send_command(key, (command_name, key, *arguments))
        except REDIS_ERRORS as error:
            raise self._outage_monitor.record_failure(error) from None

    async def scan_keys(self, pattern: str) -> AsyncIterator[list[bytes]]:
        """Yield pages of the keys that match `pattern` on every primary. A key may be repeated."""
        try:
            for node in await self.router.get_primaries():
                cursor = None
                while cursor != b"0":
                    command = "SCAN", cursor or 0, "MATCH", pattern, "COUNT", SCAN_BATCH_SIZE
                    cursor, keys = await node.submit_command(command)
                    yield keys
        except REDIS_ERRORS as error:
            raise self._outage_monitor.record_failure(error) from None

    async def ping(self) -> None:
        """Check that every primary accepts writes and passes the configuration check."""
        # A cluster checks its own health only for a command with a key.
        await self.run_script(scripts.PING, ("rollproof:ping",), self._config_check)
        try:
            if len(nodes := await self.router.get_primaries()) > 1:
                command = ReplicatedCommand(("EVAL", scripts.PING.source, 0, self._config_check))
                await asyncio.gather(*(node.submit_command(command) for node in nodes))
        except REDIS_ERRORS as error:
            self.router.schedule_slot_refresh()
            raise self._outage_monitor.record_failure(error) from None

    async def close(self) -> None:
        """Close all connections."""
        self._outage_monitor.close()
        await self.router.close()
        self._outage_monitor.close()  # The router may have recorded a failure while closing.
