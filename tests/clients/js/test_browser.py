"""The served JavaScript client, in Chromium."""

import pytest

from tests.clients.js.node_runner import PACKAGE
from tests.helpers.blocking_proxies import run_redirecting_proxy
from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.session_driver import SessionDriver
from tests.web.conftest import browser  # noqa: F401
from tests.web.page_driver import LAN_HOST

pytestmark = pytest.mark.slow

EXPECTED_RESULT = {
    "status": "closed",
    "operations": ["registerKey", "rollDice", "sealed", "closeSession"],
}


@pytest.fixture
def page(browser):  # noqa: F811
    with browser.new_context() as context:
        context.route(
            "**/page.js", lambda route: route.fulfill(path=PACKAGE / "test/browser-page.js")
        )
        yield context.new_page()


def call_in_page(page, name, argument):
    return page.evaluate(f"async (value) => (await import('/page.js')).{name}(value)", argument)


def test_page_verifies_and_subscribes(page, server):
    page.goto(f"{server.url}/verify")
    assert "could not pick the dice" in " ".join(
        call_in_page(page, "resolveCast", server.url)["proved"]
    )
    assert call_in_page(page, "playSession", server.url) == EXPECTED_RESULT | {"hasProof": True}


def test_cross_origin_page_survives_network_faults(page, server):
    faults = {
        "/v1/roll-dice": ["cut reply", "stalled reply"],
        "/graphql": [None, None, "cut event"],
    }
    with run_faulty_proxy(
        server, script={path: [None, *path_faults] for path, path_faults in faults.items()}
    ) as url:
        page.goto(f"{server.url}/healthz")
        assert call_in_page(page, "playSession", url) == EXPECTED_RESULT | {"hasProof": True}
    assert url.intervention_counts.keys() >= {"cut reply", "stalled reply"}


def test_plain_http_page_verifies(page, server):
    url = server.url.replace("127.0.0.1", LAN_HOST)
    page.goto(f"{url}/verify")
    assert page.evaluate("crypto.subtle") is None
    assert "could not pick the dice" in " ".join(call_in_page(page, "resolveCast", url)["proved"])
    assert call_in_page(page, "playSession", url) == EXPECTED_RESULT | {"hasProof": True}
    keys = page.evaluate("JSON.stringify(localStorage)")
    call_in_page(page, "playSession", url)
    assert page.evaluate("JSON.stringify(localStorage)") == keys != "{}"


@pytest.mark.parametrize("status", [301, 308])
def test_page_never_follows_redirect(page, server, status):
    with run_redirecting_proxy(server, status, "/v1/") as url:
        page.goto(f"{url}/healthz")  # The app's pages may not connect to another origin.
        posts = []
        page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
        assert f"redirects to {server.url}/v1/commitment." in call_in_page(page, "resolveCast", url)
    assert posts == [f"{url}/v1/commitment"]


def test_reload_resends_pending_action(page, server):
    session = SessionDriver(server)
    with run_faulty_proxy(server, script={"/v1/roll-dice": ["bad gateway"]}) as url:
        credentials = {"url": url, "id": session.id, "token": session.owner}
        page.goto(f"{url}/verify")
        assert call_in_page(page, "rollOnce", credentials) == "NoAnswer"
        page.reload()
        assert call_in_page(page, "rollOnce", credentials) == [2]
    assert len(session.export_log()) == 3
    assert page.evaluate("Object.keys(localStorage)") == ["rollproof.pending.signing-key"]
