"""The requests that are measured. Each has a request id, and selects every field."""

from typing import Any
from uuid import uuid4

from benchmarks.load import build_http_request
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import Server

CONNECTIONS = 32
RAISED_QUOTAS = {"max_sessions": 10**6, "max_bytes_per_address": 10**12}
"""Server settings for the benchmarks that approach or exceed localhost's default quotas."""

STATES: dict[str, Any] = {
    "resolveCast": {"caster": {"die": "D8"}},
    "resolveHit": {"combatant": {"characterClass": "FIGHTER", "level": 7}},
    "resolveScenario": {"adventurer": {}},
}
ACTIONS: dict[str, Any] = {
    "resolveCast": {"cost": 3, "skill": {"die": "D8"}},
    "resolveHit": {"hits": 4},
    "resolveScenario": {
        "kind": "COMBAT",
        "factors": [{"name": "broadsword"}, {"name": "agility"}, {"name": "strength"}],
        "check": {"chance": 60},
    },
}
DOCUMENTS = {name: build_document(name) for name in [*ACTIONS, "rollDice"]}


def build_request(transport: str, name: str, token: str | None = None, **arguments: Any) -> bytes:
    """Return a raw request for the operation `name` over `transport`, "REST" or "GraphQL"."""
    arguments["requestId"] = str(uuid4())
    if transport == "REST":
        return build_http_request(f"/v1/{ENDPOINTS[name].slug}", arguments, token)
    return build_http_request("/graphql", {"query": DOCUMENTS[name], "variables": arguments}, token)


def build_stateless_requests(transport: str, name: str, count: int) -> list[list[bytes]]:
    """Return `count` stateless requests of the action `name` for each connection."""
    action = ACTIONS[name] | STATES[name]
    return [
        [build_request(transport, name, input=action) for _ in range(count)]
        for _ in range(CONNECTIONS)
    ]


def open_session(server: Server, characters: list[Any]) -> tuple[dict[str, str], str]:
    """Open a session with `characters`, and return its `session` argument and owner token."""
    response = server.post_ok("open-session", input={"characters": characters})
    return {"id": response["session"]["id"]}, response["ownerToken"]


def build_session_requests(
    server: Server, transport: str, name: str, count: int
) -> list[list[bytes]]:
    """Open a session for each connection, and return `count` requests of the action `name` in it.

    Each request uses a different character, so that all start from the same state.
    """
    connections = []
    for _ in range(CONNECTIONS):
        session, token = open_session(
            server, [{"id": f"{n}", **STATES[name]} for n in range(count)]
        )
        actions = (ACTIONS[name] | {"character": f"{n}"} for n in range(count))
        connections.append(
            [build_request(transport, name, token, input=a, session=session) for a in actions]
        )
    return connections
