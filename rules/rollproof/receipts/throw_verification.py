"""Verification of throws, calls and logged rejections, and their statistics for the report.

A call is an action that the owner logs for a player to roll. A throw is a player's signature, which
seeds the dice together with a committed server seed.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from rollproof.core import limits
from rollproof.core.character_slots import (
    find_character_references,
    make_states_optional,
    strip_states,
)
from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json, Model
from rollproof.core.rolls import Dice
from rollproof.core.rule_system import Operation
from rollproof.core.text import count, listing, quote
from rollproof.core.validation import validate
from rollproof.core.versioning import get_rule_for_version
from rollproof.dice.sources import ScriptedDice, SeededDice, ThrownDice
from rollproof.receipts.claims import CallClaim, Claims, SealedClaims, ThrowClaim
from rollproof.receipts.reports import Cause, Check, VerificationError
from rollproof.receipts.signing import verify_throw_signature
from rollproof.receipts.verifier import compute_seed_commitment, is_management_entry
from rollproof.sessions.calls import ActionRefusal, CallRefusal, compute_fingerprint
from rollproof.sessions.management import REFUSE_ACTION, REFUSE_CALL
from rollproof.sessions.state import (
    OWNER,
    OpenCall,
    SessionChanges,
    SessionState,
    get_actor_seed_key,
    get_call_seed_key,
)


def check_throw_allowed(claims: Claims | SealedClaims) -> None:
    """Raise `VerificationError` unless the thrown `claims` is an action or its rejection."""
    if isinstance(claims, SealedClaims):
        is_action = claims.reverts is None
    else:
        is_action = claims.operation == REFUSE_ACTION.name or not is_management_entry(claims)
    if not is_action:
        raise VerificationError(Check.THROW, "Only an action is thrown.")


def check_throw_matches_call(
    state: SessionState, sequence: int, claims: Claims | SealedClaims
) -> None:
    """Raise `VerificationError` unless `claims` plays the action of the open call `sequence`."""
    call = state.calls[sequence]
    if isinstance(claims, Claims) and claims.operation == REFUSE_CALL.name:
        return
    check_throw_allowed(claims)
    if (action := state.rulebook.actions.get(call.operation)) is None:
        return  # The call came without its disclosure.
    if isinstance(claims, SealedClaims):
        if not (call.sealed or state.references_hidden_character(action.input, call.input)):
            raise VerificationError(
                Check.THROW, "It is sealed, though its call has nothing to hide."
            )
        return
    if claims.operation == call.operation:
        model: type[Model] = action.input
        thrown_input = validate(model, claims.input, "input").as_input()
        called_input = validate(make_states_optional(model), call.input)
        if validate(make_states_optional(model), strip_states(model, thrown_input)) == called_input:
            return
    raise VerificationError(Check.THROW, "It plays another action than its call fixed.")


def verify_logged_call_refusal(state: SessionState, refusal: CallRefusal, claims: Claims) -> None:
    """Raise `VerificationError` unless the rules reject the call, with the throw in `claims`."""
    if not claims.throw or claims.throw.call != refusal.call:
        raise VerificationError(
            Check.THROW, "Only its own throw can show that the rules refuse a call."
        )
    call = state.calls[refusal.call]
    if (action := state.rulebook.actions.get(call.operation)) is None:
        return
    dice = ThrownDice(bytes.fromhex(claims.dice.server_seed or ""), claims.throw.signature)
    if not _is_action_rejected_by_rules(state, OWNER, action, call.input, refusal.version, dice):
        raise VerificationError(Check.REPLAY, "The rules do not refuse its call.")


def verify_logged_action_refusal(
    state: SessionState, refusal: ActionRefusal, claims: Claims, actor: str
) -> None:
    """Check that `actor` could send the action in `refusal`, and that the rules reject it.

    Raises `VerificationError` or `Refusal` otherwise.
    """
    refusal.validate_input(state.rulebook)
    action = refusal.get_operation(state.rulebook)
    state.check_operation_allowed(actor, action.name)
    state.check_character_access(actor, action.input, refusal.input)
    if actor == OWNER or not (claims.seal and state.uses_hidden_state(action.input, refusal.input)):
        raise VerificationError(
            Check.STATE, "refuseAction must be a player's, sealed, on a hidden character."
        )
    # With a server seed, a failure after the first die is logged as a renewal.
    dice = ScriptedDice(()) if claims.dice.seed is None else SeededDice(claims.dice.seed)
    if not _is_action_rejected_by_rules(state, actor, action, refusal.input, refusal.version, dice):
        raise VerificationError(Check.REPLAY, "The rules do not reject its action.")


def _is_action_rejected_by_rules(
    state: SessionState,
    actor: str,
    operation: Operation[Any, Any],
    action_input: Json,
    version: int,
    dice: Dice,
) -> bool:
    """Return True if `version` of the rule rejects `action_input` in `state`, with `dice`."""
    if version > state.rulebook.get_system(operation.name).version:
        message = "A later version of the rules rejected its action. Check it with that release."
        raise VerificationError(Check.VERSION, message, Cause.UNKNOWN_VERSION)
    rule = get_rule_for_version(version, operation.resolve, operation.earlier)
    action_input = deepcopy(action_input)
    try:
        action: Any = state.build_action(operation.input, action_input)
        state.check_characters_can_act(actor, operation.input, action_input)
        _ = action.most_dice
        result = replace(operation, resolve=rule).play(action, dice)
        if operation.notice:
            operation.notice(action, result.outcome)
    except Refusal as refusal:
        return refusal.code is not ErrorCode.FACES_MISMATCH
    except Exception:  # An exception in a plug-in counts as a rejection.
        return True
    return False


def build_sealed_call_changes(
    state: SessionState, seal: SealedClaims, call: CallClaim, actor: str
) -> SessionChanges:
    """Return the changes of the unopened `call` in `seal`.

    Raises `VerificationError` if `actor` could not make that call in `state`.
    """
    has_other_changes = seal.characters or seal.throw or seal.reverts is not None
    is_player_key = call.thrower != OWNER and call.key in state.keys.get(call.thrower, ())
    if actor != OWNER or has_other_changes or not is_player_key or len(state.calls) >= limits.CALLS:
        raise VerificationError(Check.STATE, "No call could be made so.")
    sequence = state.sequence + 1
    open_call = OpenCall(call.thrower, call.key, call.ask, sealed=True)
    return SessionChanges(calls={sequence: open_call}, reseeds=(get_call_seed_key(sequence),))


MAX_LISTED_CALLS = 10


class SeedCommitments:
    """The current seed commitment of each actor with a key, and of each open call."""

    def __init__(self) -> None:
        self.commitments: dict[str, str] = {}
        self.call_ids: dict[int, str] = {}
        """The id of each open call's receipt."""

    def verify_throw(
        self, claims: Claims | SealedClaims, throw: ThrowClaim, actor: str, state: SessionState
    ) -> str:
        """Return the commitment that `actor`'s `throw` matches, or raise `VerificationError`.

        The signature is verified here only for `SealedClaims`, since `find_dice_problems`
        verifies the others.
        """
        if throw.call is None:
            seed_key, is_expected_key = (
                get_actor_seed_key(actor),
                throw.key in state.keys.get(actor, ()),
            )
        elif (call := state.calls.get(throw.call)) and self.call_ids[throw.call] == throw.call_id:
            seed_key = get_call_seed_key(throw.call)
            is_expected_key = (call.thrower, call.key) == (actor, throw.key)
        else:
            raise VerificationError(Check.THROW, "It answers no call that is open in this log.")
        if not is_expected_key:
            raise VerificationError(
                Check.THROW, "It is signed with another key than the log has for it."
            )
        commitment = self.commitments[seed_key]
        if isinstance(claims, Claims):
            if compute_seed_commitment(claims) != commitment:
                raise VerificationError(
                    Check.COMMITMENT, "Its server seed is not the one committed to."
                )
        elif not verify_throw_signature(
            throw.key, commitment, throw.get_signed_id(claims), throw.signature
        ):
            raise VerificationError(
                Check.THROW, "Its throw is not signed with the key that it names."
            )
        return commitment

    def apply_entry(
        self,
        claims: Claims | SealedClaims,
        entry_id: str,
        changes: SessionChanges,
        after: SessionState,
    ) -> None:
        """Record the commitments of entry `entry_id`, and drop those unused in the state `after`.

        Raises `VerificationError` unless `claims` commits to exactly the seeds in
        `changes.reseeds`.
        """
        if claims.commitments.keys() != set(changes.reseeds):
            raise VerificationError(
                Check.COMMITMENT, "It commits to other seeds than those that it must."
            )
        if after.calls or after.keys or self.commitments:
            merged = self.commitments | claims.commitments
            self.commitments = {seed_key: merged[seed_key] for seed_key in after.seed_keys}
            self.call_ids = {
                sequence: self.call_ids.get(sequence, entry_id) for sequence in after.calls
            }


class Thrower(NamedTuple):
    """An actor and the key that they signed with."""

    actor: str
    key: str | None
    """None for an unsigned roll."""


class RollStatistics:
    """Counts a log's rolls and calls for its verification report."""

    def __init__(self) -> None:
        self._roll_counts: Counter[Thrower] = Counter()
        self._keys: set[Thrower] = set()
        self._calls_with_changed_state: set[int] = set()
        """The open calls whose characters have changed."""
        self._calls_by_result: dict[str, list[int]] = {
            result: [] for result in _CALL_RESULT_CAVEATS
        }

    def add_entry(
        self,
        claims: Claims | SealedClaims,
        before: SessionState,
        changes: SessionChanges,
        after: SessionState,
    ) -> None:
        """Count the entry `claims`, whose `changes` lead from the state `before` to `after`."""
        actor, throw = claims.session.actor if claims.session else "", claims.throw
        self._keys.update(Thrower(actor, key) for key in changes.keys.get(actor) or ())
        has_random_rolls = (
            isinstance(claims, Claims) and claims.dice.source.is_random and claims.rolls
        )
        if has_random_rolls:
            self._roll_counts[Thrower(actor, throw.key if throw else None)] += 1
        thrown_sequence = throw.call if throw else None
        for sequence, call in before.calls.items():
            if sequence in after.calls:
                # A change by the throw of an earlier call is expected, and is not reported.
                is_in_order = thrown_sequence is not None and thrown_sequence < sequence
                if not is_in_order and _affects_call(before, sequence, changes):
                    self._calls_with_changed_state.add(sequence)
                continue
            if sequence != thrown_sequence:
                self._calls_by_result["unthrown" if after.closed else "cancelled"].append(sequence)
            elif isinstance(claims, Claims) and claims.operation == REFUSE_CALL.name:
                self._calls_by_result["refused"].append(sequence)
            elif sequence in self._calls_with_changed_state:
                self._calls_by_result["disturbed"].append(sequence)
            if sequence == thrown_sequence and has_random_rolls and not call.operation:
                self._calls_by_result["sealed"].append(sequence)
            self._calls_with_changed_state.discard(sequence)

    def find_throwers_by_key(self, key_or_fingerprint: str) -> set[Thrower]:
        """Return the throwers who registered the key `key_or_fingerprint`."""
        fingerprint = "".join(key_or_fingerprint.lower().split())
        return {
            thrower
            for thrower in self._keys
            if thrower.key == key_or_fingerprint.strip()
            or compute_fingerprint(thrower.key or "").replace(" ", "") == fingerprint
        }

    def iter_proved_statements(self, own_keys: Collection[Thrower]) -> Iterator[str]:
        """Yield the `proved` statements on signed rolls. `own_keys` are the caller's."""
        signed_counts = {
            thrower: roll_count
            for thrower, roll_count in self._roll_counts.items()
            if thrower.key and thrower.actor != OWNER
        }
        if signed_counts:
            player_names = listing(
                map(quote, dict.fromkeys(thrower.actor for thrower in signed_counts)), "or"
            )
            rolls = count(sum(signed_counts.values()), "roll")
            yield f"{rolls} could not be picked, unless {player_names} helped."
        for thrower, roll_count in signed_counts.items():
            key_label = "your key" if thrower in own_keys else "the key"
            fingerprint = compute_fingerprint(thrower.key or "")
            rolls = count(roll_count, "roll")
            yield f"{quote(thrower.actor)} threw {rolls} with {key_label} {fingerprint}."

    def iter_not_proved_statements(
        self, own_keys: Collection[Thrower], open_calls: Collection[int]
    ) -> Iterator[str]:
        """Yield the `not_proved` statements on rolls and calls, including `open_calls`."""
        player_counts = {
            thrower: roll_count
            for thrower, roll_count in self._roll_counts.items()
            if thrower.actor != OWNER
        }
        if any(thrower.key and thrower not in own_keys for thrower in player_counts):
            yield "That each key is its player's own: ask them to read out its fingerprint."
        own_names = {thrower.actor for thrower in own_keys}
        if foreign_count := sum(
            roll_count
            for thrower, roll_count in self._roll_counts.items()
            if thrower.actor in own_names and thrower not in own_keys
        ):
            yield (
                f"That you made {count(foreign_count, 'roll')} in your name: another key signed,"
                " or none."
            )
        if unsigned := {
            thrower.actor: roll_count
            for thrower, roll_count in player_counts.items()
            if not thrower.key
        }:
            yield (
                f"That the host did not pick {count(sum(unsigned.values()), 'unsigned roll')}"
                f" in the name of {listing(map(quote, unsigned), 'or')}."
            )
        if owner_counts := {
            thrower.key: roll_count
            for thrower, roll_count in self._roll_counts.items()
            if thrower.actor == OWNER
        }:
            line = (
                "That a game master who hosts did not pick their own dice:"
                f" {count(sum(owner_counts.values()), 'roll')} of theirs had no thrower."
            )
            if keys := [key for key in owner_counts if key]:
                line += (
                    f" They signed {sum(owner_counts[key] for key in keys):,} with the key"
                    f" {listing(map(compute_fingerprint, keys), 'or')}, which binds any other host."
                )
            yield line
        calls_by_result = self._calls_by_result | {
            "unthrown": [*self._calls_by_result["unthrown"], *open_calls]
        }
        for result, calls in calls_by_result.items():
            if calls:
                sequences = listing(
                    calls[:MAX_LISTED_CALLS] + ["more"] * (len(calls) > MAX_LISTED_CALLS)
                )
                entries = "entry" if len(calls) == 1 else "entries"
                yield _CALL_RESULT_CAVEATS[result].format(
                    f"{count(len(calls), 'call')} ({entries} {sequences})"
                )


_CALL_RESULT_CAVEATS = {
    "cancelled": "That no bad roll was dropped: the game master cancelled {}.",
    "refused": "That no bad roll was dropped: the rules refused {} at the throw.",
    "unthrown": "That no bad roll was dropped: no throw is logged for {}.",
    "disturbed": "That no state was changed to suit the dice: characters changed during {}.",
    "sealed": "That each roll is what its call fixed: you cannot open {}.",
}


def _affects_call(state: SessionState, sequence: int, changes: SessionChanges) -> bool:
    call = state.calls[sequence]
    if not (changes.characters and (action := state.rulebook.actions.get(call.operation))):
        return False
    references = find_character_references(action.input, call.input)
    return any(fields[key] in changes.characters for fields, key in references)
