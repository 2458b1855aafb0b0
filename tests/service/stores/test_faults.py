"""Each action is stored exactly once under faults, when 16 clients send it to two servers."""

import os
import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

import httpx
import pytest

from rollproof.receipts.claims import decode_unverified_claims
from rollproof_service.stores.redis.scripts import APPEND_ENTRY
from tests.helpers.external_tools import wait_until
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import on_all_stores, run_store
from tests.helpers.subscriptions import read_entries, subscribe_websocket
from tests.helpers.tcp_proxy import run_lossy_proxy

pytestmark = pytest.mark.slow

CLIENT_COUNT, ACTIONS_PER_CLIENT = 16, 12
# The action changes a character, so a lost or duplicated one also shows in the logged states.
ACTION = "recover-power", {"character": "mira", "minutes": 7}
PARTY = [{"id": "mira", "caster": {"die": "SPENT", "maxDie": "D12"}}]


class ClientPool:
    """Concurrent clients that each send every action to both `servers`, retrying on failure."""

    def __init__(self, servers, renewal_count=0):
        self.renewal_count = renewal_count
        self.servers, self.driver = servers, SessionDriver(servers[0], characters=PARTY)
        self.receipts, self.failures = {}, Counter()

    def try_action(self, request_id, server):
        try:
            response = self.driver.send(*ACTION, requestId=request_id, via=server)
        except httpx.TransportError:
            self.failures["no reply"] += 1
            return None
        if response.status_code == 200:
            return response.json()["receipt"]["token"]
        assert get_rest_error(response) == (503, "STORE_UNAVAILABLE")
        self.failures["STORE_UNAVAILABLE"] += 1
        return None

    def send_actions(self, client, server_index):
        for number in range(ACTIONS_PER_CLIENT):
            request_id = f"{client}/{number}"
            token = wait_until(lambda: self.try_action(request_id, self.servers[server_index]))  # noqa: B023
            self.receipts[request_id, server_index] = token

    @contextmanager
    def run_clients(self):
        with ThreadPoolExecutor(2 * CLIENT_COUNT) as executor:
            senders = [
                executor.submit(self.send_actions, client, server_index)
                for client in range(CLIENT_COUNT)
                for server_index in (0, 1)
            ]
            yield
        for sender in senders:
            sender.result()
        self.assert_exactly_once()

    def wait_for_progress(self):
        wait_until(lambda: len(self.receipts) >= 40)

    def assert_exactly_once(self):
        log = {token: decode_unverified_claims(token) for token in self.driver.export_log()[1:]}
        logged = [
            (claims["requestId"], token)
            for token, claims in log.items()
            if claims["operation"] != "renewSeed"
        ]
        assert len(self.driver.export_log()) == 1 + len(logged) + self.renewal_count
        assert len(logged) == CLIENT_COUNT * ACTIONS_PER_CLIENT
        assert self.receipts == {
            (key, server_index): token for key, token in logged for server_index in (0, 1)
        }
        self.driver.verify_log(holds=self.receipts.values())


@on_all_stores
def test_exactly_once(servers):
    with ClientPool(servers).run_clients():
        pass


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_server_killed(kind, tmp_path):
    with (
        run_store(kind, tmp_path) as store,
        store.create_server() as first,
        store.create_server() as second,
    ):
        clients = ClientPool([first, second])
        with clients.run_clients():
            clients.wait_for_progress()
            first.kill()
            first.start()
        assert clients.failures["no reply"]


def assert_serves_without_store(server):
    assert server.post_ok("roll-dice", input={"notation": "d1"})["outcome"]["total"] == 1
    assert server.http.get("/readyz").json() == {"status": "ready", "store": "unavailable"}


@pytest.mark.parametrize("kind", ["redis", "cluster"])
def test_redis_killed_and_restarted(kind, tmp_path):
    with (
        run_store(kind, tmp_path) as store,
        store.create_server() as first,
        store.create_server() as second,
    ):
        clients = ClientPool([first, second], renewal_count=1)
        with subscribe_websocket(second, clients.driver.viewer, id=clients.driver.id) as results:
            read_entries(results, 1)
            with clients.run_clients():
                clients.wait_for_progress()
                for node in store.nodes:
                    node.kill()
                wait_until(lambda: clients.failures["STORE_UNAVAILABLE"] >= CLIENT_COUNT)
                assert_serves_without_store(first)
                for node in store.nodes:
                    node.start()
            sequences = [
                entry["sequence"]
                for entry in read_entries(results, CLIENT_COUNT * ACTIONS_PER_CLIENT + 1)
            ]
        assert sequences == list(range(1, CLIENT_COUNT * ACTIONS_PER_CLIENT + 2))
        assert first.http.get("/readyz").json()["store"] == "ok"
        wait_until(lambda: "The store is available again" in first.log)
        assert "Traceback" not in first.log + second.log


@pytest.mark.parametrize(("keep_open", "drop_interval"), [(False, 15), (True, 120)])
def test_redis_reply_lost(tmp_path, keep_open, drop_interval):
    append_counter = count(1)

    def should_drop(data):
        return APPEND_ENTRY.sha in data and next(append_counter) % drop_interval == 0

    with run_store("redis", tmp_path) as store:
        with run_lossy_proxy(store.nodes[0].port, should_drop, keep_open) as port:
            store.settings["redis_url"] = f"redis://127.0.0.1:{port}"
            with store.create_server() as first, store.create_server() as second:
                clients = ClientPool([first, second])
                with clients.run_clients():
                    pass
        assert clients.failures["STORE_UNAVAILABLE"]


def test_retry_finds_timed_out_write(tmp_path):
    append_counter = count(1)

    def freeze_before_action(data):
        if APPEND_ENTRY.sha in data and next(append_counter) == 2:
            store.nodes[0].freeze()

    with (
        run_store("redis", tmp_path) as store,
        run_lossy_proxy(store.nodes[0].port, freeze_before_action) as port,
        store.create_server(redis_url=f"redis://127.0.0.1:{port}") as server,
    ):
        driver = SessionDriver(server, characters=PARTY)
        response = driver.send(*ACTION, requestId="a")
        assert get_rest_error(response) == (503, "STORE_UNAVAILABLE")
        assert response.headers["retry-after"] == "1"
        assert_serves_without_store(server)
        os.kill(store.nodes[0].process.pid, signal.SIGCONT)
        wait_until(lambda: driver.get_state()["sequence"] == 1)
        assert driver.perform(*ACTION, requestId="a")["receipt"]["token"] == driver.export_log()[-1]
        assert len(driver.export_log()) == 2


def test_sqlite_locked_by_another_program(tmp_path):
    with run_store("sqlite", tmp_path) as store, store.create_server() as server:
        driver = SessionDriver(server, characters=PARTY)
        with closing(sqlite3.connect(tmp_path / "sessions.sqlite3")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            assert get_rest_error(driver.send(*ACTION, requestId="a")) == (503, "STORE_UNAVAILABLE")
            assert driver.get_state()["sequence"] == 0
        assert driver.perform(*ACTION, requestId="a")["receipt"]["sequence"] == 1
        assert (tmp_path / "sessions.sqlite3").stat().st_mode & 0o777 == 0o600


def test_starts_without_data_directory(tmp_path):
    (tmp_path / "file").touch()
    with (
        run_store("sqlite", tmp_path) as store,
        store.create_server(data_dir=tmp_path / "file/x", dice_secret="s" * 32) as server,
    ):
        assert_serves_without_store(server)
        assert get_rest_error(server.post_rest("open-session", input={})) == (
            503,
            "STORE_UNAVAILABLE",
        )


@pytest.mark.parametrize("kind", ["redis", "cluster", "valkey"])
@pytest.mark.parametrize("restarted", [False, True])
def test_full_redis_allows_revocation(kind, restarted, tmp_path):
    with run_store(kind, tmp_path) as store, store.create_server() as server:
        driver = SessionDriver(server)
        player, viewer = driver.invite(), driver.viewer
        if restarted:
            for node in store.nodes:
                node.kill()
                node.start()
            wait_until(lambda: server.http.get("/readyz").json()["store"] == "ok")
        for node in store.nodes:
            node.client.config_set("maxmemory", 1)
        assert get_rest_error(driver.send(*ACTION)) == (503, "STORE_UNAVAILABLE")
        driver.perform("revoke-player", {"name": "Player one"})
        driver.viewer = driver.perform("rotate-token", {"role": "VIEWER"})["token"]
        for token in (player, viewer):
            assert get_rest_error(server.post_rest("session", token, id=driver.id)) == (
                404,
                "SESSION_NOT_FOUND",
            )
        assert driver.perform("close-session")["receipt"]["sequence"] == 4 + restarted
        driver.verify_log()


def test_full_redis_allows_reads_and_deletion(tmp_path):
    with run_store("redis", tmp_path) as store, store.create_server() as server:
        driver = SessionDriver(server, characters=PARTY)
        store.nodes[0].client.config_set("maxmemory", 1)
        for _ in range(5):
            assert get_rest_error(driver.send(*ACTION)) == (503, "STORE_UNAVAILABLE")
            assert len(driver.export_log()) == 1
        assert_serves_without_store(server)
        assert driver.perform("delete-session")["deleted"] == driver.id
        assert server.log.count("The store is unavailable") == 1
        assert "available again" not in server.log
        store.nodes[0].client.config_set("maxmemory", 0)
        wait_until(lambda: "The store is available again" in server.log)
