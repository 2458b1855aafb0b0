"""Error codes, and `Refusal`, the exception for a rejected request."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from rollproof.core.models import FieldError, Id, Model, OpenEnum
from rollproof.core.rolls import RollPurpose
from rollproof.core.text import escape_unprintable, truncate_text

type FieldPath = tuple[str | int, ...]


class ErrorCode(OpenEnum):
    """Why a request was rejected. Later releases may add values."""

    INVALID_INPUT = "INVALID_INPUT"
    """A field is invalid."""
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    """The request exceeds a limit."""
    FACES_MISMATCH = "FACES_MISMATCH"
    """The faces do not match the dice. If there are too few, `needs` names the next die."""
    NO_POWER_DIE = "NO_POWER_DIE"
    """The caster's die is spent."""
    COST_TOO_HIGH = "COST_TOO_HIGH"
    """The cost is more than the Power Die is worth."""
    OUT_OF_ACTION = "OUT_OF_ACTION"
    """The combatant is already out, or a player's character cannot act."""
    INCAPACITATED = "INCAPACITATED"
    """The adventurer must be woken first."""
    RESTING = "RESTING"
    """The adventurer must finish their rest first."""
    NOT_ENOUGH_PLAY = "NOT_ENOUGH_PLAY"
    """The lead has too little Play to begin a scenario."""
    NOT_RESTING = "NOT_RESTING"
    """There is no rest to finish."""
    NOT_INCAPACITATED = "NOT_INCAPACITATED"
    """The adventurer is already awake."""
    NO_WAKE_ATTEMPTS = "NO_WAKE_ATTEMPTS"
    """Every attempt to wake has failed."""
    UNAUTHENTICATED = "UNAUTHENTICATED"
    """The API key is wrong or missing, or the session's token is missing."""
    FORBIDDEN = "FORBIDDEN"
    """The token, the session or the page's origin does not allow it."""
    RATE_LIMITED = "RATE_LIMITED"
    """Wait for `Retry-After` seconds."""
    STORE_UNAVAILABLE = "STORE_UNAVAILABLE"
    """The change may or may not be stored. Retry with the same `requestId`."""
    SESSION_NOT_FOUND = "SESSION_NOT_FOUND"
    """The session's id or the token is wrong, or the session is gone."""
    SESSION_CLOSED = "SESSION_CLOSED"
    """The session accepts no more entries."""
    CHARACTER_NOT_FOUND = "CHARACTER_NOT_FOUND"
    """The session has no character with this id."""
    STALE_SEQUENCE = "STALE_SEQUENCE"
    """An entry was added after `expectedSequence`."""
    REQUEST_ID_REUSED = "REQUEST_ID_REUSED"
    """The actor has used this `requestId` with other arguments."""
    LOG_FORKED = "LOG_FORKED"
    """Ends a subscription when the store has lost an entry that it delivered."""
    INTERNAL_ERROR = "INTERNAL_ERROR"
    """A server error. The message has only a reference to the server's log."""
    SESSION_DAMAGED = "SESSION_DAMAGED"
    """The store has lost part of the session. Delete it, or restore a backup."""
    RULE_FAILED = "RULE_FAILED"
    """A plug-in failed after its first die, and the roll is discarded."""
    BAD_SIGNATURE = "BAD_SIGNATURE"
    """The signature is not by your key, or your commitment has changed."""
    CALL_NOT_FOUND = "CALL_NOT_FOUND"
    """There is no such call, or it has ended."""


class NeededDie(Model):
    """The next die to roll, when too few faces were given."""

    sides: int
    """How many sides it has."""
    purpose: RollPurpose
    """What it is rolled for."""
    character: Id | None
    """Whose die it is, as the input names them."""


class UserError(Model):
    """One error in a request."""

    code: ErrorCode
    """The machine-readable reason."""
    message: str
    """The human-readable cause and remedy."""
    field: tuple[str, ...]
    """The path from the argument's name, such as ["input", "caster", "die"]."""
    needs: NeededDie | None = None
    """The next die to roll, if too few faces were given."""


class RollproofError(Exception):
    """The base class of `Refusal` and of every error that the client defines."""


class Refusal(RollproofError, FieldError):
    """A rejected request. Nothing has changed.

    It has a `code`, a `field` and the list of all `errors`.
    """

    def __init__(
        self, code: ErrorCode, message: str, *field: str | int, needs: NeededDie | None = None
    ) -> None:
        super().__init__(code, message, *field)
        self.code = code
        self.message = message
        self.field = tuple(escape_unprintable(truncate_text(str(step))) for step in field)
        self.errors = [UserError(code=code, message=message, field=self.field, needs=needs)]

    def __str__(self) -> str:
        return " ".join(error.message for error in self.errors)

    @classmethod
    def from_errors(cls, errors: Iterable[UserError]) -> Self:
        """Return one `Refusal` for all `errors`, with the code, message and field of the first."""
        first, *others = errors
        refusal = cls(first.code, first.message, *first.field, needs=first.needs)
        refusal.errors += others
        return refusal

    def with_path_prefix(self, *prefix: str | int) -> Refusal:
        """Return a `Refusal` with this code and message, and `prefix` prepended to the field."""
        return Refusal(self.code, self.message, *prefix, *self.field)


def invalid(message: str, *field: str | int) -> Refusal:
    """Return an INVALID_INPUT `Refusal` with `message`, for the path `field`."""
    return Refusal(ErrorCode.INVALID_INPUT, message, *field)


def over_limit(message: str, *field: str | int) -> Refusal:
    """Return a LIMIT_EXCEEDED `Refusal` with `message`, for the path `field`."""
    return Refusal(ErrorCode.LIMIT_EXCEEDED, message, *field)


@contextmanager
def prefix_error_path(*prefix: str | int) -> Iterator[None]:
    """Prepend `prefix` to the field path of a `Refusal` raised in the block."""
    try:
        yield
    except Refusal as refusal:
        raise refusal.with_path_prefix(*prefix) from None
