"""The arguments and payload fields that the service adds to actions and queries."""

from typing import Annotated

from pydantic import Field

from rollproof.core import limits as rule_limits
from rollproof.core.errors import UserError, invalid
from rollproof.core.models import Flag, Id, Line, Model, Name, OneOf, Text, Whole
from rollproof.core.rolls import Roll
from rollproof.registry.character_models import SessionCharacter
from rollproof.sessions.calls import PublicKey, Signature
from rollproof_service import limits

MAX_GRAPHQL_INT = 2**31 - 1

Sequence = Annotated[Whole, Field(ge=0, le=MAX_GRAPHQL_INT)]
RequestId = Annotated[
    Line | None,
    Field(
        description="A new UUID for each action. A retry with the same id gets the same dice and,"
        " in a session, the stored response. Without a session it needs 16 characters or more."
    ),
]


class DiceInput(OneOf):
    """Dice that the client supplies. Omit it for real play, and the server rolls."""

    seed: Text | None = None
    """The same seed gives the same dice on every server and in every release."""
    faces: Annotated[tuple[Whole, ...], Field(max_length=rule_limits.DICE)] | None = None
    """The faces of physical or scripted dice, in the order in which the rules roll them."""


class SessionInput(Model):
    """A session, whose token goes in the header `Authorization: Bearer TOKEN`."""

    id: Id
    """The session's id."""
    expected_sequence: Sequence | None = None
    """Reject with STALE_SEQUENCE unless this is the sequence of the last entry."""


class CallInput(Model):
    """The player who must throw an action that the owner requests."""

    thrower: Name
    """A player's name."""
    ask: Flag = False
    """Wait for the player to confirm. Otherwise their client throws automatically."""
    key: PublicKey | None = None
    """Which of their keys. If omitted, one that is connected, or else the last that they used."""


class ActionArguments(Model):
    input: Model
    dice: DiceInput | None = None
    """A seed or faces. If omitted, the server rolls."""
    request_id: RequestId = None
    session: SessionInput | None = None
    """The session to play in. If omitted, nothing is stored."""
    secret: Flag = False
    """Seal the entry: until it is revealed, only its actor and the owner can see it."""
    signature: Signature | None = None
    """In a session, your key's signature of "rollproof/3/throw:COMMITMENT:REQUEST_ID"."""
    call: CallInput | None = None
    """For the owner: record the action in the log now, and run it when a player throws."""

    def model_post_init(self, context: object) -> None:
        if not (self.signature or self.call):
            return
        field = "call" if self.call else "signature"
        if not self.session:
            raise invalid(f"{field} needs a session. Pass session, or omit {field}.", field)
        if self.dice or (self.signature and self.call):
            raise invalid("Expected only one of dice, signature and call.", field)
        if self.signature and self.request_id is None:
            raise invalid("requestId is required with signature, which signs it.", "requestId")


class OddsArguments(Model):
    input: Model
    session: SessionInput | None = None
    """The session that holds the characters named."""


class CommitmentArguments(Model):
    request_id_hash: Annotated[str, Field(strict=True, max_length=rule_limits.TEXT_LENGTH)]
    """The SHA-256 of the request id that you will send, as 64 hex digits."""


class CharacterName(Model):
    """The display name of a session's character."""

    id: Id
    """The character's id, as the receipt has it."""
    name: Name | None = None
    """Their name, if they have one."""


class VerificationArguments(Model):
    token: Annotated[str, Field(strict=True, max_length=limits.RECEIPT_BODY_BYTES)]
    """The receipt. Surrounding spaces, line breaks and quotes are ignored."""
    commitment: Text | None = None
    """The commitment that you obtained before the roll."""
    request_id: Text | None = None
    """The request id that you sent."""
    session_id: Id | None = None
    """The id of the session that you expect."""
    names: Annotated[tuple[CharacterName, ...], Field(max_length=rule_limits.CHARACTERS)] | None = (
        None
    )
    """A session's characters before this entry, for the summary. The receipt has only ids."""


class Receipt(Model):
    """An action's input, dice and outcome, signed by the server."""

    id: Id
    """The SHA-256 of the token, or of what comes before the first ~ in a sealed entry's."""
    token: str
    """A compact JWS, or an SD-JWT for a sealed entry. /.well-known/jwks.json has the keys."""
    sequence: int | None
    """The entry's index in its session's log, or null without a session."""


class SessionCall(Model):
    """A roll request: an action that the owner recorded, which waits for a player's throw."""

    sequence: int
    """The sequence of the entry that created it."""
    id: Id
    """The id of that entry's receipt, which the thrower signs."""
    commitment: str
    """The SHA-256 of the call's own seed, which the thrower signs too."""
    thrower: str
    """The player's name."""
    key: str
    """The one public key that can throw it."""
    ask: bool
    """Whether the player must confirm it. Otherwise their client throws automatically."""


class Payload(Model):
    """The fields that every action returns. If rejected, only `errors` is set."""

    rolls: tuple[Roll, ...]
    """Every die, in the order rolled."""
    summary: str | None
    """One line of plain text for a chat log."""
    receipt: Receipt | None
    """The signed receipt."""
    characters: tuple[SessionCharacter, ...]
    """The characters that the entry changed, as you may see them. Empty without a session."""
    sealed: bool
    """Whether the entry is sealed from you, and so has no outcome and no rolls."""
    notice: str | None
    """For an entry that was created sealed, the public summary."""
    call: SessionCall | None
    """The call that was created instead of running the action. There is no outcome yet."""
    errors: tuple[UserError, ...]
    """Why the request was rejected. Empty on success."""
