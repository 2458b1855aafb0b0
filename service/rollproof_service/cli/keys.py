"""The commands that generate, print, rotate and revoke the server's keys."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rollproof_service.cli.console import exit_with_error, print_json
from rollproof_service.keys import key_files
from rollproof_service.keys.keyring import (
    load_keyring,
    retire_signing_key,
    revoke_active_keys,
    revoke_retired_key,
)
from rollproof_service.settings import PREFIX, Settings, read_settings


def keygen(
    out: Annotated[
        Path | None, typer.Option(help="Write it to this file, unless the file exists.")
    ] = None,
    directory: Annotated[
        Path | None,
        typer.Option("--dir", help=f"Create this directory's missing keys, for {PREFIX}KEYS_DIR."),
    ] = None,
) -> None:
    """Print a new Ed25519 signing key in PEM."""
    pem = key_files.generate_signing_key().as_pem()
    if out and directory:
        exit_with_error("--out and --dir are mutually exclusive")
    elif directory:
        load_keyring(Settings.model_construct(keys_dir=directory, data_dir=directory))
    elif out:
        try:
            key_files.create_file_once(out, pem)
        except OSError as error:
            exit_with_error(f"cannot write {out}: {error.strerror}")
    else:
        sys.stdout.buffer.write(pem)


def keys(
    revoke: Annotated[
        str | None,
        typer.Option(metavar="KID", help="Revoke this retired key, and print no JWKS."),
    ] = None,
) -> None:
    """Print the public keys that `serve` would serve, as a JWKS."""
    settings = read_settings()
    if revoke is None:
        print_json(load_keyring(settings, persist_dice_secret=False).trusted_keys.as_jwks())
    else:
        _revoke_key(settings, revoke.strip().strip("\"',"))


def _revoke_key(settings: Settings, key_id: str) -> None:
    if not (directory := settings.keys_directory):
        exit_with_error(f"--revoke writes to {PREFIX}KEYS_DIR. Set it, here and for the server")
    if not (settings.has_configured_key or (directory / key_files.KEY_FILE).exists()):
        exit_with_error(f"{directory} has no signing key. Run this with the server's own settings")
    try:
        revoke_retired_key(settings, directory, key_id)
    except ValueError as error:
        exit_with_error(f"--revoke: {error}")
    except OSError as error:
        exit_with_error(f"cannot write in {directory}: {error.strerror}")
    print(f"The key {key_id} is revoked. Restart the servers now, and take a new backup.")


def dice_secret() -> None:
    """Print the secret that seeds the dice of stateless requests."""
    print(load_keyring(read_settings(), persist_dice_secret=False).dice_secret)


def rotate_key(
    announce: Annotated[
        bool, typer.Option("--announce", help="Only create and publish the next key.")
    ] = False,
    leaked: Annotated[
        bool, typer.Option("--leaked", help="Revoke the old key, and replace the dice secret.")
    ] = False,
) -> None:
    """Change the signing key. Old receipts still verify, and a retry still gets its dice."""
    settings = read_settings()
    if announce and leaked:
        exit_with_error("--leaked replaces the key immediately, so omit --announce")
    if settings.has_configured_key or not (directory := settings.keys_directory):
        exit_with_error(
            f"this changes the key in {PREFIX}KEYS_DIR. Put yours in that directory as"
            f" {key_files.KEY_FILE}, and unset {PREFIX}SIGNING_KEY and {PREFIX}SIGNING_KEY_FILE."
        )
    if not (directory / key_files.KEY_FILE).exists():
        exit_with_error(f"{directory} has no signing key. Run this with the server's own settings")
    if leaked and settings.dice_secret:
        exit_with_error(
            f"unset {PREFIX}DICE_SECRET, here and for the server, so that it changes too"
        )
    try:
        if announce:
            load_keyring(settings)
            key_files.announce_next_key(directory)
            message = "The next key is created. Restart the servers, so that they publish it."
        elif leaked:
            revoke_active_keys(settings, directory)
            message = (
                "The key and the dice secret are replaced. Restart the servers now, and take a new"
                " backup: earlier ones hold the leaked key."
            )
        else:
            key_id = retire_signing_key(settings, directory)
            message = f"The key {key_id} is retired. Restart the servers to use the new key."
    except OSError as error:
        exit_with_error(f"cannot write in {directory}: {error.strerror}")
    print(message)
