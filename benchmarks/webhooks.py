"""The CPU time that a webhook adds to an action, and to a server with idle sessions."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from benchmarks import report, workload
from benchmarks.load import LoadMeter, build_http_request, get_cpu_seconds, pin_processes
from rollproof_service.sessions.tokens import derive_session_id
from tests.helpers.external_tools import reserve_port, wait_until
from tests.helpers.servers import Server
from tests.helpers.stores import run_store
from tests.helpers.webhook_receiver import SECRET

HIT = "resolveHit"
ACTIONS_PER_CONNECTION = 20


async def receive_webhook(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


@contextmanager
def run_receiver() -> Iterator[tuple[dict[str, str], int]]:
    """Run a webhook receiver, and yield the server settings for it and its process id."""
    port = reserve_port()
    options = ["--port", str(port), "--lifespan", "off", "--log-level", "error"]
    options += ["--timeout-keep-alive", "75"]
    with subprocess.Popen(
        [sys.executable, "-m", "uvicorn", f"{__name__}:receive_webhook", *options]
    ) as process:
        try:
            yield {"webhook_url": f"http://127.0.0.1:{port}", "webhook_secret": SECRET}, process.pid
        finally:
            process.terminate()


def wait_for_empty_backlog(server: Server) -> None:
    wait_until(lambda: "backlog_entries 0.0" in server.http.get("/metrics").text, timeout=600)


def open_sessions(server: Server, count: int) -> list[list[str]]:
    """Open `count` sessions per connection, and return their owner tokens."""
    tokens = [[token_hex(16) for _ in range(count)] for _ in range(workload.CONNECTIONS)]
    party = [{"id": f"{n}", **workload.STATES[HIT]} for n in range(4)]

    def build_open_request(token: str) -> bytes:
        session_input = {"ownerToken": token, "characters": party}
        return build_http_request("/v1/open-session", {"input": session_input})

    LoadMeter(server).send_burst(
        [map(build_open_request, connection_tokens) for connection_tokens in tokens]
    )
    return tokens


def build_quiet_requests(server: Server) -> list[list[bytes]]:
    """Return one action per session, so that no two deliveries share an outbox claim."""

    def build_hit(token: str) -> bytes:
        action, session = (
            workload.ACTIONS[HIT] | {"character": "0"},
            {"id": derive_session_id(token)},
        )
        return workload.build_request("GraphQL", HIT, token, input=action, session=session)

    return [
        [*map(build_hit, connection_tokens)]
        for connection_tokens in open_sessions(server, ACTIONS_PER_CONNECTION)
    ]


def build_busy_requests(server: Server) -> list[list[bytes]]:
    return workload.build_session_requests(server, "GraphQL", HIT, ACTIONS_PER_CONNECTION)


def measure_action_cpu(server: Server, requests: list[list[bytes]]) -> float:
    """Return the CPU microseconds per action in `requests`, until the last delivery."""
    wait_for_empty_backlog(server)
    cpu_before = get_cpu_seconds(server.process.pid)
    LoadMeter(server).send_burst(requests)
    time.sleep(0.4)  # Polling the backlog costs CPU too, so let deliveries finish first.
    wait_for_empty_backlog(server)
    return (get_cpu_seconds(server.process.pid) - cpu_before) / sum(map(len, requests)) * 1e6


def measure_idle_cpu(server: Server, seconds: float) -> float:
    """Return the CPU microseconds per second that `server` uses while idle for `seconds`."""
    wait_for_empty_backlog(server)
    cpu_before = get_cpu_seconds(server.process.pid)
    time.sleep(seconds)
    return (get_cpu_seconds(server.process.pid) - cpu_before) / seconds * 1e6


def run_benchmark(
    directory: Path, rounds: int = 6, sessions: int = 10_000, seconds: float = 20
) -> None:
    """Print action costs over `rounds`, and the idle cost of `sessions` over `seconds`."""
    rows, idle, ratios = [], [], []
    for store_type, name in (("redis", "Redis"), ("sqlite", "SQLite")):
        with (
            run_receiver() as (settings, receiver_pid),
            run_store(store_type, directory / store_type / "plain") as plain_store,
            run_store(store_type, directory / store_type / "hooked") as webhook_store,
            plain_store.create_server(**workload.RAISED_QUOTAS) as plain_server,
            webhook_store.create_server(**workload.RAISED_QUOTAS, **settings) as webhook_server,
        ):
            pin_processes(
                [plain_server, webhook_server],
                [receiver_pid, *(n.process.pid for n in plain_store.nodes + webhook_store.nodes)],
            )
            open_sessions(webhook_server, 1)
            baseline = measure_idle_cpu(webhook_server, seconds)
            open_sessions(webhook_server, sessions // workload.CONNECTIONS)
            idle.append(
                (name, f"{baseline:.0f}", f"{measure_idle_cpu(webhook_server, seconds):.0f}")
            )
            for activity, requests in (
                ("busy", build_busy_requests),
                ("quiet", build_quiet_requests),
            ):
                cpu = dict.fromkeys((plain_server, webhook_server), 0.0)
                for server in (plain_server, webhook_server) * rounds:
                    cpu[server] += measure_action_cpu(server, requests(server)) / rounds
                rows.append(
                    (f"{name}, {activity} sessions", *(f"{cost:.0f}" for cost in cpu.values()))
                )
                title = f"With a webhook / without, {name}, {activity} sessions"
                ratios.append((title, cpu[webhook_server] / cpu[plain_server], 2))
    report.print_table(
        "CPU µs per hit, with and without a webhook", ["Store", "Without", "With"], rows
    )
    columns = ["Store", f"{workload.CONNECTIONS} sessions", f"{sessions:,} more"]
    report.print_table("CPU µs per second of an idle server with a webhook", columns, idle)
    report.print_maximum_targets(*ratios)
