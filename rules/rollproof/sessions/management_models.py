"""The input and outcome models of the operations that manage a session."""

from collections.abc import Collection
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator
from pydantic.alias_generators import to_snake

from rollproof.core import limits
from rollproof.core.errors import invalid
from rollproof.core.house_rules import HouseRuleText
from rollproof.core.models import Flag, Id, Line, Model, Name, OneOf, Text, Whole
from rollproof.core.text import listing, quote
from rollproof.core.type_info import derive_model, get_field_types, retype_field
from rollproof.core.versioning import Since
from rollproof.registry import character_models
from rollproof.registry.character_models import SessionCharacter
from rollproof.registry.rulebook import ACTIONS, BUILT_IN, Rulebook
from rollproof.sessions.state import OWNER, VIEWER, Player


class Opening(Model):
    """A new session."""

    name: Name | None = None
    """A name for display."""
    characters: Annotated[tuple[SessionCharacter, ...], Field(max_length=limits.CHARACTERS)] = ()
    """The characters to begin with."""
    seed: Text | None = None
    """For tests: entry n rolls from the seed "SEED/n", so anyone can predict the dice."""
    allow_faces: Flag = False
    """Let the owner, and players invited with `faces`, enter the faces of physical dice."""

    def model_post_init(self, context: object) -> None:
        ids = [character.id for character in self.characters]
        for index, character_id in enumerate(ids):
            if ids.index(character_id) != index:
                message = f"Two characters have the id {quote(character_id)}: change one."
                raise invalid(message, "characters", index, "id")
            if self.characters[index].hidden:
                message = (
                    "The opening is public. Add a hidden character afterwards, with setCharacter."
                )
                raise invalid(message, "characters", index, "hidden")


class OpeningOutcome(Model):
    """A session as it opened."""

    characters: tuple[SessionCharacter, ...]
    """The characters that it began with."""


class CharacterOutcome(Model):
    """A character that was set or corrected."""

    character: SessionCharacter
    """The character afterwards."""


STATE_TYPES = BUILT_IN.states
CorrectionInput = character_models.CorrectionInput


class RemovalInput(Model):
    """A character who leaves the session."""

    character: Id
    """The id of the character."""


class RemovalOutcome(Model):
    """A character who has left. The log keeps their entries."""

    removed: Id
    """The id of the character."""


def _build_action_name_type(actions: Collection[str]) -> Any:
    def validate_action_name(operation: str) -> str:
        if operation not in actions:
            raise ValueError(f"{quote(operation)} is not an action. Use {listing(actions, 'or')}.")
        return operation

    return Annotated[
        Name, Field(json_schema_extra={"enum": [*actions]}), AfterValidator(validate_action_name)
    ]


ActionName: Any = _build_action_name_type(ACTIONS)


class InvitationInput(Model):
    """A player to invite. Inviting a current player again replaces their permissions."""

    name: Name
    """The player's name, which becomes the `actor` of their entries."""
    characters: Annotated[tuple[Id, ...], Field(max_length=limits.PLAYER_LIST)]
    """The characters that they may act with."""
    operations: Annotated[
        tuple[ActionName, ...], Field(min_length=1, max_length=limits.PLAYER_LIST)
    ]
    """The actions that they may use, such as "resolveCast"."""
    targets_anyone: Annotated[Flag, Since(2)] = False
    """Let them name any character as a target: whoever is hit or healed, and assistants."""
    faces: Annotated[Flag, Since(2)] = False
    """Let them give the faces of physical dice, in a session opened with `allowFaces`."""

    @field_validator("name")
    @classmethod
    def _reject_reserved_name(cls, name: str) -> str:
        if name.strip().casefold() in (OWNER, VIEWER):
            raise ValueError(f"The name {quote(name)} is reserved: choose another name.")
        return name


class InvitationOutcome(Model):
    """A player who was invited."""

    player: Player
    """The player, and what they may do."""


class RevocationInput(Model):
    """A player to revoke."""

    name: Name
    """The player's name."""


class RevocationOutcome(Model):
    """A player whose token no longer works."""

    revoked: str
    """The player's name."""


SequenceNumber = Annotated[Whole, Field(ge=0, le=2**31 - 1)]


class RevealInput(OneOf):
    """The entries to disclose to every reader. One that is not sealed is unaffected."""

    sequences: (
        Annotated[tuple[SequenceNumber, ...], Field(min_length=1, max_length=limits.REVEALS)] | None
    ) = None
    """These entries."""
    through: SequenceNumber | None = None
    """This entry and all before it."""


class RevealOutcome(Model):
    """Entries that are disclosed to every reader. Query them again to see them."""

    sequences: tuple[int, ...]
    """The entries that were listed, in order."""
    through: int | None
    """The entry up to which all were revealed."""


class RevertInput(Model):
    """An action, or a character's correction, replacement or removal, to undo."""

    sequence: SequenceNumber
    """The entry, which must be among the last 100."""
    reason: Line
    """Why, for the log."""


class RevertOutcome(Model):
    """An entry that was undone. It stays in the log."""

    reverted: int
    """The entry's sequence."""
    characters: tuple[SessionCharacter, ...]
    """Its characters, with the states that they had before it."""


class TokenRole(StrEnum):
    """Whose token is changed. Every other token derives from the owner's, and ends with it."""

    VIEWER = "VIEWER"
    OWNER = "OWNER"


class Rotation(Model):
    """A token rotation, as it is logged."""

    role: TokenRole
    """Whose token was changed."""
    by_admin: Flag = False
    """Whether an admin key changed it instead of the owner."""


class RotationOutcome(Model):
    """A token that no longer works."""

    role: TokenRole
    """Whose it was."""


class RenewalCause(StrEnum):
    """STORE: the store may have lost entries. RULE: a rule failed after it had rolled."""

    STORE = "STORE"
    RULE = "RULE"


class Renewal(Model):
    """Why the server discarded a seed."""

    cause: RenewalCause
    """What happened."""
    actor: Name | None = None
    """For RULE, who sent the action."""
    operation: Name | None = None
    """For RULE, the action."""

    def model_post_init(self, context: object) -> None:
        is_rule_failure = self.cause is RenewalCause.RULE
        if (self.actor is not None, self.operation is not None) != (
            is_rule_failure,
            is_rule_failure,
        ):
            raise invalid(
                "actor and operation are required for the cause RULE, and only for it.", "cause"
            )


class RenewalOutcome(Model):
    """The server has replaced the next roll's seed, since someone may have known it."""

    cause: RenewalCause
    """What happened."""


class BaseHouseRules(Model):
    """The session's own house rules, which replace the server's and any earlier ones."""


class HouseRulesOutcome(Model):
    """House rules that are now in force. Characters keep what they have until it is corrected."""

    loaded: tuple[str, ...]
    """Their names."""


@cache
def build_house_rules_model(rulebook: Rulebook) -> Any:
    """Return the input model of `setHouseRules`, with a field per house rule of `rulebook`."""
    fields = {
        to_snake(name): (
            HouseRuleText | None,
            Field(None, alias=name, description=rule.read.__doc__),
        )
        for name, rule in rulebook.house_rules.items()
    }
    return derive_model("HouseRulesInput", BaseHouseRules, BaseHouseRules.__doc__, fields)


HouseRulesInput: Any = build_house_rules_model(BUILT_IN)


class ClosingInput(Model):
    """The end of a session."""

    reason: Line | None = None
    """Why, for the log."""
    reveal: Annotated[Flag, Since(2)] = False
    """Disclose every sealed entry to all readers. Once closed, nothing more can be revealed."""


class ClosingOutcome(Model):
    """A session that accepts no more entries."""

    entries: int
    """How many entries its log holds, this one included."""


@cache
def extend_model_with_plugins(model: type[Model], rulebook: Rulebook) -> Any:
    """Return `model` with the states and actions of the plug-ins in `rulebook`.

    A model that needs no change is returned as it is.
    """
    if model is SessionCharacter:
        return rulebook.character
    if model is CorrectionInput:
        return rulebook.correction
    if model is HouseRulesInput:
        return build_house_rules_model(rulebook)
    fields: dict[str, Any] = {}
    for (name, field), type_info in zip(
        model.model_fields.items(), get_field_types(model).values(), strict=True
    ):
        if type_info.item_type is SessionCharacter is not rulebook.character:
            item_type = rulebook.character
        elif model is InvitationInput and name == "operations" and rulebook.actions != ACTIONS:
            item_type = _build_action_name_type(rulebook.actions)
        else:
            continue
        annotation = tuple[item_type, ...] if type_info.is_list else item_type  # type: ignore[valid-type]
        fields[name] = retype_field(field, annotation)
    return derive_model(model.__name__, model, model.__doc__, fields) if fields else model
