"""A load generator: each connection sends its requests sequentially, and checks each response."""

import asyncio
import json
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import quantiles
from typing import Any

import psutil
import uvloop

from tests.helpers.servers import Server

SUCCESS = b'"errors":[]'


def build_http_request(path: str, body: Any, token: str | None = None) -> bytes:
    """Return a raw POST of the JSON `body` to `path`, with the bearer `token` if given."""
    content = json.dumps(body, separators=(",", ":")).encode()
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    lines += [f"Authorization: Bearer {token}"] * bool(token)
    return "\r\n".join([*lines, f"Content-Length: {len(content)}", "", ""]).encode() + content


class _Client(asyncio.Protocol):
    def __init__(self, requests: Iterable[bytes], latencies: list[float]) -> None:
        self.requests, self.latencies, self.response = iter(requests), latencies, b""
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def send(self, transport: Any) -> None:
        self.transport, self.sent_at = transport, time.perf_counter()
        if request := next(self.requests, None):
            transport.write(request)
        else:
            self.done.set_result(None)
            transport.close()

    def data_received(self, data: bytes) -> None:
        self.response += data
        head, _, body = self.response.partition(b"\r\n\r\n")
        if body and len(body) == int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            self.latencies.append(time.perf_counter() - self.sent_at)
            self.response = b""
            if SUCCESS in body:
                self.send(self.transport)
            else:
                self.done.set_exception(RuntimeError(f"A request failed: {body[:500]!r}"))


def pin_processes(servers: Iterable[Server], other_pids: Iterable[int] = ()) -> None:
    """Pin `servers` to one core, and this process and `other_pids`, such as Redis, to the rest."""
    server_core, *other_cores = range(os.cpu_count() or 1)
    if other_cores:
        for server in servers:
            for thread in psutil.Process(server.process.pid).threads():
                os.sched_setaffinity(thread.id, [server_core])
        for pid in (0, *other_pids):
            os.sched_setaffinity(pid, other_cores)


def get_cpu_seconds(pid: int) -> float:
    """Return the CPU time of `pid` from its Linux CPU clock, since psutil's resolution is 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def get_memory_megabytes(server: Server) -> float:
    """Return the resident memory of `server`."""
    return float(psutil.Process(server.process.pid).memory_info().rss / 1e6)


@dataclass
class LoadMeter:
    """Sends bursts of requests to one server, and accumulates their latencies and CPU time."""

    server: Server
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0
    cpu: float = 0

    def send_burst(self, connections: Sequence[Iterable[bytes]]) -> None:
        """Send each list in `connections` on its own connection.

        Raise RuntimeError on a failure.
        """
        uvloop.run(self._send_burst(connections))

    async def _send_burst(self, connections: Sequence[Iterable[bytes]]) -> None:
        loop = asyncio.get_running_loop()
        clients = [
            await loop.create_connection(
                lambda requests=requests: _Client(requests, self.latencies),
                "127.0.0.1",
                self.server.port,
            )
            for requests in connections
        ]
        await asyncio.sleep(0.02)  # Let the server accept the connections.
        started, cpu_before = time.perf_counter(), get_cpu_seconds(self.server.process.pid)
        for transport, client in clients:
            client.send(transport)
        await asyncio.wait_for(asyncio.gather(*(client.done for _, client in clients)), 600)
        self.seconds += time.perf_counter() - started
        self.cpu += get_cpu_seconds(self.server.process.pid) - cpu_before

    @property
    def requests_per_second(self) -> float:
        return len(self.latencies) / self.seconds

    @property
    def cpu_microseconds(self) -> float:
        return self.cpu / len(self.latencies) * 1e6

    @property
    def p99_milliseconds(self) -> float:
        return quantiles(self.latencies, n=100)[-1] * 1e3
