"""Verification of a session's log.

`LogVerifier` checks one entry at a time, and the Python client uses it too. `verify_log` checks a
complete log, compares it with the receipts that the caller holds, and builds the report.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from rollproof.core.models import Json
from rollproof.core.text import count, quote
from rollproof.receipts.claims import (
    Claims,
    DiceSource,
    SealedClaims,
    SessionClaim,
    compute_receipt_id,
    normalize_token,
)
from rollproof.receipts.parser import is_token_corrupted, parse_receipt
from rollproof.receipts.replay import (
    CharacterNames,
    find_dice_problems,
    is_seed_renewal,
    summarize_receipt,
)
from rollproof.receipts.reports import (
    Cause,
    Check,
    Problem,
    Verification,
    VerificationError,
    build_verification,
)
from rollproof.receipts.session_projection import SessionProjection
from rollproof.receipts.signing import KeySet
from rollproof.receipts.throw_verification import RollStatistics, SeedCommitments, Thrower
from rollproof.receipts.verifier import compute_seed_commitment
from rollproof.registry.rulebook import Rulebook, installed
from rollproof.sessions.management import OPEN_SESSION
from rollproof.sessions.state import SessionChanges, SessionState


def get_session_claim(claims: Claims | SealedClaims) -> SessionClaim:
    """Return the `session` claim of `claims`, or raise `VerificationError` if it has none."""
    if claims.session is None:
        raise VerificationError(Check.SESSION, "It was made without a session.", Cause.NO_SESSION)
    return claims.session


class ChainHead(NamedTuple):
    """What the next entry must continue. The defaults precede the opening entry."""

    sequence: int = -1
    id: str | None = None
    commitment: str | None = None

    @classmethod
    def from_receipt(cls, token: str, claims: Claims | SealedClaims) -> Self:
        """Return the head after the entry `token`, whose payload is `claims`."""
        session_claim = get_session_claim(claims)
        return cls(session_claim.sequence, compute_receipt_id(token), session_claim.next_commitment)

    def check_next_entry(self, claims: Claims | SealedClaims) -> None:
        """Raise `VerificationError` unless `claims` directly follows this head."""
        session_claim = get_session_claim(claims)
        if session_claim.sequence != self.sequence + 1:
            raise VerificationError(
                Check.SEQUENCE, f"Found entry {session_claim.sequence} here: a gap or a swap."
            )
        if session_claim.previous != self.id:
            raise VerificationError(
                Check.CHAIN, "It follows another receipt than the one before it."
            )

    def check_seed_matches_commitment(self, claims: Claims | SealedClaims) -> None:
        """Raise `VerificationError` if the server seed in `claims` does not match `commitment`."""
        shows_seed = isinstance(claims, Claims) and not (is_seed_renewal(claims) or claims.throw)
        if shows_seed and compute_seed_commitment(claims) != self.commitment:
            raise VerificationError(
                Check.COMMITMENT, "Its server seed is not the one committed to."
            )


class LogVerifier:
    """Verifies a log in order, from receipts whose signatures and dice are already verified."""

    def __init__(self, rulebook: Rulebook, *, live: bool = False) -> None:
        """Set `live` for a subscriber, which does not read an entry again after its reveal."""
        self.projection, self.head = SessionProjection(rulebook, live), ChainHead()
        self.seed_commitments = SeedCommitments()
        self.last_commitment: str | None = None
        """The commitment that the last entry's seed had to match."""

    def resume(self, state: SessionState, head: ChainHead) -> None:
        """Continue after `head` from `state`, which the server reports and is not verified."""
        self.projection.resume(state, is_seeded=head.commitment is None)
        self.head = head

    def apply_entry(
        self, token: str, claims: Claims | SealedClaims, outcome: Json | None = None
    ) -> SessionChanges:
        """Verify the next entry, `token` with its `claims`, and return its changes.

        Pass the replayed `outcome` to avoid a second replay. Raises `VerificationError`.
        """
        self.head.check_next_entry(claims)
        session_claim = get_session_claim(claims)
        if (isinstance(claims, Claims) and claims.operation == OPEN_SESSION.name) != (
            session_claim.sequence == 0
        ):
            raise VerificationError(Check.CHAIN, "A log has one opening, and that comes first.")
        if self.projection.state.closed:
            raise VerificationError(Check.CHAIN, "The session was already closed.")
        if isinstance(claims, Claims) and session_claim.sequence:
            self._check_dice_source(claims)
        self.head.check_seed_matches_commitment(claims)
        if session_claim.sequence:
            self._check_next_commitment(session_claim)
        self.last_commitment, previous_state = self.head.commitment, self.projection.state
        if claims.throw:
            self.last_commitment = self.seed_commitments.verify_throw(
                claims, claims.throw, session_claim.actor, previous_state
            )
        changes = self.projection.apply_entry(claims, session_claim.actor, outcome)
        if isinstance(claims, Claims) and not session_claim.sequence:  # Needs the applied opening.
            self._check_dice_source(claims)
            self._check_next_commitment(session_claim)
        head = ChainHead.from_receipt(token, claims)
        self.seed_commitments.apply_entry(claims, head.id or "", changes, self.projection.state)
        self.head = head
        return changes

    def _check_dice_source(self, claims: Claims) -> None:
        source, opening = claims.dice.source, self.projection.opening
        if source is DiceSource.FACES:
            is_allowed = opening.allow_faces
        else:
            is_allowed = source.is_random == (opening.seed is None)
        if not is_allowed:
            raise VerificationError(Check.SOURCE, f"The opening does not allow it {source} dice.")

    def _check_next_commitment(self, session_claim: SessionClaim) -> None:
        if (session_claim.next_commitment is None) != (self.projection.opening.seed is not None):
            raise VerificationError(
                Check.COMMITMENT, "Only an unseeded session commits, and it always does."
            )


def is_receipt_id(text: str) -> bool:
    """Return True if `text` is 64 hexadecimal digits."""
    return bool(re.fullmatch("[0-9a-fA-F]{64}", text))


def explain_missing_receipt(
    known_receipt: str, last_entry: SessionClaim, keys: KeySet, rulebook: Rulebook
) -> Problem:
    """Return the `Problem` that explains why a valid log lacks `known_receipt`, a token or id.

    `last_entry` is the session claim of the log's last entry. The cause is `UNRELATED` if the
    receipt is no evidence against the log, such as one that `keys` did not sign.
    """
    if is_receipt_id(known_receipt):
        return _build_missing_receipt_problem(
            f"The log ends at entry {last_entry.sequence}, and has no receipt with the id"
            f" {known_receipt}. If that is from this session, the log was cut short, or forked."
            " The receipt itself would show which."
        )
    if is_token_corrupted(known_receipt):
        return _build_unrelated_receipt_problem("is damaged", " Copy it again, whole.")
    try:
        session_claim = parse_receipt(known_receipt, keys, rulebook).session
    except VerificationError as error:
        check, detail, cause, _ = error.problem
        if cause is Cause.UNKNOWN_KEY:
            return _build_unrelated_receipt_problem("is not signed with this host's keys")
        if check in (Check.SIGNATURE, Check.DISCLOSURE):
            return _build_unrelated_receipt_problem("was edited or forged")
        return _build_missing_receipt_problem(
            f"A receipt that you hold is the host's, and is not in the log. {detail}"
        )
    if session_claim is None:
        return _build_unrelated_receipt_problem("was made without a session")
    if session_claim.id != last_entry.id:
        return _build_unrelated_receipt_problem(
            f"is from another session, {quote(session_claim.id)}"
        )
    if session_claim.sequence <= last_entry.sequence:
        return _build_missing_receipt_problem(
            f"The log's entry {session_claim.sequence} is not the one that you hold: it has forked."
        )
    return _build_missing_receipt_problem(
        f"The log ends at entry {last_entry.sequence}, and you hold entry"
        f" {session_claim.sequence}. Export it again: if it still lacks that entry, it was cut"
        " short, or forked."
    )


def _build_missing_receipt_problem(detail: str) -> Problem:
    return Problem(Check.HELD, detail)


def _build_unrelated_receipt_problem(reason: str, advice: str = "") -> Problem:
    detail = f"A receipt that you hold {reason}, so it says nothing of this log.{advice}"
    return Problem(Check.HELD, detail, Cause.UNRELATED)


_RENEWAL_REASONS = {
    "STORE": "its store may have lost entries",
    "RULE": "a rule failed after it had rolled",
}


class CheckedEntry(NamedTuple):
    """A verified entry of a log that is valid so far, with the session's state before it."""

    claims: Claims | SealedClaims
    before: SessionState
    changes: SessionChanges

    @property
    def names(self) -> CharacterNames:
        """The name of each character before the entry, by id."""
        return {
            character_id: character["name"]
            for character_id, character in self.before.characters.items()
        }

    @property
    def summary(self) -> str | None:
        """The entry's summary, rebuilt from its receipt."""
        return summarize_receipt(self.claims, self.before.rulebook, self.names)


def verify_log(
    tokens: Iterable[str],
    keys: KeySet,
    *,
    holds: Iterable[str] = (),
    session_id: str | None = None,
    commitment: str | None = None,
    request_id: str | None = None,
    my_keys: Iterable[str] = (),
    rulebook: Rulebook | None = None,
    on_entry: Callable[[CheckedEntry], object] | None = None,
) -> Verification:
    """Verify each of `tokens` against `keys`, and that they form one session's unbroken log.

    The log must contain `holds`: receipts, or their ids, that you received in play. It must have
    the `session_id`, and one entry must have the `commitment` and the `request_id`. `my_keys` are
    your own public keys, or their fingerprints. `rulebook` defaults to every installed system.
    `on_entry` is called with each valid entry before the next is read.

    Returns a report. Verification stops at the first invalid entry, since no later one can be
    trusted.
    """
    held_tokens = filter(None, map(normalize_token, holds))
    held_by_id = {
        compute_receipt_id(receipt) if "." in receipt else receipt.lower(): receipt
        for receipt in held_tokens
    }
    missing, problems = dict(held_by_id), list[Problem]()
    is_unmatched = commitment is not None or request_id is not None
    log = _LogAudit(keys, session_id, rulebook or installed())
    for index, token in enumerate(filter(None, map(normalize_token, tokens))):
        previous_state = log.projection.state
        try:
            claims, changes = log.add_entry(token)
        except VerificationError as error:
            return build_verification([error.problem._replace(entry=index)])
        missing.pop(log.verifier.head.id or "", None)
        if on_entry:
            on_entry(CheckedEntry(claims, previous_state, changes))
        if not is_seed_renewal(claims) and request_id in (None, claims.request_id):
            entry_commitment = log.verifier.last_commitment
            is_unmatched = (
                is_unmatched
                and commitment is not None
                and commitment.strip().lower() != entry_commitment
            )

    if log.last_entry is None:
        return build_verification([Problem(Check.FORMAT, "The log is empty.")])
    if is_unmatched:
        check = Check.REQUEST_ID if commitment is None else Check.COMMITMENT
        problems.append(Problem(check, "No entry has the commitment or request id expected."))
    problems += (
        explain_missing_receipt(receipt, log.last_entry, keys, log.rulebook)
        for receipt in missing.values()
    )
    throwers_by_key = {key: log.statistics.find_throwers_by_key(key) for key in my_keys}
    problems += (
        Problem(Check.HELD, f"Your key {quote(key)} is not in this log.", Cause.NO_SUCH_KEY)
        for key, throwers in throwers_by_key.items()
        if not throwers
    )
    own_throwers = set[Thrower]().union(*throwers_by_key.values())
    proved, not_proved = log.build_proof_statements(
        len(held_by_id), own_throwers, has_expected_session_id=session_id is not None
    )
    return build_verification(problems, proved, not_proved, log.format_summary())


class _LogAudit:
    """The verification state of a complete log, with the counts for its report."""

    def __init__(self, keys: KeySet, session_id: str | None, rulebook: Rulebook) -> None:
        self.keys, self.rulebook = keys, rulebook
        self.session_id = session_id
        self.verifier = LogVerifier(rulebook)
        self.projection = self.verifier.projection
        self.last_entry: SessionClaim | None = None
        self.request_ids: set[tuple[str, str]] = set()
        self.source_counts: Counter[DiceSource] = Counter()
        self.statistics = RollStatistics()
        self.renewals: dict[int, str] = {}
        """The cause of each seed renewal, by sequence."""

    def add_entry(self, token: str) -> tuple[Claims | SealedClaims, SessionChanges]:
        """Return the claims and changes of the next `token`, or raise `VerificationError`."""
        claims = parse_receipt(token, self.keys, self.rulebook)
        self.last_entry = session_claim = get_session_claim(claims)
        if self.session_id not in (None, session_claim.id):
            raise VerificationError(
                Check.SESSION, f"It is from another session, {quote(session_claim.id)}."
            )
        self.session_id = session_claim.id
        self.verifier.head.check_next_entry(claims)
        if isinstance(claims, Claims):
            for problem in find_dice_problems(claims):
                raise VerificationError(problem.check, problem.detail)
            self.source_counts[claims.dice.source] += bool(claims.rolls)
        before = self.projection.state
        changes = self.verifier.apply_entry(token, claims)
        self.statistics.add_entry(claims, before, changes, self.projection.state)
        if isinstance(claims, Claims) and is_seed_renewal(claims):
            self.renewals[session_claim.sequence] = claims.outcome["cause"]
        if claims.request_id is not None:
            if is_seed_renewal(claims):
                raise VerificationError(Check.REQUEST_ID, "A renewal has no request id.")
            if (session_claim.actor, claims.request_id) in self.request_ids:
                raise VerificationError(
                    Check.REQUEST_ID, "Its actor has used this request id before."
                )
            self.request_ids.add((session_claim.actor, claims.request_id))
        return claims, changes

    def format_summary(self) -> str:
        """Return the session's name and its counts of entries."""
        projection = self.projection
        parts = [count(projection.state.sequence + 1, "entry", "entries")]
        parts += [f"{projection.unopened_count:,} sealed"] * bool(projection.unopened_count)
        parts += [f"{projection.revert_count:,} reverted"] * bool(projection.revert_count)
        return f"{projection.opening.name or 'A session'}: {', '.join(parts)}."

    def build_proof_statements(
        self, known_receipt_count: int, own_keys: set[Thrower], has_expected_session_id: bool
    ) -> tuple[list[str], list[str]]:
        """Return the report's `proved` and `not_proved` statements for a valid log."""
        projection = self.projection
        entries = count(projection.state.sequence + 1, "entry", "entries")
        open_qualifier = " that is open" if projection.unopened_count else ""
        proved = [
            f"Nobody but the host made or edited this log of {entries}, and it has no gap.",
            f"Every outcome{open_qualifier} follows the rules, from the state that the log had"
            " reached.",
        ]
        not_proved = []
        if projection.unopened_count:
            sealed_entries = count(projection.unopened_count, "sealed entry", "sealed entries")
            not_proved.append(
                f"What happened in {sealed_entries}:"
                " until they are revealed, their characters are the host's word."
            )
        if projection.opening.seed is not None:
            not_proved.append("That the dice were left to chance: the session has a seed.")
        else:
            proved.append(f"Each server seed{open_qualifier} was fixed by an earlier entry.")
            proved += self.statistics.iter_proved_statements(own_keys)
            not_proved += self.statistics.iter_not_proved_statements(
                own_keys, projection.state.calls
            )
        if faces_count := self.source_counts[DiceSource.FACES]:
            not_proved.append(
                f"That the dice of {count(faces_count, 'action')} were rolled: faces given."
            )
        if projection.revert_count:
            not_proved.append(
                "That every roll stood: the owner made"
                f" {count(projection.revert_count, 'revert')}, and each lets someone roll again."
            )
        not_proved += (
            f"That no roll was thrown away before entry {sequence}: there the host replaced a seed"
            f" without showing it, and says that {_RENEWAL_REASONS[cause]}."
            for sequence, cause in self.renewals.items()
        )
        if known_receipt_count:
            sealed_qualifier = ", unless in a sealed entry" if projection.unopened_count else ""
            if not self.renewals:
                proved.append(f"Nobody rolled again unseen within this log{sealed_qualifier}.")
            proved.append(
                f"The log contains the {count(known_receipt_count, 'receipt')} that you hold."
            )
        elif has_expected_session_id:
            not_proved.append(
                "That nobody rolled again in another log: once a session has expired, its id can"
                " begin a new one. A receipt that you hold from play pins the log."
            )
        else:
            not_proved.append(
                f"That {quote(self.session_id or '')} is the session that your table agreed on."
            )
        if not projection.state.closed:
            not_proved.append(
                f"That nothing came after entry {projection.state.sequence}: this log has no"
                " closing entry, so the session may have gone on."
            )
        return proved, not_proved
