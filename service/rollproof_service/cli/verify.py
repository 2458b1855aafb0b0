"""`rollproof verify`: its options, input files and output."""

import io
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPException
from typing import Annotated
from urllib.error import HTTPError
from urllib.request import urlopen

import typer

from rollproof.core.errors import Refusal
from rollproof.core.text import escape_unprintable
from rollproof.receipts.claims import normalize_token
from rollproof.receipts.log_verifier import is_receipt_id
from rollproof.receipts.signing import KeySet
from rollproof_service import limits
from rollproof_service.cli.console import exit_with_error, open_input, print_json
from rollproof_service.cli.verifier import VerificationReport, VerificationStatus, Verifier
from rollproof_service.keys.keyring import parse_key_set
from rollproof_service.text_decoding import PADDING
from rollproof_service.transports.input.files import find_receipts_in_lines, read_lines
from rollproof_service.transports.input.receipt_extraction import ExtractedReceipt

FETCH_TIMEOUT_SECONDS = 10
ENTRIES_PER_PROGRESS_UPDATE = 500
_STATUS_HEADINGS = {
    VerificationStatus.VALID: ("Valid.", ""),
    VerificationStatus.NOT_VALID: ("Not valid.", "Failed"),
    VerificationStatus.ONLY_RECEIPTS: (
        "The receipt is genuine, but the text around it differs or was not checked.",
        "Around it",
    ),
    VerificationStatus.NOT_CHECKED: ("Could not be checked.", "Why"),
}
"""The verdict line of each status, and the heading of its problems."""


def verify(
    file: Annotated[
        str, typer.Argument(help="Text with a receipt, a link, a saved response or a log; or -.")
    ],
    keys: Annotated[str, typer.Option(help="The server's JWKS, as a file or a URL.")],
    commitment: Annotated[str | None, typer.Option(help="The commitment that you saved.")] = None,
    request_id: Annotated[str | None, typer.Option(help="The request id that you sent.")] = None,
    session_id: Annotated[str | None, typer.Option(help="The expected session id.")] = None,
    holds: Annotated[
        list[str] | None,
        typer.Option(help="A file of receipts, or of ids one per line, that the log must have."),
    ] = None,
    my_key: Annotated[
        list[str] | None,
        typer.Option(
            help="Your key or its fingerprint, to learn which of your rolls it did not sign."
        ),
    ] = None,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print the report as JSON, with its verdict and nextStep."),
    ] = False,
    last: Annotated[
        int, typer.Option(min=0, help="How many of a log's last entries to print.")
    ] = 50,
    each: Annotated[
        bool, typer.Option("--each", help="Check each receipt by itself, and not as a log.")
    ] = False,
    receipts_only: Annotated[
        bool, typer.Option("--receipts-only", help="Check the receipts, and no text around them.")
    ] = False,
) -> None:
    """Verify a receipt or a session's log. With the keys in a file, it needs no network.

    Exits with 0 if it is valid, 1 if not, 2 for a usage error, 3 if the receipt is genuine but the
    text around it differs or was not checked, and 4 if it could not be checked.
    """
    if each and (holds or my_key):
        flag = "--holds" if holds else "--my-key"
        exit_with_error(f"{flag} needs a log, and --each checks none. Omit one of them.")
    key_set = _load_key_set(keys)
    known_receipts = [receipt for name in holds or () for receipt in _read_known_receipts(name)]
    expected = {"commitment": commitment, "request_id": request_id, "session_id": session_id}
    with (
        _exit_on_read_error(file),
        closing(
            _iter_receipts_with_progress(find_receipts_in_lines(read_lines(open_input(file))))
        ) as receipts,
    ):
        verifier = Verifier(
            key_set, expected, known_receipts, last, each, receipts_only, my_key or ()
        )
        report = verifier.verify_receipts(receipts)
    if as_json:
        extra_fields = {"verdict": report.status.name, "nextStep": report.next_step}
        print_json(report.verification.as_output() | extra_fields)
    else:
        _print_report(report)
    raise typer.Exit(int(report.status))


def _print_report(report: VerificationReport) -> None:
    status, verification, transcript_lines, next_step = report
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For names that it cannot encode.
    headline, problems_heading = _STATUS_HEADINGS[status]
    print(headline)
    sections = {
        "What happened" if verification.valid else "What was signed": transcript_lines,
        problems_heading: verification.problems,
        "Next": [next_step] if next_step else [],
        "Proved": verification.proved,
        "Not proved": verification.not_proved,
    }
    for heading, lines in sections.items():
        if lines:
            bullet = "" if lines is transcript_lines else "- "
            print(
                f"{heading}:",
                *(f"  {bullet}{escape_unprintable(line)}" for line in lines),
                sep="\n",
            )


@contextmanager
def _exit_on_read_error(file_name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as request_error:
        exit_with_error(
            f"{file_name}: {request_error}", exit_code=int(VerificationStatus.NOT_CHECKED)
        )


def _iter_receipts_with_progress(
    receipts: Iterable[ExtractedReceipt],
) -> Generator[ExtractedReceipt]:
    """Yield `receipts`, with a running count on a terminal that is cleared afterwards."""
    line = ""
    try:
        for number, receipt in enumerate(receipts, 1):
            yield receipt
            if number % ENTRIES_PER_PROGRESS_UPDATE == 0 and sys.stderr.isatty():
                line = f"Checked {number:,} entries"
                print(f"\r{line}", end="", file=sys.stderr, flush=True)
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


def _read_known_receipts(file_name: str) -> list[ExtractedReceipt]:
    """Return the receipts in a `--holds` file, and the ids that are alone on a line.

    If it has neither, its first line of text is returned as a corrupt receipt.
    """
    ids, first_text = [], ""

    def iter_non_id_lines() -> Iterator[str]:
        nonlocal first_text
        for line in read_lines(open_input(file_name)):
            if is_receipt_id(text := normalize_token(line.strip(PADDING))):
                ids.append(ExtractedReceipt(text))
            else:
                first_text = first_text or text
                yield line

    with _exit_on_read_error(file_name):
        known_receipts = [*find_receipts_in_lines(iter_non_id_lines()), *ids]
    if not (known_receipts or first_text):
        exit_with_error(f"--holds: {file_name} has no receipt in it")
    return known_receipts or [ExtractedReceipt(first_text)]


def _load_key_set(source: str) -> KeySet:
    try:
        if source.startswith(("http://", "https://")):
            with urlopen(source, timeout=FETCH_TIMEOUT_SECONDS) as response:
                return parse_key_set(response.read(limits.BODY_BYTES))
        with open_input(source) as file:
            return parse_key_set(file.read(limits.BODY_BYTES))
    except (OSError, ValueError, HTTPException) as error:
        if isinstance(error, HTTPError):
            error.close()
        exit_with_error(f"--keys {source}: {error}")
