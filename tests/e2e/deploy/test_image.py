"""The Dockerfile, alone and as the Compose file runs it. Building it needs a package index."""

import subprocess

import psutil

from tests.e2e.deploy.containers import Container
from tests.e2e.deploy.image import CONFIG, IGNORED
from tests.helpers.external_tools import ROOT, find_program, wait_until
from tests.helpers.redis_servers import RedisServer
from tests.helpers.session_driver import SessionDriver


def get_file_mtimes(directory):
    return {file: file.stat().st_mtime_ns for file in directory.rglob("*") if file.is_file()}


def test_hadolint_finds_nothing():
    command = [find_program("hadolint"), "--failure-threshold", "style", ROOT / "Dockerfile"]
    lint = subprocess.run(command, capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")


def test_image_contains_only_compiled_product(image):
    (packages,) = image.installed.glob("lib/python*/site-packages")
    for source in (ROOT / "rules", ROOT / "service"):
        for file in get_file_mtimes(source):
            installed = packages / file.relative_to(source)
            assert installed.is_file() or IGNORED(source, file.parts)
            if file.suffix == ".py":
                assert any(installed.parent.glob(f"__pycache__/{file.stem}.*.pyc"))
    assert not (packages / "pytest").exists()


def test_image_writes_only_to_volume(image, tmp_path):
    before, volume = get_file_mtimes(image.root), image.mount(CONFIG["VOLUME"])
    container = Container(image, tmp_path)
    assert not container.is_healthy
    with container:
        assert container.is_healthy
        assert psutil.Process(container.process.pid).uids().effective != 0
        session = SessionDriver(container)
        session.play_every_operation()
        session.verify_log()
        wait_until((volume / "sessions.sqlite3-reserve").exists)  # It is created in the background.
    assert {file.name for file in volume.iterdir()} == {
        "signing-key.pem",
        "dice-secret",
        "sessions.sqlite3",
        *(f"sessions.sqlite3-{suffix}" for suffix in ("reserve", "lock", "witness")),
    }
    assert get_file_mtimes(image.root) == before | get_file_mtimes(volume)


def test_compose_stack_survives_crash(compose, image, tmp_path):
    services = compose()["services"]
    keygen, rollproof = services["keygen"], services["rollproof"]
    keys = image.mount(keygen["volumes"][0]["target"])
    image.mount(rollproof["tmpfs"][0].partition(":")[0])

    redis = RedisServer(tmp_path / "redis")
    loopback_options = [
        "--bind",
        "127.0.0.1",
        "--port",
        str(redis.port),
        "--dir",
        tmp_path / "redis",
    ]
    redis.command = [redis.command[0], *services["redis"]["command"][1:], *loopback_options]
    variables = {
        name: value.replace("redis://redis:6379", redis.url)
        for name, value in rollproof["environment"].items()
    }
    service = Container(image, tmp_path, rollproof["command"], variables)

    def run_keygen():
        Container(image, tmp_path, keygen["command"], keygen["environment"]).run_to_completion()

    run_keygen()
    key_mtimes = get_file_mtimes(keys)
    with redis, service:
        durable = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        assert redis.client.config_get(*durable) == durable
        session = SessionDriver(service)
        session.play_every_operation()
        log = session.export_log()

        service.kill()
        redis.kill()
        run_keygen()
        redis.start()
        service.start()

        session.perform("close-session")
        session.verify_log(holds=log)
        assert service.is_healthy
        assert 'operation="inSession"' in service.http.get("/metrics").text
    assert get_file_mtimes(keys) == key_mtimes
    assert service.process.returncode == 0
    assert "Traceback" not in service.log
