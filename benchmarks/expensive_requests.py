"""The latency of the most expensive requests, and how long they delay other clients."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.load import pin_processes
from tests.helpers.oversized_requests import (
    ACCEPTED_REQUESTS,
    REJECTED_REQUESTS,
    create_largest_session,
    send_request,
)
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver


def measure_request(session: SessionDriver, request: tuple[str, str]) -> tuple[float, float]:
    """Return the latency of `request`, and the maximum latency of concurrent health checks."""
    max_latency, started = 0.0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(send_request, session, request)
        while not future.done():
            sent_at = time.perf_counter()
            session.server.http.get("/healthz")
            max_latency = max(max_latency, time.perf_counter() - sent_at)
    return time.perf_counter() - started, max_latency


def run_benchmark(directory: Path, rounds: int = 5) -> None:
    """Print each request's median latencies over `rounds`."""
    rows = []
    with Server(directory) as server:
        pin_processes([server])
        session = create_largest_session(server)
        for result, requests in (("rejected", REJECTED_REQUESTS), ("accepted", ACCEPTED_REQUESTS)):
            for name, (route, body) in requests.items():
                # A new comment each time, since a document that is cached costs less.
                bodies = (body.replace('"query": "', f'"query": "#{n}\\n') for n in range(rounds))
                times = zip(
                    *[measure_request(session, (route, text)) for text in bodies], strict=True
                )
                rows.append((name, result, *(f"{median(samples) * 1e3:.0f}" for samples in times)))
    report.print_table(
        "Expensive requests", ["Request", "Result", "Latency ms", "Health check ms"], rows
    )
