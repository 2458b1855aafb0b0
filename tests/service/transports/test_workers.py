"""Worker processes, and the metrics that they share."""

from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from rollproof_service import metrics
from tests.helpers.external_tools import wait_until
from tests.helpers.raw_sockets import count_open_subscriptions
from tests.helpers.servers import COMMAND, Server
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import read_entries, subscribe_websocket


def get_workers(server):
    wait_until(lambda: server.log.count("Application startup complete") >= 2)
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_workers_stop_with_killed_parent(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Server(tmp_path, workers=2) as server:
        workers = get_workers(server)
        assert len(workers) == 2
        server.process.kill()
        wait_until(lambda: not any(map(is_running, workers)), 30)
    assert server.log.count("Application shutdown complete") == 2


@pytest.mark.slow
def test_killed_worker_subscriptions_are_uncounted(tmp_path):
    with Server(tmp_path, workers=2) as server:
        driver = SessionDriver(server)
        with subscribe_websocket(server, driver.viewer, id=driver.id) as results:
            read_entries(results, 1)
            assert count_open_subscriptions(server) == 1
            for worker in get_workers(server):
                worker.kill()
            wait_until(lambda: server.log.count("Application startup complete") == 4)
        wait_until(server.is_alive)
        assert count_open_subscriptions(server) == 0


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_empty_metrics_directory_means_unset(tmp_path, workers):
    working_directory = tmp_path / "work"
    working_directory.mkdir()
    command = ["env", "-C", working_directory, "PROMETHEUS_MULTIPROC_DIR=", *COMMAND]
    with Server(tmp_path, workers=workers, command=command) as server:
        server.post_ok("new-caster")
        wait_until(lambda: 'operation="newCaster"' in server.http.get("/metrics").text, 5)
    assert not list(working_directory.iterdir())


def test_missing_metrics_directory_fails_startup(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path / "missing"))
    server = Server(tmp_path)
    server.launch()
    assert server.process.wait(60) == 2
    assert server.log.startswith("rollproof: PROMETHEUS_MULTIPROC_DIR")


def test_plugin_error_code_is_counted(server):
    assert 'rollproof_refusals_total{code="SUPPLY_SPENT"}' in server.http.get("/metrics").text
    metrics.count_error(SimpleNamespace(code="OUT_OF_CANDLES"))
    assert b'rollproof_refusals_total{code="OUT_OF_CANDLES"} 1' in metrics.render_metrics(None)
