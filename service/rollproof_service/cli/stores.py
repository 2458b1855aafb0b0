"""`rollproof sessions`, `rollproof copy-store`, and helpers for commands that open a store."""

import asyncio
import logging
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import Progress

from rollproof.core.errors import Refusal
from rollproof.core.models import Json
from rollproof.core.text import escape_unprintable
from rollproof.registry.rulebook import installed
from rollproof_service.cli.console import exit_with_error, print_json
from rollproof_service.logs import log
from rollproof_service.sessions.entries import format_rfc_3339
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.settings import PREFIX, Settings, read_settings
from rollproof_service.stores import backup_files, factory
from rollproof_service.stores.batching import cancel_tasks
from rollproof_service.stores.copier import CopyResult, SessionCopier, copy_saved_events
from rollproof_service.stores.factory import SQLITE_FILENAME, create_store
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    PortableStore,
    SessionInfo,
    Store,
    StoreUnavailableError,
)
from rollproof_service.webhooks.events import save_pending_events

MAX_CONCURRENT_LOADS = 50
SECONDS_PER_DAY = 24 * 60 * 60
TERMINAL_PROGRESS_INTERVAL_SECONDS, LOG_PROGRESS_INTERVAL_SECONDS = 0.1, 5
RETRY_HINT = "Run this again to resume."
_HOST_AND_PORT_PATTERN = re.compile(r"[^/\\]*:[0-9]+(/[0-9]*)?")
_STORE_ARGUMENT_HELP = "A SQLite file's path, or a Redis URL."
_UNCHANGED_HINT = "It was left unchanged."
COPY_RESULT_HINTS = {
    CopyResult.DIFFERS: _UNCHANGED_HINT,
    CopyResult.DELETED_IN_TARGET: _UNCHANGED_HINT,
    CopyResult.DELETED_IN_SOURCE: "Delete it there with `rollproof sessions --delete`.",
    CopyResult.CHANGED: "Stop the servers of both stores, and run this again.",
}


def reject_damaged_database(database: Path, check_pages: bool = True) -> None:
    """Exit with 1 if the SQLite store at `database` is damaged. `check_pages` reads all of it.

    Call this before opening the store, which would recreate the file and overwrite its sidecar.
    """
    sidecar = backup_files.get_rollback_detector_path(database)
    try:
        backup_files.check_database(database, sidecar, check_pages)
    except backup_files.CorruptDatabaseError as error:
        exit_with_error(f"{error}. The store in {database.parent} was left unchanged.", 1)
    except OSError as error:
        exit_with_error(f"cannot read {error.filename}: {error.strerror}", 1)


async def open_store(name: str, address: str, stack: AsyncExitStack) -> PortableStore:
    """Open and return the store at `address`, which `stack` closes.

    Exit with a message that names it as `name` if the address is invalid or the store is down.
    """
    try:
        store = await factory.open_store(address)
    except ValueError as error:
        exit_with_error(f"{name}: {error}")
    stack.push_async_callback(store.close)
    try:
        await store.load_session("none")
    except StoreUnavailableError as error:
        exit_with_error(f"{name} cannot be opened: {error.cause}", 1)
    return store


def run_store_command(coroutine: Coroutine[Any, Any, bool], retry_hint: str = "") -> None:
    """Run `coroutine`, and exit with 0 if it returns True, or else with 1.

    If a store is unavailable, print the cause and `retry_hint`.
    """
    null_handler = logging.NullHandler()  # An outage is reported below, with its cause.
    log.addHandler(null_handler)
    try:
        is_complete = asyncio.run(coroutine)
    except StoreUnavailableError as error:
        exit_with_error(f"a store is unavailable ({error.cause}). {retry_hint}".strip(), 1)
    finally:
        log.removeHandler(null_handler)
    raise typer.Exit(0 if is_complete else 1)


def sessions(
    owner: Annotated[
        str | None, typer.Option(help="Filter by API key name or anonymous client.")
    ] = None,
    delete: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Delete this session permanently.")
    ] = None,
    idle_days: Annotated[
        int | None, typer.Option(min=0, help="List only those with no entry for this many days.")
    ] = None,
    delete_listed: Annotated[
        bool, typer.Option("--delete-listed", help="Delete every session that --idle-days lists.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object per line.")
    ] = False,
) -> None:
    """List or delete the sessions in the store that `serve` would use. It needs no token.

    The least recently active come first. A deletion keeps undelivered webhook events. Exits with 1
    if an id to delete names no session.
    """
    if delete and (owner is not None or idle_days is not None or delete_listed or as_json):
        exit_with_error("--delete cannot be combined with other options")
    if delete_listed and (idle_days is None or as_json):
        exit_with_error("--delete-listed requires --idle-days, and cannot be combined with --json")
    settings = read_settings()
    if settings.redis_url is None:
        database = settings.data_dir / SQLITE_FILENAME
        reject_damaged_database(database, check_pages=False)
        if not database.is_file():
            exit_with_error(
                f"there is no {database}."
                f" Set {PREFIX}DATA_DIR or {PREFIX}REDIS_URL as for the service"
            )
    if delete:
        run_store_command(_delete_sessions(settings, delete))
    run_store_command(_list_sessions(settings, owner, idle_days, delete_listed, as_json))


async def _delete_sessions(settings: Settings, session_ids: list[str]) -> bool:
    store = create_store(settings)
    try:
        results = [
            await _delete_session(store, session_id) for session_id in dict.fromkeys(session_ids)
        ]
        await store.purge_expired()
        return all(results)
    finally:
        await store.close()


async def _list_sessions(
    settings: Settings, owner: str | None, idle_days: int | None, delete_listed: bool, as_json: bool
) -> bool:
    store = create_store(settings)
    try:
        session_infos = {
            session_info.id: session_info
            async for session_info in store.iter_sessions()
            if session_info.head_id != DELETED_HEAD_ID and owner in (None, session_info.owner)
        }
        rows = await _build_session_rows(store, [*session_infos.values()])
        if idle_days is not None:
            cutoff = format_rfc_3339(max(time.time() - idle_days * SECONDS_PER_DAY, 0))
            rows = [row for row in rows if row["lastActivity"] and row["lastActivity"] <= cutoff]
        if delete_listed:
            for row in rows:
                # The listed head is required, so a session that has a new entry is kept.
                await _delete_session_if_head_matches(store, session_infos[row["id"]])
            await store.purge_expired()
            return True
    finally:
        await store.close()
    if as_json:
        for row in rows:
            print_json(row, indent=False)
    else:
        _print_session_table(rows)
    return True


async def _delete_session(store: Store, session_id: str) -> bool:
    while (
        session_info := await store.get_session_info(session_id)
    ) and session_info.head_id != DELETED_HEAD_ID:
        if await _delete_session_if_head_matches(store, session_info):
            return True
    print(f"rollproof: no session has the id {escape_unprintable(session_id)}", file=sys.stderr)
    return False


async def _delete_session_if_head_matches(store: Store, session_info: SessionInfo) -> bool:
    """Save a session's undelivered webhook events, then delete it unless its head has moved."""
    session_id, has_lost_events = session_info.id, False
    if await store.outbox.get_pending_sequences(session_id):
        try:
            snapshot = await store.load_session(session_id)
            record = SessionRecord.deserialize(installed(), session_id, snapshot)
            await save_pending_events(store, record, 0)
        except StoreUnavailableError:
            raise
        except Exception:  # Corrupt bytes can raise anything, and must not prevent the deletion.
            has_lost_events = True
    if not await store.delete_session(session_id, session_info.head_id):
        return False
    print(f"Deleted {session_id}.")
    if has_lost_events:
        problem = "was unreadable, so its undelivered webhook events were not saved"
        print(f"rollproof: session {session_id} {problem}", file=sys.stderr)
    return True


async def _build_session_rows(store: Store, session_infos: Sequence[SessionInfo]) -> list[Json]:
    """Return a row for each session, ordered by last activity, oldest first."""
    rows: list[Json] = []
    for start in range(0, len(session_infos), MAX_CONCURRENT_LOADS):
        rows += await asyncio.gather(
            *(
                _build_session_row(store, info)
                for info in session_infos[start : start + MAX_CONCURRENT_LOADS]
            )
        )
    return sorted(rows, key=lambda row: (row["lastActivity"] or "", row["id"]))


async def _build_session_row(store: Store, session_info: SessionInfo) -> Json:
    row: Json = {
        "id": session_info.id,
        "owner": session_info.owner or None,
        "name": None,
        "sequence": session_info.entry_count - 1,
        "closed": None,
        "lastActivity": None,
    }
    if session_info.last_write_time:
        row["lastActivity"] = format_rfc_3339(session_info.last_write_time)
    snapshot = await store.load_session(session_info.id)
    last_entries = (
        []
        if session_info.last_write_time
        else await store.read_entries(session_info.id, session_info.entry_count - 1, 1, 0)
    )
    with suppress(Refusal):  # A session in a later format is listed with its metadata only.
        record = SessionRecord.deserialize(installed(), session_info.id, snapshot)
        row |= {"name": record.config.name, "closed": record.state.closed}
        if last_entries:
            row["lastActivity"] = record.deserialize_entry(last_entries[0]).timestamp
    return row


def _print_session_table(rows: Sequence[Json]) -> None:
    states = {True: "closed", False: "open", None: "?"}
    lines = [("ID", "OWNER", "ENTRIES", "STATE", "LAST ACTIVITY", "NAME")] + [
        (
            row["id"],
            escape_unprintable(row["owner"] or "-"),
            str(row["sequence"] + 1),
            states[row["closed"]],
            row["lastActivity"] or "?",
            escape_unprintable(row["name"] or "-"),
        )
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=False)).rstrip())


def copy_store(
    source: Annotated[str, typer.Argument(metavar="FROM", help=_STORE_ARGUMENT_HELP)],
    target: Annotated[str, typer.Argument(metavar="TO", help=_STORE_ARGUMENT_HELP)],
) -> None:
    """Copy every session to another store. Stop the servers first. It is safe to run again."""
    for name, address in (("FROM", source), ("TO", target)):
        if os.path.isdir(address):  # noqa: PTH112 - a URL may be too long for Path
            exit_with_error(
                f"{name} is a directory."
                f" Name the file, such as {address.rstrip('/')}/{SQLITE_FILENAME}"
            )
        if "://" not in address and _HOST_AND_PORT_PATTERN.fullmatch(address):
            exit_with_error(
                f"{name} looks like a server. Prefix it with redis://, or a file's name with ./"
            )
    if "://" not in source:
        reject_damaged_database(Path(source))
        if not Path(source).is_file():
            exit_with_error(f"FROM: there is no file {source}")
    run_store_command(_copy_sessions(source, target), RETRY_HINT)


async def _copy_sessions(source_address: str, target_address: str) -> bool:
    async with AsyncExitStack() as stack:
        source = await open_store("FROM", source_address, stack)
        target = await open_store("TO", target_address, stack)
        session_infos = [session_info async for session_info in source.iter_sessions()]
        marker_ids = {
            session_info.id
            for session_info in session_infos
            if session_info.head_id == DELETED_HEAD_ID
        }
        copier, results = SessionCopier(source, target), Counter[tuple[bool, CopyResult]]()
        total = sum(session_info.entry_count for session_info in session_infos)
        stack.push_async_callback(
            cancel_tasks, asyncio.create_task(_show_copy_progress(copier, total))
        )
        await copy_saved_events(source.outbox, target.outbox)
        async for session_id, result in copier.copy_sessions([info.id for info in session_infos]):
            results[session_id in marker_ids, result] += 1
            if not result.is_complete:
                print(f"Session {session_id} {result.value}. {COPY_RESULT_HINTS[result]}")

    for is_marker, heading in ((False, "Sessions"), (True, "Deletion markers")):
        counts = Counter({"copied": 0})
        for result in CopyResult:
            if result_count := results[is_marker, result]:
                counts[result.value if result.is_complete else "not copied"] += result_count
        print(f"{heading}: {', '.join(f'{total:,} {label}' for label, total in counts.items())}.")
    return all(result.is_complete for _, result in results)


async def _show_copy_progress(copier: SessionCopier, total_entry_count: int) -> None:
    """Show a progress bar on a terminal, or else print a line periodically, until cancelled."""
    console = Console(stderr=True)
    if not console.is_terminal:
        while True:
            console.print(
                f"{copier.processed_entry_count:,} of {total_entry_count:,} entries",
                highlight=False,
            )
            await asyncio.sleep(LOG_PROGRESS_INTERVAL_SECONDS)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task_id = progress.add_task(f"{total_entry_count:,} entries", total=total_entry_count)
        while True:
            progress.update(task_id, completed=copier.processed_entry_count)
            await asyncio.sleep(TERMINAL_PROGRESS_INTERVAL_SECONDS)
