"""A worker's memory over many requests and many different documents."""

from pathlib import Path

from benchmarks import report, workload
from benchmarks.load import LoadMeter, build_http_request, get_memory_megabytes
from tests.helpers.servers import Server

HIT = "resolveHit"
REQUESTS_PER_DOCUMENT = 50
STAGES = 10


def run_benchmark(directory: Path, documents: int = 10_000) -> None:
    """Print the worker's memory at intervals while it receives `documents` distinct documents."""
    variables = {"input": workload.ACTIONS[HIT] | workload.STATES[HIT]}
    rows, batch_size = [], documents // STAGES
    with Server(directory) as server:
        rows.append((0, 0, f"{get_memory_megabytes(server):.1f}"))
        for stage in range(1, STAGES + 1):
            texts = [
                workload.DOCUMENTS[HIT].replace("summary", f"s{stage}_{n}: summary")
                for n in range(batch_size)
            ]
            requests = [
                build_http_request("/graphql", {"query": text, "variables": variables})
                for text in texts
            ]
            LoadMeter(server).send_burst(
                [
                    [r for r in requests[offset::8] for _ in range(REQUESTS_PER_DOCUMENT)]
                    for offset in range(8)
                ]
            )
            rows.append(
                (
                    f"{stage * batch_size * REQUESTS_PER_DOCUMENT:,}",
                    f"{stage * batch_size:,}",
                    f"{get_memory_megabytes(server):.1f}",
                )
            )
    report.print_table(
        "Memory, which should be flat and under 120 MB", ["Requests", "Documents", "MB"], rows
    )
