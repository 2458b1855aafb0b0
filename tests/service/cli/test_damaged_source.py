"""Commands that read a SQLite store reject a damaged one, and leave its files unchanged."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.helpers.cli import run_cli
from tests.helpers.servers import Server
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow
DATABASE, WAL = "sessions.sqlite3", "sessions.sqlite3-wal"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """A directory with copies of one data directory, after a clean stop and after a kill."""
    root = tmp_path_factory.mktemp("originals")
    with Server(root / "stopped", signing_key="") as server:
        session = SessionDriver(server)
        server.stop()
        server.start()
        session.roll()
        # An open read transaction keeps the server from checkpointing the later entries.
        with closing(sqlite3.connect(root / "stopped" / DATABASE)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM sessions")
            for _ in range(5):
                session.roll()
            server.kill()
            shutil.copytree(root / "stopped", root / "killed")
    return root


def truncate_file(path, size):
    path.write_bytes(path.read_bytes()[:size])


def execute_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def replace_with_header_page(directory):
    """Leave what a server that was killed before its first checkpoint has without its WAL."""
    (directory / DATABASE).unlink()
    execute_sql(directory / DATABASE, "PRAGMA journal_mode = WAL")


DAMAGE = {
    "killed, no WAL": lambda path: (path / WAL).unlink(),
    "killed, empty WAL": lambda path: truncate_file(path / WAL, 0),
    "killed, partial WAL": lambda path: truncate_file(path / WAL, -5000),
    "killed, 1 byte": lambda path: truncate_file(path / DATABASE, 1),
    "killed, deleted": lambda path: (path / DATABASE).unlink(),
    "stopped, 0 bytes": lambda path: truncate_file(path / DATABASE, 0),
    "stopped, 1 byte": lambda path: truncate_file(path / DATABASE, 1),
    "stopped, partial page": lambda path: truncate_file(path / DATABASE, -100),
    "stopped, lost page": lambda path: truncate_file(path / DATABASE, -4096),
    "stopped, deleted": lambda path: (path / DATABASE).unlink(),
    "stopped, no tables": replace_with_header_page,
    "stopped, earlier generation": lambda path: execute_sql(
        path / DATABASE, "UPDATE life SET id = 1"
    ),
}


def read_files(directory):
    """Return each file's content, except the WAL index, which SQLite rebuilds from the WAL."""
    files = (file for file in directory.iterdir() if not file.name.endswith("-shm"))
    return {file.name: file.read_bytes() for file in files}


@pytest.mark.parametrize("command", ["backup", "copy-store", "sessions"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_store_is_rejected_unchanged(damage, command, originals, tmp_path):
    source = shutil.copytree(originals / damage.partition(",")[0], tmp_path / "data")
    DAMAGE[damage](source)
    files, target = read_files(source), tmp_path / "target"
    arguments = {"backup": [target], "copy-store": [source / DATABASE, target], "sessions": []}
    result = run_cli({"data_dir": source}, command, *arguments[command])
    assert (result.exit_code, DATABASE in result.stderr) == (1, True)
    assert read_files(source) == files
    assert not target.exists()


@pytest.mark.parametrize("state", ["stopped", "killed"])
def test_intact_store_is_backed_up(state, originals, tmp_path):
    source = shutil.copytree(originals / state, tmp_path / "data #1?")
    result = run_cli({"data_dir": source}, "backup", tmp_path / "backup")
    assert (result.exit_code, "and 1 session in" in result.stdout) == (0, True)


def test_salvage_hint_is_accurate(originals, tmp_path):
    outcomes = set()
    for index, (name, damage) in enumerate(DAMAGE.items()):
        source = shutil.copytree(originals / name.partition(",")[0], tmp_path / f"data-{index}")
        damage(source)
        settings = {"data_dir": tmp_path / f"target-{index}"}
        rejected = run_cli(settings, "restore", source)
        assert rejected.exit_code, name
        has_hint = "add --salvage" in rejected.stderr
        salvaged = run_cli(settings, "restore", source, "--salvage")
        assert ("1 restored" in salvaged.stdout) == has_hint, name
        outcomes.add(has_hint)
    assert outcomes == {True, False}
