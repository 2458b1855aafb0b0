"""The verifier page with a faulty proxy, a rate limit or API keys."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.http_proxy import ProxyHandler, run_http_proxy
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver
from tests.web.page_driver import press_button
from tests.web.verifiers import UNPROVED_ROLLS_HEADLINE, build_verifier_link, submit_verification

FAILED_REQUEST_PATTERN = "Failed to load resource"
JWKS_PATH = "/.well-known/jwks.json"


class CaptivePortalHandler(ProxyHandler):
    """Returns its own HTML response for the paths in `captured`, and forwards other requests."""

    def relay(self):
        if portal_response := self.server.captured.get(self.path):
            return self.send_proxy_response(
                portal_response[0], [("Content-Type", "text/html")], portal_response[1]
            )
        with self.forward_request() as reply:
            return self.send_proxy_response(reply.status, reply.getheaders(), reply.read())


@pytest.fixture(scope="module")
def session(server):
    session = SessionDriver(server)
    for _ in range(100):
        session.roll()
    return session


def test_failed_requests_are_retried(open_page, server, session):
    script = {
        f"/v1/sessions/{session.id}/log": ["cut reply", "bad gateway"],
        JWKS_PATH: ["lost request", "cut reply"],
        "/graphql": [None, "stalled reply", "bad gateway", None, "lost reply"],
    }
    with run_faulty_proxy(server, script=script, stall=1) as url:
        page = open_page(url + build_verifier_link(session), ignore_errors=FAILED_REQUEST_PATTERN)
        expect(page.locator("#verdict h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)
    assert not any(script.values())


@pytest.mark.parametrize(
    "portal_response", [(200, b"<p>Sign in"), (403, b"<p>Blocked"), (200, b"{}")]
)
def test_captive_portal_allows_retry(open_page, server, session, portal_response):
    log_path = f"/v1/sessions/{session.id}/log"
    captured = dict.fromkeys([log_path, JWKS_PATH, "/graphql"], portal_response)
    with run_http_proxy(server, CaptivePortalHandler, Counter(), captured=captured) as url:
        page = open_page(url + build_verifier_link(session), ignore_errors=FAILED_REQUEST_PATTERN)
        for path, headline in (
            (log_path, "Nothing was checked"),
            (JWKS_PATH, "Nothing was checked"),
            ("/graphql", "This log is only partly checked"),
        ):
            expect(page.locator("#verdict h2")).to_have_text(headline)
            expect(page.locator("#verdict header")).to_contain_text("The server did not answer.")
            del captured[path]
            press_button(page, "Check")
        expect(page.locator("#verdict h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)


def test_short_rate_limit_is_awaited(open_page, tmp_path, session):
    with Server(tmp_path, rate_limit="1 per 3 seconds") as limited_server:
        page = open_page(f"{limited_server.url}/verify", ignore_errors="429")
        verdict = submit_verification(page, "\n".join(session.export_log()))
        expect(verdict).to_contain_text("Waiting for the server's rate limit")
        expect(verdict.locator("h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)


def test_long_rate_limit_reports_progress(open_page, tmp_path, session):
    with Server(tmp_path, rate_limit="1/hour") as limited_server:
        verdict = submit_verification(
            open_page(f"{limited_server.url}/verify", ignore_errors="429"),
            "\n".join(session.export_log()),
        )
        expect(verdict.locator("h2")).to_have_text("This log is only partly checked")
        expect(verdict).to_contain_text("from entry 40 on. The server's rate limit is used up.")


def test_prompts_for_api_key(open_page, tmp_path):
    key = "k" * 40
    with Server(tmp_path, api_keys=f"club:{key}") as protected_server:
        protected_server.http.headers["X-API-Key"] = key
        session = SessionDriver(protected_server)
        session.roll()
        page = open_page(protected_server.url + build_verifier_link(session), ignore_errors="401")
        press_button(page, "Cancel")
        expect(page.locator("header.neutral")).to_contain_text("needs an API key")
        press_button(page, "Check")
        for entered_key in ("wrong", key):
            page.get_by_label("API key", exact=True).fill(entered_key)
            press_button(page, "Use this key")
        expect(page.locator("#verdict h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)
        press_button(page, "Try a fresh roll")
        expect(page.locator("#verdict h2")).to_have_text("This receipt checks out")
