"""Each benchmark runs at a small size and prints consistent figures. Speed is not asserted."""

import re
import subprocess
import sys
from math import isfinite

import pytest

from tests.helpers.external_tools import ROOT, find_node, find_program, skip_or_fail

pytestmark = pytest.mark.slow
COMPARED_SERVERS = "GraphQL", "Mercurius with JIT"
SCRIPT_PREFIX = """
import sys
from pathlib import Path
from tests.helpers.fork_server import ForkServer
from tests.helpers.servers import Server
Server.forker = ForkServer()
"""


def parse_row(output, row):
    [line] = (line for line in output.splitlines() if line.startswith(row))
    cells = (cell.strip().replace(",", "") for cell in line.removeprefix(row).split("|"))
    return [float(cell) for cell in cells if re.fullmatch(r"-?[\d.]+|nan|inf", cell)]


@pytest.mark.parametrize(
    ("benchmark", "arguments", "row"),
    [
        ("throughput", "rounds=1, warm_up=0, scale=0.1", "| GraphQL / Mercurius with JIT |"),
        ("wrk", "rounds=1", "| REST / Bare Starlette, under wrk |"),
        ("subscriptions", "rounds=1, scale=0.04", "| Action / delivery by WebSocket |"),
        ("throws", "rounds=1, entries=200", "| Call and throw / unsigned, SQLite |"),
        ("webhooks", "rounds=1, sessions=32, seconds=0.1", "| SQLite, quiet sessions |"),
        ("entry_size", "rounds=1", "| resolveHit |"),
        ("library", "rounds=1", "| Library `rollDice` / `d20.roll` |"),
        ("duel", "rounds=1, games=2000, states=50", "| icepool's time / ours, rounds |"),
        ("long_log", "entries=200, rounds=1", "| Entry 200 / entry 100, SQLite |"),
        ("memory", "documents=20", "| 1,000 | 20 |"),
        ("expensive_requests", "rounds=1", "| introspection | accepted |"),
    ],
)
def test_small_run(benchmark, arguments, row, tmp_path):
    if sys.platform != "linux":
        skip_or_fail("Linux")
    if benchmark in ("throughput", "long_log", "entry_size", "throws", "webhooks"):
        find_program("redis-server", "valkey-server")
    if benchmark == "wrk":
        find_program("wrk")
    if benchmark == "throughput":
        find_node()
    script = SCRIPT_PREFIX + f"from benchmarks.{benchmark} import run_benchmark\n"
    script += f"run_benchmark(Path(sys.argv[1]), {arguments})"
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    figures = parse_row(output, row)
    assert figures
    # A delivery's cost is a difference of two measurements, so a small run can make it negative.
    assert all(
        isfinite(figure) and (figure > 0 or benchmark in ("subscriptions", "expensive_requests"))
        for figure in figures
    )
    if benchmark == "throughput":
        rollproof_cpu, mercurius_cpu = (
            parse_row(output, f"| {name} | resolveHit |")[1] for name in COMPARED_SERVERS
        )
        assert figures[0] == pytest.approx(mercurius_cpu / rollproof_cpu, abs=0.02)
