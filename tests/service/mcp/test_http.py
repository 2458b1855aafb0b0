"""`rollproof mcp --http`, in front of a server that requires API keys."""

import subprocess
from contextlib import contextmanager

import httpx
import pytest

from tests.helpers.external_tools import NODE_MODULES, find_node
from tests.helpers.http_proxy import ProxyHandler, run_http_proxy
from tests.helpers.servers import Server, build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.service.mcp.driver import McpHttpServer, connect_http

pytestmark = pytest.mark.slow
API_KEY_HEADER = {"X-API-Key": "k" * 32}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
SCENARIOS = "server-initialize", "ping", "tools-list", "resources-list", "dns-rebinding-protection"
"""The others need the tools and resources of the suite's own server, or optional features."""


@contextmanager
def run_servers(directory, **settings):
    with (
        Server(directory, **settings) as server,
        McpHttpServer(directory, server.url) as mcp_server,
    ):
        yield server, mcp_server
    assert "Traceback" not in mcp_server.log


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with run_servers(tmp_path_factory.mktemp("door"), api_keys=f"club:{'k' * 32}") as servers:
        servers[0].http.headers.update(API_KEY_HEADER)
        yield servers


def send_ping(mcp_server, session, **headers):
    headers |= {"accept": "application/json, text/event-stream"}
    return mcp_server.http.post(f"/mcp/{session.id}", json=PING, headers=headers)


def test_tools_follow_token_role(servers):
    server, mcp_server = servers
    session = SessionDriver(server)
    url, token = f"{mcp_server.url}/mcp/{session.id}", session.invite()
    with (
        connect_http(url, session.owner, **API_KEY_HEADER) as owner,
        connect_http(url, token, **API_KEY_HEADER) as player,
    ):
        assert "You have no tool" in player.expect_error("roll_dice", notation="d6")
        call = owner("roll_dice", notation="d6", askPlayer="Player one")["entry"]
        assert player("throw_dice", call=call)["thrownBy"] == "Player one"
        assert player("resolve_cast", character="mira", cost=1)["entry"]
    session.verify_log()


def test_invalid_credentials_get_401(servers):
    server, mcp_server = servers
    session, other = SessionDriver(server), SessionDriver(server)
    player = build_auth_header(session.invite())
    assert send_ping(mcp_server, session, **player, **API_KEY_HEADER).status_code == 200
    assert (
        send_ping(
            mcp_server, session, **player, **API_KEY_HEADER, origin="https://far.example"
        ).status_code
        == 403
    )
    for headers in (
        API_KEY_HEADER,
        player,
        player | {"X-API-Key": "wrong"},
        build_auth_header(other.owner) | API_KEY_HEADER,
    ):
        response = send_ping(mcp_server, session, **headers)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    session.perform("revoke-player", {"name": "Player one"})
    assert send_ping(mcp_server, session, **player, **API_KEY_HEADER).status_code == 401


@pytest.mark.parametrize("method", ["POST", "GET", "OPTIONS"])
@pytest.mark.parametrize("origin", ["https://far.example", "http://localhost.far.example", "null"])
def test_foreign_origin_gets_403(servers, method, origin):
    headers = {"origin": origin, "access-control-request-method": "POST"}
    response = servers[1].http.request(method, "/mcp/any", headers=headers)
    assert response.status_code == 403
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("origin", ["http://localhost:6274", "http://localhost", "http://[::1]:80"])
def test_local_origin_passes_cors(servers, origin):
    server, mcp_server = servers
    session = SessionDriver(server)
    header_names = "authorization,content-type,mcp-method,mcp-protocol-version,x-api-key"
    preflight = mcp_server.http.options(
        f"/mcp/{session.id}",
        headers={
            "origin": origin,
            "access-control-request-method": "POST",
            "access-control-request-headers": header_names,
        },
    )
    assert preflight.headers["access-control-allow-headers"] == header_names
    accepted = send_ping(
        mcp_server, session, origin=origin, **build_auth_header(session.owner), **API_KEY_HEADER
    )
    rejected = send_ping(mcp_server, session, origin=origin)
    responses = preflight, accepted, rejected
    assert [response.status_code for response in responses] == [200, 200, 401]
    assert all("access-control-allow-origin" in response.headers for response in responses)


def test_anonymous_quota_applies_to_clients(tmp_path):
    with run_servers(tmp_path, max_log_bytes_without_key=1) as (server, mcp_server):
        session = SessionDriver(server)
        url, remote_headers = (
            f"{mcp_server.url}/mcp/{session.id}",
            {"X-Forwarded-For": "203.0.113.7"},
        )
        with (
            connect_http(url, session.owner, **remote_headers) as remote,
            connect_http(url, session.owner) as local,
        ):
            assert "Without an API key" in remote.expect_error("roll_dice", notation="d6")
            assert local("roll_dice", notation="d6")["entry"]


def test_embedded_server_without_url(tmp_path):
    with McpHttpServer(tmp_path) as mcp_server:
        session = SessionDriver(mcp_server)
        with connect_http(f"{mcp_server.url}/mcp/{session.id}", session.owner) as owner:
            assert owner("get_links")["watch"].startswith(f"{mcp_server.url}/#table={session.id}")
    assert "Traceback" not in mcp_server.log


def test_embedded_server_gets_client_address(tmp_path):
    settings = {"forwarded_allow_ips": "127.0.0.2", "max_log_bytes_without_key": 1}
    with McpHttpServer(tmp_path, **settings) as mcp_server:
        session = SessionDriver(mcp_server)
        headers = build_auth_header(session.owner) | {
            "accept": "application/json, text/event-stream",
            "x-forwarded-for": "203.0.113.7",
        }
        parameters = {"name": "roll_dice", "arguments": {"notation": "d6"}}
        request = PING | {"method": "tools/call", "params": parameters}
        url = f"{mcp_server.url}/mcp/{session.id}"
        with httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2")) as proxy:
            assert "Without an API key" in proxy.post(url, json=request, headers=headers).text
        assert "Rolled 1d6" in mcp_server.http.post(url, json=request, headers=headers).text
        # A wrong secret does not make the server trust the header.
        body = {"input": {"notation": "d6"}, "session": {"id": session.id}}
        headers["x-rollproof-mcp-proxy"] = "wrong"
        assert mcp_server.http.post("/v1/roll-dice", json=body, headers=headers).status_code == 200


class CredentialsRelay(ProxyHandler):
    """Adds the credentials, since the conformance suite has no option for a header."""

    def relay(self):
        for name, value in self.server.credentials.items():
            self.headers[name] = value
        with self.forward_request() as response:
            self.send_proxy_response(response.status, response.getheaders(), response.read())


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_protocol_conformance(servers, scenario, tmp_path):
    server, mcp_server = servers
    session = SessionDriver(server)
    with run_http_proxy(
        mcp_server,
        CredentialsRelay,
        None,
        credentials=build_auth_header(session.owner) | API_KEY_HEADER,
    ) as url:
        suite = [
            find_node(),
            NODE_MODULES / "@modelcontextprotocol/conformance/dist/index.js",
            "server",
        ]
        options = ["--url", f"{url}/mcp/{session.id}", "--scenario", scenario]
        run = subprocess.run([*suite, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "SUCCESS" in run.stdout
