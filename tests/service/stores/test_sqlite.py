"""The SQLite store's transactions, purging, and behaviour on a full disk."""

import asyncio
import json
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from rollproof_service.stores.factory import create_store
from rollproof_service.stores.protocol import DELETED_HEAD_ID, AppendResult, StoreUnavailableError
from rollproof_service.stores.sqlite import connection as sqlite_connection
from rollproof_service.stores.sqlite import store as sqlite_store
from rollproof_service.stores.sqlite.connection import RESERVE_BYTES
from rollproof_service.stores.sqlite.schema import WriteLock
from tests.helpers.external_tools import ROOT, find_program, skip_or_fail, wait_until
from tests.helpers.servers import COMMAND, Server, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.store_contents import load_dump
from tests.helpers.stores import (
    StoreFixture,
    build_first_append,
    build_next_append,
    wait_until_async,
)

UNAVAILABLE = 503, "STORE_UNAVAILABLE"


@pytest.fixture
def sqlite(tmp_path):
    return StoreFixture(tmp_path)


@pytest.fixture
def sqlite_trace(monkeypatch):
    """Count SQLite's virtual machine steps, and record the statements that it runs."""
    trace, open_connection = {"steps": 0, "statements": []}, sqlite_connection.open_connection

    def count_step():
        trace["steps"] += 1

    def open_traced_connection(*arguments):
        db = open_connection(*arguments)
        db.set_progress_handler(count_step, 1)
        db.set_trace_callback(trace["statements"].append)
        return db

    monkeypatch.setattr(sqlite_connection, "open_connection", open_traced_connection)
    monkeypatch.setattr(sqlite_store.SqliteStore, "_start_purge_task", lambda self: None)
    return trace


def run_sql(store, query, rows=None):
    with closing(sqlite3.connect(store.address)) as db, db:
        return (db.executemany(query, rows) if rows else db.execute(query)).fetchall()


def test_opening_cost_is_constant(sqlite, sqlite_trace):
    async def count_opening_steps(backend):
        before = sqlite_trace["steps"]
        assert await backend.append_entry(build_first_append("app")) is AppendResult.STORED
        return sqlite_trace["steps"] - before

    limits = {"max_sessions": 10**6, "max_sessions_per_key": 10**6}
    sqlite.run(count_opening_steps, **limits)
    baseline_steps = sqlite.run(count_opening_steps, **limits)
    insert, expiry_time = (
        "INSERT INTO sessions (id, tip, owner, expires) VALUES (?, ?, ?, ?)",
        2**40,
    )
    run_sql(
        sqlite,
        insert,
        [(f"deleted-{index}", DELETED_HEAD_ID, "", expiry_time) for index in range(100_000)],
    )
    run_sql(
        sqlite, insert, [(f"live-{index}", "head", "app", expiry_time) for index in range(1_000)]
    )
    assert sqlite.run(count_opening_steps, **limits) <= baseline_steps * 1.1


def test_batched_appends_fail_independently(sqlite, sqlite_trace):
    async def scenario(backend):
        await backend.ping()
        sqlite_trace["statements"].clear()
        first_appends = [build_first_append() for _ in range(20)]
        await asyncio.gather(*map(backend.append_entry, first_appends))
        assert sqlite_trace["statements"].count("COMMIT") == 1
        assert run_sql(sqlite, "SELECT count(*) FROM entries") == [(20,)]

        second_appends = [*map(build_next_append, first_appends)]
        second_appends[7] = second_appends[7]._replace(
            sequence=0
        )  # Fails after updating the head id.
        competing_append = second_appends[3]._replace(head_id="other", request_key="")
        appends = map(backend.append_entry, [*second_appends, competing_append])
        results = await asyncio.gather(*appends, return_exceptions=True)
        assert isinstance(results.pop(7), StoreUnavailableError)
        assert results == [AppendResult.STORED] * 19 + [AppendResult.CONFLICT]
        head_ids = [
            (await backend.load_session(first.session_id)).head_id for first in first_appends
        ]
        assert head_ids == ["head-1"] * 7 + ["head-0"] + ["head-1"] * 12

    sqlite.run(scenario)


@pytest.mark.slow
def test_purge_erases_text_from_disk(sqlite, monkeypatch):
    monkeypatch.setattr(sqlite_store, "PURGE_INTERVAL_SECONDS", 0.2)

    def is_on_disk(text):
        # Use another process, since closing the file in this one would release SQLite's locks.
        command = ["grep", "-q", text, sqlite.address + "-wal", sqlite.address]
        return subprocess.run(command, check=False).returncode == 0

    async def fill_session(backend, text, entry_count):
        append = build_first_append()
        for index in range(entry_count):
            content = text.encode() * (1 + index * 37 % 500)
            await backend.append_entry(
                append := append._replace(entry=content, fields={"a": content})
            )
            last, append = append, build_next_append(append)
        return last

    async def delete_sessions(backend):
        names = "Wilhelmina", "Bystander", "Wilhelmina", "Bystander"
        last_appends = await asyncio.gather(*(fill_session(backend, name, 300) for name in names))
        assert is_on_disk("Wilhelmina")
        for last in last_appends[::2]:
            assert await backend.delete_session(last.session_id, last.head_id)
        await wait_until_async(lambda: asyncio.to_thread(lambda: not is_on_disk("Wilhelmina")), 20)
        assert len(await backend.read_entries(last_appends[1].session_id, 0, 999, 10**9)) == 300

    async def expire_session(backend):
        await fill_session(backend, "Ephemera", 3)
        assert is_on_disk("Ephemera")
        await wait_until_async(lambda: asyncio.to_thread(lambda: not is_on_disk("Ephemera")), 20)
        assert await backend.count_sessions() == 2

    sqlite.run(delete_sessions)
    sqlite.run(expire_session, session_idle_seconds=1)


@pytest.mark.slow
def test_idle_server_purges_after_restart(sqlite):
    with sqlite.create_server(session_idle_seconds=3600) as server:
        SessionDriver(server, name="Wilhelmina")
        server.kill()
    assert b"Wilhelmina" in sqlite.read_raw_bytes()
    run_sql(sqlite, f"UPDATE sessions SET expires = {time.time()}")
    with sqlite.create_server():
        wait_until(lambda: b"Wilhelmina" not in sqlite.read_raw_bytes())
    assert run_sql(sqlite, "SELECT count(*) FROM entries") == [(0,)]


def test_foreign_database_is_unchanged(sqlite):
    run_sql(sqlite, "CREATE TABLE recipes (name)")
    with pytest.raises(StoreUnavailableError) as error_info:
        sqlite.run(lambda backend: backend.append_entry(build_first_append()))
    assert "another program's" in error_info.value.cause
    assert run_sql(sqlite, "SELECT name FROM sqlite_master") == [("recipes",)]


def build_unshare_command(script):
    """Return a command prefix that runs `script`, then a command, in a new mount namespace."""
    unshare_command = [find_program("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*unshare_command, script], check=False).returncode:
        skip_or_fail("user namespaces, to mount a disk")
    return [*unshare_command, f'{script}; exec "$@"', "sh"]


@pytest.mark.slow
def test_purge_needs_no_temporary_directory(sqlite):
    # SQLite tries these directories, and then the working directory.
    script = f"""
        mount --bind '{sqlite.directory}' /mnt
        for dir in /var/tmp /usr/tmp /tmp; do
            if [ -d $dir ]; then mount --rbind $dir $dir; mount -o remount,bind,ro $dir; fi
        done
        unset TMPDIR SQLITE_TMPDIR; cd /tmp; test ! -w ."""

    async def open_sessions(backend):
        first_appends = [
            build_first_append(f"app-{index}", entry=bytes(5000)) for index in range(2000)
        ]
        await asyncio.gather(*map(backend.append_entry, first_appends))

    sqlite.run(open_sessions, max_sessions=10**6)
    run_sql(sqlite, f"UPDATE sessions SET expires = {time.time()}")
    with sqlite.create_server(
        command=[*build_unshare_command(script), *COMMAND], data_dir="/mnt"
    ) as server:
        driver = SessionDriver(server)
        assert driver.perform("delete-session")["deleted"] == driver.id
        wait_until(lambda: run_sql(sqlite, "SELECT count(*) FROM entries") == [(0,)])
    assert "unavailable" not in server.log
    assert run_sql(sqlite, "SELECT * FROM counts") == []


def test_connection_enables_full_fsync(sqlite):
    path = Path(sqlite.address)
    with (
        closing(lock := WriteLock(path)),
        closing(sqlite_connection.open_connection(path, lock)) as db,
    ):
        flags = [db.execute(f"PRAGMA {name}").fetchone() for name in ("fullfsync", "synchronous")]
    assert flags == [(1,), (2,)]


def test_commits_and_checkpoints_hold_lock(sqlite, monkeypatch):
    open_connection, lock_states = sqlite_connection.open_connection, set()

    def record_lock_state(statement):
        if statement == "COMMIT" or "wal_checkpoint" in statement:
            with closing(sqlite3.connect(f"{sqlite.address}-lock", timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    lock_states.add((statement, "free"))
                except sqlite3.OperationalError as error:
                    lock_states.add((statement, error.sqlite_errorname))

    def open_traced_connection(*arguments):
        db = open_connection(*arguments)
        # Trace only a connection that has written.
        db.set_trace_callback(lambda statement: db.total_changes and record_lock_state(statement))
        return db

    async def scenario(backend):
        await backend.append_entry(first := build_first_append())
        await backend.delete_session(first.session_id, first.head_id)
        await backend.purge_expired()

    monkeypatch.setattr(sqlite_connection, "open_connection", open_traced_connection)
    monkeypatch.setattr(sqlite_store.SqliteStore, "_start_purge_task", lambda self: None)
    sqlite.run(scenario)
    assert lock_states == {
        ("COMMIT", "SQLITE_BUSY"),
        ("PRAGMA wal_checkpoint(TRUNCATE)", "SQLITE_BUSY"),
    }


@pytest.mark.parametrize("release", ["format-1", "format-2"])
def test_old_database_requires_seed_renewal(sqlite, release):
    fixture = json.loads((ROOT / "tests/compatibility" / release / "sqlite.json").read_text())
    load_dump(sqlite, fixture["store"])
    before = run_sql(sqlite, "SELECT * FROM entries"), run_sql(sqlite, "SELECT * FROM fields")

    async def start_workers_concurrently(backend):
        other_backends = [create_store(sqlite.build_settings()) for _ in range(3)]
        snapshots = await asyncio.gather(
            *(worker.load_session(fixture["id"]) for worker in [backend, *other_backends])
        )
        await asyncio.gather(*(worker.close() for worker in other_backends))
        assert [snapshot.possible_data_loss for snapshot in snapshots] == [True] * 4
        return await backend.get_session_info(fixture["id"])

    session_info = sqlite.run(start_workers_concurrently)
    assert (
        run_sql(sqlite, "SELECT * FROM entries"),
        run_sql(sqlite, "SELECT * FROM fields"),
    ) == before
    entry = build_first_append(
        session_id=session_info.id,
        previous_head_id=session_info.head_id,
        sequence=session_info.entry_count,
    )
    assert sqlite.run(lambda backend: backend.append_entry(entry)) is AppendResult.CONFLICT
    renewal = entry._replace(renews_seed=True)
    assert sqlite.run(lambda backend: backend.append_entry(renewal)) is AppendResult.STORED
    assert not sqlite.run(lambda backend: backend.load_session(session_info.id)).possible_data_loss
    assert sqlite.run(lambda backend: backend.count_sessions()) == 1


@pytest.fixture
def small_disk_server(tmp_path):
    """A server and its data directory, a 32 MiB file system that survives server restarts."""
    (tmp_path / "disk").mkdir()
    unshare_command = build_unshare_command(f"mount -t tmpfs -o size=32m tmpfs '{tmp_path}/disk'")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [*unshare_command, "sh", "-c", "echo; exec cat"], **pipes
    ) as namespace_process:
        namespace_process.stdout.readline()
        nsenter_command = [
            find_program("nsenter"),
            f"--target={namespace_process.pid}",
            "--user",
            "--mount",
        ]
        command = [*nsenter_command, "--preserve-credentials", *COMMAND]
        with Server(tmp_path, command=command, data_dir=tmp_path / "disk") as server:
            yield server, Path(f"/proc/{namespace_process.pid}/root{tmp_path}/disk")
    assert "Traceback" not in server.log


def get_store_health(server):
    return server.http.get("/readyz").json()["store"]


def is_disk_settled(directory):
    """Return True if the reserve file is full and the write-ahead log is empty."""
    sizes = {
        file.name.partition("-")[2]: file.stat().st_size for file in directory.glob("sessions*")
    }
    return sizes.get("reserve") == RESERVE_BYTES and not sizes["wal"]


def fill_disk(directory):
    """Consume every free byte of the file system of `directory`, as another program might."""
    with suppress(OSError), (directory / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def send_large_roll(driver):
    return driver.send("roll-dice", {"notation": "500d100"})


@pytest.mark.slow
@pytest.mark.waits
def test_deletion_frees_full_disk(small_disk_server):
    server, directory = small_disk_server
    large_session, other_session = SessionDriver(server), SessionDriver(server)
    wait_until(lambda: is_disk_settled(directory))

    def roll_until_disk_is_full():
        while (response := send_large_roll(large_session)).status_code == 200:
            pass
        assert get_rest_error(response) == UNAVAILABLE
        wait_until(lambda: not (directory / "sessions.sqlite3-wal").stat().st_size)
        return get_store_health(server) == "unavailable"

    wait_until(roll_until_disk_is_full, 120)
    assert get_rest_error(send_large_roll(other_session)) == UNAVAILABLE
    assert large_session.perform("delete-session")["deleted"] == large_session.id
    wait_until(lambda: get_store_health(server) == "ok")
    assert send_large_roll(other_session).status_code == 200
    other_session.verify_log()


@pytest.mark.slow
def test_deletion_frees_externally_filled_disk(small_disk_server):
    server, directory = small_disk_server
    large_session, other_session = SessionDriver(server), SessionDriver(server)
    for _ in range(60):
        assert send_large_roll(large_session).status_code == 200
    wait_until(lambda: is_disk_settled(directory))
    fill_disk(directory)

    wait_until(lambda: get_store_health(server) == "unavailable")
    for _ in range(3):
        assert get_rest_error(send_large_roll(other_session)) == UNAVAILABLE
        assert len(large_session.export_log()) == 61
    assert server.log.count("The store is unavailable") == 1
    assert large_session.perform("delete-session")["deleted"] == large_session.id
    wait_until(lambda: get_store_health(server) == "ok")
    assert send_large_roll(other_session).status_code == 200
    other_session.verify_log()


@pytest.mark.slow
def test_full_disk_allows_revocation(small_disk_server):
    server, directory = small_disk_server
    driver = SessionDriver(server)
    player, viewer = driver.invite(), driver.viewer
    wait_until(lambda: is_disk_settled(directory))
    fill_disk(directory)
    wait_until(lambda: get_store_health(server) == "unavailable")

    driver.perform("revoke-player", {"name": "Player one"})
    driver.viewer = driver.perform("rotate-token", {"role": "VIEWER"})["token"]
    for token in (player, viewer):
        assert get_rest_error(server.post_rest("session", token, id=driver.id)) == (
            404,
            "SESSION_NOT_FOUND",
        )
    assert get_rest_error(send_large_roll(driver)) == UNAVAILABLE
    driver.verify_log()


@pytest.mark.slow
def test_full_disk_allows_restart_and_deletion(
    small_disk_server,
):
    server, directory = small_disk_server
    drivers = [SessionDriver(server) for _ in range(4)]
    wait_until(lambda: is_disk_settled(directory))
    for driver, shut_down in zip(drivers, [server.stop, server.kill] * 2, strict=True):
        shut_down()
        fill_disk(directory)
        server.start()
        assert len(driver.export_log()) == 1
        fill_disk(directory)
        assert driver.perform("delete-session")["deleted"] == driver.id
        fill_disk(directory)


@pytest.mark.slow
def test_reads_without_free_space_or_reserve(small_disk_server):
    server, directory = small_disk_server
    driver = SessionDriver(server)
    log = driver.export_log()
    server.stop()
    (directory / "sessions.sqlite3-reserve").unlink(missing_ok=True)
    fill_disk(directory)
    server.start()
    assert driver.export_log() == log
    assert get_rest_error(send_large_roll(driver)) == UNAVAILABLE

    (directory / "filler").unlink()
    wait_until(lambda: get_store_health(server) == "ok")
    assert driver.roll()["receipt"]["sequence"] == 1
