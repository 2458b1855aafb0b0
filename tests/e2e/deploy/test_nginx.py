"""deploy/nginx.conf, in a real nginx."""

import ssl
from copy import copy

import httpx
import pytest

from tests.helpers.external_tools import ROOT, create_certificate, reserve_port, wait_until
from tests.helpers.nginx import run_nginx
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import (
    ENTRIES_SUBSCRIPTION,
    open_websocket,
    read_entries,
    subscribe,
    subscribe_sse,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    """The server as a client sees it through the proxy."""
    directory, port = tmp_path_factory.mktemp("nginx"), reserve_port()
    certificate, key = create_certificate(directory, "IP:127.0.0.1")
    site = (ROOT / "deploy/nginx.conf").read_text("utf-8")
    for example, actual in {
        ":8000": f":{server.port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/dice.example/chain.pem": certificate,
        "/etc/ssl/dice.example/key.pem": key,
    }.items():
        assert example in site
        site = site.replace(example, str(actual))

    proxy = copy(server)
    proxy.tls = ssl.create_default_context(cafile=certificate)
    proxy.socket_url = f"wss://127.0.0.1:{port}/graphql"
    url = f"https://127.0.0.1:{port}"
    proxy.http = httpx.Client(base_url=url, verify=proxy.tls, timeout=30, trust_env=False)

    with run_nginx(directory, site) as proxy.process, proxy.http:
        wait_until(proxy.is_alive)
        yield proxy


def test_sse_and_websocket_are_unbuffered(proxied):
    session = SessionDriver(proxied)
    with (
        subscribe_sse(proxied, session.viewer, id=session.id) as events,
        open_websocket(proxied, build_auth_header(session.viewer), ssl=proxied.tls) as connection,
    ):
        messages = subscribe(connection, ENTRIES_SUBSCRIPTION, id=session.id)
        summary = session.roll()["summary"]
        assert [read_entries(stream, 2)[1]["summary"] for stream in (events, messages)] == [
            summary
        ] * 2


def test_metrics_are_hidden(proxied, server):
    assert [endpoint.http.get("/metrics").status_code for endpoint in (server, proxied)] == [
        200,
        404,
    ]
