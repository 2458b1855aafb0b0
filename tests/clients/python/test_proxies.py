"""A proxy between the client and the server rejects, redirects or throttles requests."""

import pytest

from rollproof import RollInput
from rollproof_client import Blocked, Client, Unanswered
from tests.clients.python.clients import CAST, create_plain_http_client, create_sync_client
from tests.helpers.blocking_proxies import (
    BLOCK_PAGES,
    REJECTION_MODES,
    ROLL_PATH,
    run_blocking_proxy,
    run_redirecting_proxy,
    run_rejecting_proxy,
    run_throttling_proxy,
)
from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.session_driver import SessionDriver


@pytest.mark.parametrize("method", REJECTION_MODES)
def test_rejected_roll_is_not_committed(server, connect, method):
    driver = SessionDriver(server)
    with run_rejecting_proxy(driver, method, times=2) as url, connect(url) as client:
        session = client.join(driver.id, driver.owner)
        retried, fair = (session.play(RollInput, notation="d20") for _ in range(2))
    assert (retried.sequence, retried.committed, retried.turned_away) == (5, False, 2)
    assert "could not pick" not in " ".join(retried.proved)
    (caveat,) = (line for line in retried.not_proved if "could not pick" in line)
    assert "turned this roll away 2 times" in caveat
    assert (fair.committed, fair.turned_away) == (True, 0)


def test_rejection_count_survives_restart(server):
    driver, store = SessionDriver(server), {}
    with (
        run_rejecting_proxy(driver, "filler", times=1) as inner,
        run_faulty_proxy(inner, script={ROLL_PATH: [None, "lost reply"]}) as url,
        create_sync_client(url, store=store) as first_client,
    ):
        session = first_client.join(driver.id, driver.owner)
        first_client._api.transport.sleep = exit_application
        with pytest.raises(SystemExit):
            session.play(RollInput, notation="d20")
    with create_sync_client(server.url, store=store) as second_client:
        (settled,) = second_client.join(driver.id, driver.owner).settled
    assert (settled.sequence, settled.committed, settled.turned_away) == (4, False, 1)


def exit_application(seconds):
    raise SystemExit


def test_stale_session_keeps_commitment(server, client):
    driver = SessionDriver(server)
    session = client.join(driver.id, driver.owner)
    driver.roll()
    assert session.play(RollInput, notation="d20").committed


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("follow_redirects", [False, True])
def test_redirect_raises_blocked(server, status, follow_redirects):
    with (
        run_redirecting_proxy(server, status) as url,
        Client(url, http=create_plain_http_client(follow_redirects=follow_redirects)) as client,
        pytest.raises(Blocked, match=f"redirects to {server.url}/v1/commitment") as raised,
    ):
        client.play(CAST)
    assert url.intervention_counts == {"POST": 1}
    assert isinstance(raised.value, Unanswered)


@pytest.mark.parametrize("prefix", ["/graphql", "/v1/session"])
def test_redirected_subscription_raises_blocked(server, connect, prefix):
    driver = SessionDriver(server)
    with run_redirecting_proxy(server, 308, prefix) as url, connect(server.url) as client:
        session = client.join(driver.id, driver.viewer)
        session._core.api.transport.url = url
        with pytest.raises(Blocked, match=f"redirects to {server.url}{prefix}"):
            next(session.follow())
    assert url.intervention_counts == {"POST": 1}


@pytest.mark.parametrize("page", BLOCK_PAGES)
def test_proxy_page_ends_subscription(server, connect, page):
    driver = SessionDriver(server)
    with (
        run_blocking_proxy(server, page, "/graphql") as url,
        connect(url) as client,
        pytest.raises(Blocked, match=f"/graphql returned HTTP {BLOCK_PAGES[page][0]}"),
    ):
        next(client.join(driver.id, driver.viewer).follow())
    assert url.intervention_counts == {"POST": 1}


def test_failed_reconnection_is_logged(server, caplog, monkeypatch):
    monkeypatch.setattr("rollproof_client.transport.BACKOFF_BASE_SECONDS", 0.001)
    driver = SessionDriver(server)
    script = {"/graphql": ["bad gateway"] * 3}
    with run_faulty_proxy(server, script=script) as url, create_sync_client(url) as client:
        assert next(client.join(driver.id, driver.viewer).follow(after=-1)).sequence == 0
    assert ["HTTP 502" in message for message in caplog.messages] == [True, True]


@pytest.mark.slow
def test_throttled_log_download_completes(server, connect):
    driver = SessionDriver(server)
    with run_throttling_proxy(server, pieces=40, gap=0.1) as url, connect(url, timeout=2) as client:
        assert client.join(driver.id, driver.viewer).verify().valid
