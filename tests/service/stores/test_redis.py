"""Redis deployments: failover behind a stable address, ACL users, TLS and URL options."""

import asyncio
import gc
import warnings
from secrets import token_hex

import pytest

from rollproof_service.settings import SettingError
from rollproof_service.stores.factory import create_store
from rollproof_service.stores.protocol import AppendResult, Snapshot, StoreUnavailableError
from rollproof_service.stores.redis import node as redis_node
from tests.helpers.external_tools import ROOT, create_certificate, reserve_port, wait_until
from tests.helpers.redis_servers import (
    ACL,
    ClusterNode,
    RedisServer,
    run_cluster,
    run_primary_and_replica,
    wait_for_slot_coverage,
)
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import (
    StoreFixture,
    build_first_append,
    build_next_append,
    run_store,
    wait_until_async,
)
from tests.helpers.subscriptions import read_entries, subscribe_websocket

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with run_store("redis", tmp_path_factory.mktemp("redis")) as store:
        yield store


@pytest.fixture
def deployment(tmp_path):
    """A primary, its replica, a proxy to the primary, and a store at the proxy's address."""
    with run_primary_and_replica(tmp_path) as (primary, replica, proxy):
        yield (
            primary,
            replica,
            proxy,
            StoreFixture(tmp_path, {"redis_url": f"redis://127.0.0.1:{proxy.port}"}),
        )


def fail_over(primary, replica, proxy):
    wait_until(lambda: primary.client.info()["slave0"]["state"] == "online")
    primary.client.execute_command("FAILOVER")
    wait_until(lambda: primary.client.info()["master_failover_state"] == "no-failover")
    assert replica.client.info()["role"] == "master"
    proxy.target = replica.port


def test_failover_behind_stable_address(deployment):
    *nodes_and_proxy, store = deployment
    with store.create_server() as server:
        driver = SessionDriver(server)
        with subscribe_websocket(server, driver.viewer, id=driver.id) as results:
            driver.roll()
            fail_over(*nodes_and_proxy)
            driver.roll()
            assert [entry["sequence"] for entry in read_entries(results, 4)] == [0, 1, 2, 3]
        assert server.http.get("/readyz").json()["store"] == "ok"
        driver.verify_log()


def test_read_only_worker_follows_failover(deployment, monkeypatch):
    monkeypatch.setattr(redis_node, "MAX_CONNECTION_AGE_SECONDS", 0.5)
    _, replica, proxy, store = deployment
    first = build_first_append()

    async def scenario(backend):
        assert await backend.load_session(first.session_id) is None
        replica.client.replicaof("NO", "ONE")
        proxy.target = replica.port
        await asyncio.to_thread(store.run, lambda other: other.append_entry(first))
        await wait_until_async(lambda: backend.load_session(first.session_id))

    store.run(scenario)


def test_subscriptions_leave_frozen_primary(deployment):
    primary, replica, proxy, store = deployment

    async def scenario(backend):
        notifications = asyncio.Queue()
        backend.watch_session("a", lambda: notifications.put_nowait(True))
        await notifications.get()
        primary.freeze()
        proxy.target = replica.port
        await asyncio.wait_for(notifications.get(), 60)
        assert replica.client.pubsub_channels() == [b"rollproof:{a}:state"]

    store.run(scenario)


def test_works_without_channel_permission(redis):
    node = redis.nodes[0]
    rules = "on", ">secret", "~rollproof:*", "resetchannels", "+@all", "-@dangerous", "+info"
    node.client.execute_command("ACL", "SETUSER", "mute", *rules)
    with redis.create_server(redis_url=node.url.replace("//", "//mute:secret@")) as server:
        driver = SessionDriver(server)
        with subscribe_websocket(server, driver.viewer, id=driver.id) as results:
            read_entries(results, 1)
            wait_until(lambda: "may not use channels" in server.log)
            driver.roll()
            assert read_entries(results, 1)[0]["sequence"] == 1
        assert driver.perform("delete-session")["deleted"] == driver.id
        assert server.http.get("/readyz").json()["store"] == "ok"
    assert "unavailable" not in server.log


@pytest.mark.parametrize("kind", ["redis", "cluster", "valkey"])
def test_documented_acl_is_sufficient(kind, tmp_path):
    assert f"`{ACL}`" in (ROOT / "docs/how-to/redis.md").read_text("utf-8")
    with run_store(kind, tmp_path) as store:
        for node in store.nodes:
            node.client.execute_command("ACL", "SETUSER", "app", "on", ">secret", *ACL.split())
        with store.create_server(redis_url=store.address.replace("//", "//app:secret@")) as server:
            driver = SessionDriver(server)
            driver.play_every_operation()
            driver.perform("delete-session")
            assert server.http.get("/readyz").json()["store"] == "ok"
        assert not any(node.client.execute_command("ACL", "LOG") for node in store.nodes)


async def write_read_and_watch(backend):
    first, notifications = build_first_append(fields={"a": b"\xff"}), asyncio.Queue()
    assert await backend.append_entry(first) is AppendResult.STORED
    assert await backend.load_session(first.session_id, "key-0") == Snapshot(
        "head-0", first.fields, b"first"
    )
    backend.watch_session(first.session_id, lambda: notifications.put_nowait(True))
    await asyncio.wait_for(notifications.get(), 30)
    await backend.append_entry(build_next_append(first))
    await asyncio.wait_for(notifications.get(), 30)


@pytest.mark.parametrize(
    "options",
    [
        "?decode_responses=True&encoding=latin-1&protocol=3&ssl=False",
        "/3?client_name=dice&socket_keepalive=true&socket_connect_timeout=5",
        "?socket_timeout=0.000001&retry_on_timeout=yes&health_check_interval=1&max_connections=1",
    ],
)
def test_supported_url_options(redis, options):
    redis.run(write_read_and_watch, redis_url=redis.nodes[0].url + options)


def create_tls_options(directory, name):
    """Return a certificate for `name`, and the options that make Redis serve it."""
    certificate, key = create_certificate(directory, name)
    files = "--tls-cert-file", certificate, "--tls-key-file", key
    return certificate, (*files, "--tls-auth-clients", "no")


def test_tls_and_unix_socket(tmp_path, tmp_path_factory):
    (certificate, options), port = create_tls_options(tmp_path, "IP:127.0.0.1"), reserve_port()
    socket = tmp_path_factory.mktemp("s") / "r"
    with RedisServer(tmp_path, "--tls-port", str(port), "--unixsocket", socket, *options):
        location = f"127.0.0.1:{port}?ssl_ca_certs={certificate}"
        for url in (
            f"rediss://{location}",
            f"redis://{location}&ssl=true",
            f"unix://{socket}?db=1",
        ):
            StoreFixture(tmp_path).run(write_read_and_watch, redis_url=url)


@pytest.mark.parametrize("usage", ["subscription", "request"])
def test_unresponsive_redis_leaks_no_connection(tmp_path, usage):
    (certificate, options), port = create_tls_options(tmp_path, "IP:127.0.0.1"), reserve_port()

    async def subscribe_then_freeze(backend):
        subscribed = asyncio.Event()
        backend.watch_session(token_hex(16), subscribed.set)
        await asyncio.wait_for(subscribed.wait(), 30)
        node.freeze()

    async def freeze_then_load(backend):
        await backend.load_session(token_hex(16))
        node.freeze()
        with pytest.raises(StoreUnavailableError):
            await backend.load_session(token_hex(16))

    url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}"
    with (
        RedisServer(tmp_path, "--tls-port", str(port), *options) as node,
        warnings.catch_warnings(record=True, action="always", category=ResourceWarning) as unclosed,
    ):
        scenario = subscribe_then_freeze if usage == "subscription" else freeze_then_load
        StoreFixture(tmp_path).run(scenario, redis_url=url, redis_cluster=False)
        gc.collect()
    assert [str(warning.message) for warning in unclosed] == []


@pytest.mark.parametrize("name", ["DNS:localhost", "IP:127.0.0.1", "DNS:another.test"])
def test_cluster_certificate_hostname(tmp_path, name):
    certificate, options = create_tls_options(tmp_path, name)
    (tmp_path / "url").mkdir()
    url_certificate, url_options = create_tls_options(tmp_path / "url", "DNS:localhost")
    (trusted := tmp_path / "trusted.pem").write_text(
        certificate.read_text() + url_certificate.read_text()
    )
    # The node in the URL has no slots, so all others are reached at their announced addresses.
    with (
        run_cluster(tmp_path, *options, tls=trusted) as nodes,
        ClusterNode(tmp_path / "url", *url_options, tls=trusted) as url_node,
    ):
        url_node.join(nodes)
        wait_for_slot_coverage([url_node])
        url = f"rediss://localhost:{url_node.tls_port}?ssl_ca_certs={trusted}"
        store = StoreFixture(tmp_path, {"redis_url": url, "redis_cluster": True})
        if "another" in name:
            with pytest.raises(StoreUnavailableError) as error_info:
                store.run(write_read_and_watch)
            assert "mismatch" in error_info.value.cause
        else:
            store.run(write_read_and_watch)
            with store.create_server() as server:
                SessionDriver(server).roll()
                assert server.http.get("/readyz").json()["store"] == "ok"


@pytest.mark.parametrize(
    ("url", "cluster", "message_pattern"),
    [
        ("redis://{}?colour=blue", False, "colour"),
        ("redis://{}?retry=3&parser_class=x", False, "parser_class, retry"),
        ("redis://{}?connection_class=x", False, "connection_class"),
        ("redis://{}?ssl=perhaps", False, "option ssl,"),
        ("rediss://{}?ssl=false", False, "option ssl,"),
        ("redis://{}?ssl_cert_reqs=none", False, "rediss:// URL accepts ssl_cert_reqs"),
        ("rediss://{}?ssl_cert_reqs=CERT_NONE", False, "ssl_cert_reqs"),
        ("rediss://{}?ssl_ca_certs=/no/such/file", False, "ssl_ca_certs"),
        ("redis://{}?db=one", False, "db"),
        ("redis://{}/2", True, "db"),
        ("redis://{}?client_name=two%20words", False, "client_name"),
        ("redis://{}?socket_connect_timeout=0", False, "socket_connect_timeout"),
        ("unix://", False, "path"),
    ],
)
def test_invalid_url_option_prevents_startup(tmp_path, url, cluster, message_pattern):
    url = url.format(":hunter2@127.0.0.1:1")
    with pytest.raises(
        SettingError, match=f"^ROLLPROOF_REDIS_URL: .*{message_pattern}"
    ) as error_info:
        create_store(StoreFixture(tmp_path).build_settings(redis_url=url, redis_cluster=cluster))
    assert "hunter2" not in str(error_info.value)
