"""`rollproof backup` and `rollproof restore`."""

import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, NamedTuple, NoReturn

import typer

from rollproof.core.errors import Refusal
from rollproof.core.text import count, escape_unprintable, listing, quote
from rollproof.registry.rulebook import installed
from rollproof_service.cli.console import exit_with_error
from rollproof_service.cli.stores import (
    RETRY_HINT,
    open_store,
    reject_damaged_database,
    run_store_command,
)
from rollproof_service.keys import key_files
from rollproof_service.keys.keyring import (
    Keyring,
    check_not_revoked,
    read_keyring,
    read_revoked_keys,
    restore_key_files,
    write_keyring,
)
from rollproof_service.sessions import backup_restore
from rollproof_service.sessions.backup_restore import RepairStatus
from rollproof_service.sessions.entries import format_rfc_3339
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.settings import PREFIX, SettingError, Settings, read_settings
from rollproof_service.stores import backup_files, factory
from rollproof_service.stores.copier import CopyResult
from rollproof_service.stores.factory import SQLITE_FILENAME, get_store_address
from rollproof_service.stores.protocol import DELETED_HEAD_ID, PortableStore, StoreUnavailableError

_SKIP_MESSAGES = {
    CopyResult.DIFFERS: "has a different log in the store, and was left as it is",
    CopyResult.DELETED_IN_TARGET: (
        "was deleted since, and stays so unless you name it with --undelete"
    ),
    CopyResult.DELETED_IN_SOURCE: "is deleted in the backup, and was left in the store",
    CopyResult.CHANGED: "changed while it was being restored, so run this again",
    RepairStatus.UNREPAIRABLE: (
        "is damaged in the store, which holds entries that the backup lacks, and was left as it"
        " is. Restore a later backup. Or discard those entries: delete it with"
        " `rollproof sessions --delete`, and restore it with --undelete"
    ),
}
_RESTORE_WARNING = """\
Each restored session is as it was at the time above, and renews its seed automatically.
  - The tokens above work, even if they were revoked or rotated since. Have owners do so again.
  - A session that was deleted since is back, unless the store remembered it. Delete it again."""
_REPAIR_WARNING = "Restart the servers, which may have cached the state of a repaired session."
_NO_SALVAGE_HINT = "No session in it is intact, so --salvage cannot help. Use another backup."


class _RestoreOptions(NamedTuple):
    path: Path
    undelete_ids: Sequence[str]
    keep_keys: bool
    salvage: bool


def backup(
    path: Annotated[Path, typer.Argument(help="A directory to create.")],
) -> None:
    """Save the sessions and the keys that `serve` would use. The service may keep running."""
    if path.exists():
        exit_with_error(f"{path} exists. Name a new directory, so that no earlier backup is lost")
    settings = read_settings()
    if not settings.redis_url:
        reject_damaged_database(settings.data_dir / SQLITE_FILENAME)
    # A server with no session yet has no store, but it has a key. With neither, the path is wrong.
    files = settings.data_dir / SQLITE_FILENAME, settings.data_dir / key_files.KEY_FILE
    if not settings.redis_url and not any(file.is_file() for file in files):
        exit_with_error(
            f"there is no {files[0]}. Set {PREFIX}DATA_DIR or {PREFIX}REDIS_URL as for the service"
        )
    directory = settings.keys_directory
    if (
        directory
        and not settings.has_configured_key
        and not (directory / key_files.KEY_FILE).exists()
    ):
        exit_with_error(f"{directory} has no signing key. Run this with the server's own settings")
    try:
        # It is renamed last, so that an interrupted backup never looks complete.
        with tempfile.TemporaryDirectory(
            dir=path.parent, prefix=".unfinished-"
        ) as temporary_directory:
            staging_directory = Path(temporary_directory, "backup")
            write_keyring(check_not_revoked(settings, read_keyring(settings)), staging_directory)
            run_store_command(_write_backup(settings, staging_directory, path))
    except OSError as error:
        exit_with_error(f"cannot write {path}: {error.strerror}", 1)


async def _write_backup(settings: Settings, staging_directory: Path, path: Path) -> bool:
    async with AsyncExitStack() as stack:
        store = await open_store("the store", get_store_address(settings), stack)
        saved = await open_store("the backup", str(staging_directory / SQLITE_FILENAME), stack)
        omitted_reasons = await backup_restore.back_up_store(installed(), store, saved)
        session_count = await _count_sessions(saved)
    _move_backup_to_destination(staging_directory, path)
    for session_id, reason in omitted_reasons.items():
        print(escape_unprintable(f"Session {session_id} {reason}, and is not in the backup."))
    print(
        f"Saved the keys and {count(session_count, 'session')} in {escape_unprintable(str(path))}."
    )
    return not omitted_reasons


async def _count_sessions(store: PortableStore, excluded_ids: Collection[str] = ()) -> int:
    session_ids = {
        info.id async for info in store.iter_sessions() if info.head_id != DELETED_HEAD_ID
    }
    return len(session_ids.difference(excluded_ids))


def _move_backup_to_destination(staging_directory: Path, path: Path) -> None:
    for suffix in ("lock", "witness"):
        (staging_directory / f"{SQLITE_FILENAME}-{suffix}").unlink(missing_ok=True)
    backup_files.write_checksums(staging_directory)
    staging_directory.rename(path)


def restore(
    path: Annotated[
        Path, typer.Argument(help="A backup, or the data directory of a stopped server.")
    ],
    undelete: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Also restore this deleted session.")
    ] = None,
    keep_keys: Annotated[
        bool, typer.Option("--keep-keys", help="Restore only the sessions.")
    ] = False,
    salvage: Annotated[
        bool, typer.Option("--salvage", help="Restore the intact sessions of a corrupt backup.")
    ] = False,
) -> None:
    """Check a backup, then add the keys and entries that are missing, and repair damage."""
    settings, options = read_settings(), _RestoreOptions(path, undelete or (), keep_keys, salvage)
    try:
        if not _is_nonempty_file(path / SQLITE_FILENAME):
            exit_with_error(f"{path} is not a backup: it has no {SQLITE_FILENAME}")
        if not (keep_keys or _is_nonempty_file(path / key_files.KEY_FILE)):
            exit_with_error(
                f"{path} has no {key_files.KEY_FILE}. If the keys are kept elsewhere, as with"
                f" {PREFIX}KEYS_DIR, add --keep-keys to restore only the sessions"
            )
        with tempfile.TemporaryDirectory() as temporary_directory:
            database = backup_files.copy_database(path, Path(temporary_directory))
            file_problem = _find_backup_file_problem(options, database)
            run_store_command(
                _restore_backup(settings, options, database, file_problem), RETRY_HINT
            )
    except backup_files.CorruptDatabaseError as error:
        _exit_with_backup_error(str(error))
    except OSError as error:
        exit_with_error(f"cannot restore: {error}", 1)


def _is_nonempty_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _exit_with_backup_error(problem: str, hint: str = "") -> NoReturn:
    exit_with_error(f"{problem}. Nothing was restored. {hint}".strip(), 1)


def _find_backup_file_problem(options: _RestoreOptions, database: Path) -> str | None:
    """Return what is wrong with the database file. Exit if a needed key file is corrupt."""
    if (options.path / backup_files.CHECKSUM_FILE).exists():
        names = backup_files.find_checksum_mismatches(options.path)
        key_names = [name for name in names if name not in backup_files.DATABASE_FILES]
        problem = f"{backup_files.CHECKSUM_FILE} does not match {listing(names)}" if names else None
        if problem and key_names and not options.keep_keys:
            _exit_with_backup_error(
                problem, "Use another backup, or add --keep-keys to skip the keys."
            )
        if names != key_names:
            return problem
    else:
        print(f"The backup has no {backup_files.CHECKSUM_FILE}, so only its structure is checked.")
    try:
        backup_files.check_database(
            database, backup_files.get_rollback_detector_path(options.path / SQLITE_FILENAME)
        )
    except backup_files.CorruptDatabaseError as error:
        return str(error)
    return None


async def _restore_backup(
    settings: Settings, options: _RestoreOptions, database: Path, file_problem: str | None
) -> bool:
    has_checksums = not file_problem and (options.path / backup_files.CHECKSUM_FILE).exists()
    async with AsyncExitStack() as stack:
        saved = await factory.open_store(str(database))
        stack.push_async_callback(saved.close)
        try:
            corrupt = await backup_restore.find_corrupt_sessions(installed(), saved, has_checksums)
            intact_count = await _count_sessions(saved, excluded_ids=corrupt)
        except StoreUnavailableError as error:
            if not file_problem:
                _exit_with_backup_error(f"the backup cannot be opened: {error.cause}")
            _exit_with_backup_error(file_problem, _NO_SALVAGE_HINT)
        for session_id, reason in corrupt.items():
            print(escape_unprintable(f"Session {session_id} is corrupt in the backup: {reason}."))
        if (file_problem or corrupt) and not options.salvage:
            intact = count(intact_count, "intact session")
            hint = f"Use another backup, or add --salvage to restore {intact}."
            _exit_with_backup_error(
                file_problem or f"the backup has {count(len(corrupt), 'corrupt session')}",
                hint if intact_count else _NO_SALVAGE_HINT,
            )
        if file_problem:
            print(escape_unprintable(f"The backup is corrupt: {file_problem}."))
        for session_id in options.undelete_ids:
            if (
                not (session_info := await saved.get_session_info(session_id))
                or session_info.head_id == DELETED_HEAD_ID
            ):
                exit_with_error(f"--undelete: the backup has no session {quote(session_id)}")
        if not options.keep_keys:
            _restore_keys(settings, options.path)
        store = await open_store("the store", get_store_address(settings), stack)
        restorer = backup_restore.SessionRestorer(
            installed(), saved, store, options.undelete_ids, has_checksums
        )
        is_complete = await _restore_sessions(restorer, saved, corrupt)
    return is_complete and not file_problem and not corrupt


def _restore_keys(settings: Settings, path: Path) -> None:
    try:
        saved_settings = Settings.model_construct(
            data_dir=path, signing_key_file=path / key_files.KEY_FILE
        )
        saved = check_not_revoked(saved_settings, read_keyring(saved_settings))
    except SettingError:
        exit_with_error(f"the keys in {path} cannot be read", 1)
    if saved.signing_key.id in read_revoked_keys(settings).keys_by_id:
        exit_with_error("the backup's signing key was revoked after a leak. Add --keep-keys")
    directory = settings.keys_directory
    if (
        directory
        and not settings.has_configured_key
        and not (directory / key_files.KEY_FILE).exists()
    ):
        write_keyring(saved, directory)
        print(f"Restored the keys to {escape_unprintable(str(directory))}.")
        return
    current = check_not_revoked(settings, read_keyring(settings))
    _reject_incompatible_keys(current, saved, can_write=directory is not None)
    if directory and (file_names := restore_key_files(settings, directory, current, saved)):
        location = escape_unprintable(str(directory))
        print(f"Restored {listing(file_names)} in {location}. Restart the servers.")
    _report_unrestored_keys(settings, read_keyring(settings), saved)


def _reject_incompatible_keys(current: Keyring, saved: Keyring, can_write: bool) -> None:
    """Exit unless the server's keys descend from the backup's, and its revocations can apply."""
    has_rotated_to_next_key = current.signing_key.id in saved.active_keys.keys_by_id
    if not (has_rotated_to_next_key or saved.signing_key.id in current.trusted_keys.keys_by_id):
        exit_with_error(
            "the server does not trust the backup's key, so its receipts would not verify. If that"
            " key has leaked, add --keep-keys. Otherwise move the server's new keys away, or set"
            f" {PREFIX}KEYS_DIR to an empty directory, and run this again"
        )
    fixed_keys = current.active_keys if can_write else current.trusted_keys
    if leaked_ids := fixed_keys.keys_by_id.keys() & saved.revoked_keys.keys_by_id.keys():
        exit_with_error(
            f"the server trusts {listing(sorted(leaked_ids))}, which the backup lists as leaked."
            f" Copy its {key_files.REVOKED_KEYS_FILE} to the keys directory, and run this again"
        )


def _report_unrestored_keys(settings: Settings, current: Keyring, saved: Keyring) -> None:
    known_ids = (current.trusted_keys | current.revoked_keys).keys_by_id
    if missing_ids := sorted(saved.trusted_keys.keys_by_id.keys() - known_ids):
        print(
            f"The server does not trust the backup's {listing(missing_ids)}. Set {PREFIX}KEYS_DIR"
            " and run this again, or receipts signed with those keys will not verify."
        )
    if current.dice_secret == saved.dice_secret:
        return
    if current.has_revocations_since(saved):
        print("The backup's dice-secret was not restored, since a key has been revoked since.")
    elif settings.dice_secret or not settings.keys_directory:
        print(f"The backup's dice-secret differs from {PREFIX}DICE_SECRET, which was kept.")
    else:
        print(
            "The backup's dice-secret differs from the server's, which was kept. To use the"
            " backup's, delete the server's file and run this again."
        )


async def _restore_sessions(
    restorer: backup_restore.SessionRestorer, saved: PortableStore, excluded_ids: Collection[str]
) -> bool:
    results = Counter[CopyResult | RepairStatus]()
    async for session_id, result in restorer.restore_sessions(excluded_ids):
        results[result] += 1
        if result in (CopyResult.COPIED, RepairStatus.ROLLED_BACK):
            print(f"Restored {session_id}{await _describe_session(saved, session_id)}.")
        if result is RepairStatus.ROLLED_BACK:
            print(f"Session {session_id} had lost its later entries from the store.")
        elif result is RepairStatus.REPAIRED:
            print(f"Repaired {session_id}, with no entry lost.")
        elif result in _SKIP_MESSAGES:
            print(f"Session {session_id} {_SKIP_MESSAGES[result]}.")
    restored_count = results[CopyResult.COPIED] + results[RepairStatus.ROLLED_BACK]
    present_count = results[CopyResult.PRESENT] + results[CopyResult.AHEAD]
    repaired_count = results[RepairStatus.REPAIRED]
    repaired = f", {repaired_count:,} repaired" if repaired_count else ""
    print(f"Sessions: {restored_count:,} restored{repaired}, {present_count:,} already there.")
    if restored_count:
        print(_RESTORE_WARNING)
    if repaired_count:
        print(_REPAIR_WARNING)
    return not results.keys() & (_SKIP_MESSAGES.keys() - {CopyResult.DELETED_IN_TARGET})


async def _describe_session(saved: PortableStore, session_id: str) -> str:
    text, session_info = "", await saved.get_session_info(session_id)
    with suppress(Refusal):  # A session in a later format is restored without parsing.
        record = SessionRecord.deserialize(
            installed(), session_id, await saved.load_session(session_id)
        )
        token_holders = ["the owner", *map(quote, record.state.players)]
        name = f" {quote(record.config.name)}" if record.config.name else ""
        text = f"{name}, with the tokens of {listing(token_holders)}"
    return escape_unprintable(text) + (
        f", as of {format_rfc_3339(session_info.last_write_time)}"
        if session_info and session_info.last_write_time
        else ""
    )
