"""REST compared with bare Starlette under wrk, an independent load generator."""

import json
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import report, workload
from benchmarks.load import get_cpu_seconds, pin_processes
from tests.helpers.servers import Server

HIT = "resolveHit"
CONNECTIONS = 16


def run_wrk(server: Server, script: Path, seconds: int) -> tuple[int, float]:
    """Run `script` for `seconds`, and return the request count and the server's CPU seconds."""
    cpu_before = get_cpu_seconds(server.process.pid)
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(script)]
    output = subprocess.check_output(["wrk", *options, f"{server.url}/v1/resolve-hit"], text=True)
    match = re.search(r"(\d+) requests in", output)
    if not match or "Non-2xx" in output:
        raise RuntimeError(f"Requests failed: {output}")
    return int(match[1]), get_cpu_seconds(server.process.pid) - cpu_before


def run_benchmark(directory: Path, rounds: int = 10, seconds: int = 1) -> None:
    """Print the throughput ratio over `rounds` runs of `seconds` each, after a warm-up run."""
    body = {"input": workload.ACTIONS[HIT] | workload.STATES[HIT], "requestId": "a" * 36}
    script = directory / "hit.lua"
    script.write_text(f'wrk.method = "POST"\nwrk.body = [[{json.dumps(body)}]]\n')
    starlette = [sys.executable, "-m", "benchmarks.baselines", "starlette"]
    with Server(directory) as rollproof, Server(directory, command=starlette) as bare:
        pin_processes([rollproof, bare])
        runs = [
            [run_wrk(server, script, seconds) for server in (rollproof, bare)]
            for _ in range(rounds + 1)
        ]
    rest_rate, starlette_rate = (
        sum(requests for requests, _ in samples) / sum(cpu for _, cpu in samples)
        for samples in zip(*runs[1:], strict=True)
    )
    report.print_minimum_targets(
        ("REST / Bare Starlette, under wrk", rest_rate / starlette_rate, 0.35)
    )
