"""The CPU time of one delivery to one subscriber, compared with a stateless action's.

The same actions run in sessions with and without subscribers, and the difference is reported.
"""

import json
import socket
from collections.abc import Callable
from contextlib import ExitStack
from math import ceil
from pathlib import Path

from benchmarks import report, workload
from benchmarks.load import LoadMeter, build_http_request, get_cpu_seconds, pin_processes
from tests.helpers.raw_sockets import HANDSHAKE, build_frame, read_until
from tests.helpers.servers import Server, build_auth_header

HIT = "resolveHit"
SESSION_COUNT = 8
SUBSCRIBER_COUNT = 6
SUBSCRIPTION = """subscription ($id: ID!) { sessionEntries(id: $id) {
  sequence actor requestId summary rolls { purpose sides face } receipt { token }
  characters { id combatant { characterClass level } }
} }"""
DELIVERY_MARKER = b'"sessionEntries"'

type Subscribe = Callable[[socket.socket, dict[str, object], str], None]


def subscribe_sse(connection: socket.socket, payload: dict[str, object], token: str) -> None:
    request = build_http_request("/graphql", payload, token)
    connection.sendall(request.replace(b"\r\n", b"\r\nAccept: text/event-stream\r\n", 1))


def subscribe_websocket(connection: socket.socket, payload: dict[str, object], token: str) -> None:
    connection.sendall(HANDSHAKE)
    read_until(connection, b"\r\n\r\n")
    for message in (
        {"type": "connection_init", "payload": build_auth_header(token)},
        {"type": "subscribe", "id": "1", "payload": payload},
    ):
        connection.sendall(build_frame(json.dumps(message).encode()))


def measure_actions(server: Server, subscribe: Subscribe | None, action_count: int) -> float:
    """Return the server's CPU seconds to run and deliver `action_count` actions per session.

    If `subscribe` is None, there are no subscribers.
    """
    characters = [{"id": f"{n}", **workload.STATES[HIT]} for n in range(action_count)]
    actions = [workload.ACTIONS[HIT] | {"character": f"{n}"} for n in range(action_count)]
    requests, subscribers = [], []
    with ExitStack() as stack:
        for _ in range(SESSION_COUNT):
            session, token = workload.open_session(server, characters)
            requests.append(
                [
                    workload.build_request("REST", HIT, token, input=a, session=session)
                    for a in actions
                ]
            )
            for _ in range(SUBSCRIBER_COUNT if subscribe else 0):
                connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
                subscribers.append(stack.enter_context(connection))
                subscribe(connection, {"query": SUBSCRIPTION, "variables": session}, token)
                read_until(connection, DELIVERY_MARKER)
        cpu_before = get_cpu_seconds(server.process.pid)
        LoadMeter(server).send_burst(requests)
        for connection in subscribers:
            read_until(connection, DELIVERY_MARKER, action_count)
        return get_cpu_seconds(server.process.pid) - cpu_before


def run_benchmark(directory: Path, rounds: int = 10, scale: float = 1) -> None:
    """Print the cost of a delivery over `rounds`. `scale` multiplies the number of actions."""
    transports = {"Server-sent events": subscribe_sse, "WebSocket": subscribe_websocket}
    action_count = ceil(25 * scale)
    with Server(directory) as server:
        pin_processes([server])
        for count in (1, rounds):
            stateless, seconds = LoadMeter(server), dict.fromkeys([None, *transports.values()], 0.0)
            for _ in range(count):
                stateless.send_burst(workload.build_stateless_requests("REST", HIT, action_count))
                for subscribe in seconds:
                    seconds[subscribe] += measure_actions(server, subscribe, action_count)
    deliveries = rounds * SESSION_COUNT * action_count * SUBSCRIBER_COUNT
    costs = {
        name: (seconds[subscribe] - seconds[None]) / deliveries * 1e6
        for name, subscribe in transports.items()
    }
    action = stateless.cpu_microseconds
    report.print_table(
        f"Subscriptions, with {SUBSCRIBER_COUNT} subscribers per session",
        ["Transport", "CPU µs per delivery", "Fraction of a stateless action"],
        [(name, f"{cost:.0f}", f"{cost / action:.2f}") for name, cost in costs.items()],
    )
    report.print_minimum_targets(
        *((f"Action / delivery by {name}", action / c, 2) for name, c in costs.items())
    )
