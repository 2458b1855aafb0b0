"""Loading and changing the server's signing key, trusted keys and dice secret.

Each comes from a setting, or else from a file in the keys directory.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rollproof.core.text import quote
from rollproof.receipts.signing import KeySet, SigningKey
from rollproof_service import limits
from rollproof_service.keys.key_files import (
    DICE_SECRET_FILE,
    KEY_FILE,
    NEXT_KEY_FILE,
    RETIRED_KEYS_FILE,
    REVOKED_KEYS_FILE,
    create_file_once,
    generate_signing_key,
    replace_leaked_secrets,
    rotate_signing_key,
    write_key_set,
)
from rollproof_service.settings import MIN_SECRET_LENGTH, PREFIX, SettingError, Settings
from rollproof_service.text_decoding import PADDING, decode_text


@dataclass(frozen=True)
class Keyring:
    """The server's keys and its dice secret."""

    signing_key: SigningKey
    trusted_keys: KeySet
    """The signing key, the next key and the retired keys, less the revoked ones."""
    dice_secret: str = field(repr=False)
    next_key: SigningKey | None
    revoked_keys: KeySet

    @property
    def active_keys(self) -> KeySet:
        """The public keys whose private halves the server holds."""
        return (
            self.signing_key.public | self.next_key.public
            if self.next_key
            else self.signing_key.public
        )

    def has_revocations_since(self, earlier: Keyring) -> bool:
        """Return True if this keyring revokes a key that `earlier` does not."""
        return bool(_subtract_keys(self.revoked_keys, earlier.revoked_keys).keys_by_id)


def load_keyring(settings: Settings, persist_dice_secret: bool = True) -> Keyring:
    """Return the keys that `settings` name, and create a missing signing key or dice secret.

    If a setting supplies the key and `persist_dice_secret` is false, no file is written.
    Raises `SettingError` if a key is unusable, or the signing key is revoked.
    """
    keyring = _read_keyring(settings, persist_dice_secret or not settings.has_configured_key)
    return check_not_revoked(settings, keyring)


def check_not_revoked(settings: Settings, keyring: Keyring) -> Keyring:
    """Return `keyring`, read with `settings`. Raise `SettingError` if its key is revoked."""
    if keyring.signing_key.id in keyring.revoked_keys.keys_by_id:
        hint = "Replace it with `rollproof rotate-key --leaked`."
        with _convert_to_key_file_error(settings, REVOKED_KEYS_FILE, hint):
            raise ValueError(f"the signing key {keyring.signing_key.id} is revoked")
    return keyring


def read_keyring(settings: Settings) -> Keyring:
    """Return the keys that `settings` name, and never write a missing dice secret.

    The signing key may be revoked. Raises `SettingError` if a key is unusable.
    """
    return _read_keyring(settings, persist_dice_secret=False)


def write_keyring(keyring: Keyring, directory: Path) -> None:
    """Write `keyring` to a `directory` with no signing key, and keep what that already holds."""
    settings = Settings.model_construct(keys_dir=directory)
    revoked = keyring.revoked_keys | read_revoked_keys(settings)
    retired = keyring.trusted_keys | _read_optional_key_set(settings, RETIRED_KEYS_FILE)
    write_key_set(directory / REVOKED_KEYS_FILE, revoked)
    write_key_set(
        directory / RETIRED_KEYS_FILE, _subtract_keys(retired, revoked | keyring.active_keys)
    )
    if keyring.next_key and keyring.next_key.id not in revoked.keys_by_id:
        create_file_once(directory / NEXT_KEY_FILE, keyring.next_key.as_pem())
    create_file_once(directory / DICE_SECRET_FILE, keyring.dice_secret.encode())
    # Last, so that a directory with a signing key has the other files too.
    create_file_once(directory / KEY_FILE, keyring.signing_key.as_pem())


def restore_key_files(
    settings: Settings, directory: Path, current: Keyring, saved: Keyring
) -> list[str]:
    """Add what a server lacks from a backup, and return the names of the files written.

    No secret is replaced, and no revoked key becomes trusted.

    Args:
        settings: The server's settings.
        directory: The server's keys directory.
        current: The server's keys.
        saved: The backup's keys.

    Raises:
        OSError: `directory` is not writable.
    """
    file_names = []
    revoked = current.revoked_keys | saved.revoked_keys
    if _subtract_keys(revoked, current.revoked_keys).keys_by_id:
        write_key_set(directory / REVOKED_KEYS_FILE, revoked)
        file_names.append(REVOKED_KEYS_FILE)
    # After a later rotation, the backup's next key is no longer the next one.
    next_key = saved.next_key if saved.signing_key.id == current.signing_key.id else None
    known = current.trusted_keys | revoked
    if next_key and not current.next_key and next_key.id not in known.keys_by_id:
        create_file_once(directory / NEXT_KEY_FILE, next_key.as_pem())
        file_names.append(NEXT_KEY_FILE)
        known |= next_key.public
    if (missing := _subtract_keys(saved.trusted_keys, known)).keys_by_id:
        retired = _read_optional_key_set(settings, RETIRED_KEYS_FILE) | missing
        write_key_set(directory / RETIRED_KEYS_FILE, retired)
        file_names.append(RETIRED_KEYS_FILE)
    has_dice_secret = settings.dice_secret or (directory / DICE_SECRET_FILE).exists()
    if not (has_dice_secret or current.has_revocations_since(saved)):
        create_file_once(directory / DICE_SECRET_FILE, saved.dice_secret.encode())
        file_names.append(DICE_SECRET_FILE)
    return file_names


def retire_signing_key(settings: Settings, directory: Path) -> str:
    """Replace the signing key in `directory`, keep it trusted, and return its id.

    `directory` is the keys directory of `settings`. Raises `OSError` if it is not writable.
    """
    keyring = load_keyring(settings)
    retired = _read_optional_key_set(settings, RETIRED_KEYS_FILE) | keyring.signing_key.public
    rotate_signing_key(directory, retired)
    return keyring.signing_key.id


def revoke_active_keys(settings: Settings, directory: Path) -> None:
    """Revoke the signing key and the next key in `directory`, and replace its secrets.

    `directory` is the keys directory of `settings`. Raises `OSError` if it is not writable.
    """
    keyring = _read_keyring(settings, persist_dice_secret=True)
    revoked = keyring.revoked_keys | keyring.active_keys
    retired = _subtract_keys(_read_optional_key_set(settings, RETIRED_KEYS_FILE), revoked)
    replace_leaked_secrets(directory, retired, revoked)


def revoke_retired_key(settings: Settings, directory: Path, key_id: str) -> None:
    """Record the retired key `key_id` as revoked in `directory`, the keys directory of `settings`.

    Raises:
        ValueError: `key_id` is the signing key, the next key, or unknown.
        OSError: `directory` is not writable.
    """
    keyring = read_keyring(settings)
    if key_id in keyring.active_keys.keys_by_id:
        raise ValueError(
            f"{quote(key_id)} is the signing key or the next key."
            " Use `rollproof rotate-key --leaked`"
        )
    if key_id in keyring.revoked_keys.keys_by_id:
        return
    retired = _subtract_keys(keyring.trusted_keys, keyring.active_keys).keys_by_id
    if key_id not in retired:
        raise ValueError(
            f"expected the kid of a retired key ({', '.join(retired) or 'there is none'}),"
            f" got {quote(key_id)}"
        )
    write_key_set(directory / REVOKED_KEYS_FILE, keyring.revoked_keys | KeySet([retired[key_id]]))


def read_revoked_keys(settings: Settings) -> KeySet:
    """Return the leaked keys that the keys directory of `settings` lists.

    No other file or setting makes one of them trusted again.
    """
    return _read_optional_key_set(settings, REVOKED_KEYS_FILE)


def parse_key_set(data: bytes) -> KeySet:
    """Parse `data` as a JWKS in any Unicode encoding. Raise `ValueError` if it is not one."""
    try:
        jwks = json.loads(decode_text(data).strip(PADDING))
    except ValueError, RecursionError:
        jwks = {}
    return KeySet.from_jwks(jwks)


def _load_signing_key(settings: Settings) -> SigningKey:
    if settings.signing_key and settings.signing_key_file:
        raise SettingError("signing_key", f"set this or {PREFIX}SIGNING_KEY_FILE, not both")
    if settings.signing_key:
        with _convert_to_setting_error("signing_key"):
            # An env file cannot always hold a line break.
            pem = settings.signing_key.get_secret_value().replace("\\n", "\n")
            return SigningKey.from_pem(pem.encode())
    if settings.signing_key_file:
        with _convert_to_setting_error("signing_key_file"):
            return _read_signing_key(settings.signing_key_file)
    directory = settings.keys_directory
    if directory is None or (settings.redis_url and not (directory / KEY_FILE).exists()):
        raise SettingError(
            "keys_dir",
            f"with {PREFIX}REDIS_URL, every replica needs the same keys. Create them once, with"
            " `rollproof keygen --dir DIRECTORY`, and set this to that directory. Or else set"
            f" {PREFIX}SIGNING_KEY and {PREFIX}DICE_SECRET.",
        )
    with _convert_to_key_file_error(settings, KEY_FILE):
        return _read_signing_key(
            create_file_once(directory / KEY_FILE, generate_signing_key().as_pem())
        )


def _read_keyring(settings: Settings, persist_dice_secret: bool) -> Keyring:
    key, next_key = _load_signing_key(settings), _read_next_key(settings)
    trusted = key.public
    if settings.retired_keys_file:
        with _convert_to_setting_error("retired_keys_file"):
            trusted |= parse_key_set(_read_file(settings.retired_keys_file))
    trusted |= _read_optional_key_set(settings, RETIRED_KEYS_FILE)
    if next_key:
        trusted |= next_key.public
    revoked = read_revoked_keys(settings)
    dice_secret = _load_dice_secret(settings, key, persist_dice_secret)
    return Keyring(key, _subtract_keys(trusted, revoked), dice_secret, next_key, revoked)


def _read_next_key(settings: Settings) -> SigningKey | None:
    directory = settings.keys_directory
    with _convert_to_key_file_error(settings, NEXT_KEY_FILE):
        if directory and (directory / NEXT_KEY_FILE).exists():
            return _read_signing_key(directory / NEXT_KEY_FILE)
    return None


def _read_optional_key_set(settings: Settings, file_name: str) -> KeySet:
    directory = settings.keys_directory
    with _convert_to_key_file_error(settings, file_name):
        if directory and (directory / file_name).exists():
            return parse_key_set(_read_file(directory / file_name))
    return KeySet(())


def _subtract_keys(keys: KeySet, removed: KeySet) -> KeySet:
    return KeySet(
        key for key_id, key in keys.keys_by_id.items() if key_id not in removed.keys_by_id
    )


def _load_dice_secret(settings: Settings, key: SigningKey, persist: bool) -> str:
    """Return the dice secret. It derives from the first `key`, so replicas with one key agree."""
    if settings.dice_secret:
        return settings.dice_secret.get_secret_value()
    directory = settings.keys_directory
    if not persist and not (directory and (directory / DICE_SECRET_FILE).exists()):
        return key.dice_secret()
    hint = f"Set {PREFIX}DICE_SECRET to what `rollproof dice-secret` prints."
    if directory is None:
        problem = f"with {PREFIX}REDIS_URL, a change of key would change the dice of a retry."
        raise SettingError("dice_secret", f"{problem} {hint}")
    with _convert_to_key_file_error(settings, DICE_SECRET_FILE, hint):
        file = create_file_once(directory / DICE_SECRET_FILE, key.dice_secret().encode())
        if len(secret := decode_text(_read_file(file)).strip(PADDING)) < MIN_SECRET_LENGTH:
            raise ValueError(f"expected at least {MIN_SECRET_LENGTH} characters, got {len(secret)}")
        return secret


def _read_signing_key(path: Path) -> SigningKey:
    return SigningKey.from_pem(decode_text(_read_file(path)).encode())


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.BODY_BYTES)


@contextmanager
def _convert_to_setting_error(setting: str, prefix: str = "", suffix: str = "") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise SettingError(setting, f"{prefix}{error}{suffix}") from None


def _convert_to_key_file_error(
    settings: Settings, file_name: str, hint: str = ""
) -> AbstractContextManager[None]:
    setting = "keys_dir" if settings.keys_dir else "data_dir"
    return _convert_to_setting_error(setting, f"{file_name}: ", hint and f". {hint}")
