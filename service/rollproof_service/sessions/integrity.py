"""Detecting corruption in a stored session.

The head id and each entry's `previous` form a hash chain over every signed byte, signatures
included. So the check needs no public key and no rule system, and it also works for a log whose
key was revoked. It does not cover an entry's summary, or state that no entry repeats.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from rollproof.core.models import Json
from rollproof.dice.sources import compute_commitment
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.receipts.sealing import compute_disclosure_digest
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import REVEAL_ENTRIES
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.record import FORMAT_VERSION, SessionRecord
from rollproof_service.sessions.write_request import build_request_key
from rollproof_service.stores.protocol import Snapshot


class IntegrityError(Exception):
    """A stored session is corrupt or incomplete. The message names the part."""


def has_later_format(snapshot: Snapshot) -> bool:
    """Return True if a later release stored `snapshot`, so that this one cannot check it."""
    version = snapshot.fields.get("format", b"")
    return version.isdigit() and int(version) > FORMAT_VERSION


class IntegrityChecker:
    """Checks a log, entry by entry, against the state that is stored with it."""

    def __init__(self, rulebook: Rulebook, session_id: str, snapshot: Snapshot) -> None:
        """Parse the state of `session_id` in `snapshot` or raise `IntegrityError`."""
        with _wrap_parse_errors("the state"):
            intact = snapshot._replace(is_intact=True)
            self._record = SessionRecord.deserialize(rulebook, session_id, intact)
            self.entry_count = self._record.state.sequence + 1
        self.checked_count = 0
        self.marked_sequences: set[int] = set()
        """The sequences that the checked entries reveal individually."""
        self._head_id: str | None = None
        self._next_commitment: str | None = None
        self._characters: dict[str, Json] = {}

    def check_entry(self, stored: bytes) -> str:
        """Check the next entry, and return its request key, or "" if its receipt implies none.

        Raises `IntegrityError` if `stored` cannot be parsed or does not continue the hash chain.
        """
        sequence = self.checked_count
        with _wrap_parse_errors(f"entry {sequence}"):
            entry = self._record.deserialize_entry(stored)
            claims = decode_unverified_claims(entry.token)
            session = claims["session"]
            actual = session["id"], session["sequence"], session.get("previous")
            if actual != (self._record.id, sequence, self._head_id):
                raise IntegrityError(f"the hash chain breaks at entry {sequence}")
            _check_disclosure(entry, claims)
            if claims["operation"] == REVEAL_ENTRIES.name:
                self.marked_sequences.update(claims["outcome"]["sequences"])
            self._characters |= {character["id"]: character for character in entry.characters}
            self._head_id, self._next_commitment = entry.id, session.get("nextCommitment")
            self.checked_count += 1
            call = claims["dice"].get("call")
            return build_request_key(session["actor"], claims.get("requestId"), call)

    def check_head(self) -> None:
        """Raise `IntegrityError` unless the checked entries lead to the stored state."""
        record = self._record
        if self.checked_count != self.entry_count:
            message = f"expected {self.entry_count:,} entries, found {self.checked_count:,}"
            raise IntegrityError(message)
        if self._head_id != record.head_id:
            raise IntegrityError("the last entry does not match the stored head id")
        if record.next_seed and compute_commitment(record.next_seed) != self._next_commitment:
            raise IntegrityError("the next seed does not match the last entry's commitment")
        for character_id, character in record.state.characters.items():
            if character != self._characters.get(character_id):
                raise IntegrityError(f"the state of {character_id!r} does not match the log")


def _check_disclosure(entry: Entry, claims: Json) -> None:
    suffix = entry.token.partition("~")[2]
    actual = [compute_disclosure_digest(suffix.removesuffix("~"))] if entry.is_sealed else None
    if actual != claims.get("_sd"):
        sequence = claims["session"]["sequence"]
        raise IntegrityError(f"the disclosure of entry {sequence} does not match its digest")


@contextmanager
def _wrap_parse_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise
    except Exception as error:  # Corrupt bytes can fail in zlib, base64, JSON or any look-up.
        raise IntegrityError(f"{subject} cannot be parsed") from error
