"""Throughput, CPU time, p99 latency and memory of the three main mutations and the baselines."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from math import ceil
from pathlib import Path
from random import Random

from benchmarks import report, workload
from benchmarks.load import LoadMeter, get_memory_megabytes, pin_processes
from rollproof import verify_receipt
from tests.helpers.redis_servers import RedisServer, run_cluster
from tests.helpers.servers import KEY, Server

HIT = "resolveHit"


def check_mercurius(server: Server) -> None:
    """Raise RuntimeError unless a receipt from the Mercurius `server` verifies."""
    action = workload.ACTIONS[HIT] | workload.STATES[HIT]
    response = server.post_graphql(workload.DOCUMENTS[HIT], input=action, requestId="a" * 16)
    if problems := verify_receipt(response["data"][HIT]["receipt"]["token"], KEY.public).problems:
        raise RuntimeError(f"The Mercurius baseline's receipt failed verification: {problems}")


def run_benchmark(directory: Path, rounds: int = 20, warm_up: int = 1, scale: float = 1) -> None:
    """Print results over `rounds`, after `warm_up` rounds. `scale` multiplies each burst's size."""
    with ExitStack() as stack:

        def start_baseline(name: str) -> Server:
            command = [sys.executable, "-m", "benchmarks.baselines", name]
            return stack.enter_context(Server(directory, command=command))

        redis = stack.enter_context(RedisServer(directory / "redis"))
        create_server = partial(Server, directory, **workload.RAISED_QUOTAS)
        plain, on_sqlite = (stack.enter_context(create_server()) for _ in range(2))
        on_redis = stack.enter_context(create_server(redis_url=redis.url))
        nodes = stack.enter_context(run_cluster(directory))
        on_cluster = stack.enter_context(create_server(redis_url=nodes[0].url, redis_cluster=True))
        baselines = [*map(start_baseline, ("starlette", "strawberry", "cached", "mercurius"))]
        bare, stock, cached, mercurius = baselines
        check_mercurius(mercurius)
        pin_processes(
            [plain, on_sqlite, on_redis, on_cluster, *baselines],
            [node.process.pid for node in (redis, *nodes)],
        )

        # Each row has a server, a request builder, and the requests per connection in a burst.
        stateless = workload.build_stateless_requests
        rows: dict[tuple[str, str], tuple[Server, Callable[[int], list[list[bytes]]], int]] = {
            ("Bare Starlette", "constant response"): (bare, partial(stateless, "REST", HIT), 100),
            ("Stock Strawberry", HIT): (stock, partial(stateless, "GraphQL", HIT), 2),
            ("Strawberry with its caches", HIT): (cached, partial(stateless, "GraphQL", HIT), 6),
            ("Mercurius with JIT", HIT): (mercurius, partial(stateless, "GraphQL", HIT), 50),
        }
        for name in (HIT, "resolveCast", "resolveScenario"):
            burst_size = 50 if name == HIT else 20
            for transport in ("REST", "GraphQL"):
                rows[transport, name] = plain, partial(stateless, transport, name), burst_size
                for store, server in (("Redis", on_redis), ("SQLite", on_sqlite)):
                    requests = partial(workload.build_session_requests, server, transport, name)
                    rows[f"{transport}, {store} session", name] = server, requests, burst_size // 2
        in_cluster = partial(workload.build_session_requests, on_cluster, "REST", HIT)
        rows["REST, Redis Cluster session", HIT] = on_cluster, in_cluster, 25

        # V8 needs some ten thousand requests to finish compiling.
        LoadMeter(mercurius).send_burst(stateless("GraphQL", HIT, ceil(500 * scale)))
        # Interleave the rows in shuffled order, so that changes in load affect all equally.
        rng = Random(0)
        for count in (warm_up, rounds):
            meters = {row: LoadMeter(server) for row, (server, *_) in rows.items()}
            for _ in range(count):
                for row, (_, requests, burst_size) in rng.sample([*rows.items()], len(rows)):
                    meters[row].send_burst(requests(ceil(burst_size * scale)))
        print_results(meters)


def print_results(meters: dict[tuple[str, str], LoadMeter]) -> None:
    report.print_table(
        "Throughput",
        ["Server", "Operation", "Requests per second", "CPU µs per request", "p99 ms", "Memory MB"],
        [
            (
                *row,
                f"{meter.requests_per_second:,.0f}",
                f"{meter.cpu_microseconds:,.0f}",
                f"{meter.p99_milliseconds:.0f}",
                f"{get_memory_megabytes(meter.server):.0f}",
            )
            for row, meter in meters.items()
        ],
    )
    cpu = {
        row[0]: meter.cpu_microseconds
        for row, meter in meters.items()
        if row[1] in (HIT, "constant response")
    }
    report.print_minimum_targets(
        *(
            (f"{case} / {baseline}", cpu[baseline] / cpu[case], minimum)
            for case, baseline, minimum in (
                ("REST", "Bare Starlette", 0.35),
                ("GraphQL", "REST", 0.8),
                ("GraphQL", "Stock Strawberry", 12),
                ("GraphQL", "Strawberry with its caches", None),
                ("GraphQL", "Mercurius with JIT", 1.25),
                ("REST, Redis session", "REST", 0.5),
                ("GraphQL, Redis session", "GraphQL", 0.5),
                ("REST, SQLite session", "REST", 0.5),
                ("GraphQL, SQLite session", "GraphQL", 0.5),
                ("REST, Redis Cluster session", "REST, Redis session", 0.8),
            )
        )
    )
