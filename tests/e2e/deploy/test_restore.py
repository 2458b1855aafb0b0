"""Corrupt backups, damaged stores, and logs that grow during a backup."""

import asyncio
import hashlib
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from rollproof_service.stores import copier
from rollproof_service.stores.protocol import DELETED_HEAD_ID
from rollproof_service.stores.redis.store import RedisStore
from rollproof_service.stores.sqlite.store import SqliteStore
from tests.helpers.cli import run_cli
from tests.helpers.servers import Server, get_key_settings
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import play_with_throws
from tests.helpers.store_contents import read_sessions
from tests.helpers.stores import StoreFixture, build_first_append, run_store

pytestmark = pytest.mark.slow
DATABASE = "sessions.sqlite3"
BACKENDS = {"sqlite": SqliteStore, "redis": RedisStore}


class Deployment:
    """A store, its server and one session, with a directory for backups."""

    def __init__(self, store, server):
        self.store, self.server, self.session = store, server, SessionDriver(server)
        self.backup = store.directory / "backup"
        self.settings = {
            "data_dir": store.directory,
            **store.settings,
            **get_key_settings(store.settings),
        }

    def back_up(self):
        result = run_cli(self.settings, "backup", self.backup)
        assert result.exit_code == 0, result.output

    def restore(self, *options):
        return run_cli(self.settings, "restore", self.backup, *options)

    def delete_redis_keys(self, *names):
        client = self.store.nodes[0].client
        assert client.delete(*(f"rollproof:{{{self.session.id}}}:{name}" for name in names))

    def edit_entry(self, sequence, edit):
        if not self.store.nodes:
            edit_entry(self.store.directory, self.session.id, sequence, edit)
            return
        client, key = self.store.nodes[0].client, f"rollproof:{{{self.session.id}}}:log"
        rows = client.xrange(key)
        client.delete(key)
        for index, (stream_id, row) in enumerate(rows):
            entry = edit(row[b"entry"]) if index == sequence else row[b"entry"]
            client.xadd(key, {"entry": entry}, stream_id)


@pytest.fixture
def deployment(request, tmp_path):
    backend_name = getattr(request, "param", "sqlite")
    with run_store(backend_name, tmp_path) as store, store.create_server() as server:
        yield Deployment(store, server)


def parametrize_stores(*backend_names):
    return pytest.mark.parametrize("deployment", backend_names, indirect=True)


def edit_entry(directory, session_id, sequence, edit):
    where = "WHERE sequence = ? AND session = (SELECT number FROM sessions WHERE id = ?)"
    with closing(sqlite3.connect(directory / DATABASE)) as connection, connection:
        row = sequence, session_id
        (entry,) = connection.execute(f"SELECT entry FROM entries {where}", row).fetchone()
        assert edit(entry) != entry
        connection.execute(f"UPDATE entries SET entry = ? {where}", (edit(entry), *row))


def flip_bit(data, index=40):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


def zero_tail(entry):
    return entry[:-100] + bytes(100)


def restore_into(backup, directory, *options):
    return run_cli({"data_dir": directory}, "restore", backup, *options)


def test_any_changed_file_is_rejected(deployment, tmp_path):
    run_cli({"data_dir": tmp_path}, "keygen", "--dir", tmp_path)
    for options in (["--leaked"], [], ["--announce"]):
        run_cli({"data_dir": tmp_path}, "rotate-key", *options)
    deployment.back_up()
    files = {file: file.read_bytes() for file in deployment.backup.iterdir()}
    checksums = (deployment.backup / "SHA256SUMS").read_text().splitlines()
    assert len(files) == 7
    assert set(checksums) == {
        f"{hashlib.sha256(data).hexdigest()}  {file.name}"
        for file, data in files.items()
        if file.name != "SHA256SUMS"
    }
    rng = random.Random(0)
    for file, data in files.items():
        for changed in (b"", data[:1], data[:-20], flip_bit(data, rng.randrange(len(data))), None):
            if changed is not None:
                file.write_bytes(changed)
            elif file.name != "SHA256SUMS":
                file.unlink()
            result = restore_into(deployment.backup, tmp_path / "new")
            assert (bool(result.exit_code), file.name in result.stderr) == (True, True), changed
            assert not (tmp_path / "new").exists()
        file.write_bytes(data)
    assert restore_into(deployment.backup, tmp_path / "new").exit_code == 0


def test_changed_disclosure_is_rejected(deployment, tmp_path):
    deployment.session.roll(secret=True)
    deployment.back_up()
    (deployment.backup / "SHA256SUMS").unlink()

    def change_salt(entry):
        index = entry.index(b"~") + 12
        return (
            entry[:index] + (b"R" if entry[index:].startswith(b"Q") else b"Q") + entry[index + 1 :]
        )

    edit_entry(deployment.backup, deployment.session.id, 1, change_salt)
    result = restore_into(deployment.backup, tmp_path / "new")
    assert (result.exit_code, "entry 1" in result.stdout) == (1, True)


def test_salvage_restores_intact_sessions(deployment, tmp_path):
    other = SessionDriver(deployment.server)
    deployment.back_up()
    edit_entry(deployment.backup, deployment.session.id, 0, zero_tail)
    result = restore_into(deployment.backup, tmp_path / "new", "--salvage")
    assert (result.exit_code, f"{deployment.session.id} is corrupt" in result.stdout) == (1, True)
    expected = {other.id: read_sessions(deployment.store)[other.id]}
    assert read_sessions(StoreFixture(tmp_path / "new")) == expected

    (deployment.backup / "dice-secret").write_text("0" * 64)
    assert restore_into(deployment.backup, tmp_path / "keys", "--salvage").exit_code == 1
    assert not (tmp_path / "keys").exists()


def test_backup_omits_corrupt_log(deployment, tmp_path):
    other = SessionDriver(deployment.server)
    deployment.edit_entry(0, flip_bit)
    result = run_cli(deployment.settings, "backup", deployment.backup)
    assert (result.exit_code, f"{deployment.session.id} is damaged" in result.stdout) == (1, True)
    assert restore_into(deployment.backup, tmp_path / "new").exit_code == 0
    assert read_sessions(StoreFixture(tmp_path / "new")).keys() == {other.id}


def test_deletion_during_backup_is_saved(deployment, monkeypatch):
    read_annotations = SqliteStore.get_annotations

    async def delete_then_read(*arguments):
        await asyncio.to_thread(deployment.session.send, "delete-session")
        return await read_annotations(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "get_annotations", delete_then_read)
        deployment.back_up()
    saved = StoreFixture(deployment.backup).run(
        lambda backend: backend.get_session_info(deployment.session.id)
    )
    assert saved.head_id == DELETED_HEAD_ID


def test_outbox_is_saved_up_to_head(deployment):
    session_id = deployment.session.id
    deployment.session.roll()
    deployment.store.run(lambda backend: backend.outbox.enqueue_entries(session_id, range(1, 5)))
    deployment.back_up()
    assert StoreFixture(deployment.backup).run(
        lambda backend: backend.outbox.get_pending_sequences(session_id)
    ) == range(1, 2)


def test_later_format_is_copied_unread(tmp_path):
    store, settings = StoreFixture(tmp_path), {"data_dir": tmp_path, **get_key_settings({})}
    store.run(lambda backend: backend.append_entry(build_first_append(fields={"format": b"999"})))
    assert run_cli(settings, "backup", tmp_path / "backup").exit_code == 0
    assert restore_into(tmp_path / "backup", tmp_path / "new").exit_code == 0
    assert read_sessions(StoreFixture(tmp_path / "new")) == read_sessions(store)


def test_killed_server_directory_restores(tmp_path):
    data, target = tmp_path / "data", tmp_path / "new"
    with Server(data, signing_key="") as server:
        session = SessionDriver(server)
        # An open read transaction keeps the server from checkpointing the later entries.
        with closing(sqlite3.connect(f"file:{data / DATABASE}?mode=ro", uri=True)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM sessions")
            for _ in range(20):
                session.roll()
            log = session.export_log()
            server.kill()
    files = {file: file.read_bytes() for file in data.iterdir()}
    assert restore_into(data, target).exit_code == 0
    assert {file: file.read_bytes() for file in data.iterdir()} == files
    with Server(target, signing_key="") as session.server:
        assert session.export_log() == log

    wal = data / f"{DATABASE}-wal"
    wal.write_bytes(files[wal][:-5000])
    result = restore_into(data, tmp_path / "truncated")
    assert (result.exit_code, wal.name in result.stderr) == (1, True)


def test_directory_in_use_is_rejected(deployment, tmp_path, monkeypatch):
    copy_file = shutil.copyfile

    def copy_and_roll(*paths):
        copy_file(*paths)
        deployment.session.roll()

    monkeypatch.setattr(shutil, "copyfile", copy_and_roll)
    result = restore_into(tmp_path, tmp_path / "new", "--keep-keys")
    assert (result.exit_code, "changed while" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("deployment", "backend_name"), [(name, name) for name in BACKENDS], indirect=["deployment"]
)
def test_growing_log_is_backed_up(deployment, backend_name, tmp_path, monkeypatch):
    """After every read that the backup makes, the session gets a secret roll and its reveal."""
    session, backend = deployment.session, BACKENDS[backend_name]

    def roll_and_reveal():
        sequence = session.roll(secret=True, requestId=str(len(states)))["receipt"]["sequence"]
        session.perform("reveal-entries", {"sequences": [sequence - 2 if states else sequence]})
        states.append(read_sessions(deployment.store))

    def wrap_with_write(read):
        async def read_then_write(self, session_id, *arguments):
            result = await read(self, session_id, *arguments)
            if session_id == session.id and not writing.locked() and len(states) < 12:
                async with writing:
                    await asyncio.to_thread(roll_and_reveal)
            return result

        return read_then_write

    states, writing = [], asyncio.Lock()
    roll_and_reveal()
    with monkeypatch.context() as patch:
        for name in ("load_session", "get_session_info", "get_annotations", "read_entries"):
            patch.setattr(backend, name, wrap_with_write(getattr(backend, name)))
        deployment.back_up()
    assert 3 < len(states) < 12, "the backup must finish while the log still grows"
    assert restore_into(deployment.backup, tmp_path / "new").exit_code == 0
    assert read_sessions(StoreFixture(tmp_path / "new")) in states[:-1]


@parametrize_stores("sqlite", "redis")
@pytest.mark.parametrize("later_roll_count", [0, 3])
def test_restore_repairs_corrupt_entries(deployment, later_roll_count, monkeypatch):
    monkeypatch.setattr(copier, "MAX_PAGE_ENTRIES", 2)
    session = deployment.session
    for _ in range(2):
        session.roll()
    deployment.back_up()
    for index in range(later_roll_count):
        session.roll(requestId=f"later {index}")
    expected = read_sessions(deployment.store)
    for sequence, edit in ((2, zero_tail), (1, flip_bit), (0, zero_tail)):
        deployment.edit_entry(sequence, edit)
        result = deployment.restore()
        assert (result.exit_code, f"Repaired {session.id}" in result.stdout) == (0, True)
        assert read_sessions(deployment.store) == expected
    assert "1 already there" in deployment.restore().stdout
    session.roll()
    session.verify_log()


def test_restore_repairs_unsigned_data(deployment):
    deployment.session.roll()
    deployment.session.roll()
    deployment.back_up()
    expected = read_sessions(deployment.store)
    deployment.edit_entry(1, lambda entry: entry.replace(b"Rolled 1d20", b"Rolled 1d21"))
    assert deployment.restore().exit_code == 0
    assert read_sessions(deployment.store) == expected

    with closing(sqlite3.connect(deployment.store.directory / DATABASE)) as connection, connection:
        value = "CAST(replace(value, 'false', 'true') AS BLOB)"
        connection.execute(f"UPDATE fields SET value = {value} WHERE name = 'charter'")
    assert read_sessions(deployment.store) != expected
    assert deployment.restore().exit_code == 0
    assert read_sessions(deployment.store) == expected


def test_unchecked_backup_overwrites_nothing(deployment):
    deployment.session.roll()
    deployment.session.roll()
    deployment.back_up()
    expected = read_sessions(deployment.store)
    (deployment.backup / "SHA256SUMS").unlink()
    edit_entry(
        deployment.backup,
        deployment.session.id,
        1,
        lambda entry: entry.replace(b"Rolled", b"Rulled"),
    )
    assert deployment.restore().exit_code == 1
    assert read_sessions(deployment.store) == expected


@parametrize_stores("redis", "cluster")
def test_lost_request_keys_are_rebuilt(deployment):
    session = deployment.session
    session.roll(requestId="before")
    deployment.back_up()
    session.play_every_operation()
    play_with_throws(session)
    session.perform(
        "reveal-entries", {"sequences": [session.roll(secret=True)["receipt"]["sequence"]]}
    )
    response = session.roll(requestId="after")
    expected, log = read_sessions(deployment.store), session.export_log()
    key = f"rollproof:{{{session.id}}}:requests"
    (node,) = (node for node in deployment.store.nodes if node.client.keys(key))
    node.client.delete(key)

    result = deployment.restore()
    assert (result.exit_code, f"Repaired {session.id}" in result.stdout) == (0, True)
    assert (read_sessions(deployment.store), session.export_log()) == (expected, log)
    assert session.roll(requestId="after") == response
    assert not node.client.keys("*:repair*")
    session.roll()
    session.verify_log(holds=log)


@parametrize_stores("redis")
@pytest.mark.parametrize("lost", ["state", "state requests", "state requests standing"])
def test_longer_log_is_never_cut(deployment, lost):
    session = deployment.session
    deployment.back_up()
    session.roll()
    deployment.delete_redis_keys(*lost.split())
    before = read_sessions(deployment.store)
    result = deployment.restore()
    assert (result.exit_code, "entries that the backup lacks" in result.stdout) == (1, True)
    assert read_sessions(deployment.store) == before

    assert run_cli(deployment.settings, "sessions", "--delete", session.id).exit_code == 0
    assert deployment.restore("--undelete", session.id).exit_code == 0
    assert len(session.export_log()) == 1


@parametrize_stores("redis")
def test_current_backup_repairs_any_lost_keys(deployment):
    deployment.session.roll(requestId="retried")
    deployment.back_up()
    expected = read_sessions(deployment.store)
    for lost in ("state", "log", "requests", "state log", "state requests", "log requests"):
        deployment.delete_redis_keys(*lost.split())
        assert deployment.restore().exit_code == 0, lost
        assert read_sessions(deployment.store) == expected, lost


@parametrize_stores("redis")
def test_lost_log_is_reported(deployment):
    deployment.back_up()
    deployment.session.roll()
    deployment.delete_redis_keys("log")
    assert "had lost its later entries" in deployment.restore().stdout
    assert len(deployment.session.export_log()) == 1


def test_damaged_fork_is_left(deployment, tmp_path):
    session = deployment.session
    deployment.back_up()
    restore_into(deployment.backup, tmp_path / "fork")
    shutil.rmtree(deployment.backup)
    with Server(tmp_path / "fork") as fork:
        session.roll(via=fork)
    run_cli({"data_dir": tmp_path / "fork"}, "backup", deployment.backup)
    session.roll()
    deployment.edit_entry(0, flip_bit)
    before = read_sessions(deployment.store)
    assert deployment.restore().exit_code == 1
    assert read_sessions(deployment.store) == before


@pytest.mark.parametrize(
    ("deployment", "backend_name"), [(name, name) for name in BACKENDS], indirect=["deployment"]
)
def test_write_during_repair_is_kept(deployment, backend_name, monkeypatch):
    session, replace = deployment.session, BACKENDS[backend_name].replace_session
    session.roll()
    deployment.back_up()
    deployment.edit_entry(0, flip_bit)

    async def roll_then_replace(*arguments):
        await asyncio.to_thread(session.roll)
        return await replace(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(BACKENDS[backend_name], "replace_session", roll_then_replace)
        result = deployment.restore()
    assert (result.exit_code, "run this again" in result.stdout) == (1, True)
    assert deployment.restore().exit_code == 0
    assert len(session.export_log()) == 3
    session.verify_log()
