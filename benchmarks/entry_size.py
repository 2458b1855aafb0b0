"""The Redis memory of a typical entry, including its idempotency record."""

from pathlib import Path
from uuid import uuid4

from benchmarks import report, workload
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import Server

MAX_ENTRY_BYTES = 800
CHARACTERS = 200


def run_benchmark(directory: Path, rounds: int = 5) -> None:
    """Print the mean size of each action's entry, over `rounds` sessions."""
    rows = []
    with (
        RedisServer(directory / "redis") as redis,
        Server(directory, redis_url=redis.url) as server,
    ):

        def get_used_bytes() -> int:
            return sum(redis.client.memory_usage(key, 0) for key in redis.client.scan_iter())

        for name, action in workload.ACTIONS.items():
            added_bytes = 0
            for _ in range(rounds):
                characters = [{"id": f"{n}", **workload.STATES[name]} for n in range(CHARACTERS)]
                session, token = workload.open_session(server, characters)
                before = get_used_bytes()
                for character in characters:
                    action_input = action | {"character": character["id"]}
                    route = ENDPOINTS[name].slug
                    server.post_ok(
                        route, token, input=action_input, session=session, requestId=str(uuid4())
                    )
                added_bytes += get_used_bytes() - before
            size = added_bytes / rounds / CHARACTERS
            rows.append((name, f"{size:,.0f}", "met" if size <= MAX_ENTRY_BYTES else "missed"))
    report.print_table(
        "Redis's memory", ["Action", "Bytes per entry", f"{MAX_ENTRY_BYTES} or less"], rows
    )
