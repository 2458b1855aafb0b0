"""Restoring lost key files, and revoking a retired key."""

import json
from itertools import combinations

import pytest

from tests.helpers.cli import run_cli
from tests.helpers.servers import KEY, OTHER_KEY

OPTIONAL_FILES = "retired-keys.json", "dice-secret", "revoked-keys.json", "next-key.pem"


@pytest.fixture
def directory(tmp_path):
    """A keys directory whose signing key is `KEY`."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/signing-key.pem").write_bytes(KEY.as_pem())
    return tmp_path / "data"


@pytest.fixture
def run_command(directory):
    def run_command(*arguments, exit_code=0, **settings):
        result = run_cli({"data_dir": directory, **settings}, *arguments)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run_command


def read_key_files(directory):
    names = "signing-key.pem", *OPTIONAL_FILES
    return {file.name: file.read_bytes() for file in directory.iterdir() if file.name in names}


def get_trusted_ids(run_command, **settings):
    return {jwk["kid"] for jwk in json.loads(run_command("keys", **settings))["keys"]}


def test_missing_key_files_are_restored(directory, run_command, tmp_path):
    for options in (["--leaked"], [], ["--announce"]):
        run_command("rotate-key", *options)
    run_command("backup", tmp_path / "backup")
    expected = read_key_files(directory)
    assert len(expected) == 5
    for names in (*combinations(OPTIONAL_FILES, 1), OPTIONAL_FILES[:2], OPTIONAL_FILES):
        for name in names:
            (directory / name).unlink()
        output = run_command("restore", tmp_path / "backup")
        assert read_key_files(directory) == expected
        assert all(name in output for name in names)


def test_restore_follows_announced_rotation(directory, run_command, tmp_path):
    run_command("rotate-key", "--announce")
    run_command("backup", tmp_path / "backup")
    run_command("rotate-key")
    expected = read_key_files(directory)
    for name in OPTIONAL_FILES[:2]:
        (directory / name).unlink()
    run_command("restore", tmp_path / "backup")
    assert read_key_files(directory) == expected


def test_configured_key_gets_its_files(directory, run_command, tmp_path):
    run_command("rotate-key")
    run_command("backup", tmp_path / "backup")
    expected = read_key_files(directory)
    pem = expected.pop("signing-key.pem").decode()
    run_command("restore", tmp_path / "backup", data_dir=tmp_path / "new", signing_key=pem)
    assert read_key_files(tmp_path / "new") == expected


def test_no_dice_secret_is_generated(directory, run_command, tmp_path):
    run_command("backup", tmp_path / "backup")
    (directory / "signing-key.pem").write_bytes(OTHER_KEY.as_pem())
    run_command("restore", tmp_path / "backup", exit_code=2)
    assert read_key_files(directory).keys() == {"signing-key.pem"}


def test_different_dice_secret_is_reported(directory, run_command, tmp_path):
    run_command("backup", tmp_path / "backup")
    (directory / "dice-secret").write_text("0" * 64)
    assert "dice-secret differs" in run_command("restore", tmp_path / "backup")
    assert (directory / "dice-secret").read_text() == "0" * 64


def test_leaked_dice_secret_stays_replaced(directory, run_command, tmp_path):
    run_command("backup", tmp_path / "backup")
    run_command("rotate-key")
    run_command("rotate-key", "--leaked")
    (directory / "dice-secret").unlink()
    assert "dice-secret was not restored" in run_command("restore", tmp_path / "backup")
    assert run_command("dice-secret").strip() != (tmp_path / "backup/dice-secret").read_text()


def test_keyless_directory_suggests_keep_keys(directory, run_command, tmp_path):
    run_command("backup", tmp_path / "backup")
    for name in ("signing-key.pem", "dice-secret", "SHA256SUMS"):
        (tmp_path / "backup" / name).unlink()
    assert "--keep-keys" in run_command("restore", tmp_path / "backup", exit_code=2)
    run_command("restore", tmp_path / "backup", "--keep-keys")


def test_retired_key_is_revoked_by_id(directory, run_command, tmp_path):
    run_command("rotate-key")
    run_command("rotate-key")
    run_command("backup", tmp_path / "backup")
    (tmp_path / "retired.json").write_text(json.dumps(KEY.public.as_jwks()))
    expected = get_trusted_ids(run_command) - {KEY.id}
    secret = run_command("dice-secret")
    for key_id in (f' "{KEY.id}"', KEY.id):
        run_command("keys", "--revoke", key_id)
        run_command("restore", tmp_path / "backup")
        assert get_trusted_ids(run_command, retired_keys_file=tmp_path / "retired.json") == expected
    assert (len(expected), run_command("dice-secret")) == (2, secret)


def test_revoke_rejects_other_ids(directory, run_command):
    run_command("rotate-key")
    run_command("rotate-key", "--announce")
    expected = read_key_files(directory)
    for key_id in get_trusted_ids(run_command) - {KEY.id}:
        assert "--leaked" in run_command("keys", "--revoke", key_id, exit_code=2)
    assert KEY.id in run_command("keys", "--revoke", "-unknown", exit_code=2)
    assert read_key_files(directory) == expected
