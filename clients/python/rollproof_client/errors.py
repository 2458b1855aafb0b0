"""The client's exceptions. It also raises the library's `Refusal`."""

from rollproof import Check, ErrorCode, Refusal, UserError
from rollproof.core.errors import RollproofError
from rollproof.core.models import Json


class Unanswered(RollproofError):
    """No response arrived within `patience`. An action may have run, and is kept for `settle`."""


class Blocked(Unanswered):
    """The response was a redirect or was not from Rollproof, so a retry would not help."""


class ProofError(RollproofError):
    """A response failed the verification `check`. The action may be logged: save its `receipt`."""

    def __init__(self, check: Check, detail: str, receipt: str | None = None) -> None:
        super().__init__(check, detail, receipt)
        self.check, self.detail, self.receipt = check, detail, receipt

    def __str__(self) -> str:
        return f"{self.check.lower().replace('_', ' ')}: {self.detail}"


class Forked(ProofError):
    """The session's log differs from the one that this client has verified, as after a restore."""


class Revoked(Refusal):
    """The token is wrong or revoked, or the session does not exist."""


class Closed(Refusal):
    """The session is closed, and accepts no more entries."""


_ERROR_TYPES_BY_CODE: dict[str, type[Refusal]] = {
    ErrorCode.SESSION_NOT_FOUND: Revoked,
    ErrorCode.SESSION_CLOSED: Closed,
}


def parse_refusal(errors: list[Json]) -> Refusal:
    """Return the exception for a response's `errors`. The first error's code selects its class."""
    # A newer server may add fields.
    user_errors = [UserError.model_validate(error, extra="ignore") for error in errors]
    return _ERROR_TYPES_BY_CODE.get(user_errors[0].code, Refusal).from_errors(user_errors)
