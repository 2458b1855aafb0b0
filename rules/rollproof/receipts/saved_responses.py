"""Compares a saved API response with its receipt, which is the only signed part.

Each field is compared under its schema name, and any other field is reported as unverified.
web/checker/answers.js does the same for the verifier page, and the same tests cover both.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from rollproof.core.character_slots import find_character_slots
from rollproof.core.errors import FieldPath
from rollproof.core.models import Json, Model
from rollproof.core.type_info import get_field_types
from rollproof.core.versioning import fill_missing_fields
from rollproof.receipts.claims import Claims, SealedClaims, compute_receipt_id
from rollproof.receipts.log_verifier import CheckedEntry
from rollproof.receipts.sealing import strip_disclosure
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management import MAKE_CALL, get_session_operations
from rollproof.sessions.state import get_call_seed_key

SUBSCRIPTION_FIELD = "sessionEntries"


class SavedResponse(NamedTuple):
    """An action's response, a log entry or a `receipt` object, and its path in the saved JSON."""

    path: FieldPath
    fields: Json


class UnverifiedField(NamedTuple):
    """Saved text that its receipt does not confirm. `path` is empty for text that is not JSON."""

    path: FieldPath = ()
    differs: bool = False
    """True if the receipt has another value for the field, and False if it has none."""


def compare_with_receipt(
    response: SavedResponse,
    token: str,
    claims: Claims | SealedClaims,
    summary: str | None,
    rulebook: Rulebook,
) -> Iterator[UnverifiedField]:
    """Yield each field of `response` that the verified `token` and its `claims` do not confirm.

    `summary` is the replayed one. Only a log has the characters' names, so a session entry's
    summary that differs is reported as unchecked.
    """
    signed = _build_expected_response(
        response.fields, token, claims, _get_changed_characters(claims, rulebook), rulebook
    )
    if not claims.session or response.fields.get("summary") == summary:
        signed["summary"] = summary
    return _find_unverified_fields(response, signed)


def compare_with_log_entry(
    response: SavedResponse, token: str, entry: CheckedEntry
) -> Iterator[UnverifiedField]:
    """Yield each field of `response` that the verified log `entry` does not confirm.

    `token` is the log's copy of the receipt. `response` may predate the entry's reveal.
    """
    claims, summary = entry.claims, entry.summary
    seal = claims.seal if isinstance(claims, Claims) else None
    if seal and get_receipt_token(response.fields) == strip_disclosure(token):
        token, claims, summary = strip_disclosure(token), seal, seal.notice
    characters = filter(None, entry.changes.characters.values())
    signed = _build_expected_response(
        response.fields, token, claims, characters, entry.before.rulebook
    )
    return _find_unverified_fields(response, signed | {"summary": summary})


def get_receipt_token(value: Any) -> Any:
    """Return the unvalidated `token` member of `value` or of its `receipt`, or None."""
    receipt = value.get("receipt", value) if type(value) is dict else None
    return receipt.get("token") if type(receipt) is dict else None


def _find_unverified_fields(response: SavedResponse, signed: Json) -> Iterator[UnverifiedField]:
    path, actual = response
    mutation = signed.pop("mutation", None)
    is_graphql_root = path[-2:-1] == ("data",) and type(path[-1]) is str
    if is_graphql_root and path[-1] not in (signed["operation"], SUBSCRIPTION_FIELD, mutation):
        yield UnverifiedField(path)
    yield from _find_differences(actual, signed if "receipt" in actual else signed["receipt"], path)


def _find_differences(actual: Any, signed: Any, path: FieldPath) -> Iterator[UnverifiedField]:
    if type(actual) is dict and type(signed) is dict:
        for key, value in actual.items():
            if key not in signed:
                yield UnverifiedField((*path, key))
            # Only the owner is shown a hidden character's states.
            elif not (value is None and signed.get("hidden") and type(signed[key]) is dict):
                yield from _find_differences(value, signed[key], (*path, key))
    elif type(actual) is list and type(signed) is list and len(actual) == len(signed):
        for index, value in enumerate(actual):
            yield from _find_differences(value, signed[index], (*path, index))
    elif type(actual) is not type(signed) or actual != signed:  # In Python, True == 1.
        yield UnverifiedField(path, differs=True)


def _build_expected_response(
    actual: Json,
    token: str,
    claims: Claims | SealedClaims,
    characters: Iterable[Json],
    rulebook: Rulebook,
) -> Json:
    """Return the response or log entry that the API would return for `claims`."""
    session_claim = claims.session
    receipt = {
        "id": compute_receipt_id(token),
        "token": token,
        "sequence": session_claim and session_claim.sequence,
    }
    signed: Json = {
        "receipt": receipt | {"__typename": "Receipt"},
        "characters": _add_type_names([*characters], rulebook.character),
        "requestId": claims.request_id,
        "sealed": isinstance(claims, SealedClaims),
        "errors": [],
    }
    if session_claim:
        signed |= {"sequence": session_claim.sequence, "actor": session_claim.actor}
    with suppress(OverflowError, OSError, ValueError):
        signed["at"] = f"{datetime.fromtimestamp(claims.iat, UTC):%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(claims, SealedClaims):
        # A log entry has a placeholder outcome, and an action's response has null.
        placeholder = {"notice": claims.notice, "__typename": "SealedOutcome"}
        outcome = None if actual.get("outcome") is None else placeholder
        signed |= {"operation": "sealed", "notice": claims.notice, "outcome": outcome, "rolls": []}
    else:
        operation = (
            rulebook.actions.get(claims.operation)
            or get_session_operations(rulebook)[claims.operation]
        )
        signed |= {
            "operation": claims.operation,
            "notice": claims.seal and claims.seal.notice,
            "outcome": _add_type_names(
                fill_missing_fields(operation.outcome, claims.outcome), operation.outcome
            ),
            "rolls": [roll.as_output() | {"__typename": "Roll"} for roll in claims.rolls],
            "__typename": _get_payload_type_name(operation.outcome),
        }
    signed |= _build_call_fields(actual, signed, claims, rulebook)
    if session_claim and actual.get("__typename") == "SessionEntry":
        signed["__typename"] = "SessionEntry"
    return signed


def _get_payload_type_name(outcome: type[Model]) -> str:
    return outcome.__name__.removesuffix("Outcome") + "Payload"


def _build_call_fields(
    actual: Json, signed: Json, claims: Claims | SealedClaims, rulebook: Rulebook
) -> Json:
    """Return the fields for a call, whose mutation is its action's, or for its `throwDice`."""
    call_sequence = claims.throw.call if claims.throw else None
    fields: Json = {"answers": call_sequence, "call": None}
    call = claims.call.as_output() if isinstance(claims, SealedClaims) and claims.call else None
    if call_sequence is not None:
        fields |= {"mutation": "throwDice", "__typename": "ThrowPayload"}
    elif isinstance(claims, Claims) and claims.operation == MAKE_CALL.name:
        call, action = claims.input, rulebook.actions[claims.input["operation"]]
        fields |= {"mutation": action.name, "__typename": _get_payload_type_name(action.outcome)}
        if actual.get("outcome") is None:
            fields["outcome"] = None
    if call:
        fields["call"] = {name: call.get(name) for name in ("thrower", "key", "ask")} | {
            "sequence": signed["sequence"],
            "id": signed["receipt"]["id"],
            "commitment": claims.commitments.get(get_call_seed_key(signed["sequence"])),
            "__typename": "SessionCall",
        }
    return fields


def _add_type_names(value: Any, model: type[Model] | None) -> Any:
    """Return `value`, an instance of `model`, with GraphQL's `__typename` in every object."""
    if type(value) is list:
        return [_add_type_names(item, model) for item in value]
    if type(value) is not dict or model is None:
        return value
    field_models = {key: type_info.model for key, type_info in get_field_types(model).items()}
    typed = {
        key: _add_type_names(field_value, field_models.get(key))
        for key, field_value in value.items()
    }
    return typed | {"__typename": model.__name__}


def _get_changed_characters(claims: Claims | SealedClaims, rulebook: Rulebook) -> list[Json]:
    """Return the fields of the changed characters that the receipt alone contains."""
    if isinstance(claims, SealedClaims):
        return [
            fill_missing_fields(rulebook.character, character) for character in claims.characters
        ]
    if action := rulebook.actions.get(claims.operation):
        outcome = fill_missing_fields(action.outcome, claims.outcome)
        return [
            {"id": slot.character, slot.role: slot.get_object_at_slot_path(outcome).get(slot.role)}
            for slot in find_character_slots(action.input, claims.input)
            if slot.role and claims.session
        ]
    characters = claims.outcome.get("characters") or [claims.outcome.get("character")]
    return [
        fill_missing_fields(rulebook.character, character) for character in characters if character
    ]
