"""A session's state, the changes that an entry makes to it, and its permission checks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

from rollproof.core import limits
from rollproof.core.character_slots import (
    CharacterSlot,
    ReadOnlySlot,
    find_by_fields,
    find_character_references,
    find_character_slots,
    find_read_only_slots,
)
from rollproof.core.errors import ErrorCode, FieldPath, Refusal, invalid, over_limit
from rollproof.core.models import House, Id, Json, Model
from rollproof.core.text import find_closest_matches, format_path, listing, quote
from rollproof.core.type_info import get_field_types
from rollproof.core.validation import validate
from rollproof.core.versioning import Since
from rollproof.registry.rulebook import BUILT_IN, Rulebook

OWNER = "owner"
VIEWER = "viewer"
HOST = "host"
"""The actor of an entry that the server itself appends. A player may have this name too."""

UNRESTRICTED_OPERATIONS = frozenset(
    {"registerKey", "throwDice", "endTurn", "addNote", "refuseAction"}
)
"""What every player may do, whatever their invitation lists."""


def format_actor(actor: str) -> str:
    """Return the name of `actor` for the start of a summary."""
    return "The game master" if actor == OWNER else actor


def get_actor_seed_key(actor: str) -> str:
    """Return the key of `actor`'s seed in the `commitments` claim."""
    return f"actor:{actor}"


def get_call_seed_key(sequence: int) -> str:
    """Return the key, in the `commitments` claim, of the seed of the call `sequence`."""
    return f"call:{sequence}"


class Player(Model):
    """Someone whom the owner has invited, and what they may do."""

    name: str
    """The `actor` of the player's entries."""
    characters: tuple[Id, ...]
    """The characters that they may act with."""
    operations: tuple[str, ...]
    """The actions that they may use."""
    since: int
    """The entry that first invited them. After a revocation, a new invitation resets it."""
    targets_anyone: Annotated[bool, Since(2)] = False
    """Whether they may name any character as a target."""
    faces: Annotated[bool, Since(2)] = False
    """Whether they may give the faces of physical dice."""


class SessionTurn(Model):
    """The turn order and the current turn."""

    order: tuple[Id, ...]
    """The characters, in the order in which they act."""
    character: Id
    """The one whose turn it is."""
    round: int
    """The round, from 1."""

    def advance(self) -> Self:
        """Return the next turn, which starts a new round after the last character."""
        round_increment, index = divmod(self.order.index(self.character) + 1, len(self.order))
        return self.replace(character=self.order[index], round=self.round + round_increment)

    def remove_character(self, character: str) -> Self | None:
        """Return the turn without `character`, advanced if it was theirs, or None if empty."""
        turn = self.advance() if character == self.character else self
        order = tuple(other for other in self.order if other != character)
        return turn.replace(order=order) if order else None


class OpenCall(NamedTuple):
    """An action that the owner has logged, and whose throw is pending."""

    thrower: str
    key: str
    ask: bool
    sealed: bool = False
    operation: str = ""
    """Empty for a reader who lacks the call's disclosure."""
    input: Json = {}  # noqa: RUF012
    secret: bool = False


class StateChange(NamedTuple):
    """What an action did to one state of one character."""

    character: str
    role: str
    before: Json
    after: Json


class ActionUndo(NamedTuple):
    """The data needed to revert an action."""

    state_changes: tuple[StateChange, ...]
    sealed: bool

    @classmethod
    def from_action(cls, model: type[Model], action: Json, outcome: Json, sealed: bool) -> Self:
        """Build it from `action`, a `model` input with its states injected, and its `outcome`."""
        state_changes = (
            StateChange(
                slot.character,
                slot.role,
                slot.fields[slot.role],
                slot.get_object_at_slot_path(outcome)[slot.role],
            )
            for slot in find_character_slots(model, action)
            if slot.role and slot.character
        )
        return cls(tuple(state_changes), sealed)


class CharacterUndo(NamedTuple):
    """The data needed to revert a correction, replacement or removal."""

    character: str
    before: Json
    """The fields that the entry set, as they were before it."""
    after: Json | None
    """The same fields as it left them, or None for a removal."""

    @classmethod
    def build(cls, before: Json, after: Json | None, correction: Json | None = None) -> Self:
        """Build it from the character `before` and `after`, and any `correction`'s input."""
        if after is None:
            return cls(before["id"], before, None)
        names = [name for name in before | after if correction is None or name in correction]
        return cls(
            before["id"],
            {name: before.get(name) for name in names},
            {name: after.get(name) for name in names},
        )


@dataclass(frozen=True)
class SessionChanges:
    """What one entry does to a session. None removes a character, a player, keys or a call."""

    characters: Mapping[str, Json | None] = field(default_factory=dict)
    players: Mapping[str, Player | None] = field(default_factory=dict)
    closes: bool = False
    reverts: int | None = None
    reveals: tuple[int, ...] = ()
    reveals_through: int = -1
    notice: str | None = None
    """If the entry is to be sealed, its public summary."""
    keys: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    calls: Mapping[int, OpenCall | None] = field(default_factory=dict)
    reseeds: tuple[str, ...] = ()
    """The actors and the calls that get a new seed, as `SessionState.seed_keys` names them."""
    turn: SessionTurn | None = None
    ends_turns: bool = False
    house: House | None = None


class ManagementResult(NamedTuple):
    """The result of a management operation."""

    outcome: Model
    changes: SessionChanges
    summary: str


@dataclass(frozen=True)
class SessionState:
    """A session between two entries. Characters are JSON, as the API returns them to the owner."""

    sequence: int = -1
    closed: bool = False
    characters: Mapping[str, Json] = field(default_factory=dict)
    players: Mapping[str, Player] = field(default_factory=dict)
    reverted: tuple[int, ...] = ()
    """The latest entries that were reverted: all that a revert could still reach."""
    recent: Mapping[int, ActionUndo | CharacterUndo] = field(default_factory=dict)
    """Undo data by sequence. Before running a revert, the caller adds that of its target."""
    rulebook: Rulebook = BUILT_IN
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each actor's public keys, from least to most recently used or registered."""
    calls: Mapping[int, OpenCall] = field(default_factory=dict)
    turn: SessionTurn | None = None
    house: House = field(default_factory=dict)

    @property
    def seed_keys(self) -> tuple[str, ...]:
        """The key of each pending seed: one per actor with a public key, and one per open call."""
        return (*map(get_actor_seed_key, self.keys), *map(get_call_seed_key, self.calls))

    def apply_changes(self, changes: SessionChanges) -> Self:
        """Return the state after the next entry, which makes `changes`."""
        reverted = self.reverted
        if changes.reverts is not None:
            reverted = (*reverted, changes.reverts)[-limits.REVERTIBLE :]
        keys, calls = (
            _merge_changes(self.keys, changes.keys),
            _merge_changes(self.calls, changes.calls),
        )
        if revoked := [name for name, player in changes.players.items() if not player]:
            keys = {actor: actor_keys for actor, actor_keys in keys.items() if actor not in revoked}
            calls = {
                sequence: call for sequence, call in calls.items() if call.thrower not in revoked
            }
        turn = None if changes.ends_turns else changes.turn or self.turn
        for name, character in changes.characters.items():
            if turn and not character:
                turn = turn.remove_character(name)
        return type(self)(
            self.sequence + 1,
            changes.closes,
            _merge_changes(self.characters, changes.characters),
            _merge_changes(self.players, changes.players),
            reverted,
            self.recent,
            self.rulebook,
            keys,
            {} if changes.closes else calls,
            turn,
            self.house if changes.house is None else changes.house,
        )

    def strip_unknown_states(self, character: Json) -> Json:
        """Return `character` without the states of systems that are not installed."""
        known = get_field_types(self.rulebook.character)
        return {name: value for name, value in character.items() if name in known}

    def restore_unknown_states(self, character: Json) -> Json:
        """Return the changed `character` with its stored states of uninstalled systems."""
        return {**self.characters.get(character["id"], {}), **character}

    def redact_character(self, character: Json) -> Json:
        """Return `character` as everyone but the owner sees it: without states, if it is hidden."""
        if not character["hidden"]:
            return character
        return self.strip_unknown_states(character) | dict.fromkeys(self.rulebook.states)

    def is_hidden(self, character_id: str | None) -> bool:
        """Return True if `character_id` names a hidden character."""
        return bool(self.characters.get(character_id or "", {}).get("hidden"))

    def uses_hidden_state(self, model: type[Model], action: Json) -> bool:
        """Return True if `action`, an input of type `model`, uses a hidden character's state."""
        slots: tuple[CharacterSlot | ReadOnlySlot, ...] = (
            *find_character_slots(model, action),
            *find_read_only_slots(model, action),
        )
        return any(slot.role and self.is_hidden(slot.character) for slot in slots)

    def references_hidden_character(self, model: type[Model], action: Json) -> bool:
        """Return True if `action`, of type `model`, names a hidden character, even only in `by`."""
        return any(
            self.is_hidden(fields[key]) for fields, key in find_character_references(model, action)
        )

    def get_character(self, character_id: str, *path: str | int) -> Json:
        """Return the character `character_id`, or raise `Refusal` at `path`."""
        if character := self.characters.get(character_id):
            return character
        if suggestions := find_closest_matches(character_id, self.characters, 3):
            hint = f"The nearest ids: {listing(map(quote, suggestions))}."
        else:
            hint = "Add it with setCharacter."
        message = f"The session has no character {quote(character_id)}. {hint}"
        raise Refusal(ErrorCode.CHARACTER_NOT_FOUND, message, *path)

    def check_character_limit(self, *path: str) -> None:
        """Raise `Refusal` at `path` if the session has its maximum number of characters."""
        if len(self.characters) >= limits.CHARACTERS:
            message = f"The limit is {limits.CHARACTERS} characters in a session: remove one first."
            raise over_limit(message, *path)

    def check_may_hide_character(self, character_id: str, *path: str) -> None:
        """Raise `Refusal` at `path` if a player controls `character_id`."""
        for player in self.players.values():
            if character_id in player.characters:
                raise invalid(
                    f"{player.name} plays {quote(character_id)}, so it cannot be hidden."
                    " Invite them again without it first.",
                    *path,
                )

    def get_player(self, name: str, *path: str) -> Player:
        """Return the player `name`, or raise `Refusal` at `path`."""
        if player := self.players.get(name):
            return player
        suggestions = find_closest_matches(name, self.players, 3)
        hint = (
            f"The nearest names: {listing(map(quote, suggestions))}."
            if suggestions
            else "It has none."
        )
        raise invalid(f"The session has no player {quote(name)}. {hint}", *path)

    def inject_states(self, model: type[Model], action: Json) -> None:
        """Insert the stored state beside each `character` of `action`, an input of type `model`.

        Raises `Refusal` if a character is unknown, repeated or lacks the state, or if `action`
        already has a state.
        """
        for path, fields in find_by_fields(model, action):
            if by := fields.get("by"):
                self.get_character(by, "input", *path, "by")
        seen_ids, slots = set(), find_character_slots(model, action)
        read_slots = [*find_read_only_slots(model, action)]
        for read_slot in read_slots:
            _check_state_omitted(read_slot.fields, read_slot.path, read_slot.name)
        for slot in slots:
            _check_state_omitted(slot.fields, slot.path, slot.role)
            error_path = ("input", *slot.path, "character")
            if slot.character is None:
                if slot.role:
                    message = (
                        f"In a session, {format_path(error_path)} must name a stored character."
                    )
                    raise invalid(message, *error_path)
                continue
            if slot.character in seen_ids:
                message = f"{quote(slot.character)} takes part twice: remove one."
                raise invalid(message, *error_path)
            seen_ids.add(slot.character)
            self.get_character(slot.character, *error_path)
        # Every reference is checked first, so that its error does not depend on any state.
        for slot in slots:
            if slot.role and slot.character:
                if (state := self.characters[slot.character][slot.role]) is None:
                    raise invalid(
                        f"{quote(slot.character)} has no {slot.role}."
                        " Add one with correctCharacter.",
                        *("input", *slot.path, "character"),
                    )
                slot.fields[slot.role] = _drop_nulls(state)
        for read_slot in read_slots:
            if read_slot.character and (
                state := self.characters[read_slot.character][read_slot.role]
            ):
                read_slot.fields[read_slot.name] = _drop_nulls(state)

    def build_action(self, model: type[Model], action: Json) -> Model:
        """Inject the states into `action`, and return it as a `model`, or raise `Refusal`.

        `action` keeps the characters' ids, for the receipt. The result has their names, for the
        summary.
        """
        self.inject_states(model, action)
        references = [
            (fields, key, fields[key]) for fields, key in find_character_references(model, action)
        ]
        for fields, key, character in references:
            fields[key] = self.characters[character]["name"] or character
        named_action = validate(model, action, "input")
        for fields, key, character in references:
            fields[key] = character
        return named_action

    def build_changes(self, model: type[Model], action: Json, outcome: Json) -> SessionChanges:
        """Return the states in `outcome` as changes to the characters of the `model` input
        `action`.
        """
        return SessionChanges(
            {
                character: self.characters[character]
                | {slot.role: slot.get_object_at_slot_path(outcome)[slot.role]}
                for slot in find_character_slots(model, action)
                if slot.role and (character := slot.character)
            }
        )

    def check_operation_allowed(self, actor: str, operation: str) -> None:
        """Raise `Refusal` with `FORBIDDEN` unless `actor` may use `operation`."""
        if actor == OWNER:
            return
        if actor == VIEWER:
            raise Refusal(ErrorCode.FORBIDDEN, "A viewer's token only reads. Ask for a player's.")
        if operation in UNRESTRICTED_OPERATIONS:
            return
        if operation not in (allowed := self.players[actor].operations):
            message = f"{actor} may not use {operation}, only {listing(allowed)}. Ask the owner."
            raise Refusal(ErrorCode.FORBIDDEN, message)

    def check_character_access(self, actor: str, model: type[Model], action: Json) -> None:
        """Raise `Refusal` with `FORBIDDEN` unless `actor` may use every character in `action`."""
        if actor == OWNER:
            return
        player, fields_by_path = self.players[actor], dict(find_by_fields(model, action))
        for path, fields in fields_by_path.items():
            if (by := fields.get("by")) and by not in player.characters:
                message = f"{actor} may not act with {quote(by)}. Name your own character in by."
                raise Refusal(ErrorCode.FORBIDDEN, message, "input", *path, "by")
        for slot in find_character_slots(model, action):
            if not slot.character or slot.character in player.characters:
                continue
            quoted_id, error_path = quote(slot.character), ("input", *slot.path, "character")
            if not slot.is_target:
                message = (
                    f"{actor} may not act with {quoted_id}. Let their player act, or ask the owner."
                )
                raise Refusal(ErrorCode.FORBIDDEN, message, *error_path)
            if not player.targets_anyone:
                message = f"{actor} may not act on {quoted_id}. Ask the owner for targetsAnyone."
                raise Refusal(ErrorCode.FORBIDDEN, message, *error_path)
            enclosing_paths = [path for path in fields_by_path if slot.path[: len(path)] == path]
            if enclosing_paths and not any(
                fields_by_path[path].get("by") for path in enclosing_paths
            ):
                error_path = ("input", *enclosing_paths[0], "by")
                field_name = format_path(error_path)
                message = f"{quoted_id} is not yours, so name your own character in {field_name}."
                raise Refusal(ErrorCode.FORBIDDEN, message, *error_path)

    def check_characters_can_act(
        self, actor: str, model: type[Model], action: Json, *, skip_hidden: bool = False
    ) -> None:
        """Raise `Refusal` if the player `actor` acts with a character who is out of action.

        The owner is exempt. `skip_hidden` skips the hidden characters whose states `action` uses.
        """
        if actor == OWNER:
            return
        fields_by_path, roles = dict(find_by_fields(model, action)), self.rulebook.states.keys()
        for path, fields in fields_by_path.items():
            if by := fields.get("by"):
                self._check_can_act(by, roles, "input", *path, "by")
        for slot in find_character_slots(model, action):
            if skip_hidden and self.is_hidden(slot.character):
                continue
            enclosing = [
                fields for path, fields in fields_by_path.items() if slot.path[: len(path)] == path
            ]
            if slot.role and slot.character and not any(fields.get("by") for fields in enclosing):
                # With no `by`, a target acts on itself. For any other character the rule checks
                # the state that it uses, since otherwise nobody could try to wake up.
                checked_roles = {slot.role} if enclosing else roles - {slot.role}
                self._check_can_act(slot.character, checked_roles, "input", *slot.path, "character")

    def _check_can_act(self, character_id: str, roles: Iterable[str], *path: str | int) -> None:
        character = self.characters[character_id]
        for role in roles:
            state_type = self.rulebook.states[role]
            if character[role] and not state_type.model_validate(character[role]).can_act:
                raise Refusal(
                    ErrorCode.OUT_OF_ACTION,
                    f"{character['name'] or character_id} is out of action. Another character must"
                    " help them, or the game master can act for them.",
                    *path,
                )

    def can_supply_faces(self, actor: str, uses_hidden_state: bool) -> bool:
        """Return True if `actor` may supply the faces of physical dice.

        An error about faces names the die, so only the owner may if the action `uses_hidden_state`.
        """
        return actor == OWNER or (self.players[actor].faces and not uses_hidden_state)


def _check_state_omitted(fields: Json, path: FieldPath, name: str | None) -> None:
    if name and name in fields:
        message = f"In a session the state is stored: give character, and omit {name}."
        raise invalid(message, "input", *path, name)


def _drop_nulls(state: Json) -> Json:
    return {name: value for name, value in state.items() if value is not None}


def _merge_changes[KeyT, ValueT](
    current: Mapping[KeyT, ValueT], changes: Mapping[KeyT, ValueT | None]
) -> Mapping[KeyT, ValueT]:
    if not changes:
        return current
    merged: dict[KeyT, Any] = {**current, **changes}
    for key, value in changes.items():
        if value is None:
            del merged[key]
    return merged
