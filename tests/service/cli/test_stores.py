"""`rollproof sessions` and `rollproof copy-store`."""

import asyncio
import json
import subprocess
import time
from itertools import chain
from pathlib import Path

import pytest

from rollproof_service.stores import copier
from rollproof_service.stores.protocol import DELETED_HEAD_ID
from rollproof_service.stores.sqlite.store import SqliteStore
from tests.helpers.cli import run_cli
from tests.helpers.external_tools import ROOT, reserve_port
from tests.helpers.servers import COMMAND, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.store_contents import load_dump
from tests.helpers.stores import StoreFixture, build_first_append, build_next_append, run_store


def run_command(*arguments, store=None):
    """Run the command with the settings of `store`, or with none."""
    return run_cli({"data_dir": store.directory, **store.settings} if store else {}, *arguments)


@pytest.fixture
def stores(request, tmp_path):
    source, target = request.param
    with (
        run_store(source, tmp_path / "from") as source_store,
        run_store(target, tmp_path / "to") as target_store,
    ):
        yield source_store, target_store


def parametrize_stores(*pairs):
    cases = [
        pytest.param(pair.split("-"), id=pair, marks=[pytest.mark.slow] * ("cluster" in pair))
        for pair in pairs
    ]
    return pytest.mark.parametrize("stores", cases, indirect=True)


def append_entries(store, *appends, **settings):
    async def append_all(backend):
        for append in appends:
            await backend.append_entry(append)

    store.run(append_all, **settings)


def build_log(first, length):
    log = [first]
    while len(log) < length:
        log.append(build_next_append(log[-1]))
    return log


def read_contents(store):
    """Return a store's contents, without `possible_data_loss` and the times that Redis rounds."""

    async def read(backend):
        return {
            info.id: (
                info._replace(
                    last_write_time=bool(info.last_write_time), expiry_time=bool(info.expiry_time)
                ),
                (await backend.load_session(info.id))._replace(possible_data_loss=False),
                await backend.read_entries(info.id, 0, 10**6, 10**9),
                await backend.get_annotations(info.id),
                info in await backend.list_owner_sessions(info.owner, "", 999),
            )
            async for info in backend.iter_sessions()
        }, await backend.count_sessions()

    return store.run(read)


@parametrize_stores("sqlite-redis", "redis-sqlite", "sqlite-cluster", "cluster-sqlite")
def test_copy_is_complete_and_incremental(stores, monkeypatch):
    monkeypatch.setattr(copier, "MAX_PAGE_ENTRIES", 4)
    source, target = stores
    log, deleted = (
        build_log(build_first_append("app", fields={"b": b"\0\xff", "c": b"1"}), 11),
        build_first_append("app"),
    )
    log[3] = log[3]._replace(entry=bytes(range(256)), request_key="", marked_sequences=[0, 2])
    log[10] = log[10]._replace(marked_sequences=[7], fields={"c": b""})
    append_entries(source, *log[:6], deleted)
    append_entries(source, build_first_append(), session_idle_seconds=3600)
    source.run(lambda backend: backend.delete_session(deleted.session_id, deleted.head_id))

    result = run_command("copy-store", source.address, target.address)
    assert result.stdout == "Sessions: 2 copied.\nDeletion markers: 1 copied.\n"
    assert (result.exit_code, result.stderr) == (0, "0 of 7 entries\n")
    assert read_contents(target) == read_contents(source)
    assert read_contents(target)[0][deleted.session_id][0].head_id == DELETED_HEAD_ID

    append_entries(source, *log[6:])
    result = run_command("copy-store", source.address, target.address)
    assert result.stdout.startswith("Sessions: 1 copied, 1 already there.\n")
    assert read_contents(target) == read_contents(source)
    assert read_contents(target)[0][log[0].session_id][3].marked_sequences == [0, 2, 7]


@parametrize_stores("sqlite-redis", "redis-sqlite")
def test_copy_never_overwrites_forked_log(stores):
    source, target = stores
    forked, ahead, deleted_in_target, deleted_in_source = logs = [
        build_log(build_first_append(), 4) for _ in range(4)
    ]
    append_entries(source, *forked, *ahead[:2], *deleted_in_target, *deleted_in_source)
    append_entries(
        target, forked[0], forked[1]._replace(head_id="x", entry=b"x"), *chain(*logs[1:])
    )
    for store, log in ((target, deleted_in_target), (source, deleted_in_source)):
        store.run(
            lambda backend, log=log: backend.delete_session(log[0].session_id, log[3].head_id)
        )

    before = read_contents(target)
    result = run_command("copy-store", source.address, target.address)
    assert read_contents(target) == before
    assert result.exit_code == 1
    assert f"{forked[0].session_id} has another log in TO" in result.stdout
    assert f"{deleted_in_target[0].session_id} is deleted in TO" in result.stdout
    assert f"{deleted_in_source[0].session_id} is deleted in FROM" in result.stdout
    assert "Sessions: 0 copied, 1 further on in TO, 2 not copied." in result.stdout


@parametrize_stores("sqlite-redis")
def test_copy_reports_concurrent_append(stores, monkeypatch):
    source, target = stores
    log, read = build_log(build_first_append(), 3), SqliteStore.read_entries
    append_entries(source, *log[:2])

    async def append_then_read(self, *arguments):
        await self.append_entry(log[2])
        return await read(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "read_entries", append_then_read)
        result = run_command("copy-store", source.address, target.address)
    assert (result.exit_code, "Stop the servers" in result.stdout) == (1, True)
    assert run_command("copy-store", source.address, target.address).exit_code == 0
    assert read_contents(target) == read_contents(source)


@pytest.mark.slow
@parametrize_stores("sqlite-redis", "redis-sqlite")
def test_killed_copy_resumes_atomically(stores):
    source, target = stores
    logs = [build_log(build_first_append("app"), 400) for _ in range(10)]

    async def append_logs(backend):
        for appends in zip(*logs, strict=True):
            await asyncio.gather(
                *(
                    backend.append_entry(append._replace(entry=append.entry * 3000))
                    for append in appends
                )
            )

    async def kill_when_staged(backend):
        while True:
            for log in logs:
                if await backend.read_entries(log[0].session_id, 0, 1, 0):
                    return process.kill()
            await asyncio.sleep(0.005)

    source.run(append_logs)
    command = [*COMMAND, "copy-store", source.address, target.address]
    with subprocess.Popen(command, cwd=ROOT, env=build_environment()) as process:
        target.run(lambda backend: asyncio.wait_for(kill_when_staged(backend), 120))
    expected, partial = read_contents(source), read_contents(target)[0]
    assert len(partial) < len(logs)
    assert all(
        expected[0][session_id] == session_contents
        for session_id, session_contents in partial.items()
    )
    assert run_command("copy-store", source.address, target.address).exit_code == 0
    assert read_contents(target) == expected


@pytest.mark.slow
@parametrize_stores("sqlite-redis", "redis-sqlite")
def test_session_continues_after_copy(stores):
    source, target = stores
    with source.create_server() as server:
        session, deleted = SessionDriver(server), SessionDriver(server)
        player, response = session.invite(), session.roll(requestId="a")
        deleted.perform("delete-session")
        state, log = session.get_state(), session.export_log()
    assert run_command("copy-store", source.address, target.address).exit_code == 0
    with target.create_server() as session.server:
        assert (session.get_state(), session.export_log(), session.roll(requestId="a")) == (
            state,
            log,
            response,
        )
        session.perform("resolve-cast", {"character": "mira", "cost": 1}, token=player)
        session.verify_log(holds=log)
        reopened = session.server.post_rest("open-session", input={"ownerToken": deleted.owner})
        assert get_rest_error(reopened)[1] == "SESSION_CLOSED"


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("none.sqlite3", "new", "FROM: there is no file"),
        (".", "new", "FROM is a directory"),
        ("text", "new", "text cannot be read: file is not a database"),
        ("empty", "127.0.0.1:6379", "TO looks like a server"),
        ("empty", "http://:hunter2@127.0.0.1", "TO: Redis URL must"),
        ("empty", "redis://:hunter2/@127.0.0.1", "TO: use a URL like"),
        ("empty", "redis://:hunter2@127.0.0.1:{port}", "TO cannot be opened: ConnectionError"),
    ],
)
def test_copy_names_unusable_store(tmp_path, monkeypatch, source, target, message):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("no database " * 20)
    Path("empty").touch()
    result = run_command("copy-store", source, target.format(port=reserve_port()))
    assert result.exit_code
    assert result.stderr.startswith(f"rollproof: {message}")
    assert "hunter2" not in result.output
    assert not Path("new").exists()


@pytest.mark.parametrize("backend_name", ["sqlite", "redis"])
def test_sessions_lists_and_deletes_any_format(backend_name, tmp_path):
    old = json.loads((ROOT / "tests/compatibility/format-1" / f"{backend_name}.json").read_text())
    later = build_first_append("app\x1b[2J", fields={"format": b"999"})
    with run_store(backend_name, tmp_path) as store:
        load_dump(store, old["store"])
        append_entries(store, later)
        first, second = map(
            json.loads, run_command("sessions", "--json", store=store).stdout.splitlines()
        )
        first, second = sorted([first, second], key=lambda row: row["id"] != old["id"])
        assert first.pop("lastActivity").endswith("Z")
        expected = {name: old["session"][name] for name in ("id", "name", "sequence", "closed")}
        assert first == expected | {"owner": None}
        assert (second["owner"], second["sequence"], second["closed"]) == (later.owner, 0, None)
        _, line = run_command("sessions", "--owner", later.owner, store=store).stdout.splitlines()
        assert line.startswith(later.session_id)
        assert "\x1b" not in line

        result = run_command("sessions", "--delete", "unknown", "--delete", old["id"], store=store)
        assert (result.exit_code, result.stdout) == (1, f"Deleted {old['id']}.\n")
        assert run_command("sessions", "--delete", later.session_id, store=store).exit_code == 0
        assert len(run_command("sessions", store=store).stdout.splitlines()) == 1
        assert store.nodes or b"A stored evening" not in store.read_raw_bytes()


@pytest.mark.parametrize("backend_name", ["sqlite", "redis"])
def test_sessions_deletes_by_age(backend_name, tmp_path):
    old, recent = (build_first_append(fields={"format": b"999"}) for _ in range(2))

    async def backdate_session(backend):
        session_info = await backend.get_session_info(old.session_id)
        session_info = session_info._replace(last_write_time=time.time() - 31 * 24 * 60 * 60)
        assert await backend.commit_staged_session(
            session_info, session_info.head_id, old.fields, ()
        )

    with run_store(backend_name, tmp_path) as store:
        append_entries(store, old, recent)
        store.run(backdate_session)
        _, line = run_command("sessions", "--idle-days", "30", store=store).stdout.splitlines()
        assert line.startswith(old.session_id)
        assert run_command("sessions", "--delete-listed", store=store).exit_code == 2
        assert (
            run_command("sessions", "--idle-days", "32", "--delete-listed", store=store).stdout
            == ""
        )
        result = run_command("sessions", "--idle-days", "30", "--delete-listed", store=store)
        assert (result.exit_code, result.stdout) == (0, f"Deleted {old.session_id}.\n")
        _, line = run_command("sessions", store=store).stdout.splitlines()
        assert line.startswith(recent.session_id)


def test_sessions_creates_no_store(tmp_path):
    result = run_command("sessions", store=StoreFixture(tmp_path))
    assert (result.exit_code, "ROLLPROOF_DATA_DIR" in result.stderr) == (2, True)
    assert not [*tmp_path.iterdir()]
