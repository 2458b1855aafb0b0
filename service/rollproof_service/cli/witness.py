"""`rollproof witness`, an unattended player that signs roll requests and verifies the log."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rollproof.core.errors import Refusal
from rollproof.core.text import escape_unprintable
from rollproof.sessions.state import OWNER, VIEWER
from rollproof_service.cli.console import exit_with_error
from rollproof_service.cli.verifier import quote_text
from rollproof_service.session_url import SessionUrl
from rollproof_service.settings import read_settings

if TYPE_CHECKING:
    from rollproof_client import Session


def witness(
    link: Annotated[str, typer.Argument(help="A player's session link, in quotes.")],
    api_key: Annotated[str | None, typer.Option(help="For a server that requires one.")] = None,
    folder: Annotated[
        Path | None, typer.Option(help="Its key's directory. Default: in the data directory.")
    ] = None,
) -> None:
    """Sign the game master's calls as a player, and verify each entry, until the session closes.

    Exits with 1 if a check fails, and with 3 if it raised an alert.
    """
    # Imported here, since a server would otherwise keep the client and httpx in its memory.
    from rollproof_client import Client, FolderStore, ProofError, Unanswered

    if not (session_url := SessionUrl.parse(link)):
        exit_with_error(
            "Give a player's whole link, in quotes. It has table= and token= after a #."
        )
    logging.getLogger("rollproof_client").setLevel(logging.ERROR)  # Alerts are printed below.
    store = FolderStore(folder or read_settings().data_dir / "witness")
    try:
        with Client(session_url.url, api_key=api_key, store=store) as client:
            session = client.join(session_url.session_id, session_url.token)
            if session.actor in (OWNER, VIEWER):
                exit_with_error(
                    "Only a player throws. Ask the game master to invite one for the witness."
                )
            has_alerts = _follow_session(session)
    except (Refusal, ProofError, Unanswered, ValueError) as error:
        exit_with_error(escape_unprintable(str(error)), exit_code=1)
    raise typer.Exit(3 if has_alerts else 0)


def _follow_session(session: Session) -> bool:
    """Throw calls and print entries until `session` closes. Return True if it had an alert."""
    print(
        f"Throwing as {quote_text(session.actor)}, with the key {session.fingerprint}.", flush=True
    )
    printed_alerts = set[object]()

    def throw_pending_calls() -> None:
        for sequence, call in session.calls.items():
            if call.ask and (call.thrower, call.key) == (session.actor, session.public_key):
                with suppress(Refusal):  # The log or an alert reports the call's result.
                    session.throw(sequence)

    def print_new_alerts() -> None:
        for alert in session.alerts:
            if alert not in printed_alerts:
                printed_alerts.add(alert)
                print(f"ALERT: {escape_unprintable(alert.message)}", flush=True)

    try:
        throw_pending_calls()  # No user is present to confirm them.
        print_new_alerts()
        for entry in session.follow():
            print(f"{entry.sequence}. {quote_text(entry.summary)}", flush=True)
            throw_pending_calls()
            print_new_alerts()
    finally:
        print_new_alerts()
    verification = session.verify()
    for heading, lines in (
        ("Proved", verification.proved),
        ("Not proved", verification.not_proved),
    ):
        print(f"{heading}:", *(f"  - {escape_unprintable(line)}" for line in lines), sep="\n")
    return bool(printed_alerts)
