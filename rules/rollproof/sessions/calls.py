"""Players' public keys, calls, and the entries that log a rejected call or action.

A call is an action that the owner logs for a player to roll. The player's signature, the throw,
seeds its dice. A player's rejected action on a hidden character is logged too, since an error
response would let the player query the hidden state and leave no trace.
"""

import re
from copy import deepcopy
from hashlib import sha256
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rollproof.core import limits
from rollproof.core.character_slots import (
    find_character_references,
    find_character_slots,
    make_states_optional,
)
from rollproof.core.errors import ErrorCode, Refusal, invalid, over_limit
from rollproof.core.models import Action, Flag, Json, Line, Model, Name, Whole
from rollproof.core.rule_system import Operation
from rollproof.core.text import labelled, quote
from rollproof.core.validation import validate
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions.management_models import SequenceNumber
from rollproof.sessions.state import (
    OWNER,
    ManagementResult,
    OpenCall,
    SessionChanges,
    SessionState,
    format_actor,
    get_actor_seed_key,
    get_call_seed_key,
)


def _build_base64url_validator(byte_count: int, pattern: str) -> Any:
    """Return a validator for `pattern`, whose last character has no unused bits set."""

    def validate_encoding(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(
                f"Expected {byte_count} bytes in base64url, canonical and without padding,"
                f" got {len(text):,} characters."
            )
        return text

    return AfterValidator(validate_encoding)


PublicKey = Annotated[str, _build_base64url_validator(32, "[A-Za-z0-9_-]{42}[AEIMQUYcgkosw048]")]
Signature = Annotated[str, _build_base64url_validator(64, "[A-Za-z0-9_-]{85}[AQgw]")]


def compute_fingerprint(public_key: str) -> str:
    """Return a 64-bit hash of `public_key`: short enough to read aloud, infeasible to match."""
    return sha256(public_key.encode()).digest()[:8].hex(" ", 2)


class KeyInput(Model):
    """A public key of the actor's, whose private key stays on their device."""

    public_key: PublicKey
    """An Ed25519 public key, as 32 bytes in base64url."""
    replaces: PublicKey | None = None
    """Another of the actor's keys, which is dropped."""


class KeyOutcome(Model):
    """A key that now signs its actor's rolls."""

    fingerprint: str
    """What people compare aloud."""


def register_key(state: SessionState, key: KeyInput, *, actor: str) -> ManagementResult:
    """Add a key of your own, to sign your rolls and to throw the game master's."""
    keys, path = state.keys.get(actor, ()), ("input", "publicKey")
    if key.public_key in keys:
        raise invalid("You have registered this key already. Sign with it.", *path)
    if key.replaces and key.replaces not in keys:
        raise invalid(
            "input.replaces is not one of your registered keys. Omit it.", "input", "replaces"
        )
    updated_keys = (
        *(public_key for public_key in keys if public_key != key.replaces),
        key.public_key,
    )
    if len(updated_keys) > limits.KEYS:
        message = f"The limit is {limits.KEYS} keys for each actor. Name one to drop in replaces."
        raise over_limit(message, *path)
    fingerprint = compute_fingerprint(key.public_key)
    return ManagementResult(
        KeyOutcome(fingerprint=fingerprint),
        SessionChanges(
            keys={actor: updated_keys}, reseeds=() if keys else (get_actor_seed_key(actor),)
        ),
        f"{format_actor(actor)} registers the key {fingerprint}.",
    )


def add_signature_changes(
    state: SessionState, changes: SessionChanges, actor: str, key: str
) -> SessionChanges:
    """Return `changes` with a new seed for `actor`, and with `key` as their most recently used."""
    keys = (*(other for other in state.keys[actor] if other != key), key)
    key_changes = {} if keys == state.keys[actor] else {actor: keys}
    reseeds = (get_actor_seed_key(actor),)
    return SessionChanges(
        changes.characters, notice=changes.notice, keys=key_changes, reseeds=reseeds
    )


class StatelessAction(Model):
    """An action as a session receives it."""

    operation: Name
    input: dict[str, Any]
    """Without any state."""

    def get_operation(self, rulebook: Rulebook) -> Operation[Any, Any]:
        """Return the action named `operation` in `rulebook`, or raise `Refusal`."""
        if (action := rulebook.actions.get(self.operation)) is None:
            raise invalid(
                f"input.operation must name an action, got {quote(self.operation)}.",
                "input",
                "operation",
            )
        return action

    def validate_input(self, rulebook: Rulebook) -> None:
        """Raise `Refusal` unless `input`, without states, is valid for its action in `rulebook`."""
        model: type[Model] = self.get_operation(rulebook).input
        validate(make_states_optional(model), self.input, "input")


class CalledAction(StatelessAction):
    """A call, as it is logged."""

    secret: Flag = False
    thrower: Name
    key: PublicKey
    ask: Flag = False


class CallOutcome(Model):
    """An action that is logged, and waits for its throw."""

    operation: str
    """The action's name."""


def create_roll_call(state: SessionState, call: CalledAction) -> ManagementResult:
    """Log an action for a player to throw."""
    if call.thrower == OWNER or call.key not in state.keys.get(call.thrower, ()):
        raise invalid(
            f"call.key is not a registered key of a player named {quote(call.thrower)}.",
            "call",
            "key",
        )
    if len(state.calls) >= limits.CALLS:
        message = f"The limit is {limits.CALLS} open calls. End one first, with cancelCall."
        raise over_limit(message, "call")
    notice = f"The game master calls a roll, which {call.thrower} throws."
    notice = f"The game master asks {call.thrower} for a roll." if call.ask else notice
    sealed = call.secret or state.references_hidden_character(
        call.get_operation(state.rulebook).input, call.input
    )
    sequence, fields = state.sequence + 1, call.__dict__
    return ManagementResult(
        CallOutcome(operation=call.operation),
        SessionChanges(
            calls={sequence: OpenCall(**fields, sealed=sealed)},
            reseeds=(get_call_seed_key(sequence),),
            notice=notice if sealed else None,
        ),
        labelled(call.input.get("label"), notice),
    )


def get_open_call(state: SessionState, sequence: int) -> OpenCall:
    """Return the open call in entry `sequence`, or raise `Refusal` with `CALL_NOT_FOUND`."""
    if (call := state.calls.get(sequence)) is None:
        message = f"Entry {sequence} is not an open call. It may have been thrown or cancelled."
        raise Refusal(ErrorCode.CALL_NOT_FOUND, message, "input", "call")
    return call


def check_variables_unlocked(state: SessionState, actor: str, action: Model) -> None:
    """Raise `Refusal` if a player's `action` changes a sheet value that an open call reads.

    `actor` could otherwise void the call with a value that its formula does not accept. A sealed
    call locks every value of every character, so that the error reveals nothing of its input.
    """
    if actor == OWNER or not (isinstance(action, Action) and action.variables_written):
        return
    for sequence, call in state.calls.items():
        if call.sealed:
            is_locked = True
        elif operation := state.rulebook.actions.get(call.operation):
            model: type[Model] = operation.input
            pending = validate(make_states_optional(model), call.input)
            is_locked = isinstance(pending, Action) and bool(
                pending.variables_read & action.variables_written
            )
        else:
            continue
        if is_locked:
            raise Refusal(
                ErrorCode.FORBIDDEN,
                f"This value is locked by the open call in entry {sequence}. {call.thrower} must"
                " throw it first, or the game master can cancel it.",
                "input",
            )


class CancellationInput(Model):
    """A call to end without its roll."""

    call: SequenceNumber
    """The call's sequence."""
    reason: Line
    """Why, for the log."""


class CancellationOutcome(Model):
    """A call that was ended without its roll."""

    cancelled: int
    """The call's sequence."""


def cancel_call(state: SessionState, cancellation: CancellationInput) -> ManagementResult:
    """End a call without its roll. Verifying the log reports this."""
    sequence = cancellation.call
    get_open_call(state, sequence)
    return ManagementResult(
        CancellationOutcome(cancelled=sequence),
        SessionChanges(calls={sequence: None}),
        f"The call in entry {sequence} is cancelled ({cancellation.reason}).",
    )


class CallRefusal(Model):
    """Why the rules rejected a call at its throw, as it is logged."""

    call: SequenceNumber
    version: Annotated[Whole, Field(ge=1)]
    """The version of the action's rule system, since another version might accept it."""
    code: Name
    message: str


class RefusedCallOutcome(Model):
    """A call that the rules rejected when it was thrown. It has ended."""

    code: str
    """The error code that the action would have returned."""
    message: str
    """What was wrong."""


def refuse_call(state: SessionState, refusal: CallRefusal) -> ManagementResult:
    """End a call whose action the rules reject, given the states at its throw."""
    call = get_open_call(state, refusal.call)
    action = state.rulebook.actions.get(call.operation)
    sealed = call.sealed or (action and state.references_hidden_character(action.input, call.input))
    notice = f"The rules refuse the call in entry {refusal.call}."
    return ManagementResult(
        RefusedCallOutcome(code=refusal.code, message=refusal.message),
        SessionChanges(calls={refusal.call: None}, notice=notice if sealed else None),
        f"{notice} {refusal.message}",
    )


class ActionRefusal(StatelessAction):
    """An action, and why the rules rejected it."""

    version: Annotated[Whole, Field(ge=1)]
    """The version of the action's rule system, since another version might accept it."""
    code: Name
    message: str


class RefusedActionOutcome(Model):
    """A player's action on a hidden character that the rules rejected. It changed nothing."""

    code: str
    """The error code that the owner would have received."""
    message: str
    """The error message that the owner would have received."""


def refuse_action(state: SessionState, refusal: ActionRefusal, *, actor: str) -> ManagementResult:
    """Log `actor`'s rejected action in a sealed entry that lists its hidden characters."""
    model: Any = refusal.get_operation(state.rulebook).input
    character_ids = [slot.character or "" for slot in find_character_slots(model, refusal.input)]
    return ManagementResult(
        RefusedActionOutcome(code=refusal.code, message=refusal.message),
        SessionChanges(
            {
                character_id: state.characters[character_id]
                for character_id in character_ids
                if state.is_hidden(character_id)
            },
            notice=_get_rejection_notice(state, model, refusal.input)
            or f"{format_actor(actor)}'s action has no effect. The game master can see why.",
        ),
        f"{format_actor(actor)}'s {refusal.operation} has no effect. {refusal.message}",
    )


def _get_rejection_notice(
    state: SessionState, model: type[Model], action_input: Json
) -> str | None:
    """Return the action's own `rejection_notice`, with its characters' names, if it has one."""
    stateless_model = make_states_optional(model)
    action: Any = validate(stateless_model, action_input)
    if not (isinstance(action, Action) and action.rejection_notice):
        return None
    named_input = deepcopy(action_input)
    for fields, key in find_character_references(model, named_input):
        fields[key] = state.characters.get(fields[key], {}).get("name") or fields[key]
    named_action = validate(stateless_model, named_input)
    assert isinstance(named_action, Action)
    return named_action.rejection_notice
