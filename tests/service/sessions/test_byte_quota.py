"""The total size of the sessions that one address opens without an API key."""

import re
from copy import copy
from itertools import count, cycle

import httpx
import pytest

from rollproof_service.settings import Settings
from tests.helpers.external_tools import ROOT, wait_until
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver

QUOTA = 200_000
ROLL = "roll-dice", {"notation": "20d6"}
ADDRESSES = (f"198.51.100.{number}" for number in count(1))


@pytest.fixture(scope="module")
def workers(store):
    settings = {"max_bytes_per_address": QUOTA, "admin_keys": "app:secret"}
    with store.create_server(**settings) as first, store.create_server(**settings) as second:
        yield first, second


@pytest.fixture
def connect(workers):
    """Return a function that creates a client per worker, with `headers` or a new address."""
    clients = []

    def create_clients(headers=None):
        headers = headers or {"X-Forwarded-For": next(ADDRESSES)}
        for worker in map(copy, workers):
            options = {"headers": headers, "trust_env": False, "verify": False}
            worker.http = httpx.Client(base_url=worker.url, **options)
            clients.append(worker)
        return clients[-len(workers) :]

    yield create_clients
    for client in clients:
        client.http.close()


def fill_quota(drivers, clients):
    for driver, client, _ in zip(cycle(drivers), cycle(clients), range(200)):
        if not (response := driver.send(*ROLL, via=client)).is_success:
            break
    assert get_rest_error(response) == (422, "LIMIT_EXCEEDED")
    assert "ROLLPROOF_MAX_BYTES_PER_ADDRESS" in response.text


def test_quota_spans_sessions_and_workers(connect):
    clients = connect()
    drivers = [SessionDriver(clients[0]) for _ in range(3)]
    fill_quota(drivers, clients)
    assert (
        0.6 * QUOTA < sum(len(token) for driver in drivers for token in driver.export_log()) < QUOTA
    )
    for client in clients:
        assert get_rest_error(client.post_rest("open-session", input={})) == (422, "LIMIT_EXCEEDED")
    SessionDriver(connect()[0]).roll()


def test_opener_is_charged_for_all_writers(connect):
    driver, other_clients = SessionDriver(connect()[0]), connect()
    fill_quota([driver], other_clients)
    assert get_rest_error(driver.send(*ROLL, via=connect()[0])) == (422, "LIMIT_EXCEEDED")
    SessionDriver(other_clients[0]).roll()
    driver.roll(via=connect({"X-API-Key": "secret"})[0])


def test_full_quota_allows_cleanup(connect):
    clients = connect()
    large, small = SessionDriver(clients[0]), SessionDriver(clients[0])
    large.invite()
    receipt = large.roll(requestId="first")["receipt"]
    fill_quota([large], clients)
    assert large.roll(requestId="first")["receipt"] == receipt
    large.perform("revoke-player", {"name": "Player one"})
    large.viewer = large.perform("rotate-token", {"role": "VIEWER"})["token"]
    large.perform("close-session", {})
    large.verify_log()
    assert not small.send(*ROLL).is_success
    large.perform("delete-session", via=clients[1])
    wait_until(lambda: small.send(*ROLL).is_success)


def test_rotations_cannot_escape_quota(connect):
    driver = SessionDriver(connect()[0])
    fill_quota([driver], [driver.server])
    responses = (driver.send("rotate-token", {"role": "VIEWER"}) for _ in range(100))
    assert (
        get_rest_error(next(response for response in responses if not response.is_success))[1]
        == "LIMIT_EXCEEDED"
    )


def test_default_is_quarter_of_compose_redis():
    gibibytes = re.search(r"REDIS_MEMORY:-(\d+)gb", (ROOT / "deploy/compose.yaml").read_text())[1]
    assert Settings().max_bytes_per_address <= int(gibibytes) * 1024**3 / 4
