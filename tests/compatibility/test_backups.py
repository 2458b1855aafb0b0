"""Backups of earlier releases restore, and their stored sessions pass the integrity check.

backup-0.3.0/ is the output of `rollproof backup` at commit 06812fc, for format-3/redis.json.
Its signing-key.pem is the tests' `KEY`, which the `backup` fixture writes.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rollproof import verify_log
from tests.helpers.cli import run_cli
from tests.helpers.servers import KEY, Server, build_auth_header, get_key_settings
from tests.helpers.store_contents import load_dump, read_sessions
from tests.helpers.stores import StoreFixture, run_store

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
FIXTURES = sorted(HERE.glob("format-*/*.json"))


@pytest.fixture
def backup(tmp_path):
    directory = shutil.copytree(HERE / "backup-0.3.0", tmp_path / "backup")
    (directory / "signing-key.pem").write_bytes(KEY.as_pem())
    return directory


def test_backup_of_0_3_0_restores(backup, tmp_path):
    fixture = json.loads((HERE / "format-3/redis.json").read_text())
    expected_log = (HERE / "format-3/redis.log").read_text().split()
    result = run_cli({"data_dir": tmp_path}, "restore", backup)
    assert (result.exit_code, "has no SHA256SUMS" in result.stdout) == (0, True)
    with Server(tmp_path, signing_key="") as server:
        assert server.keys.keys_by_id.keys() == {KEY.id}
        session = {"id": fixture["id"]}
        roll = {"input": {"notation": "1d20"}, "session": session}
        retry = server.post_ok("roll-dice", fixture["owner"], **roll, requestId="to be retried")
        assert retry["receipt"] == fixture["answer"]["receipt"]
        server.post_ok("roll-dice", fixture["owner"], **roll)
        url = f"/v1/sessions/{fixture['id']}/log"
        log = server.http.get(url, headers=build_auth_header(fixture["viewer"])).text.split()
        assert log[:-2] == expected_log
        assert verify_log(log, server.keys).valid


@pytest.mark.parametrize("size", [1, 100, 4096, -4096, -100, -1])
def test_truncated_old_backup_is_rejected(size, backup, tmp_path):
    database = backup / "sessions.sqlite3"
    database.write_bytes(database.read_bytes()[:size])
    result = run_cli({"data_dir": tmp_path / "data"}, "restore", backup)
    assert (result.exit_code, "Nothing was restored" in result.stderr) == (1, True)
    assert not (tmp_path / "data").exists()


def replace_in_field(name, old, new):
    value = f"CAST(replace(value, '{old}', '{new}') AS BLOB)"
    return f"UPDATE fields SET value = {value} WHERE name = '{name}'"


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM entries WHERE sequence = 7",
        "DELETE FROM entries WHERE sequence = (SELECT max(sequence) FROM entries)",
        "UPDATE entries SET entry = substr(entry, 1, 200) WHERE sequence = 7",
        "UPDATE entries SET entry = (SELECT entry FROM entries WHERE sequence = 8)",
        "UPDATE sessions SET tip = '0' || tip",
        "DELETE FROM fields WHERE name = 'access'",
        replace_in_field("head", '"sequence":', '"sequence":1'),
        replace_in_field("head", '"nextSeed":"', '"nextSeed":"00'),
        replace_in_field("character:belorgt", '"level":20', '"level":10'),
        replace_in_field("format", "3", "7"),
    ],
)
def test_corrupt_old_backup_is_rejected(statement, backup, tmp_path):
    database = backup / "sessions.sqlite3"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)
    result = run_cli({"data_dir": tmp_path / "data"}, "restore", backup)
    assert (result.exit_code, "is corrupt in the backup" in result.stdout) == (1, True)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_session_survives_backup(path, tmp_path):
    with run_store(path.stem, tmp_path) as store:
        load_dump(store, json.loads(path.read_text())["store"])
        settings = {"data_dir": tmp_path, **store.settings, **get_key_settings(store.settings)}
        assert run_cli(settings, "backup", tmp_path / "backup").exit_code == 0
        assert (
            run_cli({"data_dir": tmp_path / "new"}, "restore", tmp_path / "backup").exit_code == 0
        )
        assert read_sessions(StoreFixture(tmp_path / "new")) == read_sessions(store) != {}
