"""Uvicorn's HTTP and WebSocket protocols, with backpressure.

Each parses its input in small chunks and pauses reading while its client is not reading, which
bounds a connection's memory and its share of an event loop iteration. This is the only module that
uses uvicorn's private API, which test_internals.py and test_connections.py check.
"""

import asyncio
import logging
from collections.abc import Sized
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from rollproof_service import limits
from rollproof_service.logs import LOGGING
from rollproof_service.transports.http.exchange import BODY_ARRIVED

CHUNK_BYTES = 4096

# Uvicorn logs each WebSocket's address at INFO, and a traceback for invalid UTF-8 at ERROR.
_SOCKET_LOG = logging.getLogger("uvicorn.error.sockets")
_SOCKET_LOG.setLevel(logging.WARNING)
_SOCKET_LOG.addFilter(
    lambda record: not record.exc_info or record.exc_info[0] is not UnicodeDecodeError
)


def _pop_chunk(unparsed: bytearray) -> bytes:
    chunk = bytes(unparsed[:CHUNK_BYTES])
    del unparsed[:CHUNK_BYTES]
    return chunk


class _PipelineFlowControl(FlowControl):
    """Keeps reading paused while requests are queued. Uvicorn resumes after every response."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if self.read_paused and not self._pipeline:
            super().resume_reading()


class HttpProtocol(HttpToolsProtocol):
    """HTTP/1.1 with bounded pipelining and header size. It ignores upgrades except to WebSocket."""

    _header_bytes = 0
    """Bytes received since the last request's headers ended, excluding bodies."""
    _active_cycle: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _PipelineFlowControl(transport, self.pipeline)
        self._unparsed = bytearray()

    def connection_lost(self, exc: Exception | None) -> None:
        # Uvicorn notifies only the newest request, which in a pipeline is not the active one.
        if self._active_cycle and not self._active_cycle.response_complete:
            self._active_cycle.disconnected = True
            self._active_cycle.message_event.set()
        super().connection_lost(exc)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._active_cycle = cycle
        super()._start_asgi_task(cycle, app)

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        if len(data) <= CHUNK_BYTES and not self._unparsed:
            self._parse_chunk(data)
        else:
            self._unparsed += data
        if self._unparsed:
            self._parse_buffered()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # Uvicorn tries to resume before it dequeues the next request, which `flow` blocks.
        if self.flow.read_paused and not self.transport.is_closing():
            self.flow.resume_reading()
            self._parse_buffered()

    def _parse_buffered(self) -> None:
        while self._unparsed and not self.pipeline and not self.transport.is_closing():
            self._parse_chunk(_pop_chunk(self._unparsed))

    def _parse_chunk(self, chunk: bytes | memoryview) -> None:
        previous_cycle = self.cycle
        self._header_bytes += len(chunk)
        try:
            self.parser.feed_data(chunk)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except httptools.HttpParserUpgrade as upgrade:
            self._unparsed[:0] = chunk[upgrade.args[0] :]
            self._header_bytes = 0
            self._handle_upgrade()
        else:
            if self.cycle is not previous_cycle:
                self._header_bytes = 0
            elif self._header_bytes > limits.HEAD_BYTES:
                limit = f"{limits.HEAD_BYTES:,}"
                self.send_400_response(f"The headers are over the limit of {limit} bytes.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope[BODY_ARRIVED] = True  # type: ignore[literal-required]

    def _should_upgrade(self) -> bool:
        """Stop uvicorn from starting a request whose body httptools skips.

        See `_handle_upgrade`.
        """
        return True

    def _handle_upgrade(self) -> None:
        if self.scope["method"] == "CONNECT":
            self.send_400_response("CONNECT is not supported: this server is not a proxy.")
        elif self._get_upgrade() != b"websocket":
            self._decline_upgrade()
        elif self.cycle and not self.cycle.response_complete:
            self.transport.close()  # A pending response could not be sent after the upgrade.
        else:
            self._unparsed.clear()  # A client must not send frames before the handshake ends.
            self.handle_websocket_upgrade()

    def _decline_upgrade(self) -> None:
        """Parse the request again without its Upgrade header, such as the `h2c` that Java sends."""
        method, version = self.scope["method"].encode(), self.scope["http_version"].encode()
        lines = [b"%b %b HTTP/%b" % (method, self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self._unparsed[:0] = b"\r\n".join([*lines, b"", b""])
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets it.


class SocketProtocol(WebSocketsSansIOProtocol):
    """A WebSocket protocol that reads only while the client reads its responses."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.logger = self.conn.logger = _SOCKET_LOG
        self._unparsed = bytearray()

    def data_received(self, data: bytes) -> None:
        self._unparsed += data
        self._parse_buffered()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.loop.call_soon(self._parse_buffered)

    async def receive(self) -> Any:
        message = await super().receive()
        self._parse_buffered()
        return message

    def _parse_buffered(self) -> None:
        if self._unparsed and self._may_read():
            super().data_received(_pop_chunk(self._unparsed))
        if self._may_read() and not self._unparsed:
            self.transport.resume_reading()
        elif not self.transport.is_closing():
            self.transport.pause_reading()
            if self._may_read():
                self.loop.call_soon(self._parse_buffered)

    def _may_read(self) -> bool:
        """Return False while writes are blocked: uvicorn would buffer a pong for every ping."""
        return self.writable.is_set() and not self.read_paused and not self.transport.is_closing()

    def handle_cont(self, event: Frame) -> None:
        # Drop empty fragments, which the message size limit does not count.
        if event.data or event.fin:
            super().handle_cont(event)

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        self.transport.abort()  # close() would wait indefinitely for the client to read.


def get_server_options() -> dict[str, Any]:
    """Return the keyword arguments for `uvicorn.run` or `uvicorn.Config`."""
    return {
        "http": HttpProtocol,
        "ws": SocketProtocol,
        "log_config": LOGGING,
        "access_log": False,
        "server_header": False,
        "ws_max_size": limits.BODY_BYTES,
        "ws_per_message_deflate": False,
        "timeout_keep_alive": limits.KEEP_ALIVE_SECONDS,
        "timeout_graceful_shutdown": limits.SHUTDOWN_SECONDS,
    }
