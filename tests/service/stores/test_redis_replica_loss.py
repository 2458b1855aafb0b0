"""A primary that has lost its replica acknowledges no write that revokes access."""

import pytest

from tests.helpers.external_tools import wait_until
from tests.helpers.redis_servers import RedisServer, run_primary_and_replica
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice
from tests.helpers.stores import StoreFixture

UNAVAILABLE = 503, "STORE_UNAVAILABLE"
ROLL = "roll-dice", {"notation": "d20"}
REVOCATION = "revoke-player", {"name": "Player one"}


@pytest.fixture(
    scope="module", params=["redis-server", pytest.param("valkey-server", marks=pytest.mark.slow)]
)
def deployment(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replicated")
    with run_primary_and_replica(directory, server=[request.param]) as (primary, replica, _):
        # A managed Redis needs this setting, which must not affect replication.
        settings = {"redis_url": primary.url, "redis_accept_loss": True}
        with StoreFixture(directory, settings).create_server() as server:
            yield primary, replica, server


def detach_replica(primary, replica):
    replica.client.replicaof("NO", "ONE")
    wait_until(lambda: not primary.client.info()["connected_slaves"])


def test_revocations_wait_for_replica(deployment):
    primary, replica, server = deployment
    old_key, new_key = (SigningDevice(None, None, registers=False).key for _ in range(2))
    revocations = [
        REVOCATION,
        ("invite-player", {"name": "Player one", "characters": [], "operations": ["rollDice"]}),
        ("register-key", {"publicKey": new_key, "replaces": old_key}),
        ("rotate-token", {"role": "VIEWER"}),
        ("close-session", {}),
        ("delete-session", None),
    ]
    drivers = [SessionDriver(server) for _ in revocations]
    for driver in drivers:
        driver.invite()
        driver.perform("register-key", {"publicKey": old_key})

    def send_revocations():
        for driver, (route, input) in zip(drivers, revocations, strict=True):
            yield driver.send(route, input, **{} if input is None else {"requestId": "a"})

    detach_replica(primary, replica)
    for _ in ("request", "retry"):
        assert [*map(get_rest_error, send_revocations())] == [UNAVAILABLE] * len(revocations)
    drivers[0].invite("Player two")
    drivers[0].perform("register-key", {"publicKey": new_key})
    drivers[0].roll()

    replica.replicate(primary)
    assert [response.status_code for response in send_revocations()] == [200] * len(revocations)
    assert replica.client.exists(f"rollproof:{{{drivers[-1].id}}}:log") == 0


def test_acknowledged_revocation_survives_failover(tmp_path):
    with (
        run_primary_and_replica(tmp_path) as (primary, replica, proxy),
        StoreFixture(
            tmp_path, {"redis_url": f"redis://127.0.0.1:{proxy.port}"}
        ).create_server() as server,
    ):
        driver = SessionDriver(server)
        player = driver.invite(operations=["rollDice"])
        detach_replica(primary, replica)
        response = driver.send(*REVOCATION, requestId="a")
        assert get_rest_error(response) == UNAVAILABLE
        assert "replica" in response.text
        assert "stored on the primary but is not yet safe" in response.text
        assert "Retry with the same requestId" in response.text
        assert get_rest_error(driver.send(*ROLL, token=player))[1] == "SESSION_NOT_FOUND"

        proxy.target = replica.port
        primary.replicate(replica)
        wait_until(lambda: driver.send(*REVOCATION, requestId="a").is_success)
        replica.kill()
        primary.client.replicaof("NO", "ONE")
        proxy.target = primary.port
        wait_until(lambda: driver.send(*ROLL).is_success)
        assert get_rest_error(driver.send(*ROLL, token=player))[1] == "SESSION_NOT_FOUND"


def test_restarted_primary_expects_replica(tmp_path):
    with (
        run_primary_and_replica(tmp_path) as (primary, replica, _),
        StoreFixture(tmp_path, {"redis_url": primary.url}).create_server() as server,
    ):
        driver = SessionDriver(server)
        driver.invite()
        detach_replica(primary, replica)
        primary.kill()
        primary.start()
        wait_until(lambda: driver.send(*ROLL).is_success)
        assert get_rest_error(driver.send(*REVOCATION)) == UNAVAILABLE


@pytest.mark.slow
def test_operator_can_retire_replica(tmp_path):
    with (
        run_primary_and_replica(tmp_path) as (primary, replica, _),
        StoreFixture(tmp_path, {"redis_url": primary.url}).create_server() as server,
    ):
        driver = SessionDriver(server)
        driver.invite()
        detach_replica(primary, replica)
        assert get_rest_error(driver.send(*REVOCATION, requestId="a")) == UNAVAILABLE
        primary.client.config_set("repl-backlog-ttl", 1)
        wait_until(lambda: driver.send(*REVOCATION, requestId="a").is_success)


def test_standalone_redis_needs_no_replica(tmp_path):
    with (
        RedisServer(tmp_path) as node,
        StoreFixture(tmp_path, {"redis_url": node.url}).create_server() as server,
    ):
        driver = SessionDriver(server)
        driver.invite()
        driver.perform(*REVOCATION)
        driver.perform("delete-session")
