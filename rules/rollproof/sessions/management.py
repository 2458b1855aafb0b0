"""The operations that manage a session. The service runs them, and a log verifier replays them.

Each rule accepts a `SessionState` and its input, and returns a `ManagementResult` or raises
`Refusal`. Its docstring is the description of its mutation in the API.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from pydantic.alias_generators import to_snake

from rollproof.core import limits
from rollproof.core.errors import invalid, over_limit, prefix_error_path
from rollproof.core.models import Model
from rollproof.core.text import count, listing, quote
from rollproof.core.versioning import get_rule_for_version
from rollproof.registry.character_models import SessionCharacter
from rollproof.registry.rulebook import Rulebook
from rollproof.sessions import calls, turns_and_notes
from rollproof.sessions.calls import ActionRefusal, RefusedActionOutcome, refuse_action
from rollproof.sessions.corrections import (
    apply_correction,
    format_corrected_items,
    list_corrected_fields,
)
from rollproof.sessions.management_models import (
    CharacterOutcome,
    ClosingInput,
    ClosingOutcome,
    CorrectionInput,
    HouseRulesInput,
    HouseRulesOutcome,
    InvitationInput,
    InvitationOutcome,
    Opening,
    OpeningOutcome,
    RemovalInput,
    RemovalOutcome,
    Renewal,
    RenewalCause,
    RenewalOutcome,
    RevealInput,
    RevealOutcome,
    RevertInput,
    RevertOutcome,
    RevocationInput,
    RevocationOutcome,
    Rotation,
    RotationOutcome,
    TokenRole,
    extend_model_with_plugins,
)
from rollproof.sessions.reveal_revert import reveal_entries, revert_action, revert_entry
from rollproof.sessions.state import (
    OWNER,
    UNRESTRICTED_OPERATIONS,
    ManagementResult,
    Player,
    SessionChanges,
    SessionState,
)


def open_session(state: SessionState, opening: Opening) -> ManagementResult:
    """Open a session, and get the tokens of its owner and its viewers."""
    characters = opening.characters
    return ManagementResult(
        extend_model_with_plugins(OpeningOutcome, state.rulebook)(characters=characters),
        SessionChanges({character.id: character.as_output() for character in characters}),
        f"{opening.name or 'The session'} opens with {count(len(characters), 'character')}.",
    )


def set_character(state: SessionState, character: SessionCharacter) -> ManagementResult:
    """Add a character to a session, or replace the one with this id."""
    exists = character.id in state.characters
    if not exists:
        state.check_character_limit("input", "id")
    before = state.characters.get(character.id, {})
    if unknown_roles := before.keys() - state.strip_unknown_states(before).keys():
        raise invalid(
            f"{quote(character.id)} has {listing(sorted(unknown_roles))}, of a rule system that"
            " is not installed, and replacing them would lose it. Use correctCharacter, or remove"
            " them first.",
            "input",
            "id",
        )
    predicate = "is replaced" if exists else "joins the session"
    return _build_character_result(state, character, predicate, notice=predicate)


def correct_character(
    state: SessionState, correction: Any, *, apply_implied: bool = True, merge: bool = True
) -> ManagementResult:
    """Change or add the given fields of a character, keep the state valid, and log the reason."""
    fields = state.strip_unknown_states(
        state.get_character(correction.character, "input", "character")
    )
    rulebook, requested = state.rulebook, correction.as_input()
    character = apply_correction(
        rulebook, fields, requested, apply_implied=apply_implied, merge=merge
    )
    changed = list_corrected_fields(rulebook, requested)
    if not changed and not (merge and requested.keys() & rulebook.states.keys()):
        choices = listing(["name", "hidden", *rulebook.states], "or")
        raise invalid(f"Give a field to change: {choices}.", "input")
    changes = ["hidden" if character.hidden else "shown"] if "hidden" in changed else []
    field_names = []
    for field_name in changed:
        if field_name not in ("hidden", "row"):
            # Versions before 4, which do not merge, do not name a list's items.
            items = format_corrected_items(rulebook, requested, field_name) if merge else ""
            field_names.append(f"{to_snake(field_name).replace('_', ' ')} {items}".rstrip())
    if field_names:
        changes.append(f"corrected in {listing(field_names)}")
    predicate = f"is {', and '.join(changes) or 'corrected'} ({correction.reason})"
    return _build_character_result(state, character, predicate, "is corrected in secret")


def _build_character_result(
    state: SessionState, character: SessionCharacter, summary_predicate: str, notice: str
) -> ManagementResult:
    display_name = character.name or character.id
    if character.hidden:
        state.check_may_hide_character(character.id, "input", "hidden")
    return ManagementResult(
        extend_model_with_plugins(CharacterOutcome, state.rulebook)(character=character),
        SessionChanges(
            {character.id: state.restore_unknown_states(character.as_output())},
            notice=f"{display_name} {notice}." if character.hidden else None,
        ),
        f"{display_name} {summary_predicate}.",
    )


def remove_character(state: SessionState, removal: RemovalInput) -> ManagementResult:
    """Remove a character from a session."""
    character = state.get_character(removal.character, "input", "character")
    return ManagementResult(
        RemovalOutcome(removed=removal.character),
        SessionChanges({removal.character: None}),
        f"{character['name'] or character['id']} leaves the session.",
    )


def invite_player(state: SessionState, invitation: InvitationInput) -> ManagementResult:
    """Create a token for a player, limited to the characters and actions listed."""
    for index, character in enumerate(invitation.characters):
        if state.get_character(character, "input", "characters", index)["hidden"]:
            message = f"{quote(character)} is hidden. Show them first, with correctCharacter."
            raise invalid(message, "input", "characters", index)
    current = state.players.get(invitation.name)
    if not current and len(state.players) >= limits.PLAYERS:
        message = f"The limit is {limits.PLAYERS} players in a session: revoke one first."
        raise over_limit(message, "input", "name")
    player = Player(
        name=invitation.name,
        characters=tuple(dict.fromkeys(invitation.characters)),
        operations=tuple(dict.fromkeys(invitation.operations)),
        since=current.since if current else state.sequence + 1,
        targets_anyone=invitation.targets_anyone,
        faces=invitation.faces,
    )
    return ManagementResult(
        InvitationOutcome(player=player),
        SessionChanges(players={player.name: player}),
        f"{player.name} is invited to play {count(len(player.characters), 'character')}.",
    )


def revoke_player(state: SessionState, revocation: RevocationInput) -> ManagementResult:
    """Revoke a player's token, and end its subscriptions."""
    name = state.get_player(revocation.name, "input", "name").name
    return ManagementResult(
        RevocationOutcome(revoked=name),
        SessionChanges(players={name: None}),
        f"{name} may no longer play.",
    )


def rotate_token(state: SessionState, rotation: Rotation) -> ManagementResult:
    """Replace the viewers' token, or the owner's and with it every token of the session."""
    subject = "An admin" if rotation.by_admin else "The game master"
    if rotation.role is TokenRole.VIEWER:
        changes, description = SessionChanges(), "the viewers' token"
    else:
        changes = SessionChanges(
            players=dict.fromkeys(state.players), keys=dict.fromkeys(state.keys)
        )
        description = "the owner's token, which ends every other"
    return ManagementResult(
        RotationOutcome(role=rotation.role), changes, f"{subject} changes {description}."
    )


def renew_seed(state: SessionState, renewal: Renewal) -> ManagementResult:
    """Replace every pending seed, which someone may know. Only the server does this."""
    if renewal.cause is RenewalCause.STORE:
        reason = f"The server may have lost what happened after entry {state.sequence}"
    else:
        actor_name = "the game master" if renewal.actor == OWNER else renewal.actor
        reason = f"A roll by {actor_name} is thrown away, since {renewal.operation} failed after it"
    summary = f"{reason}. The next roll gets a new seed."
    return ManagementResult(
        RenewalOutcome(cause=renewal.cause), SessionChanges(reseeds=state.seed_keys), summary
    )


def set_house_rules(state: SessionState, house_rules_input: Model) -> ManagementResult:
    """Load a session's own house rules, such as a class table. With none, the server's apply."""
    house_rules = house_rules_input.as_input()
    for name, text in house_rules.items():
        with prefix_error_path("input", name):
            state.rulebook.house_rules[name].read(text)
    names = [f"its own {to_snake(name).replace('_', ' ')}" for name in house_rules]
    description = listing(names) if names else "no house rules of its own"
    return ManagementResult(
        HouseRulesOutcome(loaded=(*house_rules,)),
        SessionChanges(house=house_rules),
        f"The table uses {description}.",
    )


def close_session(state: SessionState, closing: ClosingInput) -> ManagementResult:
    """Close a session permanently. Its log can still be read and exported."""
    reason = f" ({closing.reason})" if closing.reason else ""
    return ManagementResult(
        ClosingOutcome(entries=state.sequence + 2),
        SessionChanges(closes=True, reveals_through=state.sequence if closing.reveal else -1),
        f"The session closes{reason}{', and every entry is revealed' * closing.reveal}.",
    )


type ManagementRule = Callable[..., ManagementResult]
"""Accepts the state and the input, and also `actor` if every player may use the operation."""


@dataclass(frozen=True)
class SessionOperation:
    """A management operation. `since` and `earlier` are as for an action's `Operation`."""

    name: str
    input: type[Model]
    outcome: type[Model]
    apply: ManagementRule
    since: int = 1
    earlier: Mapping[int, ManagementRule] = field(default_factory=dict, hash=False)

    def get_rule(self, actor: str, version: int | None = None) -> ManagementRule:
        """Return the rule of `version`, by default the current one, bound to `actor` if needed."""
        rule = (
            self.apply
            if version is None
            else get_rule_for_version(version, self.apply, self.earlier)
        )
        return partial(rule, actor=actor) if self.name in UNRESTRICTED_OPERATIONS else rule


OPEN_SESSION = SessionOperation("openSession", Opening, OpeningOutcome, open_session)
SET_CHARACTER = SessionOperation("setCharacter", SessionCharacter, CharacterOutcome, set_character)
CORRECT_CHARACTER = SessionOperation(
    "correctCharacter",
    CorrectionInput,
    CharacterOutcome,
    correct_character,
    earlier={
        1: partial(correct_character, apply_implied=False, merge=False),
        3: partial(correct_character, merge=False),
    },
)
REMOVE_CHARACTER = SessionOperation(
    "removeCharacter", RemovalInput, RemovalOutcome, remove_character
)
INVITE_PLAYER = SessionOperation("invitePlayer", InvitationInput, InvitationOutcome, invite_player)
REVOKE_PLAYER = SessionOperation("revokePlayer", RevocationInput, RevocationOutcome, revoke_player)
REVEAL_ENTRIES = SessionOperation(
    "revealEntries", RevealInput, RevealOutcome, reveal_entries, since=2
)
REVERT_ENTRY = SessionOperation(
    "revertEntry", RevertInput, RevertOutcome, revert_entry, since=2, earlier={3: revert_action}
)
ROTATE_TOKEN = SessionOperation("rotateToken", Rotation, RotationOutcome, rotate_token, since=2)
RENEW_SEED = SessionOperation("renewSeed", Renewal, RenewalOutcome, renew_seed, since=3)
CLOSE_SESSION = SessionOperation("closeSession", ClosingInput, ClosingOutcome, close_session)
REGISTER_KEY = SessionOperation(
    "registerKey", calls.KeyInput, calls.KeyOutcome, calls.register_key, since=3
)
MAKE_CALL = SessionOperation(
    "makeCall", calls.CalledAction, calls.CallOutcome, calls.create_roll_call, since=3
)
CANCEL_CALL = SessionOperation(
    "cancelCall", calls.CancellationInput, calls.CancellationOutcome, calls.cancel_call, since=3
)
REFUSE_CALL = SessionOperation(
    "refuseCall", calls.CallRefusal, calls.RefusedCallOutcome, calls.refuse_call, since=3
)
REFUSE_ACTION = SessionOperation(
    "refuseAction", ActionRefusal, RefusedActionOutcome, refuse_action, since=4
)
SET_TURNS = SessionOperation(
    "setTurns",
    turns_and_notes.TurnsInput,
    turns_and_notes.TurnsOutcome,
    turns_and_notes.set_turns,
    since=3,
)
END_TURN = SessionOperation(
    "endTurn",
    turns_and_notes.EndTurnInput,
    turns_and_notes.EndTurnOutcome,
    turns_and_notes.end_turn,
    since=3,
)
ADD_NOTE = SessionOperation(
    "addNote",
    turns_and_notes.NoteInput,
    turns_and_notes.NoteOutcome,
    turns_and_notes.add_note,
    since=3,
)
SET_HOUSE_RULES = SessionOperation(
    "setHouseRules", HouseRulesInput, HouseRulesOutcome, set_house_rules, since=3
)

SESSION_OPERATIONS: Mapping[str, SessionOperation] = {
    operation.name: operation
    for operation in (
        OPEN_SESSION,
        SET_CHARACTER,
        CORRECT_CHARACTER,
        REMOVE_CHARACTER,
        INVITE_PLAYER,
        REVOKE_PLAYER,
        REVEAL_ENTRIES,
        REVERT_ENTRY,
        ROTATE_TOKEN,
        RENEW_SEED,
        CLOSE_SESSION,
        REGISTER_KEY,
        MAKE_CALL,
        CANCEL_CALL,
        REFUSE_CALL,
        SET_TURNS,
        END_TURN,
        ADD_NOTE,
        SET_HOUSE_RULES,
        REFUSE_ACTION,
    )
}
INTERNAL_OPERATIONS = (RENEW_SEED.name, MAKE_CALL.name, REFUSE_CALL.name, REFUSE_ACTION.name)
"""The operations that have no mutation of their own."""
CHARACTER_EDITS = (SET_CHARACTER.name, CORRECT_CHARACTER.name, REMOVE_CHARACTER.name)
"""The entries, besides actions, that a revert can undo."""


@cache
def get_session_operations(rulebook: Rulebook) -> Mapping[str, SessionOperation]:
    """Return `SESSION_OPERATIONS` with the models extended for the plug-ins of `rulebook`."""
    return {
        name: replace(
            operation,
            input=extend_model_with_plugins(operation.input, rulebook),
            outcome=extend_model_with_plugins(operation.outcome, rulebook),
        )
        for name, operation in SESSION_OPERATIONS.items()
    }


@cache
def get_outcome_types(rulebook: Rulebook) -> Mapping[str, type[Model]]:
    """Return the outcome model of each action and management operation of `rulebook`, by name."""
    groups = (rulebook.actions, get_session_operations(rulebook))
    return {name: operation.outcome for group in groups for name, operation in group.items()}
