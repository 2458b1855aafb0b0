"""HTTP and WebSocket connections: real clients' behaviour, backpressure and timeouts."""

import json
import subprocess
import sys

import pytest
from websockets.frames import Opcode

from tests.helpers.external_tools import ROOT, find_program, wait_until
from tests.helpers.raw_sockets import (
    HANDSHAKE,
    build_frame,
    count_open_subscriptions,
    get_memory_megabytes,
    open_tcp_connection,
    open_websocket_connection,
    read_until,
    send_without_reading,
)
from tests.helpers.servers import Server, build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import ENTRIES_SUBSCRIPTION

HEALTH_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
H2C = (
    b"POST /v1/new-caster HTTP/1.1\r\nHost: x\r\nConnection: Upgrade, HTTP2-Settings\r\n"
    b"Upgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
)
BODY = b'{"powerPoints": 15}'
FRAMINGS = {
    "a length": b"Content-Length: 19\r\n\r\n" + BODY,
    "chunks": b"Transfer-Encoding: chunked\r\n\r\n13\r\n" + BODY + b"\r\n0\r\n\r\n",
    "a long body": b"Content-Length: 100019\r\n\r\n" + b" " * 100_000 + BODY,
}


@pytest.fixture(scope="module")
def isolated_server(tmp_path_factory):
    """A server whose memory, subscriptions and log no other test module affects."""
    with Server(tmp_path_factory.mktemp("connections")) as server:
        yield server
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_java_default_client(server):
    query = json.dumps({"query": "{ newCaster(powerPoints: 15) { die } }"})
    posts = [f"{server.url}/v1/new-caster", BODY.decode(), f"{server.url}/graphql", query]
    command = [find_program("java"), ROOT / "tests/clients/third_party/java/Post.java", *posts]
    rest, graphql = map(json.loads, subprocess.check_output(command, timeout=120).splitlines())
    assert (rest["die"], graphql["data"]["newCaster"]["die"]) == ("D8", "D8")


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
def test_declined_upgrade_keeps_body(server, framing):
    with open_tcp_connection(server) as connection:
        connection.sendall((H2C + framing) * 3)
        assert read_until(connection, b"minutesBanked", 3).count(b'"die":"D8"') == 3


def test_body_arrives_after_upgrade_header(server):
    with open_tcp_connection(server) as connection:
        connection.sendall(H2C + b"Expect: 100-continue\r\nContent-Length: 19\r\n\r\n")
        read_until(connection, b"100 Continue")
        connection.sendall(BODY)
        assert b'"die":"D8"' in read_until(connection, b"minutesBanked")


def test_connect_method_is_rejected(server):
    with open_tcp_connection(server) as connection:
        connection.sendall(b"CONNECT /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_upgrade_behind_pending_request_closes(isolated_server):
    with open_tcp_connection(isolated_server) as connection:
        connection.sendall(HEALTH_REQUEST + HANDSHAKE)
        assert b" 101 " not in connection.recv(1000)


@pytest.mark.parametrize("path", ["/graphql", "/verify", "/docs", "/healthz"])
def test_trailing_slash_redirect_is_relative(server, path):
    response = server.http.get(f"{path}/?a=%20b", headers={"X-Forwarded-Proto": "https"})
    assert (response.status_code, response.headers["location"]) == (307, f"{path}?a=%20b")


def test_unknown_path_does_not_redirect(server):
    assert server.http.get(f"{server.url}//verify/").status_code == 404


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("application/json, text/html;q=0.1", "application/json"),
        ("text/html;q=0, */*", "application/json"),
        ("application/json, text/html", "application/json"),
        ("text/html,application/xhtml+xml,*/*;q=0.8", "text/html"),
        ("*/*, TEXT/HTML", "text/html"),
    ],
)
def test_graphiql_requires_html_preference(server, accept, media_type):
    response = server.http.get("/graphql?query={__typename}", headers={"Accept": accept})
    assert response.headers["content-type"].startswith(media_type)


def test_head_matches_get(server):
    driver = SessionDriver(server)
    subscription_path = f'/graphql?query=subscription{{sessionEntries(id:"{driver.id}"){{at}}}}'
    for path, accept in [
        ("/graphql?query={__typename}", "*/*"),
        ("/graphql", "text/html"),
        (subscription_path, "text/event-stream"),
        (f"/v1/sessions/{driver.id}/log", "*/*"),
        *((path, "*/*") for path in ("/", "/verify", "/healthz", "/metrics", "/openapi.json")),
    ]:
        headers = build_auth_header(driver.viewer) | {"Accept": accept}
        head = server.http.head(path, headers=headers)
        with server.http.stream("GET", path, headers=headers) as get:
            assert head.status_code == get.status_code == 200
            assert head.headers["content-type"] == get.headers["content-type"]
    mutation_path = '/graphql?query=mutation{rollDice(input:{notation:"d6"}){summary}}'
    assert server.http.head(mutation_path).status_code == 405


def test_pipeline_responses_keep_order(server):
    requests = b"".join(b"GET /verify/?n=%d HTTP/1.1\r\nHost: x\r\n\r\n" % n for n in range(600))
    with open_tcp_connection(server) as connection:
        connection.sendall(requests + HEALTH_REQUEST)
        responses = read_until(connection, b"alive").split(b"location: /verify?n=")[1:]
    assert [int(response.partition(b"\r")[0]) for response in responses] == list(range(600))


@pytest.mark.slow
@pytest.mark.parametrize(
    "raw_request",
    [
        b"GET /openapi.json HTTP/1.1\r\nHost: x\r\n\r\n",
        pytest.param(HEALTH_REQUEST, marks=pytest.mark.slow),
        pytest.param(H2C + FRAMINGS["a length"], marks=pytest.mark.slow),
    ],
    ids=["large responses", "small responses", "bodies"],
)
def test_unread_pipeline_bounds_memory(isolated_server, raw_request):
    isolated_server.http.get("/openapi.json")
    before = get_memory_megabytes(isolated_server)
    with open_tcp_connection(isolated_server) as connection:
        assert send_without_reading(connection, raw_request, 20_000_000) < 20_000_000
        assert isolated_server.is_alive()
        assert get_memory_megabytes(isolated_server) - before < 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "ping",
    [
        build_frame(b"x" * 125, Opcode.PING),
        build_frame(b"x" * 125, Opcode.PING) * 99 + build_frame(b'{"type": "pong"}'),
    ],
    ids=["alone", "among messages"],
)
def test_unread_pongs_bound_memory(isolated_server, ping):
    before = get_memory_megabytes(isolated_server)
    with open_websocket_connection(isolated_server) as connection:
        sent = send_without_reading(connection, ping, 40_000_000)
        assert sent < 40_000_000
        assert get_memory_megabytes(isolated_server) - before < 10
        read_until(connection, b"x" * 125, sent // len(ping) * (len(ping) // 131) * 9 // 10)


def test_disconnect_ends_pipelined_subscription(isolated_server):
    driver = SessionDriver(isolated_server)
    body = json.dumps({"query": ENTRIES_SUBSCRIPTION, "variables": {"id": driver.id}})
    head = (
        f"POST /graphql HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {driver.viewer}\r\n"
        "Accept: text/event-stream\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with open_tcp_connection(isolated_server) as connection:
        connection.sendall((head + body).encode() + HEALTH_REQUEST)
        read_until(connection, b"sequence")
        assert count_open_subscriptions(isolated_server) == 1
    wait_until(lambda: driver.roll() and count_open_subscriptions(isolated_server) == 0, 20)


@pytest.mark.parametrize(
    "last_bytes",
    [
        b"",
        build_frame(b"\x03\xe8", Opcode.CLOSE),
        build_frame(b"not JSON"),
        build_frame(b"\xff"),
        b"\xff\xff",
    ],
    ids=["dropped", "closed", "closed by server", "not UTF-8", "not a frame"],
)
def test_close_during_send_logs_nothing(isolated_server, last_bytes):
    driver = SessionDriver(isolated_server)
    rolls = " ".join(
        f'a{n}: rollDice(input: {{notation: "d6"}}, session: $s) {{ summary }}' for n in range(20)
    )
    isolated_server.post_graphql(
        f"mutation ($s: SessionInput) {{ {rolls} }}", driver.owner, s={"id": driver.id}
    )
    payload = {"query": ENTRIES_SUBSCRIPTION, "variables": {"id": driver.id}}
    log = isolated_server.log
    for _ in range(3):
        with open_tcp_connection(isolated_server) as connection:
            connection.sendall(HANDSHAKE)
            read_until(connection, b"\r\n\r\n")
            messages = [{"type": "connection_init", "payload": build_auth_header(driver.viewer)}]
            messages += [{"type": "subscribe", "id": str(n), "payload": payload} for n in range(20)]
            connection.sendall(
                b"".join(build_frame(json.dumps(message).encode()) for message in messages)
            )
            read_until(connection, b"sequence")
            connection.sendall(last_bytes)
    wait_until(lambda: count_open_subscriptions(isolated_server) == 0)
    assert isolated_server.log == log


SHORT_TIMEOUT_SCRIPT = """
import uvicorn
from rollproof_service.cli import main
run = uvicorn.run
timeouts = {"timeout_keep_alive": 1, "ws_ping_interval": 2, "ws_ping_timeout": 2}
uvicorn.run = lambda app, **options: run(app, **options | timeouts)
main()
"""


@pytest.fixture(scope="module")
def short_timeout_server(tmp_path_factory):
    command = [sys.executable, "-c", SHORT_TIMEOUT_SCRIPT]
    with Server(tmp_path_factory.mktemp("short_timeouts"), command=command) as server:
        yield server
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_keep_alive_closes_only_idle_connections(short_timeout_server):
    with open_tcp_connection(short_timeout_server) as connection:
        connection.sendall(HEALTH_REQUEST)
        read_until(connection, b"alive")
        connection.sendall(H2C + b"Expect: 100-continue\r\nContent-Length: 19\r\n\r\n")
        read_until(connection, b"100 Continue")
        with open_tcp_connection(short_timeout_server) as idle:
            idle.sendall(HEALTH_REQUEST)
            read_until(idle, b"alive")
            assert idle.recv(100) == b""
        connection.sendall(BODY)
        read_until(connection, b"minutesBanked")
        assert connection.recv(100) == b""


@pytest.mark.slow
def test_stalled_websocket_is_dropped(short_timeout_server):
    driver = SessionDriver(short_timeout_server)
    for _ in range(5):
        driver.perform("roll-dice", {"notation": "1000d1000"})
    query = "subscription ($id: ID!, $t: String) { sessionEntries(id: $id, token: $t) { %s } }"
    variables = {"id": driver.id, "t": driver.viewer}
    payload = {"query": query % "receipt { token again: token }", "variables": variables}
    with open_websocket_connection(short_timeout_server) as connection:
        for n in range(20):
            message = {"type": "subscribe", "id": str(n), "payload": payload}
            connection.sendall(build_frame(json.dumps(message).encode()))
        wait_until(lambda: count_open_subscriptions(short_timeout_server) > 0)
        wait_until(lambda: count_open_subscriptions(short_timeout_server) == 0, 30)
