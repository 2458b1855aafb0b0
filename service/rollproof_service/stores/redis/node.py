"""Pipelined connections to one Redis node, over TCP, TLS or a Unix socket.

A command is resent only if Redis replied that it did not run it, since a write that timed out may
still commit. After any other failure, the API client retries with the same request id.
"""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any, Protocol

from hiredis import pack_command
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection, SSLConnection
from redis.exceptions import MasterDownError, ReadOnlyError, RedisError, ResponseError

from rollproof_service import limits
from rollproof_service.stores.batching import Batcher

type Command = tuple[Any, ...]
type NodeAddress = tuple[str, int] | None
"""The host and port of a cluster node. None means the node in the URL."""

REDIS_ERRORS = (RedisError, OSError)
DEMOTION_ERRORS = (ReadOnlyError, MasterDownError)

MAX_CONNECTION_AGE_SECONDS = 30
"""The reconnect interval. A worker that only reads gets no error from a replaced primary."""
REPLICA_TIMEOUT_MILLISECONDS = 800
"""Short enough that a read which is queued behind two such waits does not time out."""


class ReplicatedCommand(tuple[Any, ...]):
    """A command whose reply is a pair: whether to wait for a replica, and the actual result."""


class CommandRouter(Protocol):
    """Routes commands to a single node or a cluster. Failures raise one of `REDIS_ERRORS`."""

    async def send_command(self, key: str, command: Command) -> Any:
        """Send `command` to the node that holds `key`, and return the reply."""

    async def get_primaries(self) -> list[NodeClient]:
        """Return a client for each primary."""

    def get_key_address(self, key: bytes) -> NodeAddress:
        """Return the last known address of the node that holds `key`."""

    def schedule_slot_refresh(self) -> None:
        """Reload the cluster's slot map in a background task, unless one is running."""

    async def close(self) -> None:
        """Close all connections."""


class NodeTlsConnection(SSLConnection):
    """A TLS connection that accepts a certificate for the URL's host or the node's own address.

    Cluster nodes announce addresses that a certificate seldom includes.
    """

    def __init__(self, url_host: str, **options: Any) -> None:
        super().__init__(**options)
        self._server_hostnames = [url_host, self.host]

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "server_hostname": self._server_hostnames[0]}

    async def _connect(self) -> None:
        try:
            await super()._connect()  # type: ignore[no-untyped-call]
        except ssl.SSLCertVerificationError:
            self._server_hostnames.reverse()  # The hostname that works stays first.
            await super()._connect()  # type: ignore[no-untyped-call]

    async def disconnect(self, *arguments: Any, **options: Any) -> None:
        """Abort the connection without a TLS shutdown."""
        # A TLS shutdown waits for the peer, so an unresponsive Redis would keep the socket open.
        if self._writer:
            self._writer.transport.abort()
        await super().disconnect(*arguments, **options)


def create_pool(options: dict[str, Any], address: NodeAddress) -> ConnectionPool:
    """Return a pool for `address` with the connection `options`. It connects on first use."""
    overrides: dict[str, Any] = {"host": address[0], "port": address[1]} if address else {}
    if options["connection_class"] is SSLConnection:
        overrides |= {
            "connection_class": NodeTlsConnection,
            "url_host": options.get("host", "localhost"),
        }
    return ConnectionPool(**options | overrides)


def create_connection(options: dict[str, Any], address: NodeAddress) -> AbstractConnection:
    """Return an unpooled connection to `address` with `options`. It connects on first use."""
    return create_pool(options, address).make_connection()  # type: ignore[no-untyped-call,no-any-return]


async def _wait_for_replica(connection: AbstractConnection) -> RedisError | None:
    """Wait until a replica has every write made on `connection`. Return an error if none does."""
    await connection.send_command("WAIT", 1, REPLICA_TIMEOUT_MILLISECONDS)
    try:
        if await connection.read_response():
            return None
    except ResponseError as error:
        return RedisError(f"WAIT failed: {error}")
    return RedisError("no replica has confirmed the last write")


class NodeClient:
    """The `CommandRouter` for one node. Queued commands are sent as one pipeline.

    It calls `on_failure` when the connection fails or times out.
    """

    def __init__(self, pool: ConnectionPool, on_failure: Callable[[Exception], object]) -> None:
        self._pool, self._on_failure = pool, on_failure
        self._batcher = Batcher(self._execute_batch)
        self._reconnect_time = monotonic() + MAX_CONNECTION_AGE_SECONDS

    @property
    def is_busy(self) -> bool:
        """Whether any command is queued or awaiting its reply."""
        return self._batcher.is_busy

    def submit_command(self, command: Command) -> asyncio.Future[Any]:
        """Queue `command`, and return a future for its reply."""
        return self._batcher.submit((command,))

    def submit_command_after_ask_redirect(self, command: Command) -> asyncio.Future[Any]:
        """Like `submit_command`, but send ASKING first, for a slot that the node is importing."""
        return self._batcher.submit((("ASKING",), command))

    async def send_command(self, key: str, command: Command) -> Any:
        """Send `command` and return the reply. Retry once if the node has been demoted."""
        try:
            return await self.submit_command(command)
        except DEMOTION_ERRORS:
            # The retry uses a new connection, which may reach the new primary.
            return await self.submit_command(command)

    async def _execute_batch(self, batch: list[tuple[Command, ...]]) -> list[Any]:
        try:
            async with asyncio.timeout(limits.STORE_SECONDS):
                connection = await self._pool.get_connection()  # type: ignore[no-untyped-call]
                try:
                    return await self._run_pipeline(connection, batch)
                except BaseException:
                    # Replies still in flight must not be read as those of the next batch.
                    await connection.disconnect(nowait=True)
                    raise
                finally:
                    await self._pool.release(connection)
        except REDIS_ERRORS as error:
            # The callers may already have timed out, in which case none would report the error.
            self._on_failure(error)
            raise

    async def _run_pipeline(
        self, connection: AbstractConnection, batch: list[tuple[Command, ...]]
    ) -> list[Any]:
        packed_commands = [pack_command(command) for commands in batch for command in commands]
        await connection.send_packed_command(b"".join(packed_commands))
        replies: list[Any] = []
        unreplicated_indexes: list[int] = []
        should_reconnect = monotonic() > self._reconnect_time
        for commands in batch:
            for _ in commands:
                try:
                    reply = await connection.read_response()
                except ResponseError as error:
                    reply = error
                    should_reconnect = should_reconnect or isinstance(error, DEMOTION_ERRORS)
            if isinstance(commands[-1], ReplicatedCommand) and not isinstance(reply, Exception):
                has_replica, reply = reply
                if has_replica:
                    unreplicated_indexes.append(len(replies))
            replies.append(reply)
        if unreplicated_indexes and (failure := await _wait_for_replica(connection)):
            for index in unreplicated_indexes:
                replies[index] = failure
        if should_reconnect:
            await connection.disconnect(nowait=True)
            self._reconnect_time = monotonic() + MAX_CONNECTION_AGE_SECONDS
        return replies

    async def get_primaries(self) -> list[NodeClient]:
        return [self]

    def get_key_address(self, key: bytes) -> NodeAddress:
        return None

    def schedule_slot_refresh(self) -> None:
        """Do nothing, since a single node has no slot map."""

    async def close(self) -> None:
        await self._batcher.close()
        await self._pool.aclose()
