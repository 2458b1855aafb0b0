"""The throughput of one session, and whether an action costs more at the end of a long log."""

from pathlib import Path
from typing import Any

from benchmarks import report, workload
from benchmarks.load import LoadMeter, get_cpu_seconds, pin_processes
from tests.helpers.stores import run_store

ROUNDS = 30
SHORT_LOG_LENGTH = 100


def build_roll_requests(credentials: tuple[Any, str], count: int) -> list[list[bytes]]:
    session, token = credentials
    roll = {"input": {"notation": "4d6"}, "session": session}
    return [[workload.build_request("REST", "rollDice", token, **roll) for _ in range(count)]]


def run_benchmark(directory: Path, entries: int = 100_000, rounds: int = ROUNDS) -> None:
    """Print the cost of a roll in a short log and in one of `entries`, over `rounds`."""
    rows, ratios = [], []
    for store_type, name in (("redis", "Redis"), ("sqlite", "SQLite")):
        with (
            run_store(store_type, directory / store_type) as store,
            store.create_server(**workload.RAISED_QUOTAS) as server,
        ):
            redis_pids = [node.process.pid for node in store.nodes]
            pin_processes([server], redis_pids)
            long_session = workload.open_session(server, [])
            LoadMeter(server).send_burst(build_roll_requests(long_session, entries))
            early, late = LoadMeter(server), LoadMeter(server)
            store_cpu = {id(early): 0.0, id(late): 0.0}
            for _ in range(rounds):
                short_session = workload.open_session(server, [])
                LoadMeter(server).send_burst(build_roll_requests(short_session, SHORT_LOG_LENGTH))
                for meter, credentials in ((early, short_session), (late, long_session)):
                    before = sum(map(get_cpu_seconds, redis_pids))
                    meter.send_burst(build_roll_requests(credentials, SHORT_LOG_LENGTH))
                    store_cpu[id(meter)] += sum(map(get_cpu_seconds, redis_pids)) - before
        for meter, length in ((early, SHORT_LOG_LENGTH), (late, entries)):
            redis = f"{store_cpu[id(meter)] / len(meter.latencies) * 1e6:.0f}" if redis_pids else ""
            rows.append(
                (
                    name,
                    f"{length:,}",
                    f"{meter.requests_per_second:,.0f}",
                    f"{meter.cpu_microseconds:.0f}",
                    redis,
                )
            )
        ratio = early.cpu_microseconds / late.cpu_microseconds
        ratios.append((f"Entry {entries:,} / entry {SHORT_LOG_LENGTH}, {name}", ratio, 0.9))
    columns = ["Store", "From entry", "Actions per second", "CPU µs per action", "Redis's CPU µs"]
    report.print_table("One client in one session", columns, rows)
    report.print_minimum_targets(*ratios)
