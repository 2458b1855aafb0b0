"""The verified result types, and the checks of a receipt against its request and response."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rollproof import Check, KeySet, Model, Refusal, Roll, Rulebook, validate
from rollproof.core.character_slots import find_character_slots, make_states_optional, strip_states
from rollproof.core.errors import FieldPath
from rollproof.core.models import Json
from rollproof.core.rule_system import Result
from rollproof.core.text import count, format_path
from rollproof.core.type_info import get_field_types
from rollproof.core.versioning import fill_missing_fields
from rollproof.receipts.claims import Claims, DiceSource, SealedClaims, compute_receipt_id
from rollproof.receipts.replay import find_first_differing_path
from rollproof.receipts.reports import Verification, VerificationError
from rollproof.receipts.verifier import verify_receipt_with_details
from rollproof.sessions.management import MAKE_CALL, SET_CHARACTER, get_session_operations
from rollproof.sessions.state import OpenCall
from rollproof_client.errors import ProofError
from rollproof_client.pending import PendingRequest

MATCHES_REQUEST_TEXT = "The receipt is for the input that you sent, and the answer is what it says."
DICE_NOT_CHOSEN_TEXT = "host could not pick the dice"
SERVER_FILLED_TEXT = "That the host filled these in from the house rules that you agreed on: {}."
SEALED_INPUT_TEXT = "That it is for the input that you sent: that is sealed too."


def format_rejected_attempts(attempt_count: int) -> str:
    """Return the `not_proved` line for a roll that the server rejected `attempt_count` times."""
    return (
        f"That the {DICE_NOT_CHOSEN_TEXT}: it turned this roll away {count(attempt_count, 'time')}"
        " under an earlier seed or request id, when it could see how the dice would fall."
    )


@dataclass(frozen=True, kw_only=True)
class Played[OutcomeT]:
    """A verified action. `outcome` and `summary` come from the client's replay of the receipt."""

    operation: str
    outcome: OutcomeT
    rolls: tuple[Roll, ...]
    summary: str
    request_id: str | None
    receipt: str = field(repr=False)
    """The signed receipt, which anyone can verify."""
    committed: bool = False
    """True if the server could not choose the dice: this client signed the roll or, without a
    session, generated the request id and had the commitment before sending it."""
    proved: tuple[str, ...]
    not_proved: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Entry[OutcomeT](Played[OutcomeT]):
    """A verified entry of a session. If it is sealed for you, it has no outcome and no rolls."""

    sequence: int
    actor: str
    sealed: bool
    turned_away: int = 0
    """For your own roll, how often the server rejected it under an earlier seed or request id."""
    call: OpenCall | None = None
    """The call that this entry opens, which is identified by this entry's `sequence`."""
    answers: int | None = None
    """The sequence of the call that this entry resolves."""
    token: str | None = field(default=None, repr=False)
    """In the response to `invitePlayer` or `rotateToken`, the new token."""


class VerifiedReceipt(NamedTuple):
    """A receipt that has passed every check that needs no request or log."""

    token: str
    claims: Claims | SealedClaims
    report: Verification
    result: Result[Any] | None
    """The result of the local replay, for an action that is not sealed."""


@contextmanager
def translate_verification_errors(token: str | None = None) -> Iterator[None]:
    """Turn a failed check or a malformed response into a `ProofError` for the receipt `token`."""
    try:
        yield
    except VerificationError as error:
        raise ProofError(error.problem.check, error.problem.detail, token) from None
    except Refusal as refusal:
        raise ProofError(Check.STATE, refusal.message, token) from None
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ProofError(
            Check.FORMAT, "The response is not in Rollproof's format.", token
        ) from error


def verify_and_replay_receipt(
    token: str, keys: KeySet, rulebook: Rulebook, **expected: str | None
) -> VerifiedReceipt:
    """Verify the receipt `token` with `keys`, replay it with `rulebook`, and return it.

    `expected` holds the values that `verify_receipt_with_details` compares. Raises `ProofError`.
    """
    report, claims, result = verify_receipt_with_details(token, keys, rulebook, **expected)
    if claims is None:
        raise ProofError(report.failed[0], report.problems[0].partition(": ")[2], token)
    return VerifiedReceipt(token, claims, report, result)


def _strip_session_states(model: type[Model], action: Json) -> tuple[type[Model], Json]:
    return make_states_optional(model), strip_states(model, action)


def check_matches_request(
    request: PendingRequest, claims: Claims, rulebook: Rulebook
) -> tuple[str, ...]:
    """Check that `claims` have the operation, input and dice source of `request`.

    `rulebook` has the input models. Returns the `not_proved` lines for fields that the server
    filled in. Raises `VerificationError`.
    """
    operation, signed = claims.operation, claims.input
    if request.call:
        requested_call = {"ask": False, "secret": request.secret} | request.call
        if operation != MAKE_CALL.name or find_first_differing_path(
            requested_call, signed, ("call",)
        ):
            raise VerificationError(
                Check.REQUEST_ID, "The receipt is not for the call that was sent."
            )
        operation, signed = signed["operation"], signed["input"]
    if operation != request.operation:
        raise VerificationError(
            Check.REQUEST_ID, f"The receipt is for {operation}, expected {request.operation}."
        )
    definition = (
        rulebook.actions.get(request.operation)
        or get_session_operations(rulebook)[request.operation]
    )
    model = definition.input
    if claims.session and request.operation in rulebook.actions:
        model, signed = _strip_session_states(model, signed)
    sent = {name: value for name, value in request.input.items() if name != "ownerToken"}
    sent, signed = validate(model, sent).as_output(), validate(model, signed).as_output()
    if request.operation == SET_CHARACTER.name and "hidden" not in request.input:
        sent["hidden"] = signed["hidden"]  # The server signs the current value.
    server_filled_paths = [
        *map(format_path, _adopt_server_filled_fields(model, sent, signed, ("input",)))
    ]
    if path := find_first_differing_path(sent, signed, ("input",)):
        raise VerificationError(
            Check.REQUEST_ID, f"The receipt's {format_path(path)} differs from the request's."
        )
    if request.secret and not claims.seal:
        raise VerificationError(
            Check.DISCLOSURE, "The request has secret=True, but its receipt is not sealed."
        )
    if not _matches_requested_dice(request.dice or {}, claims):
        raise VerificationError(
            Check.SOURCE, "The receipt's dice are not from the requested source."
        )
    return (
        (SERVER_FILLED_TEXT.format(", ".join(server_filled_paths)),) if server_filled_paths else ()
    )


def _adopt_server_filled_fields(
    model: type[Model], sent: Any, signed: Any, path: FieldPath
) -> Iterator[FieldPath]:
    """Copy omitted fields that house rules may fill from `signed` to `sent`; yield their paths."""
    for name, type_info in get_field_types(model).items():
        if sent[name] is None and signed[name] is not None:
            if any(
                mark.value is mark.like is None and mark.when.items() <= sent.items()
                for mark in type_info.implied
            ):
                sent[name] = signed[name]
                yield (*path, name)
        elif type_info.model and sent[name] and signed[name]:
            if not type_info.is_list:
                yield from _adopt_server_filled_fields(
                    type_info.model, sent[name], signed[name], (*path, name)
                )
                continue
            for index, pair in enumerate(zip(sent[name], signed[name], strict=False)):
                yield from _adopt_server_filled_fields(type_info.model, *pair, (*path, name, index))


def _matches_requested_dice(requested_dice: Json, claims: Claims) -> bool:
    source, session_claim = claims.dice.source, claims.session
    if requested_dice.get("faces") is not None:
        return (
            source is DiceSource.FACES
            and [roll.face for roll in claims.rolls] == requested_dice["faces"]
        )
    if requested_dice.get("seed") is not None:
        return source is DiceSource.SEED and claims.dice.seed == requested_dice["seed"]
    if session_claim and session_claim.next_commitment is None:
        return source is DiceSource.SEED and f"{claims.dice.seed}".endswith(
            f"/{session_claim.sequence}"
        )
    return source.is_random


def check_response_matches_receipt(
    response: Json, receipt: VerifiedReceipt, rulebook: Rulebook, outcome: Model | None
) -> None:
    """Raise `VerificationError` if `response` contradicts `receipt` or the replayed `outcome`.

    The response may have additional fields. `rulebook` has the models.
    """
    claims = receipt.claims
    expected: dict[str, Any] = {"receipt": {"id": compute_receipt_id(receipt.token)}}
    if isinstance(claims, SealedClaims):
        expected |= {"rolls": [], "summary": claims.notice}
        if claims.characters:
            expected["characters"] = [
                fill_missing_fields(rulebook.character, character)
                for character in claims.characters
            ]
    elif outcome:
        expected["rolls"] = [Roll(**vars(roll)).as_output() for roll in claims.rolls]
        expected["outcome"] = outcome.as_output()
        # An older server omits the fields that it does not have.
        response = response | {"outcome": fill_missing_fields(type(outcome), response["outcome"])}
        if claims.session and (action := rulebook.actions.get(claims.operation)):
            characters_by_id = {
                character["id"]: character for character in response.get("characters", ())
            }
            for slot in find_character_slots(action.input, claims.input):
                if slot.role and (state := characters_by_id.get(slot.character, {}).get(slot.role)):
                    path = ("characters", slot.character or "", slot.role)
                    _check_response_field_equal(
                        slot.get_object_at_slot_path(claims.outcome)[slot.role], state, path
                    )
    _check_response_field_equal(expected, response, ())


def _check_response_field_equal(expected: Any, actual: Any, base_path: tuple[str, ...]) -> None:
    if path := find_first_differing_path(expected, actual, base_path):
        raise VerificationError(
            Check.REPLAY, f"The response's {format_path(path)} differs from its receipt's."
        )
