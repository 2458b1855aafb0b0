"""The service recovers from changes to a Redis Cluster, returning at worst a 503."""

import asyncio
from contextlib import ExitStack

import pytest
from redis.crc import key_slot

from tests.helpers.external_tools import wait_until
from tests.helpers.redis_servers import SLOT_COUNT, ClusterNode, wait_for_slot_coverage
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import build_first_append, build_next_append, run_store
from tests.helpers.subscriptions import read_entries, subscribe_websocket
from tests.helpers.tcp_proxy import run_tcp_proxy

pytestmark = pytest.mark.slow
SHORT_NODE_TIMEOUT = "--cluster-node-timeout", "1500"


def get_slot(session_id):
    return key_slot(session_id.encode())


def get_primary(session_id, nodes):
    return next(
        node
        for index, node in enumerate(nodes)
        if get_slot(session_id) < SLOT_COUNT * (index + 1) // 3
    )


def roll_until_success(driver, request_id):
    def try_roll():
        response = driver.send("roll-dice", {"notation": "d6"}, requestId=request_id)
        assert response.status_code == 200 or get_rest_error(response) == (503, "STORE_UNAVAILABLE")
        return response.status_code == 200 and response.json()["receipt"]["sequence"]

    return wait_until(try_roll)


def count_subscribers(node, session_id):
    return node.client.pubsub_shardnumsub(f"rollproof:{{{session_id}}}:state")[0][1]


def test_replica_replaces_frozen_primary(tmp_path):
    with (
        run_store("cluster", tmp_path, *SHORT_NODE_TIMEOUT) as store,
        ClusterNode(tmp_path / "replica", *SHORT_NODE_TIMEOUT) as replica,
        store.create_server() as server,
    ):
        replica.join(store.nodes)
        replica.run_cluster_command("REPLICATE", store.nodes[0].id)
        wait_until(
            lambda: all(b"slave" in node.run_cluster_command("NODES") for node in store.nodes)
        )
        wait_until(lambda: replica.client.info()["master_link_status"] == "up")
        # Freeze the node in the URL.
        drivers = (SessionDriver(server) for _ in range(200))
        driver = next(
            candidate
            for candidate in drivers
            if get_primary(candidate.id, store.nodes) is store.nodes[0]
        )
        with subscribe_websocket(server, driver.viewer, id=driver.id) as results:
            read_entries(results, 1)
            store.nodes[0].freeze()
            assert roll_until_success(driver, "a") == 2
            assert [entry["sequence"] for entry in read_entries(results, 2)] == [1, 2]
            wait_until(lambda: count_subscribers(replica, driver.id))
        wait_until(lambda: server.http.get("/readyz").json()["store"] == "ok")
        driver.verify_log()
    assert "Traceback" not in server.log


def test_recovers_when_all_addresses_change(tmp_path):
    with (
        run_store("cluster", tmp_path) as store,
        run_tcp_proxy(store.nodes[0].port) as proxy,
        store.create_server(redis_url=f"redis://127.0.0.1:{proxy.port}") as server,
        ExitStack() as stack,
    ):
        driver = SessionDriver(server)
        for node in store.nodes:
            node.kill()
        assert get_rest_error(driver.send("roll-dice", {"notation": "d6"})) == (
            503,
            "STORE_UNAVAILABLE",
        )
        moved_nodes = [
            stack.enter_context(ClusterNode(tmp_path / f"node-{index}")) for index in range(3)
        ]
        for node in moved_nodes:
            node.join([other for other in moved_nodes if other is not node])
        wait_for_slot_coverage(moved_nodes)
        proxy.target = moved_nodes[0].port
        assert roll_until_success(driver, "a") == 2
    assert "Traceback" not in server.log


def test_session_migrates_to_empty_shard(tmp_path):
    with (
        run_store("cluster", tmp_path) as store,
        ClusterNode(tmp_path / "new") as target,
        store.create_server() as server,
    ):
        driver = SessionDriver(server)
        slot, source = get_slot(driver.id), get_primary(driver.id, store.nodes)
        target.join(store.nodes)
        wait_for_slot_coverage([target])
        with subscribe_websocket(server, driver.viewer, id=driver.id) as results:
            wait_until(lambda: count_subscribers(source, driver.id))
            target.run_cluster_command("SETSLOT", slot, "IMPORTING", source.id)
            source.run_cluster_command("SETSLOT", slot, "MIGRATING", target.id)
            first_key, *other_keys = source.run_cluster_command("GETKEYSINSLOT", slot, 100)
            source.client.migrate("127.0.0.1", target.port, [first_key], 0, 5_000)
            mid_migration_response = driver.send("roll-dice", {"notation": "d6"}, requestId="a")
            assert get_rest_error(mid_migration_response) == (503, "STORE_UNAVAILABLE")
            source.client.migrate("127.0.0.1", target.port, other_keys, 0, 5_000)
            # The session is on another primary, so entry 1 renews the seed.
            assert driver.roll(requestId="a")["receipt"]["sequence"] == 2
            assert target.count_calls("asking")
            for node in (target, *store.nodes):
                node.run_cluster_command("SETSLOT", slot, "NODE", target.id)
            wait_until(lambda: count_subscribers(target, driver.id))
            assert driver.roll()["receipt"]["sequence"] == 3
            assert [entry["sequence"] for entry in read_entries(results, 4)] == [0, 1, 2, 3]
        driver.verify_log()
    assert "Traceback" not in server.log


def test_shard_outage_is_isolated(tmp_path):
    with (
        run_store("cluster", tmp_path, "--cluster-require-full-coverage", "no") as store,
        store.create_server() as server,
    ):
        drivers = {}
        while len(drivers) < 3:
            driver = SessionDriver(server)
            drivers[get_primary(driver.id, store.nodes)] = driver
        store.nodes[1].kill()
        for _ in range(5):
            assert drivers[store.nodes[1]].send("roll-dice", {"notation": "d6"}).status_code == 503
            drivers[store.nodes[0]].roll()
            drivers[store.nodes[2]].roll()
        assert server.http.get("/readyz").json()["store"] == "unavailable"
        assert server.log.count("The store is unavailable") == 1


def test_pipelines_and_notifications_are_sharded(tmp_path):
    first_appends = [build_first_append() for _ in range(150)]

    async def scenario(backend):
        await asyncio.gather(*map(backend.append_entry, first_appends))
        notifications = asyncio.Queue()
        backend.watch_session(first_appends[0].session_id, lambda: notifications.put_nowait(True))
        await notifications.get()
        for node in store.nodes:
            node.client.config_resetstat()
        await asyncio.gather(
            *(backend.append_entry(build_next_append(first)) for first in first_appends)
        )
        await asyncio.wait_for(notifications.get(), 30)

    with run_store("cluster", tmp_path) as store:
        store.run(scenario)
        for node in store.nodes:
            assert node.client.info()["total_reads_processed"] < node.count_calls("evalsha") / 2
            assert not [name for name in node.client.cluster("INFO") if "publish" in name]
