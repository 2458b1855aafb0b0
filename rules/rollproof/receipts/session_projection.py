"""Rebuilds a session's state from its log, verifying each entry against the state so far.

An "unopened" entry is a sealed one that came without its disclosure. It leaves a hidden character's
states unknown until a later entry with a disclosure contains them.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from rollproof.core import limits
from rollproof.core.character_slots import find_character_slots, find_read_only_slots
from rollproof.core.errors import Refusal
from rollproof.core.models import Json, Model, State
from rollproof.core.text import format_path, quote
from rollproof.core.type_info import get_field_types
from rollproof.core.validation import validate
from rollproof.core.versioning import fill_missing_fields
from rollproof.receipts.claims import Claims, DiceSource, SealedClaims
from rollproof.receipts.replay import (
    check_replayed_outcome,
    check_required_versions,
    find_first_differing_path,
    is_seed_renewal,
    replay_outcome,
)
from rollproof.receipts.reports import Check, VerificationError
from rollproof.receipts.sealing import get_public_call, get_public_characters
from rollproof.receipts.throw_verification import (
    build_sealed_call_changes,
    check_throw_allowed,
    check_throw_matches_call,
    verify_logged_action_refusal,
    verify_logged_call_refusal,
)
from rollproof.receipts.verifier import is_management_entry
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions import management
from rollproof.sessions.calls import ActionRefusal, CalledAction, CallRefusal, add_signature_changes
from rollproof.sessions.management_models import Opening, RevertInput
from rollproof.sessions.reveal_revert import check_revertible
from rollproof.sessions.state import (
    HOST,
    OWNER,
    ActionUndo,
    CharacterUndo,
    SessionChanges,
    SessionState,
    StateChange,
)

MAX_ENTRIES = 2**20
"""The size of the bitmap of unopened entries, which exceeds any server's log length."""

SEALABLE_OPERATIONS = (
    *("setCharacter", "correctCharacter", "revertEntry", "addNote"),
    *("makeCall", "refuseCall", "refuseAction"),
)
"""Actions are sealable too. Sealing any other entry would hide a change from the players."""


class SessionProjection:
    """A session's verified state. The session limits bound its size, however much is sealed."""

    def __init__(self, rulebook: Rulebook, live: bool) -> None:
        self._rulebook, self._is_live = rulebook, live
        self._last_trusted_sequence = -1
        """The last entry skipped by `resume`. A revert of it or an earlier one is not verified."""
        self._undo_by_sequence: dict[int, ActionUndo | CharacterUndo] = {}
        self._unknown_before: dict[int, set[str]] = {}
        """For each recent `CharacterUndo`, the states whose earlier values were unknown."""
        self._unopened_changes: dict[int, dict[str, list[StateChange] | None]] = {}
        """For each recent unopened entry, its changes to each character, or None if hidden."""
        self._unknown_states: dict[str, set[str]] = {}
        """For each hidden character, the states that an unopened entry may have changed."""
        self._unopened_bits = bytearray(MAX_ENTRIES // 8)
        self._first_unopened: int | None = None
        self.state = SessionState(recent=self._undo_by_sequence, rulebook=rulebook)
        self.opening = Opening()
        self.unopened_count = self.revert_count = 0

    def resume(self, state: SessionState, is_seeded: bool) -> None:
        """Continue from the unverified `state`. `is_seeded` is True if the session has a seed."""
        self.state, self._last_trusted_sequence = (
            replace(state, recent=self._undo_by_sequence),
            state.sequence,
        )
        self.opening = Opening(seed="unseen" if is_seeded else None, allow_faces=True)
        for character_id, character in state.characters.items():
            if character["hidden"] and not any(map(character.get, self._rulebook.states)):
                self._unknown_states[character_id] = set(self._rulebook.states)

    def apply_entry(
        self, claims: Claims | SealedClaims, actor: str, outcome: Json | None
    ) -> SessionChanges:
        """Apply `claims`, an entry by `actor`, and return its changes.

        `outcome` is the action's replay, or None to replay it here. Raises `VerificationError`.
        """
        if is_seed_renewal(claims):
            if actor != HOST:
                raise VerificationError(Check.STATE, "Only the host renews a seed.")
            actor = OWNER  # A player named "host" must not have their permissions applied.
        if actor != OWNER and actor not in self.state.players:
            raise VerificationError(Check.STATE, f"Its actor, {quote(actor)}, is no player.")
        throw = claims.throw
        try:
            if throw and throw.call is not None:
                check_throw_matches_call(self.state, throw.call, claims)
                changes = self._compute_changes(claims, OWNER, outcome)
                changes = replace(changes, calls={throw.call: None})
            elif throw:
                check_throw_allowed(claims)
                changes = add_signature_changes(
                    self.state, self._compute_changes(claims, actor, outcome), actor, throw.key
                )
            else:
                changes = self._compute_changes(claims, actor, outcome)
        except Refusal as refusal:
            raise VerificationError(Check.STATE, refusal.message) from None
        if not self._is_live:
            self._check_reveals(changes)
        self.revert_count += changes.reverts is not None
        self.state = self.state.apply_changes(changes)
        for recent in (self._undo_by_sequence, self._unopened_changes, self._unknown_before):
            recent.pop(self.state.sequence - limits.REVERTIBLE, None)
        return changes

    def _compute_changes(
        self, claims: Claims | SealedClaims, actor: str, outcome: Json | None
    ) -> SessionChanges:
        if isinstance(claims, SealedClaims):
            return self._apply_undisclosed_entry(claims, actor)
        self.state.check_operation_allowed(actor, claims.operation)
        if is_management_entry(claims):
            changes = self._apply_management_entry(claims, actor)
        else:
            changes = self._apply_action(
                claims, actor, outcome or replay_outcome(claims, self._rulebook)
            )
        if claims.seal:
            self._check_public_claims_match_disclosure(claims, claims.seal, changes)
        return changes

    def _apply_action(self, claims: Claims, actor: str, outcome: Json) -> SessionChanges:
        model = self._rulebook.actions[claims.operation].input
        action = validate(model, claims.input).as_input()
        self.state.check_character_access(actor, model, action)
        uses_hidden_state = self.state.uses_hidden_state(model, action)
        if claims.dice.source is DiceSource.FACES and not self.state.can_supply_faces(
            actor, uses_hidden_state
        ):
            raise VerificationError(Check.SOURCE, f"{quote(actor)} may not give its faces.")

        expected = deepcopy(action)
        for slot in find_character_slots(model, expected):
            if slot.role:
                self._fill_unknown_states(slot.character, {slot.role: slot.fields.pop(slot.role)})
        for read_slot in find_read_only_slots(model, expected):
            self._fill_unknown_states(
                read_slot.character, {read_slot.role: read_slot.fields.pop(read_slot.name, None)}
            )
        self.state.inject_states(model, expected)
        if (expected := validate(model, expected).as_input()) != action:
            path = find_first_differing_path(
                action, expected, ("input",)
            ) or find_first_differing_path(expected, action, ("input",))
            raise VerificationError(
                Check.STATE, f"{format_path(path or ())} is not what the log had reached."
            )
        self._undo_by_sequence[self.state.sequence + 1] = ActionUndo.from_action(
            model, action, outcome, bool(claims.seal)
        )
        return self.state.build_changes(model, action, outcome)

    def _apply_management_entry(self, claims: Claims, actor: str) -> SessionChanges:
        operation = management.get_session_operations(self._rulebook)[claims.operation]
        entry_input, signed_outcome = (
            validate(operation.input, claims.input, "input"),
            dict(claims.outcome),
        )
        edited_id = claims.input.get(
            "id" if operation.name == management.SET_CHARACTER.name else "character", ""
        )
        unknown_roles = {*self._unknown_states.get(edited_id, ())}
        if isinstance(entry_input, Opening):
            self.opening = entry_input
        elif isinstance(entry_input, CalledAction):
            entry_input.validate_input(self._rulebook)
        elif isinstance(entry_input, CallRefusal):
            verify_logged_call_refusal(self.state, entry_input, claims)
        elif isinstance(entry_input, ActionRefusal):
            verify_logged_action_refusal(self.state, entry_input, claims, actor)
        elif (
            isinstance(entry_input, RevertInput) and type(signed_outcome.get("characters")) is list
        ):
            sequence, outcome_characters = entry_input.sequence, signed_outcome["characters"]
            check_revertible(self.state, sequence)
            if claims.rules >= 4 and len(outcome_characters) == 1:
                signed_outcome["characters"] = [
                    self._prepare_character_revert(sequence, outcome_characters[0])
                ]
            else:
                self._prepare_action_revert(sequence, outcome_characters)
                signed_outcome["characters"] = [*map(self._fill_omitted_states, outcome_characters)]
        elif operation.name == management.CORRECT_CHARACTER.name and "character" in signed_outcome:
            self._fill_from_character(signed_outcome["character"])
            signed_outcome["character"] = self._fill_omitted_states(signed_outcome["character"])

        rule = operation.get_rule(actor, claims.rules)
        result = rule(self.state, entry_input)
        check_replayed_outcome(
            claims,
            result.outcome.as_output(),
            fill_missing_fields(operation.outcome, signed_outcome),
        )
        check_required_versions(claims, self._rulebook, operation, entry_input.as_input(), rule)
        if operation.name in management.CHARACTER_EDITS and edited_id in self.state.characters:
            sequence = self.state.sequence + 1
            before, after = self.state.characters[edited_id], result.changes.characters[edited_id]
            correction = (
                entry_input.as_input()
                if operation.name == management.CORRECT_CHARACTER.name
                else None
            )
            self._undo_by_sequence[sequence] = CharacterUndo.build(before, after, correction)
            self._unknown_before[sequence] = unknown_roles
            if correction is None:
                self._unknown_states.pop(edited_id, None)
        return result.changes

    def _prepare_character_revert(self, sequence: int, outcome_character: Any) -> Json:
        """Complete the undo of entry `sequence` from `outcome_character`, the revert's result.

        Returns `outcome_character` with the later systems' states that it omits.
        """
        character = self._parse_character(outcome_character)
        character_id, roles = character["id"], self._rulebook.states
        current = self.state.characters.get(character_id)
        if sequence <= self._last_trusted_sequence or self._unopened_changes.get(sequence) == {
            character_id: None
        }:
            # The entry's changes are unknown to this verifier, so the outcome is trusted.
            self._unknown_states.pop(character_id, None)
            self._undo_by_sequence[sequence] = CharacterUndo(character_id, character, current)
            return self._fill_omitted_states(outcome_character, character)
        undo = self._undo_by_sequence.get(sequence)
        if not isinstance(undo, CharacterUndo):
            raise VerificationError(
                Check.STATE, f"Entry {sequence} is no change to {quote(character_id)}."
            )
        self._fill_unknown_states(undo.character, undo.after or {})
        self._fill_unknown_states(undo.character, {role: character[role] for role in roles})
        unknown_roles = self._unknown_before[sequence] & undo.before.keys()
        before = undo.before | {role: character[role] for role in unknown_roles}
        self._undo_by_sequence[sequence] = undo._replace(before=before)
        return self._fill_omitted_states(
            outcome_character, self.state.characters.get(undo.character, {}) | before
        )

    def _prepare_action_revert(self, sequence: int, outcome_characters: list[Any]) -> None:
        """Complete the undo of the action `sequence` from the revert's `outcome_characters`."""
        if sequence <= self._last_trusted_sequence:
            self._unopened_changes[sequence] = dict.fromkeys(
                self._parse_character(character)["id"] for character in outcome_characters
            )
        public_changes = self._unopened_changes.get(sequence, {})
        state_changes = [change for item in public_changes.values() for change in item or ()]
        if isinstance(undo := self._undo_by_sequence.get(sequence), ActionUndo):
            state_changes += undo.state_changes
        for change in state_changes:
            self._fill_unknown_states(change.character, {change.role: change.after})
        restored = {item["id"]: item for item in map(self._fill_from_character, outcome_characters)}
        if sequence not in self._unopened_changes:
            return
        state_changes = []
        for character_id, visible_changes in public_changes.items():
            current = self.state.get_character(character_id)
            # A hidden change cannot be verified, and neither can its revert.
            previous = restored.get(character_id, current) if visible_changes is None else current
            roles = self._rulebook.states
            state_changes += [
                StateChange(character_id, role, previous[role] or current[role], current[role])
                for role in roles
            ]
            state_changes += visible_changes or ()
        self._undo_by_sequence[sequence] = ActionUndo(tuple(state_changes), sealed=True)

    def _apply_undisclosed_entry(self, seal: SealedClaims, actor: str) -> SessionChanges:
        sequence = self.state.sequence + 1
        if sequence >= MAX_ENTRIES:
            raise VerificationError(Check.SEQUENCE, "No host seals an entry this far into a log.")
        characters = {
            character["id"]: character
            for character in map(self._parse_public_character, seal.characters)
        }
        changes = SessionChanges(characters, reverts=seal.reverts)
        if seal.call:
            changes = build_sealed_call_changes(self.state, seal, seal.call, actor)
        elif seal.reverts is None:
            self._unopened_changes[sequence] = {
                character_id: self._diff_visible_states(character)
                for character_id, character in characters.items()
            }
        else:
            self.state.check_operation_allowed(actor, management.REVERT_ENTRY.name)
            check_revertible(self.state, seal.reverts)
            if (
                self._last_trusted_sequence
                < seal.reverts
                not in self._undo_by_sequence.keys() | self._unopened_changes
            ):
                raise VerificationError(
                    Check.STATE, f"It reverts entry {seal.reverts}, which is no action."
                )
        player = self.state.players.get(actor)
        for character_id, character in characters.items():
            if player or len(self.state.characters) >= limits.CHARACTERS:
                self.state.get_character(character_id)
            if player and not (player.targets_anyone or character_id in player.characters):
                raise VerificationError(
                    Check.STATE, f"{quote(actor)} may not act with or on {quote(character_id)}."
                )
            if character["hidden"]:
                if any(character_id in other.characters for other in self.state.players.values()):
                    raise VerificationError(
                        Check.STATE, f"A player has {quote(character_id)}, who cannot be hidden."
                    )
                self._unknown_states[character_id] = set(self._rulebook.states)
            else:
                self._check_visible_character(character)
        self._unopened_bits[sequence // 8] |= 1 << sequence % 8
        self._first_unopened = self._first_unopened or sequence
        self.unopened_count += 1
        return changes

    def _check_visible_character(self, public_character: Json) -> None:
        """Reject an unopened entry that unhides a character, or adds or removes a visible state."""
        character_id, roles = public_character["id"], self._rulebook.states
        self._fill_unknown_states(
            character_id, {role: public_character[role] for role in roles if public_character[role]}
        )
        previous = self.state.get_character(character_id)
        if previous["hidden"] or any(
            (previous[role] is None) != (public_character[role] is None) for role in roles
        ):
            raise VerificationError(
                Check.STATE, f"No sealed entry could leave {quote(character_id)} so."
            )

    def _diff_visible_states(self, after: Json) -> list[StateChange] | None:
        """Return an unopened entry's changes to a character, or None if they are hidden."""
        before = self.state.characters.get(after["id"], {})
        changed = [role for role in self._rulebook.states if before.get(role) != after[role]]
        if after["hidden"] or not all(map(before.get, changed)):
            return None
        return [StateChange(after["id"], role, before[role], after[role]) for role in changed]

    def _check_public_claims_match_disclosure(
        self, claims: Claims, seal: SealedClaims, changes: SessionChanges
    ) -> None:
        """Check that the public claims in `seal` match the disclosed `claims` and `changes`."""
        if is_management_entry(claims) and claims.operation not in SEALABLE_OPERATIONS:
            raise VerificationError(Check.STATE, f"No {quote(claims.operation)} may be sealed.")
        public_characters = [*map(self._parse_public_character, seal.characters)]
        expected = (
            [*get_public_characters(self.state, changes)],
            changes.reverts,
            get_public_call(changes),
        )
        if (public_characters, seal.reverts, seal.call) != expected or seal.throw != claims.throw:
            raise VerificationError(Check.STATE, "What it told the table is not what it did.")

    def _check_reveals(self, changes: SessionChanges) -> None:
        withheld = [*filter(self._is_undisclosed_entry, changes.reveals)]
        if self._first_unopened and self._first_unopened <= changes.reveals_through:
            withheld.append(self._first_unopened)
        if withheld:
            raise VerificationError(
                Check.DISCLOSURE,
                f"It reveals entry {withheld[0]}, which comes without its disclosure."
                " If you saved that entry before the reveal, export the log again.",
            )

    def _is_undisclosed_entry(self, sequence: int) -> bool:
        byte, bit = divmod(sequence, 8)
        return byte < len(self._unopened_bits) and bool(self._unopened_bits[byte] >> bit & 1)

    def _fill_unknown_states(self, character_id: str | None, states: Json) -> None:
        """Trust `states`, from a disclosed entry, for the character's states that are unknown."""
        if character_id and (
            roles := self._unknown_states.get(character_id, set()) & states.keys()
        ):
            self._unknown_states[character_id] -= roles
            character = self.state.characters[character_id] | {role: states[role] for role in roles}
            self.state = replace(
                self.state, characters={**self.state.characters, character_id: character}
            )

    def _fill_from_character(self, claimed_character: Any) -> Json:
        character = self._parse_character(claimed_character)
        self._fill_unknown_states(
            character["id"],
            {role: character[role] for role in claimed_character.keys() & character},
        )
        return character

    def _parse_character(self, claimed_character: Any) -> Json:
        character: Model = validate(self._rulebook.character, claimed_character, "character")
        return character.as_output()

    def _parse_public_character(self, claimed_character: Json) -> Json:
        character = self._parse_character(claimed_character)
        return (
            character
            if character["hidden"]
            else self._parse_character(self._fill_omitted_states(claimed_character))
        )

    def _fill_omitted_states(self, claimed_character: Any, before: Json | None = None) -> Json:
        """Fill omitted later states from `before`: the server may have lacked their system."""
        before = before or self.state.characters.get(claimed_character["id"], {})
        later_states = {
            role: before.get(role)
            for role, type_info in get_field_types(self._rulebook.character).items()
            if type_info.since and type_info.is_subclass(State)
        }
        return later_states | claimed_character  # type: ignore[no-any-return]
