"""Sessions on a real Redis that crashes, fails over or evicts keys."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from rollproof.dice.sources import compute_commitment
from rollproof.receipts.claims import decode_unverified_claims
from rollproof_service.stores.protocol import AppendResult
from rollproof_service.stores.redis.config_check import RECOMMENDED_REDIS_COMMAND
from tests.helpers.external_tools import ROOT, wait_until
from tests.helpers.redis_servers import RedisServer, run_primary_and_replica
from tests.helpers.servers import COMMAND, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import StoreFixture, build_first_append, build_next_append, run_store

pytestmark = pytest.mark.slow

STORE_KINDS = ["redis", "cluster", pytest.param("valkey", marks=pytest.mark.slow)]
ROLL = "roll-dice", {"notation": "3d20"}
UNAVAILABLE = 503, "STORE_UNAVAILABLE"


def get_operations(driver):
    return [decode_unverified_claims(token)["operation"] for token in driver.export_log()]


def roll_until_success(driver, **options):
    def try_roll():
        response = driver.send(*ROLL, **options)
        assert response.status_code == 200 or get_rest_error(response) == UNAVAILABLE
        return response.status_code == 200 and response.json()

    return wait_until(try_roll)


def get_store_health(server):
    return server.http.get("/readyz").json()["store"]


def assert_lost_seed_is_not_reused(driver, lost_response):
    """Assert that the next roll avoids the seed exposed by `lost_response`, which the log lost."""
    exposed_seed = decode_unverified_claims(lost_response["receipt"]["token"])["dice"]["serverSeed"]
    log_before = driver.export_log()
    commitment = decode_unverified_claims(log_before[-1])["session"]["nextCommitment"]
    assert commitment == compute_commitment(bytes.fromhex(exposed_seed))

    roll_until_success(driver, requestId="chosen")
    driver.roll()
    renewal, roll, _ = map(decode_unverified_claims, driver.export_log()[len(log_before) :])
    assert (renewal["operation"], renewal["outcome"]) == ("renewSeed", {"cause": "STORE"})
    assert roll["requestId"] == "chosen"
    assert roll["dice"]["serverSeed"] != exposed_seed
    driver.verify_log()


@pytest.mark.parametrize("kind", STORE_KINDS)
def test_truncated_aof_renews_seed(kind, tmp_path):
    with run_store(kind, tmp_path) as store, store.create_server() as server:
        driver = SessionDriver(server)
        driver.roll()
        sizes = {file: file.stat().st_size for file in tmp_path.glob("**/*.incr.aof")}
        lost_response = driver.perform(*ROLL)
        for node in store.nodes:
            node.kill()
        for file, size in sizes.items():
            os.truncate(file, size)  # Simulate a power loss before fsync.
        for node in store.nodes:
            node.start()
        wait_until(lambda: get_store_health(server) == "ok")
        assert_lost_seed_is_not_reused(driver, lost_response)


def test_server_restart_adds_no_entry(tmp_path):
    with run_store("redis", tmp_path) as store, store.create_server() as server:
        driver = SessionDriver(server)
        server.kill()
        server.start()
        driver.roll()
        assert get_operations(driver) == ["openSession", "rollDice"]
        assert not store.nodes[0].count_calls("wait")


@contextmanager
def run_replicated_session(directory):
    with run_primary_and_replica(directory) as (primary, replica, proxy):
        with StoreFixture(
            directory, {"redis_url": f"redis://127.0.0.1:{proxy.port}"}
        ).create_server() as server:
            yield primary, replica, proxy, SessionDriver(server)
        assert "Traceback" not in server.log


@pytest.mark.parametrize("fails_back", [False, True], ids=["to the replica", "and back again"])
def test_failover_to_stale_replica(tmp_path, fails_back):
    with run_replicated_session(tmp_path) as (primary, replica, proxy, driver):
        replica.client.replicaof("NO", "ONE")
        wait_until(lambda: not primary.client.info()["connected_slaves"])
        lost_response = driver.perform(*ROLL)
        if fails_back:  # The server keeps its connection to the same Redis process.
            primary.replicate(replica)
            primary.client.replicaof("NO", "ONE")
        else:
            primary.kill()
            proxy.target = replica.port
        wait_until(lambda: get_store_health(driver.server) == "ok")
        assert_lost_seed_is_not_reused(driver, lost_response)


def test_response_waits_for_replica(tmp_path):
    with run_replicated_session(tmp_path) as (primary, replica, proxy, driver):
        replica.freeze()
        assert get_rest_error(driver.send(*ROLL, requestId="a")) == UNAVAILABLE
        assert get_store_health(driver.server) == "unavailable"
        assert driver.get_state()["sequence"] == 1
        # The retry finds the entry on the primary, over a connection that has written nothing.
        with StoreFixture(tmp_path, driver.server.settings).create_server() as other:
            assert get_rest_error(driver.send(*ROLL, requestId="a", via=other)) == UNAVAILABLE
        os.kill(replica.process.pid, signal.SIGCONT)
        receipt_token = roll_until_success(driver, requestId="a")["receipt"]["token"]

        primary.kill()
        replica.client.replicaof("NO", "ONE")
        proxy.target = replica.port
        assert roll_until_success(driver, requestId="a")["receipt"]["token"] == receipt_token
        driver.roll()
        assert get_operations(driver) == ["openSession", "rollDice", "renewSeed", "rollDice"]
        driver.verify_log(holds=[receipt_token])


def get_key(session_id, suffix):
    return f"rollproof:{{{session_id}}}:{suffix}"


@pytest.fixture(scope="module", params=STORE_KINDS)
def deployment(request, tmp_path_factory):
    with (
        run_store(request.param, tmp_path_factory.mktemp("lossy")) as store,
        store.create_server(admin_keys="app:secret") as server,
    ):
        server.http.headers["X-API-Key"] = "secret"
        yield store, server
    assert "Traceback" not in server.log


def evict_keys(store, session_id, suffixes):
    keys = [get_key(session_id, suffix) for suffix in suffixes.split()]
    session_node = next(node for node in store.nodes if node.client.keys(keys[0]))
    assert session_node.client.delete(*keys) == len(keys)
    return session_node


@pytest.mark.parametrize(
    "suffixes",
    [
        *("state", "log", "requests", "state log", "state requests", "log requests"),
        *("state log requests", "state log standing", "state requests standing", "log standing"),
    ],
)
def test_missing_key_damages_session(deployment, suffixes):
    store, server = deployment
    driver = SessionDriver(server)
    driver.perform(*ROLL, requestId="a")
    session_node = evict_keys(store, driver.id, suffixes)
    for response in (
        driver.send(*ROLL, requestId="a"),
        driver.send(*ROLL),
        server.post_rest("session", driver.viewer, id=driver.id),
        server.http.get(
            f"/v1/sessions/{driver.id}/log", headers={"Authorization": f"Bearer {driver.viewer}"}
        ),
        server.post_rest("open-session", input={"ownerToken": driver.owner}),
    ):
        assert get_rest_error(response)[1] == "SESSION_DAMAGED"

    async def is_listed(backend):
        return driver.id in [session_info.id async for session_info in backend.iter_sessions()]

    assert store.run(is_listed)
    if "state" not in suffixes:
        driver.perform("delete-session")
    elif "requests" not in suffixes:  # The tokens are lost, but the owner's name is not.
        server.post_ok("delete-session", session={"id": driver.id})
    else:
        command = [*COMMAND, "sessions", "--delete", driver.id]
        subprocess.run(
            command, env=build_environment(**store.settings), check=True, capture_output=True
        )
    assert session_node.client.keys(get_key(driver.id, "*")) == [
        get_key(driver.id, "state").encode()
    ]
    assert session_node.client.ttl(get_key(driver.id, "state")) == -1
    assert get_rest_error(driver.send(*ROLL, requestId="a")) == (404, "SESSION_NOT_FOUND")


@pytest.mark.parametrize("suffix", ["state", "log", "requests"])
def test_eviction_after_load_rejects_append(deployment, suffix):
    store, first = deployment[0], build_first_append()

    async def scenario(backend):
        await backend.append_entry(first)
        session_node = evict_keys(store, first.session_id, suffix)
        for append in (
            build_next_append(first),
            build_next_append(first, renews_seed=True, is_urgent=True),
            first,
        ):
            assert await backend.append_entry(append) is AppendResult.CONFLICT
        assert not session_node.client.exists(get_key(first.session_id, suffix))

    store.run(scenario)


def test_missing_standing_key_renews_seed(deployment):
    """Earlier releases wrote no standing key. Such a session is damaged if entry 0 is missing."""
    store, server = deployment
    driver, truncated = SessionDriver(server), SessionDriver(server)
    receipt = driver.perform(*ROLL, requestId="a")["receipt"]
    evict_keys(store, driver.id, "standing")
    assert driver.perform(*ROLL, requestId="a")["receipt"] == receipt
    driver.roll()
    assert get_operations(driver)[2:] == ["renewSeed", "rollDice"]

    truncated.roll()
    evict_keys(store, truncated.id, "standing").client.xdel(get_key(truncated.id, "log"), "0-1")
    assert get_rest_error(truncated.send(*ROLL))[1] == "SESSION_DAMAGED"


def test_retry_never_rerolls_after_eviction(tmp_path):
    with RedisServer(tmp_path / "redis") as node:
        store = StoreFixture(tmp_path, {"redis_url": node.url})
        with store.create_server() as server:
            drivers = [SessionDriver(server) for _ in range(80)]
            receipts = [driver.perform(*ROLL, requestId="a")["receipt"] for driver in drivers]
            node.client.config_set("maxmemory-policy", "allkeys-lru")
            max_memory = node.client.info()["used_memory"]
            while node.client.info()["evicted_keys"] < len(drivers):
                node.client.config_set("maxmemory", max_memory := max_memory - 10_000)
            node.client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")
            outcomes = set()
            for driver, receipt in zip(drivers, receipts, strict=True):
                if (response := driver.send(*ROLL, requestId="a")).status_code == 200:
                    assert response.json()["receipt"] == receipt
                    driver.roll()
                    driver.verify_log(holds=[receipt["token"]])
                    outcomes.add("replayed")
                else:
                    outcomes.add(get_rest_error(response)[1])
    assert outcomes - {"SESSION_NOT_FOUND"} == {"replayed", "SESSION_DAMAGED"}


def get_startup_error(store, **settings):
    server = store.create_server(**settings)
    server.launch()
    try:
        wait_until(lambda: server.process.poll() is not None or "running on" in server.log)
        assert server.process.poll(), server.log
    finally:
        server.kill()
    assert "Traceback" not in server.log
    return server.log


CONFIG_PROBLEMS = {
    "may evict": (
        "CONFIG SET maxmemory-policy volatile-lru",
        "CONFIG SET maxmemory-policy noeviction",
    ),
    "keeps no append-only file": ("CONFIG SET appendonly no", "CONFIG SET appendonly yes"),
    "does not let this user run INFO": ("ACL SETUSER default -info", "ACL SETUSER default +info"),
}


@pytest.mark.parametrize("problem", CONFIG_PROBLEMS)
@pytest.mark.parametrize("kind", STORE_KINDS)
def test_unsafe_config_prevents_startup(kind, problem, tmp_path):
    with run_store(kind, tmp_path) as store:
        store.nodes[-1].client.execute_command(*CONFIG_PROBLEMS[problem][0].split())
        output = get_startup_error(store)
        assert problem in output
        assert f"`{RECOMMENDED_REDIS_COMMAND}`" in output
        assert "ROLLPROOF_REDIS_ACCEPT_LOSS=true" in output
        if problem != "keeps no append-only file":
            assert problem in get_startup_error(store, redis_accept_loss=True)
            return
        with store.create_server(redis_accept_loss=True) as server:
            driver = SessionDriver(server)
            driver.roll()
            assert get_operations(driver) == ["openSession", "rollDice"]
            assert get_store_health(server) == "ok"


@pytest.mark.parametrize("problem", CONFIG_PROBLEMS)
def test_unsafe_config_blocks_writes(problem, tmp_path):
    break_command, fix_command = CONFIG_PROBLEMS[problem]
    with run_store("redis", tmp_path) as store, store.create_server() as server:
        driver, node = SessionDriver(server), store.nodes[0]
        node.kill()
        node.start().client.execute_command(*break_command.split())
        wait_until(
            lambda: server.post_rest("session", driver.viewer, id=driver.id).status_code == 200
        )
        assert get_rest_error(driver.send(*ROLL)) == UNAVAILABLE
        assert get_rest_error(server.post_rest("open-session", input={})) == UNAVAILABLE
        assert get_store_health(server) == "unavailable"
        wait_until(lambda: problem in server.log)
        node.client.execute_command(*fix_command.split())
        driver.roll()
        assert get_operations(driver) == ["openSession", "renewSeed", "rollDice"]


def test_accept_loss_still_checks_eviction(tmp_path):
    with (
        run_store("redis", tmp_path) as store,
        store.create_server(redis_accept_loss=True) as server,
    ):
        store.nodes[0].client.execute_command(*CONFIG_PROBLEMS["may evict"][0].split())
        assert get_rest_error(server.post_rest("open-session", input={})) == UNAVAILABLE
        assert get_store_health(server) == "unavailable"


def test_docs_show_recommended_command():
    assert f"\n{RECOMMENDED_REDIS_COMMAND}\n" in (ROOT / "docs/how-to/redis.md").read_text("utf-8")
