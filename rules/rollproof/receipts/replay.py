"""Replays a receipt: derives its dice again, runs its rule, and rebuilds its summary."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

from rollproof.core.character_slots import find_character_references
from rollproof.core.errors import FieldPath, Refusal
from rollproof.core.models import Json
from rollproof.core.rolls import Dice, RollPurpose
from rollproof.core.rule_system import LenientRule, Operation, Result
from rollproof.core.text import format_path, quote
from rollproof.core.validation import validate
from rollproof.core.versioning import fill_missing_fields, get_rule_for_version
from rollproof.dice.sources import (
    ScriptedDice,
    SeededDice,
    ServerDice,
    ThrownDice,
    compute_commitment,
)
from rollproof.receipts.claims import (
    FORMAT_V1,
    FORMAT_V2,
    FORMAT_V3,
    AnyOperation,
    Claims,
    DiceSource,
    SealedClaims,
    build_versioned_payload,
)
from rollproof.receipts.reports import Check, Problem, VerificationError
from rollproof.receipts.signing import verify_throw_signature
from rollproof.registry.rulebook import Rulebook, installed
from rollproof.sessions.calls import CalledAction, CallRefusal, CancellationInput, KeyInput
from rollproof.sessions.management import (
    CORRECT_CHARACTER,
    INVITE_PLAYER,
    REMOVE_CHARACTER,
    RENEW_SEED,
    REVOKE_PLAYER,
    SET_CHARACTER,
    get_session_operations,
)
from rollproof.sessions.management_models import RevertInput
from rollproof.sessions.state import OWNER, ActionUndo, OpenCall, Player, SessionState
from rollproof.sessions.turns_and_notes import EndTurnInput, EndTurnOutcome, TurnsInput


def is_seed_renewal(claims: Claims | SealedClaims) -> bool:
    """Return True if `claims` is an entry that replaces a seed without disclosing the old one."""
    return isinstance(claims, Claims) and claims.operation == RENEW_SEED.name


def find_dice_problems(claims: Claims) -> Iterator[Problem]:
    """Yield a `Problem` if the rolls in `claims` do not follow from its dice source."""
    source, is_opening = claims.dice.source, claims.session and claims.session.sequence == 0
    if is_seed_renewal(claims):
        if source is not DiceSource.SERVER or claims.dice.server_seed:
            yield Problem(Check.DICE, "A renewal has the source SERVER, and shows no seed.")
        return
    if source is DiceSource.FACES or (is_opening and not claims.rolls and not claims.throw):
        return
    dice: Dice
    if source is DiceSource.SEED and claims.dice.seed is not None:
        dice = SeededDice(claims.dice.seed)
    elif source is DiceSource.SERVER and claims.dice.server_seed:
        dice = ServerDice(bytes.fromhex(claims.dice.server_seed), claims.request_id)
    elif (throw := claims.throw) and claims.dice.server_seed:
        seed = bytes.fromhex(claims.dice.server_seed)
        if not verify_throw_signature(
            throw.key, compute_commitment(seed), throw.get_signed_id(claims), throw.signature
        ):
            yield Problem(Check.THROW, "Its throw is not signed with the key that it names.")
            return
        dice = ThrownDice(seed, throw.signature)
    else:
        yield Problem(Check.DICE, f"The source is {source}, but the receipt lacks its seed.")
        return
    for number, roll in enumerate(claims.rolls, 1):
        if (face := dice.next_face(roll.sides, RollPurpose.DICE)) != roll.face:
            yield Problem(
                Check.DICE,
                f"Die {number}, a d{roll.sides}, shows {roll.face} but its seed gives {face}.",
            )
            return


def replay_outcome(claims: Claims, rulebook: Rulebook | None = None) -> Json:
    """Return the outcome of `replay_action` as JSON. `rulebook` defaults to `installed()`."""
    outcome: Json = replay_action(claims, rulebook or installed()).outcome.as_output()
    return outcome


def replay_action(claims: Claims, rulebook: Rulebook) -> Result[Any]:
    """Run the action in `claims` on its recorded rolls, and return the result.

    Raises `VerificationError` if `rulebook` lacks or rejects the action, or if the dice, the
    outcome or the required versions differ from the receipt's.
    """
    if (operation := rulebook.actions.get(claims.operation)) is None:
        message = f"{quote(claims.operation)} is no action, so it has no dice and needs a session."
        raise VerificationError(Check.VERSION, message)
    operation = _get_operation_for_version(operation, claims.rules)
    try:
        action = validate(operation.input, claims.input, "input")
        result = operation.play(action, ScriptedDice(roll.face for roll in claims.rolls))
    except Refusal as refusal:
        raise VerificationError(Check.REPLAY, f"The rules refuse it. {refusal.message}") from None
    for number, (replayed, signed) in enumerate(zip(result.rolls, claims.rolls, strict=True), 1):
        if (replayed.sides, replayed.purpose) != (signed.sides, signed.purpose):
            raise VerificationError(
                Check.REPLAY, f"Die {number} should be a d{replayed.sides} for {replayed.purpose}."
            )
    check_replayed_outcome(
        claims, result.outcome.as_output(), fill_missing_fields(operation.outcome, claims.outcome)
    )
    check_required_versions(claims, rulebook, operation, action.as_input(), operation.resolve)
    return result


def _get_operation_for_version(operation: Operation[Any, Any], version: int) -> Operation[Any, Any]:
    """Return `operation` with the rule and summary that it had in `version` of its system."""
    rule = get_rule_for_version(version, operation.resolve, operation.earlier)
    summarize = rule.summarize if isinstance(rule, LenientRule) else None
    return replace(operation, resolve=rule, summarize=summarize or operation.summarize)


def check_replayed_outcome(
    claims: Claims, outcome: Json, signed_outcome: Json | None = None
) -> None:
    """Raise `VerificationError` if the replayed `outcome` differs from the signed one.

    `signed_outcome` replaces `claims.outcome`, to supply the later fields that a receipt omits.
    """
    signed_outcome, root_path = (
        claims.outcome if signed_outcome is None else signed_outcome,
        ("outcome",),
    )
    # Only a version 1 receipt may lack a field that the replayed outcome has.
    must_be_complete = claims.systems or claims.seal
    if path := find_first_differing_path(signed_outcome, outcome, root_path) or (
        find_first_differing_path(outcome, signed_outcome, root_path) if must_be_complete else None
    ):
        raise VerificationError(Check.REPLAY, f"The rules give another {format_path(path)}.")


def check_required_versions(
    claims: Claims, rulebook: Rulebook, operation: AnyOperation, operation_input: Json, rule: object
) -> None:
    """Raise `VerificationError` unless `claims` states the versions that it requires.

    They follow from `operation_input`, the outcome and `rule`, the version of `operation` that
    replayed it. An understated version would let an older verifier accept what it cannot check.
    """
    required = build_versioned_payload(
        rulebook, operation, operation_input, claims.outcome, lambda earlier: earlier is rule
    )
    format_version = (
        FORMAT_V2 if claims.seal or (claims.session and required.systems) else FORMAT_V1
    )
    format_version = FORMAT_V3 if claims.throw or claims.commitments else format_version
    if (claims.v, claims.rules, claims.systems) != (
        format_version,
        required.rules,
        required.systems,
    ):
        raise VerificationError(
            Check.VERSION, "It states other versions than those of what it holds."
        )


def find_first_differing_path(
    expected: object, actual: object, path: FieldPath
) -> FieldPath | None:
    """Return the first path, under `path`, at which `actual` differs from `expected`, or None.

    `actual` may have extra keys, since a later release may add fields.
    """
    if isinstance(expected, dict) and isinstance(actual, dict) and expected:
        children = [(key, value, actual.get(key, ...)) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        children = [(index, value, actual[index]) for index, value in enumerate(expected)]
    else:
        # Compare the types too, since True == 1 in Python.
        return None if type(expected) is type(actual) and expected == actual else path
    return next(
        filter(None, (find_first_differing_path(a, b, (*path, key)) for key, a, b in children)),
        None,
    )


type CharacterNames = Mapping[str, str | None]
"""The name of each character before an entry, by id. A receipt contains only the ids."""


def summarize_receipt(
    claims: Claims | SealedClaims,
    rulebook: Rulebook,
    names: CharacterNames | None = None,
    result: Result[Any] | None = None,
) -> str | None:
    """Return the summary of the verified `claims`, with characters' ids replaced by `names`.

    Pass the replay's `result` to avoid a second replay. Returns None for a management entry that is
    invalid in every session.
    """
    if isinstance(claims, SealedClaims):
        return claims.notice
    if (operation := rulebook.actions.get(claims.operation)) is None:
        with suppress(Refusal):
            return _summarize_management_entry(claims, rulebook, names)
        return None
    result = result or replay_action(claims, rulebook)
    if claims.session and names:
        named_input = deepcopy(claims.input)
        for fields, key in find_character_references(operation.input, named_input):
            fields[key] = names.get(fields[key]) or fields[key]
        summarize = _get_operation_for_version(operation, claims.rules).summarize
        return summarize(validate(operation.input, named_input), result.outcome, result.rolls)
    return result.summary


def _summarize_management_entry(
    claims: Claims, rulebook: Rulebook, names: CharacterNames | None
) -> str:
    """Apply the entry to the smallest session state that accepts it, and return its summary."""
    operation = get_session_operations(rulebook)[claims.operation]
    entry_input: Any = validate(operation.input, claims.input)
    characters: dict[str, Json] = {}
    players, recent, state_fields = {}, {}, dict[str, Any]()
    actor = claims.session.actor if claims.session else OWNER

    def add_character(character_id: str) -> None:
        characters[character_id] = {
            "id": character_id,
            "name": (names or {}).get(character_id),
            "hidden": False,
        }

    if operation.name == SET_CHARACTER.name and names is None:
        return f"{entry_input.name or entry_input.id} joins the session, or is replaced."
    if operation.name == SET_CHARACTER.name and names and entry_input.id in names:
        add_character(entry_input.id)
    elif operation.name == CORRECT_CHARACTER.name:
        corrected = validate(rulebook.character, claims.outcome.get("character"))
        characters[entry_input.character] = corrected.as_output()
    elif operation.name == REMOVE_CHARACTER.name:
        add_character(entry_input.character)
    elif operation.name == INVITE_PLAYER.name:
        for character_id in entry_input.characters:
            add_character(character_id)
    elif operation.name == REVOKE_PLAYER.name:
        players[entry_input.name] = Player(
            name=entry_input.name, characters=(), operations=(), since=0
        )
    elif isinstance(entry_input, RevertInput):
        recent[entry_input.sequence] = ActionUndo((), sealed=False)
    elif isinstance(entry_input, KeyInput) and entry_input.replaces:
        state_fields["keys"] = {actor: (entry_input.replaces,)}
    elif isinstance(entry_input, CalledAction):
        state_fields["keys"] = {entry_input.thrower: (entry_input.key,)}
    elif isinstance(entry_input, CancellationInput | CallRefusal):
        state_fields["calls"] = {entry_input.call: OpenCall("", "", ask=False)}
    elif isinstance(entry_input, TurnsInput):
        for character_id in entry_input.order:
            add_character(character_id)
    elif isinstance(entry_input, EndTurnInput):
        turn = validate(EndTurnOutcome, claims.outcome).next
        state_fields["turn"] = turn.replace(order=(turn.character,), round=turn.round - 1)
        entry_input, actor = EndTurnInput(), OWNER
        add_character(turn.character)
    previous_sequence = claims.session.sequence - 1 if claims.session else -1
    state = SessionState(
        previous_sequence, False, characters, players, (), recent, rulebook, **state_fields
    )
    return operation.get_rule(actor, claims.rules)(state, entry_input).summary
