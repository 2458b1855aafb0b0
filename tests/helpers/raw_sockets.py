"""Raw TCP connections to a test server, and measurements of that server's resources."""

import socket
from contextlib import suppress

import psutil
from prometheus_client.parser import text_string_to_metric_families
from websockets.frames import Frame, Opcode

HANDSHAKE = (
    b"GET /graphql HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Protocol: graphql-transport-ws\r\n\r\n"
)


def open_tcp_connection(server):
    """Connect to `server` with small buffers, so that not reading soon causes backpressure."""
    connection = socket.socket()
    for buffer in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        connection.setsockopt(socket.SOL_SOCKET, buffer, 65_536)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", server.port))
    return connection


def open_websocket_connection(server):
    """Return a raw WebSocket connection to `server` whose `connection_init` is acknowledged."""
    connection = open_tcp_connection(server)
    connection.sendall(HANDSHAKE)
    read_until(connection, b"\r\n\r\n")
    connection.sendall(build_frame(b'{"type": "connection_init"}'))
    read_until(connection, b"connection_ack")
    return connection


def build_frame(data, opcode=Opcode.TEXT, fin=True):
    """Return `data` as a masked WebSocket frame with `opcode` and the `fin` bit."""
    return Frame(opcode, data, fin).serialize(mask=True)


def read_until(connection, marker, count=1):
    """Read `connection` until `marker` has occurred `count` times, and return the bytes."""
    received = bytearray()
    while received.count(marker) < count:
        chunk = connection.recv(1 << 20)
        assert chunk, bytes(received[-500:])
        received += chunk
    return bytes(received)


def send_without_reading(connection, message, max_bytes):
    """Send `message` repeatedly until `connection` blocks or `max_bytes` are sent.

    Return the number of bytes sent.
    """
    block, bytes_sent = memoryview(message * (65_536 // len(message))), 0
    connection.settimeout(1)
    with suppress(TimeoutError):
        while bytes_sent < max_bytes:
            bytes_sent += connection.send(block[bytes_sent % len(block) :])
    connection.settimeout(30)
    return bytes_sent


def get_memory_megabytes(server):
    """Return the resident memory of `server`."""
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def count_open_subscriptions(server):
    """Return the number of open subscriptions in the metrics of `server`."""
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return next(
        family.samples[0].value for family in families if family.name == "rollproof_open_feeds"
    )
