"""`rotate-key --leaked` revokes a key permanently, whatever comes before or after it."""

import json
import shutil
from itertools import permutations

import pytest

from rollproof import KeySet, SigningKey
from rollproof_service.keys import key_files
from rollproof_service.settings import SettingError
from tests.helpers.cli import run_cli
from tests.helpers.servers import KEY


class Operator:
    """Runs the key and backup commands on one keys directory."""

    def __init__(self, root, **settings):
        self.root, self.directory = root, root / "data"
        self.settings = {"data_dir": self.directory, **settings}
        self.run("keygen", "--dir", self.directory)

    def run(self, *arguments):
        result = run_cli(self.settings, *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def get_trusted_ids(self):
        return set(KeySet.from_jwks(json.loads(self.run("keys"))).keys_by_id)

    def get_private_ids(self):
        return {SigningKey.from_pem(pem.read_bytes()).id for pem in self.directory.glob("*.pem")}

    def announce(self):
        self.run("rotate-key", "--announce")

    def rotate(self):
        self.run("rotate-key")

    def restore(self):
        self.run("backup", self.root / "backup")
        shutil.rmtree(self.directory)
        self.run("restore", self.root / "backup")
        shutil.rmtree(self.root / "backup")

    def list_in_setting(self):
        (self.root / "retired.json").write_text(self.run("keys"))
        self.settings["retired_keys_file"] = self.root / "retired.json"


STEPS = ["announce", "rotate", "restore", "list_in_setting"]


@pytest.mark.slow
@pytest.mark.parametrize("steps", [*permutations(STEPS, 3)], ids="-".join)
def test_leaked_keys_stay_untrusted(steps, tmp_path):
    operator = Operator(tmp_path)
    for step in steps:
        getattr(operator, step)()
    leaked_ids = operator.get_private_ids()
    retired_ids = operator.get_trusted_ids() - leaked_ids
    operator.run("rotate-key", "--leaked")
    assert operator.get_trusted_ids() == retired_ids | operator.get_private_ids()
    for step in steps:
        if step != "list_in_setting":  # The setting's file keeps the leaked keys.
            getattr(operator, step)()
        assert not operator.get_trusted_ids() & leaked_ids
        assert operator.get_trusted_ids() >= retired_ids


def test_leak_overrides_retired_keys_file(tmp_path):
    """Release 0.3.0 listed the current key in that file."""
    operator = Operator(tmp_path)
    (operator.directory / "retired-keys.json").write_text(operator.run("keys"))
    operator.run("rotate-key", "--leaked")
    assert operator.get_trusted_ids() == operator.get_private_ids()


def test_retired_key_can_be_revoked(tmp_path):
    operator = Operator(tmp_path)
    first_jwks = operator.run("keys")
    operator.rotate()
    (operator.directory / "revoked-keys.json").write_text(first_jwks)
    assert operator.get_trusted_ids() == operator.get_private_ids()


@pytest.mark.parametrize("moved_away", [False, True])
def test_restore_rejects_leaked_key(moved_away, tmp_path):
    operator = Operator(tmp_path)
    leaked_ids = operator.get_private_ids()
    operator.run("backup", tmp_path / "old")
    operator.run("rotate-key", "--leaked")
    if moved_away:
        (operator.directory / "signing-key.pem").unlink()
    result = run_cli(operator.settings, "restore", tmp_path / "old")
    assert (result.exit_code, "was revoked" in result.stderr) == (2, True)
    operator.run("restore", tmp_path / "old", "--keep-keys")
    assert not operator.get_trusted_ids() & leaked_ids


def test_restored_next_key_stays_revoked(tmp_path):
    operator = Operator(tmp_path)
    operator.announce()
    operator.run("backup", tmp_path / "old")
    operator.rotate()
    leaked_ids = operator.get_private_ids()
    operator.run("rotate-key", "--leaked")
    (operator.directory / "signing-key.pem").unlink()
    operator.run("restore", tmp_path / "old")
    operator.rotate()
    assert not (operator.get_trusted_ids() | operator.get_private_ids()) & leaked_ids


def test_restore_adds_missing_revocation(tmp_path):
    operator = Operator(tmp_path)
    operator.list_in_setting()
    operator.run("rotate-key", "--leaked")
    operator.run("backup", tmp_path / "new")
    (operator.directory / "revoked-keys.json").unlink()
    operator.run("restore", tmp_path / "new")
    assert operator.get_trusted_ids() == operator.get_private_ids()

    # With Redis and no keys directory, the revocation cannot be written.
    pem = (operator.directory / "signing-key.pem").read_text()
    settings = operator.settings | {"redis_url": "redis://127.0.0.1:1", "signing_key": pem}
    result = run_cli(settings, "restore", tmp_path / "new")
    assert (result.exit_code, "revoked-keys.json" in result.stderr) == (2, True)


def test_revoked_key_cannot_sign(tmp_path):
    key_files.create_file_once(tmp_path / "data/signing-key.pem", KEY.as_pem())
    operator = Operator(tmp_path)
    operator.run("rotate-key", "--leaked")
    with pytest.raises(SettingError, match=f"{KEY.id} is revoked"):
        run_cli(operator.settings | {"signing_key": KEY.as_pem().decode()}, "keys")

    # The directory as an interrupted `--leaked` leaves it. A second run completes the change.
    (operator.directory / "signing-key.pem").write_bytes(KEY.as_pem())
    with pytest.raises(SettingError, match="is revoked"):
        run_cli(operator.settings, "keys")
    operator.run("rotate-key", "--leaked")
    assert KEY.id not in operator.get_trusted_ids()
