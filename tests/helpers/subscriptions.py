"""GraphQL subscription clients, over WebSocket and server-sent events."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.helpers.servers import build_auth_header

ENTRIES_SUBSCRIPTION = """subscription ($id: ID!, $after: Int) {
  sessionEntries(id: $id, after: $after) { sequence summary receipt { id } }
}"""
RECEIVE_TIMEOUT = 30


@contextmanager
def open_websocket(server, init=None, **options):
    """Yield an acknowledged graphql-transport-ws connection, initialized with payload `init`."""
    with open_raw_websocket(server, **options) as connection:
        connection.send(json.dumps({"type": "connection_init", "payload": init}))
        assert json.loads(connection.recv(RECEIVE_TIMEOUT))["type"] == "connection_ack"
        yield connection


def open_raw_websocket(server, subprotocols=("graphql-transport-ws",), **options):
    """Return a WebSocket connection to `server`, before any `connection_init`."""
    return connect(server.socket_url, subprotocols=subprotocols, proxy=None, **options)


def subscribe(connection, query, **variables):
    """Subscribe to `query` on `connection`, and return an iterator of its results."""
    payload = {"query": query, "variables": variables}
    connection.send(json.dumps({"type": "subscribe", "id": "1", "payload": payload}))

    def iter_results():
        while (message := json.loads(connection.recv(RECEIVE_TIMEOUT)))["type"] == "next":
            yield message["payload"]
        if message["type"] == "error":
            yield {"errors": message["payload"]}

    return iter_results()


@contextmanager
def subscribe_websocket(server, token, query=ENTRIES_SUBSCRIPTION, **variables):
    """Yield an iterator of the results of `query`, received over a WebSocket."""
    with open_websocket(server, build_auth_header(token)) as connection:
        yield subscribe(connection, query, **variables)


@contextmanager
def subscribe_sse(server, token, query=ENTRIES_SUBSCRIPTION, **variables):
    """Yield an iterator of the results of `query`, received as server-sent events."""
    headers = build_auth_header(token) | {"Accept": "text/event-stream"}
    body = {"query": query, "variables": variables}
    with server.http.stream("POST", "/graphql", json=body, headers=headers) as response:
        yield (json.loads(line[6:]) for line in response.iter_lines() if line[:7] == "data: {")


def read_entries(results, count):
    """Return the next `count` entries from the iterator `results`."""
    return [next(results)["data"]["sessionEntries"] for _ in range(count)]


def get_error_reason(result):
    """Return the `reason` extension of the first error in `result`."""
    return result["errors"][0]["extensions"]["reason"]
