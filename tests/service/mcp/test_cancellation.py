"""A tool call whose response the client never receives is executed once."""

import json
import threading
from contextlib import suppress

import httpx
import pytest

from tests.helpers.external_tools import wait_until
from tests.helpers.http_proxy import ProxyHandler, run_http_proxy
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice
from tests.helpers.subscriptions import subscribe_sse
from tests.service.mcp.driver import McpHttpServer, build_session_url, connect_http, connect_stdio

pytestmark = pytest.mark.slow
THROWER_SUBSCRIPTION = (
    "subscription ($id: ID!, $key: String) { sessionEntries(id: $id, publicKey: $key) { at } }"
)


class Gate:
    """Holds the server's responses on one path until `release` is called."""

    def __init__(self):
        self.path, self.reached, self.released = None, threading.Event(), threading.Event()

    def hold(self, path):
        self.reached.clear()
        self.released.clear()
        self.path = path

    def release(self):
        self.path = None
        self.released.set()


class GatedRelay(ProxyHandler):
    def relay(self):
        gate = self.server.gate
        with self.forward_request() as response:
            body = response.read()
            if self.path == gate.path:
                gate.reached.set()
                gate.released.wait(60)
            self.send_proxy_response(response.status, response.getheaders(), body)


@pytest.fixture(scope="module")
def gate(server):
    gate = Gate()
    with run_http_proxy(server, GatedRelay, None, gate=gate) as gate.url:
        yield gate


@pytest.fixture(scope="module")
def http_server(gate, tmp_path_factory):
    with McpHttpServer(tmp_path_factory.mktemp("http"), gate.url) as http_server:
        yield http_server
    assert "Traceback" not in http_server.log


@pytest.fixture(scope="module", params=["stdio auto", "stdio legacy", "http auto", "http legacy"])
def model(request, server, gate, http_server, tmp_path_factory):
    transport, mode = request.param.split()
    session = SessionDriver(server)
    if transport == "stdio":
        link = build_session_url(session, session.owner, gate.url)
        connection = connect_stdio(tmp_path_factory.mktemp("stdio"), link, mode=mode)
    else:
        connection = connect_http(f"{http_server.url}/mcp/{session.id}", session.owner, mode=mode)
    with connection as model:
        model.session = session
        model("roll_dice", notation="d4")  # Registers the signing key.
        yield model


def cancel_in_flight(gate, path, model, tool, **arguments):
    """Cancel a call while the server's response on `path` is in flight."""
    gate.hold(path)
    future = model.start_call(tool, **arguments)
    assert gate.reached.wait(60)
    future.cancel()
    model.request("list_resources")  # A round trip, so that the cancellation has arrived.
    gate.release()


def test_retry_returns_first_result(model, gate):
    entry_count = len(model.session.export_log())
    cancel_in_flight(gate, "/v1/roll-dice", model, "roll_dice", notation="d20")
    model("see_table")
    result = model("roll_dice", notation="d20")
    assert (result["entry"], len(model.session.export_log())) == (entry_count, entry_count + 1)
    assert "cancelled" in result["note"]
    assert model("roll_dice", notation="d20")["entry"] == entry_count + 1


def test_cancelled_retry_keeps_result(model, gate):
    entry_count, note = len(model.session.export_log()), {"text": "Once"}
    cancel_in_flight(gate, "/v1/add-note", model, "run_turns", addNote=note)
    gate.hold("/v1/session-entries")
    future = model.start_call("run_turns", addNote=note)
    assert gate.reached.wait(60)
    future.cancel()
    gate.release()
    assert model("run_turns", addNote=note)["entry"] == entry_count
    assert len(model.session.export_log()) == entry_count + 1


def test_different_call_reports_result(model, gate):
    entry_count = len(model.session.export_log())
    cancel_in_flight(gate, "/v1/roll-dice", model, "roll_dice", notation="d20")
    assert f'"entry":{entry_count},' in model.expect_error("roll_dice", notation="1d20")
    assert len(model.session.export_log()) == entry_count + 1
    assert model("roll_dice", notation="1d20")["entry"] == entry_count + 1


def test_retry_during_throw_calls_once(model, server):
    session = model.session
    player = SigningDevice.create_player(session)
    with subscribe_sse(server, player.token, THROWER_SUBSCRIPTION, id=session.id, key=player.key):
        future = model.start_call("roll_dice", notation="d20")
        (call,) = wait_until(lambda: session.get_state()["calls"])
        future.cancel()
        model.request("list_resources")
        thrown = player.throw(call)
        assert model("roll_dice", notation="d20")["summary"] == thrown["summary"]
    assert session.get_state()["sequence"] == call["sequence"] + 1
    session.perform("revoke-player", {"name": "Ada"})


def post_message(http_server, session, message, **options):
    headers = build_auth_header(session.owner) | {"accept": "application/json, text/event-stream"}
    return httpx.post(
        f"{http_server.url}/mcp/{session.id}",
        json={"jsonrpc": "2.0", **message},
        headers=headers,
        trust_env=False,
        **options,
    )


def build_roll_request(request_id):
    parameters = {"name": "roll_dice", "arguments": {"notation": "d20"}}
    return {"id": request_id, "method": "tools/call", "params": parameters}


def parse_result(response):
    return json.loads(response.json()["result"]["content"][0]["text"])


def test_late_cancellation_keeps_result(server, http_server):
    session = SessionDriver(server)
    first = parse_result(post_message(http_server, session, build_roll_request(1)))
    cancellation = {"method": "notifications/cancelled", "params": {"requestId": 1}}
    assert post_message(http_server, session, cancellation).status_code == 202
    second = parse_result(post_message(http_server, session, build_roll_request(2)))
    assert (second["entry"], len(session.export_log())) == (first["entry"], first["entry"] + 1)


def test_disconnect_keeps_result(server, http_server, gate):
    session = SessionDriver(server)
    first = parse_result(post_message(http_server, session, build_roll_request(1)))
    gate.hold("/v1/roll-dice")
    with suppress(httpx.ReadTimeout):
        post_message(
            http_server, session, build_roll_request(2), timeout=httpx.Timeout(60, read=0.5)
        )
    assert gate.reached.wait(60)
    gate.release()
    second = parse_result(post_message(http_server, session, build_roll_request(3)))
    assert (second["entry"], len(session.export_log())) == (first["entry"] + 1, first["entry"] + 2)
