"""The arguments and responses of the session operations."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field

from rollproof.core.errors import UserError, invalid
from rollproof.core.models import Flag, Id, Line, Model, Name, Whole
from rollproof.core.rolls import Roll
from rollproof.core.text import quote
from rollproof.registry.character_models import SessionCharacter
from rollproof.sessions.calls import PublicKey, Signature
from rollproof.sessions.management_models import Opening, TokenRole
from rollproof.sessions.state import Player, SessionTurn
from rollproof_service import limits
from rollproof_service.schemas.actions import (
    MAX_GRAPHQL_INT,
    Payload,
    Receipt,
    RequestId,
    Sequence,
    SessionCall,
    SessionInput,
)


class SealedOutcome(Model):
    """Replaces the outcome of an entry that is sealed from you."""

    notice: str
    """The entry's public summary."""


class UnknownOutcome(Model):
    """Replaces the outcome of a rule system that is not installed. The receipt has it."""

    systems: tuple[str, ...]
    """The ids of the systems that the server lacks."""


class Outcome(Model):
    """A placeholder that `specialize_type` replaces with the union of a rulebook's outcomes."""


AfterSequence = Annotated[
    Annotated[Whole, Field(ge=-1, le=MAX_GRAPHQL_INT)] | None,
    Field(description="The last sequence that you have. If omitted, begin with entry 0."),
]


def _validate_header_safe(token: str) -> str:
    if not token.isascii() or " " in token:
        raise ValueError("Expected ASCII without spaces, because it is sent in a header.")
    return token


OwnerToken = Annotated[
    Line, Field(min_length=limits.SHORTEST_OWNER_TOKEN), AfterValidator(_validate_header_safe)
]


class MetadataItem(Model):
    """A key and value that a backend attaches to a session, such as an account id."""

    key: Name
    """Its name, such as "account"."""
    value: Line
    """Its value, which is matched exactly."""


def _validate_unique_keys(items: tuple[MetadataItem, ...]) -> tuple[MetadataItem, ...]:
    keys = [item.key for item in items]
    if duplicates := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"The key {quote(duplicates[0])} is there twice: remove one.")
    return items


Metadata = Annotated[
    tuple[MetadataItem, ...],
    Field(max_length=limits.METADATA_ITEMS),
    AfterValidator(_validate_unique_keys),
]


class UnsignedOpeningFields(Model):
    """The fields of `openSession` that its receipt omits."""

    owner_token: OwnerToken | None = None
    """A random token of your own, which makes the request safe to retry."""
    metadata: Metadata | None = None
    """Your own data, stored outside the log. Only admin keys and webhooks receive it."""


class OpenSessionInput(UnsignedOpeningFields, Opening):
    """A new session."""


class RotationInput(Model):
    """A token to replace, since it has leaked or is lost."""

    role: TokenRole
    """The role whose token to replace."""
    owner_token: OwnerToken | None = None
    """For OWNER, a new random token of your own, which makes the change safe to retry."""

    def model_post_init(self, context: object) -> None:
        if self.owner_token and self.role is not TokenRole.OWNER:
            raise invalid(
                f"ownerToken needs the role OWNER, not {self.role}. Omit it.", "ownerToken"
            )


class ManagementArguments(Model):
    input: Model
    request_id: RequestId = None
    session: SessionInput
    """The session, which the client must own."""


class PlayerManagementArguments(ManagementArguments):
    session: SessionInput
    """The session, in which the client must be a player or the owner."""


class NoteArguments(PlayerManagementArguments):
    secret: Flag = False
    """Seal the note: until it is revealed, only its actor and the owner can read it."""


class ThrowInput(Model):
    """A call to throw."""

    call: Sequence
    """The call's sequence."""


class ThrowArguments(Model):
    input: ThrowInput
    """The call."""
    signature: Signature
    """The call's key's signature of "rollproof/3/throw:COMMITMENT:ID", both being the call's."""
    session: SessionInput
    """The session, in which the client must be the call's thrower."""


class ThrowPayload(Payload):
    """The response of the action that the call recorded. If rejected, only `errors` is set."""

    operation: str | None
    """The action's name, "refuseCall" if the rules rejected it, or "sealed"."""
    outcome: Outcome | None
    """The outcome, whose type depends on the operation."""


class RotationArguments(Model):
    input: RotationInput
    """The token to replace."""
    request_id: RequestId = None
    session: SessionInput
    """The session, which the client must own, or which an admin key's name must have opened."""


class ListArguments(Model):
    after: Id | None = None
    """The last id that you have. If omitted, begin with the first."""
    first: Annotated[Whole, Field(ge=1, le=limits.PAGE_ENTRIES)] = 100
    """The maximum number of sessions. A page may end early, but is empty only at the end."""
    metadata: MetadataItem | None = None
    """List only the sessions that have this item."""


class SessionListing(Model):
    """A session, as an admin key sees it."""

    id: Id
    """The session's id."""
    name: str | None
    """A name for display."""
    sequence: int
    """The sequence of the last entry."""
    closed: bool
    """Whether it has ended."""
    last_activity: str
    """When the last entry was made, in RFC 3339."""
    metadata: tuple[MetadataItem, ...]
    """The metadata that it was opened with."""


class DeletionArguments(Model):
    session: SessionInput
    """The session, which the client must own, or which an admin key's name must have opened."""


class SessionArguments(Model):
    id: Id
    """The session's id. Any of its tokens may read it."""


class TokensArguments(Model):
    id: Id
    """The session's id. It needs the owner's token."""


class LogPositionArguments(SessionArguments):
    after: AfterSequence = None

    @property
    def start(self) -> int:
        return 0 if self.after is None else self.after + 1


class FollowArguments(LogPositionArguments):
    public_key: PublicKey | None = None
    """Your key that will throw calls while the subscription is open, for `sessionThrowers`."""


class PageArguments(LogPositionArguments):
    first: Annotated[Whole, Field(ge=1, le=limits.PAGE_ENTRIES)] = 100
    """The page size. A page may end early, but is empty only at the end of the log."""


class Role(StrEnum):
    """The token's role."""

    OWNER = "OWNER"
    PLAYER = "PLAYER"
    VIEWER = "VIEWER"


class Me(Model):
    """The permissions of the request's token."""

    role: Role
    """The token's role."""
    name: str
    """The `actor` of their entries: "owner", "viewer", or the player's name."""
    characters: tuple[Id, ...]
    """The characters that they may act with."""
    operations: tuple[str, ...]
    """The actions that they may take."""
    targets_anyone: bool
    """Whether they may name any character as a target."""
    faces: bool
    """Whether they may supply the faces of physical dice."""
    commitment: str | None
    """The SHA-256 of the seed of their next signed action, once they have a key."""


class SessionSigner(Model):
    """An actor who has a key."""

    name: str
    """A player's name, or "owner"."""
    keys: tuple[str, ...]
    """Their public keys. The last was used or registered last."""
    commitment: str
    """The SHA-256 of the seed of their next signed action."""


class SessionThrower(Model):
    """A player's key that has an open subscription."""

    name: str
    """The player's name."""
    key: str
    """The public key."""


class Session(Model):
    """A stored game: its characters, its players and the head of its log."""

    id: Id
    """The session's id."""
    name: str | None
    """A name for display."""
    closed: bool
    """Whether it has ended."""
    sequence: int
    """The sequence of the last entry. The opening is entry 0."""
    next_commitment: str | None
    """The SHA-256 of the next entry's server seed. Null in a seeded session."""
    characters: tuple[SessionCharacter, ...]
    """The characters, in the order in which they joined."""
    players: tuple[Player, ...]
    """The players whose tokens are valid."""
    me: Me
    """Your token's permissions."""
    signers: tuple[SessionSigner, ...]
    """The actors who have keys."""
    calls: tuple[SessionCall, ...]
    """The open calls, oldest first."""
    turn: SessionTurn | None
    """The current turn, if a turn order is set."""


class SessionEntry(Model):
    """One entry of a session's log."""

    sequence: int
    """Its index in the log, from 0."""
    operation: str
    """The name of the mutation, or "sealed" if the entry is sealed from you."""
    actor: str
    """Who sent it: "owner", or a player's name. For the operation renewSeed it is "host"."""
    request_id: str | None
    """The actor's id for the request, by which a client recognizes its own entry."""
    at: str
    """When it was created, by the server's clock, in RFC 3339."""
    summary: str
    """One line of plain text for a chat log."""
    rolls: tuple[Roll, ...]
    """Every die, in the order rolled."""
    outcome: Outcome
    """The outcome, whose type depends on the operation."""
    characters: tuple[SessionCharacter, ...]
    """The characters that the entry changed, as it left them and as you may see them."""
    sealed: bool
    """Whether it is sealed from you. If so, it has no rolls and its summary is the notice."""
    notice: str | None
    """For an entry that was created sealed, the public summary."""
    receipt: Receipt
    """The signed receipt."""
    call: SessionCall | None
    """The call that the entry creates."""
    answers: int | None
    """The sequence of the call that the entry resolves. Its `actor` is then the thrower."""


class OpenSessionPayload(Model):
    """A session and its tokens. If rejected, only `errors` is set."""

    session: Session | None
    """The session."""
    owner_token: str | None
    """May do everything. The server keeps only its hash, so keep it safe."""
    viewer_token: str | None
    """May read the session and subscribe to it. Null in a retry, if it has since been changed."""
    receipt: Receipt | None
    """The receipt of entry 0."""
    errors: tuple[UserError, ...]
    """Why the request was rejected. Empty on success."""


class TokenPayload(Payload):
    token: str | None
    """The player's token. Inviting them again returns the same one, until they are revoked."""


class RotatedTokensPayload(Payload):
    token: str | None
    """The new token. A retry returns it while it is valid, except a generated owner token."""
    viewer_token: str | None
    """The viewers' new token, which for the role VIEWER is `token`."""


class PlayerToken(Model):
    """A player's token."""

    name: str
    """The player's name."""
    token: str
    """The token that their invitation returned."""


class SessionTokens(Model):
    """The tokens that an owner distributes."""

    viewer_token: str | None
    """The viewers' token. Null once `rotateToken` has replaced it alone, which returns it once."""
    players: tuple[PlayerToken, ...]
    """One for each player whose token is valid."""


class DeletionPayload(Model):
    """A deleted session. If rejected, only `errors` is set."""

    deleted: Id | None
    """The session's id."""
    errors: tuple[UserError, ...]
    """Why the request was rejected. Empty on success."""
