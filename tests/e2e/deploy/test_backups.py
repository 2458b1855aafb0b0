"""`rollproof backup` and `rollproof restore`, while a server is running."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rollproof import Check, verify_log
from tests.e2e.deploy.documented_steps import run_documented_steps
from tests.helpers.cli import run_cli
from tests.helpers.external_tools import wait_until
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import Server, get_rest_error
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow
ACL = "on", ">secret", "~rollproof:*", "&rollproof:*", "+@all", "-@dangerous", "+info"


@pytest.fixture
def sqlite_deployment(tmp_path):
    settings = {"data_dir": tmp_path / "data", "signing_key": ""}
    with Server(tmp_path, **settings) as server:
        yield server, settings


@pytest.fixture
def redis_deployment(tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        redis.client.execute_command("ACL", "SETUSER", "rollproof", *ACL)
        url = redis.url.replace("//", "//rollproof:secret@")
        settings = {"redis_url": url, "keys_dir": tmp_path / "data", "signing_key": ""}
        settings["dice_secret"] = ""
        run_cli(settings, "keygen", "--dir", tmp_path / "data")
        with Server(tmp_path, **settings) as server:
            yield server, settings, redis


def assert_restored(session, backed_up, lost):
    """Assert that the log is `backed_up`, that the seed is renewed, and that `lost` is detected."""
    assert session.export_log() == backed_up
    assert session.roll(requestId="before the backup")["receipt"]["token"] == backed_up[-1]
    assert session.roll()["receipt"]["sequence"] == len(backed_up) + 1
    entries = session.server.post_ok("session-entries", session.viewer, id=session.id)
    assert entries[-2]["operation"] == "renewSeed"
    session.verify_log(holds=backed_up)
    assert verify_log(session.export_log(), session.server.keys, holds=[lost]).failed == (
        Check.HELD,
    )


@pytest.mark.parametrize("fixture_name", ["sqlite_deployment", "redis_deployment"])
def test_documented_steps_recover_lost_disk(fixture_name, request, tmp_path):
    server, settings, *redis = request.getfixturevalue(fixture_name)
    session, keys = SessionDriver(server), server.http.get("/.well-known/jwks.json").json()
    stateless_rolls = server.post_ok(
        "roll-dice", input={"notation": "9d100"}, requestId="alone" * 4
    )["rolls"]
    session.roll(requestId="before the backup")
    backed_up = session.export_log()
    run_documented_steps("Backing up", tmp_path / "backups", settings)
    lost = session.roll()["receipt"]["token"]
    [backup] = (tmp_path / "backups").iterdir()
    saved = {file.name: file.read_bytes() for file in backup.iterdir()}
    assert {stat.S_IMODE(file.stat().st_mode) for file in backup.iterdir()} == {0o600}

    server.kill()
    shutil.rmtree(tmp_path / "data")
    for node in redis:
        node.client.flushall()
    run_documented_steps("Restoring", tmp_path / "backups", settings)
    server.start()
    assert_restored(session, backed_up, lost)
    assert server.http.get("/.well-known/jwks.json").json() == keys
    assert (
        server.post_ok("roll-dice", input={"notation": "9d100"}, requestId="alone" * 4)["rolls"]
        == stateless_rolls
    )
    assert {file.name: file.read_bytes() for file in backup.iterdir()} == saved


def test_restore_lists_tokens_and_keeps_entries(sqlite_deployment, tmp_path):
    server, settings = sqlite_deployment
    session, deleted = SessionDriver(server, name="The Barrow"), SessionDriver(server)
    session.invite("Ann")
    assert run_cli(settings, "backup", tmp_path / "b").exit_code == 0
    session.perform("revoke-player", {"name": "Ann"})
    deleted.perform("delete-session")
    log = session.export_log()

    result = run_cli(settings, "restore", tmp_path / "b")
    assert (result.exit_code, session.export_log()) == (0, log)
    assert f"{deleted.id} was deleted since, and stays so" in result.stdout
    assert "Sessions: 0 restored, 1 already there." in result.stdout
    assert run_cli(settings, "restore", tmp_path / "b", "--undelete", "unknown").exit_code == 2
    assert run_cli(settings, "restore", tmp_path / "b", "--undelete", deleted.id).exit_code == 0
    deleted.roll()
    deleted.verify_log()

    output = run_cli(settings | {"data_dir": tmp_path / "empty"}, "restore", tmp_path / "b").stdout
    assert f'{session.id} "The Barrow", with the tokens of the owner and "Ann", as of 20' in output
    assert "even if they were revoked" in output
    assert "deleted since is back" in output


def test_damaged_session_is_omitted_then_repaired(redis_deployment, tmp_path):
    server, settings, redis = redis_deployment
    session, other = SessionDriver(server), SessionDriver(server)
    session.roll(requestId="before the backup")
    backed_up = session.export_log()
    assert run_cli(settings, "backup", tmp_path / "whole").exit_code == 0
    lost = session.roll()["receipt"]["token"]
    redis.client.delete(f"rollproof:{{{session.id}}}:log")
    assert get_rest_error(session.send("roll-dice", {"notation": "d6"}))[1] == "SESSION_DAMAGED"

    result = run_cli(settings, "backup", tmp_path / "part")
    assert (result.exit_code, f"{session.id} is damaged" in result.stdout) == (1, True)
    assert "and 1 session in" in result.stdout
    assert run_cli(settings, "restore", tmp_path / "whole").exit_code == 0
    assert_restored(session, backed_up, lost)
    assert other.roll()["receipt"]["sequence"] == 1


def test_concurrent_backup_verifies(sqlite_deployment, tmp_path):
    server, settings = sqlite_deployment
    session, target_settings = (
        SessionDriver(server),
        settings | {"data_dir": tmp_path / "elsewhere"},
    )

    def roll_until_backed_up():
        while not (tmp_path / "b").exists():
            session.roll()

    with ThreadPoolExecutor() as pool:
        future = pool.submit(roll_until_backed_up)
        wait_until(lambda: session.get_state()["sequence"] > 5)
        result = run_cli(settings, "backup", tmp_path / "b")
        (tmp_path / "b").mkdir(exist_ok=True)
        future.result()
    assert result.exit_code == run_cli(target_settings, "restore", tmp_path / "b").exit_code == 0
    with Server(tmp_path, **target_settings) as session.server:
        assert session.roll()["receipt"]["sequence"] > 6
        session.verify_log()


def test_restore_never_replaces_keys(sqlite_deployment, tmp_path):
    server, settings = sqlite_deployment
    SessionDriver(server)
    run_cli(settings, "backup", tmp_path / "b")
    run_cli(settings, "rotate-key")
    assert run_cli(settings, "restore", tmp_path / "b").exit_code == 0

    other = settings | {"data_dir": tmp_path / "other"}
    keys = run_cli(other, "keys").stdout
    result = run_cli(other, "restore", tmp_path / "b")
    assert (result.exit_code, "--keep-keys" in result.stderr) == (2, True)
    assert "1 restored" in run_cli(other, "restore", tmp_path / "b", "--keep-keys").stdout
    assert run_cli(other, "keys").stdout == keys


def test_backup_of_0_2_0_restores(sqlite_deployment, tmp_path):
    server, settings = sqlite_deployment
    data, backup, session = settings["data_dir"], tmp_path / "b", SessionDriver(server)
    session.roll(requestId="before the backup")
    backed_up = session.export_log()
    backup.mkdir()
    with closing(sqlite3.connect(data / "sessions.sqlite3")) as connection:
        connection.execute("VACUUM INTO ?", [str(backup / "sessions.sqlite3")])
    shutil.copy(data / "signing-key.pem", backup)
    lost = session.roll()["receipt"]["token"]

    for is_manual in (True, False):
        server.kill()
        for file in data.glob("sessions.sqlite3*"):
            file.unlink()
        if is_manual:
            shutil.copytree(backup, data, dirs_exist_ok=True)
        else:
            assert run_cli(settings, "restore", backup).exit_code == 0
        server.start()
        assert_restored(session, backed_up, lost)


def test_failed_backup_leaves_no_files(sqlite_deployment, tmp_path):
    server, settings = sqlite_deployment
    directory = tmp_path / "backups"
    directory.mkdir()
    server.stop()
    assert run_cli(settings, "backup", directory).exit_code == 2
    assert run_cli(settings, "restore", directory).exit_code == 2
    assert run_cli(settings, "backup", directory / "no/such").exit_code == 1
    assert (
        run_cli(settings | {"data_dir": tmp_path / "wrong"}, "backup", directory / "b").exit_code
        == 2
    )
    (settings["data_dir"] / "sessions.sqlite3").write_text("no database " * 99)
    result = run_cli(settings, "backup", directory / "b")
    assert (result.exit_code, "not a database" in result.stderr) == (1, True)
    assert not [*directory.iterdir()]
