"""Oversized requests, against a server that is limited to 2 GiB.

test_fairness.py checks that other clients are served meanwhile.
"""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed

from rollproof_service import limits
from tests.helpers.external_tools import find_program
from tests.helpers.oversized_requests import (
    ACCEPTED_REQUESTS,
    REJECTED_REQUESTS,
    create_largest_session,
    send_request,
)
from tests.helpers.servers import COMMAND, Server, get_rest_error
from tests.helpers.subscriptions import open_websocket


@pytest.fixture(scope="module")
def limited_server(tmp_path_factory):
    command = [find_program("prlimit"), f"--as={2 * 1024**3}", *COMMAND]
    with Server(tmp_path_factory.mktemp("capped"), command=command) as server:
        yield server
    assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def largest_session(limited_server):
    return create_largest_session(limited_server)


@pytest.mark.parametrize("name", REJECTED_REQUESTS)
@pytest.mark.slow
def test_concurrent_oversized_requests_are_rejected(limited_server, largest_session, name):
    with ThreadPoolExecutor(4) as pool:
        futures = [
            pool.submit(send_request, largest_session, REJECTED_REQUESTS[name]) for _ in range(4)
        ]
        assert (
            limited_server.post_ok("roll-dice", input={"notation": "d1"})["outcome"]["total"] == 1
        )
    for future in futures:
        assert future.result().status_code < 500
        assert "LIMIT_EXCEEDED" in future.result().text
        assert len(future.result().content) < 8 * 1024**2


@pytest.mark.slow
@pytest.mark.parametrize("name", ACCEPTED_REQUESTS)
def test_largest_valid_requests_succeed(largest_session, name):
    response = send_request(largest_session, ACCEPTED_REQUESTS[name])
    assert response.status_code == 200
    assert '"errors":[{' not in response.text


def test_errors_are_truncated_to_twenty(limited_server):
    response = limited_server.post_rest(
        "roll-dice", **{f"k{number}": 0 for number in range(20_000)}
    )
    assert (response.status_code, len(response.json()["errors"])) == (422, 20)


def test_mutations_within_budget_keep_results(largest_session):
    payloads = list(
        send_request(largest_session, REJECTED_REQUESTS["100 root fields of 1,000 dice"])
        .json()["data"]
        .values()
    )
    assert len(payloads[0]["rolls"]) == 1000
    assert (payloads[-1]["rolls"], payloads[-1]["errors"][0]["code"]) == ([], "LIMIT_EXCEEDED")


@pytest.mark.parametrize("route", ["/graphql", "/v1/roll-dice", "/v1/verify-receipt"])
def test_oversized_chunked_body(limited_server, route):
    chunks = (b" " * 65_536 for _ in range(64))
    response = limited_server.http.post(
        route, content=chunks, headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, "LIMIT_EXCEEDED" in response.text) == (413, True)


def test_only_receipts_exceed_body_limit(limited_server):
    token = "x" * (limits.BODY_BYTES + 1)
    assert limited_server.post_ok("verify-receipt", token=token)["failed"] == ["FORMAT"]
    assert get_rest_error(limited_server.post_rest("roll-dice", input={"notation": token})) == (
        413,
        "LIMIT_EXCEEDED",
    )
    verify = "query ($t: String!) { verifyReceipt(token: $t) { valid } %s }"
    assert limited_server.post_graphql(verify % "", t=token) == {
        "data": {"verifyReceipt": {"valid": False}}
    }
    assert (
        "256 KiB"
        in limited_server.post_graphql(verify % "newCaster { die }", t=token)["errors"][0][
            "message"
        ]
    )


def test_oversized_websocket_message(limited_server):
    with open_websocket(limited_server) as connection, pytest.raises(ConnectionClosed) as closed:
        connection.send(json.dumps({"type": "ping", "payload": {"x": "x" * limits.BODY_BYTES}}))
        connection.recv(30)
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009


def test_oversized_headers(limited_server):
    with socket.create_connection(("127.0.0.1", limited_server.port), timeout=60) as connection:
        connection.sendall(b"POST /v1/roll-dice HTTP/1.1\r\nX: " + b"x" * limits.HEAD_BYTES)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.slow
@pytest.mark.waits
def test_body_timeout(limited_server):
    with socket.create_connection(("127.0.0.1", limited_server.port), timeout=60) as connection:
        connection.sendall(b"POST /v1/roll-dice HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        with connection.makefile("rb") as response:
            assert response.read().startswith(b"HTTP/1.1 408")
