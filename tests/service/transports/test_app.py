"""API keys, rate limits, CORS, metrics, logs and shutdown."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.helpers.external_tools import wait_until
from tests.helpers.servers import Server, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import (
    get_error_reason,
    open_raw_websocket,
    open_websocket,
    read_entries,
    subscribe,
    subscribe_sse,
    subscribe_websocket,
)

ROLL = {"input": {"notation": "d6"}}
PLAN_QUERY, STRAWBERRY_QUERY = (
    "{ newCaster { die } }",
    '{ newCaster { die } __type(name: "Roll") { name } }',
)
VTT = "https://vtt.example"


@pytest.fixture(scope="module")
def protected_server(tmp_path_factory):
    keys = "vtt:secret-one,app:secret:two,busy:secret-three"
    options = {
        "api_keys": keys,
        "rate_limit": "30/hour",
        "cors_origins": "HTTPS://vtt.example:443/",
    }
    with Server(tmp_path_factory.mktemp("guarded"), access_log=True, **options) as server:
        yield server
    assert "secret" not in server.log


def send_requests(server, key):
    headers = {"X-API-Key": key}
    yield server.http.post("/v1/roll-dice", json=ROLL, headers=headers)
    for query in (PLAN_QUERY, STRAWBERRY_QUERY):
        yield server.http.post("/graphql", json={"query": query}, headers=headers)


@pytest.mark.parametrize(("key", "status"), [("", 401), ("vtt", 401), ("secret:two", 200)])
def test_api_key_required_on_every_transport(protected_server, key, status):
    assert [response.status_code for response in send_requests(protected_server, key)] == [
        status
    ] * 3


def test_public_routes_need_no_key(protected_server):
    for path in ("/healthz", "/readyz", "/metrics", "/openapi.json", "/.well-known/jwks.json"):
        assert protected_server.http.get(path).status_code == 200


def test_websocket_requires_api_key(protected_server):
    with open_websocket(protected_server, {"x-api-key": "secret-one"}) as connection:
        results = subscribe(connection, 'subscription { sessionEntries(id: "x") { at } }')
        assert [*map(get_error_reason, results)] == ["UNAUTHENTICATED"]
    with pytest.raises(ConnectionClosed, match="4403"), open_websocket(protected_server):
        pass


def test_rate_limit_is_per_client(protected_server):
    responses = [
        response for _ in range(11) for response in send_requests(protected_server, "secret-three")
    ]
    assert [response.status_code for response in responses] == [200] * 30 + [429] * 3
    assert get_rest_error(responses[-3]) == (429, "RATE_LIMITED")
    assert get_error_reason(responses[-1].json()) == "RATE_LIMITED"
    assert 3_000 < int(responses[-1].headers["retry-after"]) <= 3_600
    assert next(send_requests(protected_server, "secret-one")).status_code == 200


def test_cors(protected_server, server):
    preflight_headers = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    preflight = protected_server.http.options(
        "/graphql", headers={"Origin": VTT, **preflight_headers}
    )
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    assert "access-control-allow-credentials" not in preflight.headers

    def get_allowed_origin(target_server, origin):
        response = target_server.http.post("/v1/roll-dice", json=ROLL, headers={"Origin": origin})
        return response.headers.get("access-control-allow-origin")

    assert [
        get_allowed_origin(protected_server, VTT),
        get_allowed_origin(protected_server, "https://x.example"),
        get_allowed_origin(server, VTT),
    ] == [
        VTT,
        None,
        "*",
    ]
    with open_raw_websocket(protected_server, origin=VTT), open_raw_websocket(server, origin=VTT):
        pass
    with (
        pytest.raises(InvalidStatus, match="403"),
        open_raw_websocket(protected_server, origin="https://x.example"),
    ):
        pass


def test_logs_are_json_lines(protected_server):
    next(send_requests(protected_server, "secret-one"))
    wait_until(lambda: '"key": "vtt"' in protected_server.log)
    assert all(json.loads(line)["time"] for line in protected_server.log.splitlines())


@pytest.mark.slow
def test_metrics_sum_over_workers(tmp_path):
    with Server(tmp_path, workers=2) as server:
        wait_until(lambda: server.log.count("Application startup complete") == 2)

        def send_mixed_requests(number):
            # A new connection each time, so that both workers get some.
            with httpx.Client(base_url=server.url, trust_env=False, verify=False) as http:
                http.post("/v1/roll-dice", json=ROLL)
                http.post(f"/v1/junk-{number}")
                http.post(
                    "/graphql",
                    json={"query": f"query junk{number} {{ junk: newCaster {{ die }} }}"},
                )

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(send_mixed_requests, range(60)))

        def get_request_counts():
            families = text_string_to_metric_families(server.http.get("/metrics").text)
            return {
                tuple(sample.labels[name] for name in ("door", "operation", "status")): sample.value
                for family in families
                for sample in family.samples
                if sample.name == "rollproof_requests_total"
            }

        wait_until(lambda: sum(get_request_counts().values()) == 180)
        assert get_request_counts() == {
            ("rest", "rollDice", "200"): 60,
            ("rest", "none", "404"): 60,
            ("graphql", "newCaster", "200"): 60,
        }


FAILING_SERVER_SCRIPT = """
import sys
from rollproof import Caster
from rollproof_service.cli import main
Caster.as_output = lambda self: {}["in" + "nards " + "ab" * 32]
main()
"""


@pytest.mark.slow
def test_unexpected_error_is_logged_and_masked(tmp_path):
    with Server(tmp_path, command=[sys.executable, "-c", FAILING_SERVER_SCRIPT]) as server:
        response = server.post_rest("new-caster")
        assert get_rest_error(response) == (500, "INTERNAL_ERROR")
        results = [server.post_graphql(query) for query in (PLAN_QUERY, STRAWBERRY_QUERY)]
    assert [*map(get_error_reason, results)] == ["INTERNAL_ERROR"] * 2
    assert "innards" not in response.text + json.dumps(results)
    errors = [line for line in map(json.loads, server.log.splitlines()) if line["level"] == "ERROR"]
    assert ["KeyError: 'innards [hidden]'" in error["traceback"] for error in errors] == [True] * 3
    assert errors[0]["reference"] in response.text


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_sigterm_shuts_down_gracefully(tmp_path, workers):
    body = json.dumps(ROLL).encode()
    head = "POST /v1/roll-dice HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n"
    head += f"Content-Length: {len(body)}"
    with Server(tmp_path, workers=workers) as server:
        driver = SessionDriver(server)
        with (
            subscribe_sse(server, driver.viewer, id=driver.id) as events,
            subscribe_websocket(server, driver.viewer, id=driver.id) as messages,
            socket.create_connection(("127.0.0.1", server.port), timeout=60) as unfinished,
        ):
            read_entries(events, 1), read_entries(messages, 1)
            unfinished.sendall(head.encode() + b"\r\n\r\n")
            assert unfinished.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            assert list(events) == []
            with pytest.raises(ConnectionClosed, match="1012"):
                next(messages)
            unfinished.sendall(body)
            assert unfinished.recv(100).startswith(b"HTTP/1.1 200")
        server.process.wait(60)
    assert '"ERROR"' not in server.log
