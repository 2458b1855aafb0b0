"""Verifying the receipts or the log that `rollproof verify` reads, and formatting a transcript."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import chain, islice
from typing import Any, NamedTuple

from rollproof.core.models import Json
from rollproof.core.text import count, escape_unprintable, format_path
from rollproof.receipts.claims import (
    Claims,
    DiceSource,
    SealedClaims,
    compute_receipt_id,
    decode_unverified_claims,
)
from rollproof.receipts.log_verifier import CheckedEntry, verify_log
from rollproof.receipts.parser import is_token_corrupted
from rollproof.receipts.replay import is_seed_renewal
from rollproof.receipts.reports import Cause, Check, Problem, Verification, build_verification
from rollproof.receipts.saved_responses import (
    UnverifiedField,
    compare_with_log_entry,
    compare_with_receipt,
)
from rollproof.receipts.signing import KeySet
from rollproof.receipts.verifier import verify_receipt_with_details
from rollproof.registry.rulebook import installed
from rollproof.sessions.state import OWNER
from rollproof_service.transports.input.receipt_extraction import ExtractedReceipt

_CHOSEN_DICE_LABELS = {
    DiceSource.FACES: "faces given by the caller",
    DiceSource.SEED: "dice from a chosen seed",
}

MAX_LISTED_FACES = 12
_QUOTE_PATTERN = re.compile('["\\\\\u201c\u201d\u2033\uff02]')
"""Matches a quotation mark, its lookalikes, and the backslash that escapes them."""


class Transcript:
    """The last entries of a verified log, formatted for display."""

    def __init__(self, max_entries: int) -> None:
        """Keep at most `max_entries` entries."""
        self._entries: deque[CheckedEntry] = deque(maxlen=max_entries)
        self._is_closed = False

    def add_entry(self, entry: CheckedEntry) -> None:
        """Append `entry`, and drop the oldest one if the transcript is full."""
        self._entries.append(entry)
        self._is_closed = entry.changes.closes

    def format_lines(self, summary: str) -> Iterator[str]:
        """Yield a heading, then a line per entry. `summary` is the log's "name: counts"."""
        name, _, counts = summary.rpartition(": ")
        yield f"{quote_text(name)}: {counts}"
        if not self._is_closed:
            yield "It has no closing entry, so the session may have gone on."
        reverted, revealed, revealed_through = set(), set[int](), -1
        for _, _, changes in self._entries:
            reverted.add(changes.reverts)
            revealed.update(changes.reveals)
            revealed_through = max(revealed_through, changes.reveals_through)
        for index, entry in enumerate(self._entries):
            sequence = entry.before.sequence + 1
            if sequence and not index:
                yield f"({count(sequence, 'earlier entry', 'earlier entries')}: see --last)"
            labels = get_entry_labels(
                entry.claims, sequence in revealed or sequence <= revealed_through
            )
            labels += ["reverted"] * (sequence in reverted)
            yield f"{sequence}. {format_entry(entry.claims, entry.summary, labels)}"


def get_entry_labels(claims: Claims | SealedClaims, is_revealed: bool = False) -> list[str]:
    """Return labels for the seal and dice source in `claims`. `is_revealed` marks a reveal."""
    if isinstance(claims, SealedClaims):
        return ["sealed"]
    labels = ["revealed" if is_revealed else "sealed, but open to you"] if claims.seal else []
    dice_label = _CHOSEN_DICE_LABELS.get(claims.dice.source)
    return [*labels, dice_label] if dice_label and claims.rolls else labels


def format_entry(claims: Claims | SealedClaims, summary: str | None, labels: list[str]) -> str:
    """Return one line: the actor and dice in `claims` with `labels`, then `summary`.

    The summary comes last and is quoted, since it contains users' text.
    """
    if session_claim := claims.session:
        sender = (
            "owner" if session_claim.actor == OWNER else f"player {quote_text(session_claim.actor)}"
        )
        if claims.throw and claims.throw.call is not None:
            sender = f"owner, thrown by {sender}"
        elif claims.throw:
            sender += ", signed"
        labels = ["host" if is_seed_renewal(claims) else sender, *labels]
    if isinstance(claims, Claims) and (rolls := claims.rolls):
        faces = [f"d{roll.sides}: {roll.face}" for roll in rolls[:MAX_LISTED_FACES]]
        omitted = [f"{len(rolls) - MAX_LISTED_FACES} more"] * (len(rolls) > MAX_LISTED_FACES)
        labels = [*labels, ", ".join(faces + omitted)]
    return f"[{'; '.join(labels)}] " * bool(labels) + quote_text(summary or "")


def quote_text(text: str) -> str:
    """Quote all of `text`, escaped so that it cannot close the quotes or start a new line."""
    return '"' + escape_unprintable(_QUOTE_PATTERN.sub(r"\\\g<0>", text)) + '"'


RESPONSE_MATCHES_MESSAGE = "Every field of the JSON around it is what was signed."
TEXT_NOT_COMPARED_MESSAGE = "Whatever any text around the receipts says: it was not compared."
TRUST_RECEIPT_HINT = (
    "Go by the receipt. Other words, an alias, another encoding, a limit on JSON's depth or another"
    " release's wording do this to honest files too. --receipts-only checks the receipts alone."
)
LOG_REQUIRED_HINT = (
    " Only a session's log has its names and whole characters: check the log, with this file as"
    " --holds."
)
FULL_LOG_OR_EACH_HINT = (
    "Give the session's whole log, or add --each to check the receipts one by one."
)
INCOMPLETE_LOG_PROBLEM = Problem(
    Check.SEQUENCE,
    "Each receipt is genuine, but a session's entries are among them, and others may have been"
    " left out.",
)


class VerificationStatus(IntEnum):
    """The verdict, whose value is the exit code. Code 2 is reserved for usage errors."""

    VALID = 0
    NOT_VALID = 1
    ONLY_RECEIPTS = 3
    NOT_CHECKED = 4


class VerificationReport(NamedTuple):
    """Everything that `rollproof verify` prints."""

    status: VerificationStatus
    verification: Verification
    transcript_lines: Sequence[str] = ()
    next_step: str | None = None
    """What to do about a failure that is no evidence of tampering."""


class Verifier:
    """Verifies one input file, either as a log or as independent receipts."""

    def __init__(
        self,
        keys: KeySet,
        expected: dict[str, Any],
        known_receipts: list[ExtractedReceipt],
        max_transcript_entries: int,
        verify_individually: bool,
        receipts_only: bool = False,
        my_keys: Sequence[str] = (),
    ) -> None:
        """Configure one verification.

        Args:
            keys: The trusted public keys.
            expected: The commitment, request_id and session_id to require, each optional.
            known_receipts: Receipts that the log must include.
            max_transcript_entries: How many of a log's last entries to format.
            verify_individually: Never treat the receipts as a log.
            receipts_only: Do not compare the text around the receipts.
            my_keys: The user's public keys or fingerprints, to find rolls that they did not sign.
        """
        self._keys, self._known_receipts = keys, known_receipts
        self._max_transcript_entries = max_transcript_entries
        self._verify_individually = verify_individually
        self._expected = {name: value for name, value in expected.items() if value is not None}
        self._receipts_only, self._my_keys = receipts_only, my_keys
        self._rulebook = installed()
        self._current_receipt = ExtractedReceipt()
        self._has_entries_without_log = self._has_compared_responses = False
        self._first_unverified_field: tuple[UnverifiedField, str] | None = None
        """The first field that differs, or else the first that was not checked, and its file."""

    def verify_receipts(self, receipts: Iterator[ExtractedReceipt]) -> VerificationReport:
        """Verify `receipts`, which are read lazily, and return the report."""
        first_receipts = list(islice(receipts, 2))
        if not first_receipts:
            verification = build_verification(
                [Problem(Check.FORMAT, "There is no receipt in that.")]
            )
            next_step = (
                "Give a receipt, which begins with eyJ, a link to one, a saved answer or a log."
            )
            return VerificationReport(
                VerificationStatus.NOT_CHECKED, verification, next_step=next_step
            )
        receipts = chain(first_receipts, receipts)
        verify = (
            self._verify_as_log
            if self._should_verify_as_log(first_receipts)
            else self._verify_each_receipt
        )
        report, transcript_lines = verify(receipts)
        if not report.valid:
            hint = self._get_benign_failure_hint(report, receipts)
            return VerificationReport(
                VerificationStatus.NOT_CHECKED if hint else VerificationStatus.NOT_VALID,
                report,
                (),
                hint,
            )
        text_problems = (
            [_build_problem(*self._first_unverified_field)] if self._first_unverified_field else []
        )
        # Scripts read exit code 0 for several entries of a session as proof that none is missing.
        if (
            self._has_entries_without_log
            and len(first_receipts) > 1
            and not self._verify_individually
        ):
            partial = build_verification([INCOMPLETE_LOG_PROBLEM, *text_problems])
            return VerificationReport(
                VerificationStatus.NOT_CHECKED, partial, transcript_lines, FULL_LOG_OR_EACH_HINT
            )
        if text_problems:
            next_step = TRUST_RECEIPT_HINT + LOG_REQUIRED_HINT * (
                self._has_entries_without_log & self._has_compared_responses
            )
            report = build_verification(text_problems).replace(
                proved=report.proved, not_proved=report.not_proved, summary=report.summary
            )
            return VerificationReport(
                VerificationStatus.ONLY_RECEIPTS, report, transcript_lines, next_step
            )
        report = report.replace(
            proved=(*report.proved, *[RESPONSE_MATCHES_MESSAGE] * self._has_compared_responses),
            not_proved=(*report.not_proved, *[TEXT_NOT_COMPARED_MESSAGE] * self._receipts_only),
        )
        return VerificationReport(VerificationStatus.VALID, report, transcript_lines)

    def _should_verify_as_log(self, first_receipts: list[ExtractedReceipt]) -> bool:
        """Return True if the input that starts with `first_receipts` must verify as a log.

        Links and saved responses are a log only if they start at entry 0, or an option needs one.
        """
        if (
            self._known_receipts
            or self._my_keys
            or self._verify_individually
            or len(first_receipts) == 1
        ):
            return bool(self._known_receipts or self._my_keys)
        is_export = all(receipt.is_bare for receipt in first_receipts)
        return is_export or bool(self._expected) or any(map(_is_opening_entry, first_receipts))

    def _verify_as_log(
        self, receipts: Iterable[ExtractedReceipt]
    ) -> tuple[Verification, list[str]]:
        transcript = Transcript(self._max_transcript_entries)
        known_by_id = defaultdict[str, list[ExtractedReceipt]](list)
        for receipt in self._known_receipts:
            self._record_unverified_fields([receipt.unverified_text], "a held")
            known_by_id[compute_receipt_id(receipt.token)].append(receipt)

        def iter_tokens() -> Iterator[str]:
            for self._current_receipt in receipts:
                self._record_unverified_fields([self._current_receipt.unverified_text])
                yield self._current_receipt.token

        def on_entry(entry: CheckedEntry) -> None:
            transcript.add_entry(entry)
            token = self._current_receipt.token
            for receipt in (
                self._current_receipt,
                *(known_by_id.get(compute_receipt_id(token), ()) if known_by_id else ()),
            ):
                if receipt.response and self._begin_response_comparison():
                    file_label = "the" if receipt is self._current_receipt else "a held"
                    self._record_unverified_fields(
                        compare_with_log_entry(receipt.response, token, entry), file_label
                    )

        known_tokens = [receipt.token for receipt in self._known_receipts]
        expected: Json = self._expected | {"holds": known_tokens, "my_keys": self._my_keys}
        report = verify_log(iter_tokens(), self._keys, on_entry=on_entry, **expected)
        return report, [*transcript.format_lines(report.summary)] if report.summary else []

    def _verify_each_receipt(
        self, receipts: Iterable[ExtractedReceipt]
    ) -> tuple[Verification, list[str]]:
        reports, transcript_lines = list[Verification](), list[str]()
        for self._current_receipt in receipts:
            token, response = self._current_receipt.token, self._current_receipt.response
            expected = self._current_receipt.expected | self._expected
            report, claims, _ = verify_receipt_with_details(
                token, self._keys, self._rulebook, **expected
            )
            if claims is None:
                suffix = f" (receipt {len(reports) + 1})" * bool(reports)
                return report.replace(
                    problems=[problem + suffix for problem in report.problems]
                ), []
            self._record_unverified_fields([self._current_receipt.unverified_text])
            if response and self._begin_response_comparison():
                self._record_unverified_fields(
                    compare_with_receipt(response, token, claims, report.summary, self._rulebook)
                )
            self._has_entries_without_log |= claims.session is not None
            reports.append(report)
            transcript_lines.append(format_entry(claims, report.summary, get_entry_labels(claims)))
        return reports[0] if len(reports) == 1 else _merge_verification_reports(
            reports
        ), transcript_lines

    def _begin_response_comparison(self) -> bool:
        self._has_compared_responses = not self._receipts_only
        return self._has_compared_responses

    def _record_unverified_fields(
        self, unverified_fields: Iterable[UnverifiedField | None], file_label: str = "the"
    ) -> None:
        for unverified_field in () if self._receipts_only else filter(None, unverified_fields):
            if (
                not self._first_unverified_field
                or unverified_field.differs > self._first_unverified_field[0].differs
            ):
                self._first_unverified_field = unverified_field, file_label

    def _get_benign_failure_hint(
        self, report: Verification, remaining_receipts: Iterator[ExtractedReceipt]
    ) -> str | None:
        """Return the next step if the failure is no evidence of tampering, or else None."""
        if all(code.cause is Cause.NO_SUCH_KEY for code in report.codes):
            return "The log itself passed. Give --my-key as the table or your client shows it."
        if all(code.cause is Cause.UNRELATED for code in report.codes):
            return "The log itself passed. Give --holds a receipt from this session, as you got it."
        if is_token_corrupted(self._current_receipt.token):
            return "A receipt is cut off or garbled, as happens in copying. Get it again, whole."
        first_code = report.codes[0]
        if first_code.cause is Cause.UNKNOWN_KEY:
            return (
                "These keys did not sign it. Give --keys the /.well-known/jwks.json of the host"
                " that it is said to be from. If these are that host's keys of today, it is false."
            )
        if (first_code.check, first_code.entry) == (Check.SEQUENCE, 0) and not any(
            map(_is_opening_entry, remaining_receipts)
        ):
            return "This log lacks entry 0, its opening. " + FULL_LOG_OR_EACH_HINT
        if first_code.cause is Cause.UNKNOWN_VERSION:
            return "Check it with a later release, or with its rule system's package installed."
        return None


def _build_problem(unverified_field: UnverifiedField, file_label: str) -> Problem:
    path = quote_text(format_path(unverified_field.path))
    if unverified_field.differs:
        detail = f"{path} differs from what was signed."
    elif unverified_field.path:
        detail = f"{path} was not checked."
    else:
        detail = (
            "some text was not checked. It is words, or JSON that is cut, wrapped or has a"
            " repeated key or a fraction."
        )
    return Problem(Check.ANSWER, f"In {file_label} file, {detail}")


def _is_opening_entry(receipt: ExtractedReceipt) -> bool:
    try:
        return bool(decode_unverified_claims(receipt.token)["session"]["sequence"] == 0)
    except ValueError, LookupError, TypeError, AttributeError:
        return False


def _merge_verification_reports(reports: list[Verification]) -> Verification:
    """Merge `reports`: what all of them prove, and what any of them does not."""
    proved = [
        line for line in reports[0].proved if all(line in report.proved for report in reports)
    ]
    not_proved = dict.fromkeys(line for report in reports for line in report.not_proved)
    return build_verification(
        [],
        [f"Of each: {line}" for line in proved],
        ["That these are a session's whole log: each was checked by itself.", *not_proved],
        f"{count(len(reports), 'receipt')}, each checked by itself.",
    )
