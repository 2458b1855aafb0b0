"""A write request's identity: its actor, its idempotency key and its fingerprint."""

from hashlib import sha256
from typing import NamedTuple

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Model
from rollproof.sessions.state import OWNER
from rollproof_service import costs
from rollproof_service.request_context import RequestContext
from rollproof_service.sessions.entries import Entry
from rollproof_service.sessions.record import SessionRecord
from rollproof_service.sessions.views import SessionView


class WriteRequest(NamedTuple):
    """A request to append one entry to a session."""

    session_id: str
    token: str
    """Empty for an admin key, which acts as the owner."""
    request_id: str | None
    operation: str
    arguments: Model
    expected_sequence: int | None = None
    implicit_request_key: str = ""
    """The idempotency key of a request that is safe to retry without a request id."""
    new_owner_token: str | None = None
    """The owner token that a rotation installs. It authenticates the rotation's retry."""
    call_sequence: int | None = None
    """The call that a throw responds to, which serves as its idempotency key."""

    def find_actor(self, record: SessionRecord) -> str | None:
        """Return the sender's actor name in `record`, or None if the token is invalid."""
        if not self.token or (
            self.new_owner_token and record.find_actor(self.new_owner_token) == OWNER
        ):
            return OWNER
        return record.find_actor(self.token)

    def compute_request_key(self, actor: str) -> str:
        """Return the idempotency key of this request from `actor`, or "" if it has none."""
        return (
            build_request_key(actor, self.request_id, self.call_sequence)
            or self.implicit_request_key
        )

    @property
    def fingerprint(self) -> str:
        """A hash of the operation and arguments, which a retry must match."""
        # Without defaults, so that a retry still matches after a release has added a field.
        # Without the signature, since the retry may come from another device.
        serialized = self.arguments.model_dump_json(exclude_defaults=True, exclude={"signature"})
        return _compute_digest(self.operation, serialized)

    def validate_stored_entry(
        self, stored: bytes, view: SessionView, context: RequestContext
    ) -> Entry:
        """Parse the entry `stored` under this request's key, charge it to `context`, and return it.

        Raise `Refusal` unless `view.actor` created it with the same arguments.
        """
        entry = view.record.deserialize_entry(stored)
        context.consume_budget(view.get_visible_size(entry) // costs.ENTRY_BYTES_PER_UNIT)
        # A name's new holder must not learn whether they guessed the previous one's arguments.
        if not view.could_be_author(entry):
            message = "An earlier player of this name used this requestId. Use a new one."
        elif entry.fingerprint != self.fingerprint:
            message = "This requestId was used with other arguments. Give each action its own."
        else:
            return entry
        raise Refusal(ErrorCode.REQUEST_ID_REUSED, message, "requestId")


def build_request_key(actor: str, request_id: str | None, call: int | None) -> str:
    """Return the key by which `actor`'s retry finds its entry, or "" if it has neither id."""
    if call is not None:
        return _compute_digest(actor, f"\n{call}")  # No request id has a line break.
    return "" if request_id is None else _compute_digest(actor, request_id)


def _compute_digest(name: str, text: str) -> str:
    return sha256(f"{name}\n{text}".encode()).hexdigest()[:32]
