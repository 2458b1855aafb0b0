"""The graphql-transport-ws protocol, and its errors and close codes."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import (
    get_error_reason,
    open_raw_websocket,
    open_websocket,
    subscribe,
    subscribe_sse,
)

SUBSCRIPTION = 'subscription { sessionEntries(id: "x") { %s } }'


@pytest.mark.parametrize(
    ("query", "fragment"),
    [
        ('mutation { rollDice(input: {notation: "d6"}) { summary } }', "subscriptions only"),
        ("{ __typename }", "subscriptions only"),
        ("subscription {" + "é" * 200, "Syntax Error"),
        (SUBSCRIPTION % "nothing", "Cannot query field"),
        (SUBSCRIPTION % "a: at b: at c: at d: at", "limit"),
        (SUBSCRIPTION % ("at " * 2000), "limit"),
        ("subscription ($id: ID!) { sessionEntries(id: $id) { at } }", "$id"),
        (7, "must be text"),
    ],
)
def test_invalid_subscription_keeps_connection_open(server, query, fragment):
    with open_websocket(server) as connection:
        (result,) = subscribe(connection, query)
        assert fragment in result["errors"][0]["message"]
        assert [*map(get_error_reason, subscribe(connection, SUBSCRIPTION % "at"))] == [
            "UNAUTHENTICATED"
        ]


@pytest.mark.parametrize(
    "message",
    [
        "[]",
        "not JSON",
        b"{}",
        "[" * 100_000,
        json.dumps({"type": "x" * 500}),
        json.dumps({"type": "subscribe", "id": [], "payload": {"query": ""}}),
        json.dumps({"type": "subscribe", "id": "1", "payload": "text"}),
        json.dumps({"type": "subscribe", "id": "1"}),
        '{"type": "complete", "id": "\\ud800"}',
    ],
    ids=range(9),
)
def test_malformed_message_closes_connection(server, message):
    with open_websocket(server) as connection, pytest.raises(ConnectionClosed, match="4400"):
        connection.send(message)
        connection.recv(30)


def test_legacy_protocol_is_rejected(server):
    with (
        open_raw_websocket(server, ["graphql-ws"]) as connection,
        pytest.raises(ConnectionClosed, match="4406"),
    ):
        connection.recv(30)


def test_query_over_sse_is_one_event(server):
    with subscribe_sse(server, None, "{ newCaster { die } }") as results:
        assert list(results) == [{"data": {"newCaster": {"die": "D6"}}}]


def test_null_message_fields_are_omitted(server):
    with open_raw_websocket(server) as connection:
        connection.send('{"id": null, "type": "connection_init", "payload": {}}')
        connection.send('{"id": null, "type": "ping", "payload": null}')
        types = [json.loads(connection.recv(30))["type"] for _ in range(2)]
    assert types == ["connection_ack", "pong"]


def test_protocol_violations_have_close_codes(server):
    driver = SessionDriver(server)
    init = {"type": "connection_init", "payload": {"headers": build_auth_header(driver.viewer)}}
    query = f'subscription {{ sessionEntries(id: "{driver.id}", after: 0) {{ at }} }}'
    start = {"type": "subscribe", "id": "1", "payload": {"query": query}}
    for code, messages in {
        "4401": [start],
        "4429": [init, init],
        "4409": [init, start, start],
    }.items():
        with open_raw_websocket(server) as connection, pytest.raises(ConnectionClosed, match=code):
            for message in messages:
                connection.send(json.dumps(message))
            while True:
                connection.recv(30)


@pytest.mark.slow
@pytest.mark.waits
def test_only_uninitialized_connection_times_out(server):
    with open_websocket(server) as initialized, open_raw_websocket(server) as uninitialized:
        with pytest.raises(ConnectionClosed, match="4408"):
            uninitialized.recv(60)
        initialized.send('{"type": "ping"}')
        assert json.loads(initialized.recv(30)) == {"type": "pong"}


def test_null_overriding_default_is_rejected(server):
    for query in (
        'subscription ($v: ID = "x") { sessionEntries(id: $v) { at } }',
        'subscription ($v: Boolean = true) { sessionEntries(id: "x") { at @skip(if: $v) } }',
    ):
        with open_websocket(server) as connection:
            (result,) = subscribe(connection, query, v=None)
        assert result["errors"][0]["message"].endswith(("not to be None.", "not null."))


def test_log_omits_client_address(server):
    with open_websocket(server) as connection:
        host, port = connection.local_address
    assert f"{host}:{port}" not in server.log
