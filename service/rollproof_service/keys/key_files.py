"""The files of the keys directory, and atomic writes to them."""

import os
import secrets
import tempfile
from pathlib import Path

import orjson

from rollproof.receipts.signing import KEY_BYTES, KeySet, SigningKey

KEY_FILE = "signing-key.pem"
DICE_SECRET_FILE = "dice-secret"
RETIRED_KEYS_FILE = "retired-keys.json"
REVOKED_KEYS_FILE = "revoked-keys.json"
NEXT_KEY_FILE = "next-key.pem"
KEY_FILES = KEY_FILE, DICE_SECRET_FILE, RETIRED_KEYS_FILE, REVOKED_KEYS_FILE, NEXT_KEY_FILE


def generate_signing_key() -> SigningKey:
    """Return a new random Ed25519 signing key."""
    return SigningKey(secrets.token_bytes(KEY_BYTES))


def create_file_once(path: Path, content: bytes) -> Path:
    """Create `path` with `content` and mode 0600 unless it exists, and return `path`.

    Of several concurrent processes, exactly one creates it. Raises `OSError` if it cannot.
    """
    if not path.exists():
        temporary_path = _write_temporary_file(path, content)
        try:
            # A hard link is atomic and, unlike a rename, never replaces a file.
            os.link(temporary_path, path)
        except FileExistsError:
            pass
        finally:
            temporary_path.unlink()
    return path


def write_key_set(path: Path, keys: KeySet) -> None:
    """Atomically replace the JWKS at `path`. With no `keys`, remove it: a JWKS cannot be empty."""
    if keys.keys_by_id:
        _replace_file(path, orjson.dumps(keys.as_jwks()))
    else:
        path.unlink(missing_ok=True)


def announce_next_key(directory: Path) -> Path:
    """Create the next key in `directory` unless it exists, and return its path.

    Servers trust it from their next start, but do not sign with it yet.
    """
    return create_file_once(directory / NEXT_KEY_FILE, generate_signing_key().as_pem())


def rotate_signing_key(directory: Path, retired: KeySet) -> None:
    """Record the `retired` keys in `directory`, then make the next key its signing key.

    It is safe to interrupt at any point, and to run again.
    """
    write_key_set(directory / RETIRED_KEYS_FILE, retired)
    announce_next_key(directory).replace(directory / KEY_FILE)


def replace_leaked_secrets(directory: Path, retired: KeySet, revoked: KeySet) -> None:
    """Record the `revoked` keys, and replace every secret in `directory`.

    The revocation is written first, so after an interruption no server starts with the leaked key.
    """
    write_key_set(directory / REVOKED_KEYS_FILE, revoked)
    write_key_set(directory / RETIRED_KEYS_FILE, retired)
    (directory / NEXT_KEY_FILE).unlink(missing_ok=True)
    _replace_file(directory / DICE_SECRET_FILE, secrets.token_hex(KEY_BYTES).encode())
    _replace_file(directory / KEY_FILE, generate_signing_key().as_pem())


def _replace_file(path: Path, content: bytes) -> None:
    _write_temporary_file(path, content).replace(path)


def _write_temporary_file(path: Path, content: bytes) -> Path:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)
