"""Signatures, proxies and responses, on real connections."""

import asyncio
import base64
import os

import pytest
from standardwebhooks import Webhook

from rollproof_service import limits
from rollproof_service.webhooks.sender import WebhookSender
from tests.helpers.external_tools import reserve_port
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver
from tests.helpers.webhook_receiver import SECRET, Receiver


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in [*os.environ]:
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def send_event(url):
    async def send():
        async with WebhookSender(url, SECRET) as sender:
            return await sender.send_event("id", b"{}")

    return asyncio.run(send())


def test_each_secret_verifies(receiver, tmp_path):
    new_secret = "whsec_" + "bmV3" * 8
    settings = receiver.settings | {"webhook_secret": f"{new_secret}, {SECRET}\n"}
    with Server(tmp_path, **settings) as server:
        (event,) = receiver.wait_for_events(SessionDriver(server), 0)
    assert len(event["headers"]["webhook-signature"].split(" ")) == 2
    for secret in (new_secret, SECRET):
        assert Webhook(secret).verify(event["body"], event["headers"])["type"] == "session.entry"


def test_open_body_is_success(receiver, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_SECONDS", 5)
    receiver.response_headers = {"content-length": "10", "connection": "keep-alive"}
    assert send_event(receiver.settings["webhook_url"]) is None


def test_truncated_body_is_success(receiver):
    receiver.response_headers = {"content-length": "10"}
    assert send_event(receiver.settings["webhook_url"]) is None


def test_refused_connection_keeps_order():
    failure = send_event(f"http://127.0.0.1:{reserve_port()}")
    assert not failure.should_unblock_queue(1_000)


@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http://"), ("http_proxy", "")])
def test_http_proxy(receiver, monkeypatch, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}user:password@127.0.0.1:{receiver.port}")
    url = Receiver().settings["webhook_url"]
    assert send_event(url) is None
    (event,) = receiver.accepted
    assert event["path"] == url
    credentials = base64.b64encode(b"user:password").decode()
    assert event["headers"]["proxy-authorization"] == f"Basic {credentials}"


def test_https_proxy(receiver, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{receiver.port}")
    address = f"127.0.0.1:{reserve_port()}"
    failure = send_event(f"https://{address}/hook")
    assert receiver.tunnel_targets == [address]
    assert (failure.cause, failure.reached_receiver) == ("ClientHttpProxyError", False)


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "localhost, 127.0.0.1:{port}", "*"])
def test_no_proxy(receiver, monkeypatch, no_proxy):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{reserve_port()}")
    monkeypatch.setenv("NO_PROXY", no_proxy.format(port=receiver.port))
    assert send_event(receiver.settings["webhook_url"]) is None
    assert receiver.accepted[0]["path"] == "/hook"
