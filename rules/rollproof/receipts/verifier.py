"""Verification of a single receipt."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from rollproof.core.errors import Refusal
from rollproof.core.rule_system import Result
from rollproof.core.validation import validate
from rollproof.core.versioning import get_rule_for_version
from rollproof.dice.sources import compute_commitment
from rollproof.receipts.claims import Claims, DiceSource, SealedClaims, normalize_token
from rollproof.receipts.parser import parse_receipt
from rollproof.receipts.replay import (
    CharacterNames,
    check_required_versions,
    find_dice_problems,
    replay_action,
    summarize_receipt,
)
from rollproof.receipts.reports import (
    Check,
    Problem,
    Verification,
    VerificationError,
    build_verification,
)
from rollproof.receipts.signing import KeySet
from rollproof.registry.rulebook import Rulebook, installed
from rollproof.sessions.calls import StatelessAction, compute_fingerprint
from rollproof.sessions.management import SESSION_OPERATIONS, get_session_operations

_SIGNATURE_STATEMENT = "Nobody but the host made or edited this receipt."
_SEALED_CAVEAT = (
    "What happened, or that its dice were fair: it is sealed, and this copy stays so. Once the"
    " entry is revealed, fetch it or its log from the session again."
)
KEY_HOLDER_CAVEAT = "That this key is not the host's own: ask its holder to read it out."
HOST_AS_CALLER_CAVEAT = (
    "That whoever hosts did not pick their own dice: the host knows each seed, and no player threw"
    " this roll."
)


class ReceiptCheckResult(NamedTuple):
    """A verification report, with the claims and the replay that it is based on."""

    verification: Verification
    claims: Claims | SealedClaims | None = None
    """None unless the receipt is valid."""
    result: Result[Any] | None = None
    """The replay's result. None unless the receipt is a valid action."""


def verify_receipt(
    token: str,
    keys: KeySet,
    *,
    commitment: str | None = None,
    request_id: str | None = None,
    session_id: str | None = None,
    rulebook: Rulebook | None = None,
    names: CharacterNames | None = None,
) -> Verification:
    """Verify the signature of `token` against `keys`, then its dice and its outcome.

    A `commitment`, `request_id` or `session_id` must match the receipt's. `rulebook` defaults to
    every installed system. `names` maps character ids to names for the summary. Returns a report,
    also for an invalid receipt.
    """
    expected = {"commitment": commitment, "request_id": request_id, "session_id": session_id}
    return verify_receipt_with_details(
        token, keys, rulebook or installed(), names, **expected
    ).verification


def verify_receipt_with_details(
    token: str,
    keys: KeySet,
    rulebook: Rulebook,
    names: CharacterNames | None = None,
    /,
    *,
    commitment: str | None = None,
    request_id: str | None = None,
    session_id: str | None = None,
) -> ReceiptCheckResult:
    """Verify `token` as `verify_receipt` does, and also return its claims and its replay."""
    problems: list[Problem] = []
    result = None
    try:
        claims = parse_receipt(normalize_token(token), keys, rulebook)
        if isinstance(claims, SealedClaims):
            problems += check_expected_claims(claims, None, request_id, session_id)
        else:
            problems += find_dice_problems(claims)
            problems += check_expected_claims(claims, commitment, request_id, session_id)
            if is_management_entry(claims):
                _check_stated_versions(claims, rulebook)
            else:
                result = replay_action(claims, rulebook)
    except VerificationError as error:
        problems.append(error.problem)
    if problems:
        return ReceiptCheckResult(build_verification(problems))
    proved, not_proved = _build_proof_statements(
        claims, has_commitment=bool(commitment and request_id)
    )
    summary = summarize_receipt(claims, rulebook, names, result)
    return ReceiptCheckResult(build_verification([], proved, not_proved, summary), claims, result)


def is_management_entry(claims: Claims) -> bool:
    """Return True if `claims` is a session's entry for a management operation, with no rolls."""
    return (
        claims.operation in SESSION_OPERATIONS and claims.session is not None and not claims.rolls
    )


def _check_stated_versions(claims: Claims, rulebook: Rulebook) -> None:
    """Check a management entry's format and versions. Replaying it requires the log."""
    operation = get_session_operations(rulebook)[claims.operation]
    try:
        entry_input = validate(operation.input, claims.input, "input")
        if isinstance(entry_input, StatelessAction):
            entry_input.validate_input(rulebook)
        outcome = validate(operation.outcome, claims.outcome, "outcome").as_output()
    except Refusal as refusal:
        raise VerificationError(Check.FORMAT, f"In the payload, {refusal.message}") from None
    rule = get_rule_for_version(claims.rules, operation.apply, operation.earlier)
    check_required_versions(
        claims.replace(outcome=outcome), rulebook, operation, entry_input.as_input(), rule
    )


def compute_seed_commitment(claims: Claims | SealedClaims) -> str | None:
    """Return the commitment to the server seed in `claims`, or None if it discloses no seed."""
    seed = claims.dice.server_seed if isinstance(claims, Claims) else None
    return compute_commitment(bytes.fromhex(seed)) if seed else None


def check_expected_claims(
    claims: Claims | SealedClaims,
    commitment: str | None,
    request_id: str | None,
    session_id: str | None,
) -> Iterator[Problem]:
    """Yield a `Problem` for each of `commitment`, `request_id` and `session_id` that differs.

    An argument that is None is not compared with `claims`.
    """
    if commitment is not None and commitment.strip().lower() != compute_seed_commitment(claims):
        yield Problem(Check.COMMITMENT, "The receipt's server seed is not the one committed to.")
    if request_id is not None and request_id != claims.request_id:
        yield Problem(Check.REQUEST_ID, "The receipt is for another request.")
    if session_id is not None and not (claims.session and claims.session.id == session_id):
        yield Problem(Check.SESSION, "The receipt is not from that session.")


def _build_proof_statements(
    claims: Claims | SealedClaims, has_commitment: bool
) -> tuple[list[str], list[str]]:
    """Return the report's `proved` and `not_proved` statements for a valid receipt."""
    proved, not_proved = [_SIGNATURE_STATEMENT], []
    if isinstance(claims, SealedClaims):
        return proved, [_SEALED_CAVEAT]
    if is_management_entry(claims):
        return proved, ["That this entry fits its session: check the whole log."]

    proved.append("The outcome follows the rules, for the input stated.")
    if claims.throw:
        fingerprint = compute_fingerprint(claims.throw.key)
        proved += [
            "The caller did not supply the dice.",
            f"The host could not pick the dice, unless the holder of the key {fingerprint} helped.",
        ]
        not_proved.append(KEY_HOLDER_CAVEAT)
    elif claims.dice.source is not DiceSource.SERVER:
        choice = "seed" if claims.dice.source is DiceSource.SEED else "faces"
        not_proved.append(f"That the dice were left to chance: the caller chose the {choice}.")
    else:
        proved.append("The caller did not supply the dice.")
        if has_commitment:
            proved.append(
                "The host could not pick the dice, if you held the commitment before you first"
                " sent the request id, and the id could not be guessed."
            )
        else:
            not_proved.append(
                "That the host could not pick the dice: that takes the commitment and the"
                " request id that you held beforehand."
            )
        not_proved.append(HOST_AS_CALLER_CAVEAT)
    if claims.session:
        not_proved.append("That nobody rolled again unseen: check the session's whole log.")
    else:
        not_proved.append("That nobody rolled again unseen: only a session's log can show that.")
    return proved, not_proved
