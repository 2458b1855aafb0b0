"""Detects server misbehaviour that leaves the log valid, and that only this client can notice."""

import logging
from collections import deque
from dataclasses import dataclass

from rollproof.receipts.claims import Claims, DiceSource, SealedClaims
from rollproof.sessions.calls import compute_fingerprint
from rollproof.sessions.management import REFUSE_CALL
from rollproof.sessions.state import SessionChanges, SessionState, get_call_seed_key

MAX_HISTORY_LENGTH = 100

_logger = logging.getLogger("rollproof_client")


@dataclass(frozen=True)
class Alert:
    """A warning to show to the player, about the entry with this `sequence`."""

    code: str
    """OTHER_KEY, NOT_YOURS, CALL_DROPPED or THROW_REFUSED."""
    message: str
    sequence: int


class AlertMonitor:
    """Collects the alerts for `actor`, whose key on this device is `public_key`."""

    def __init__(self, actor: str, public_key: str) -> None:
        self._actor, self._key = actor, public_key
        self.alerts: deque[Alert] = deque(maxlen=MAX_HISTORY_LENGTH)
        self.sent_request_ids: deque[str] = deque(maxlen=MAX_HISTORY_LENGTH)
        """The ids of this client's most recent requests."""
        self.thrown_calls: set[int] = set()
        """The open calls that this client has thrown, so that the server can compute their dice."""
        self.rejected_request: tuple[str | None, str] | None = None
        """The commitment and request id of a signed action that the server rejected."""

    def add_alert(self, code: str, message: str, sequence: int) -> None:
        """Record and log the alert with `code`, `message` and `sequence`, unless it is a repeat."""
        if (alert := Alert(code, message, sequence)) not in self.alerts:
            self.alerts.append(alert)
            _logger.warning(message)

    def check_keys(self, state: SessionState) -> None:
        """Record an alert for each other key that the actor has in the initial `state`.

        They are not logged, since such a key is often from an earlier run of the application.
        """
        other_keys = [key for key in state.keys.get(self._actor, ()) if key != self._key]
        self.alerts += (
            Alert("OTHER_KEY", _format_other_key_alert(key), state.sequence) for key in other_keys
        )

    def check_entry(
        self,
        claims: Claims | SealedClaims,
        before: SessionState,
        after: SessionState,
        changes: SessionChanges,
    ) -> None:
        """Record the alerts for the entry with `claims`.

        `before` and `after` are the session's states around it, and `changes` is its effect.
        """
        actor = claims.session.actor if claims.session else ""
        sequence, keys = after.sequence, before.keys.get(self._actor, ())
        for key in {*after.keys.get(self._actor, ())} - {*keys, self._key}:
            self.add_alert("OTHER_KEY", _format_other_key_alert(key), sequence)
        if (
            actor == self._actor
            and self.rejected_request
            and claims.request_id == self.rejected_request[1]
        ):
            self.rejected_request = None
            message = f"Entry {sequence} is an action of yours that the host said it had refused."
            self.add_alert("NOT_YOURS", message, sequence)
        elif actor == self._actor and self._key in keys and self._is_unsigned_roll(claims):
            message = f"Entry {sequence} is an unsigned roll in your name. Did you make it?"
            self.add_alert("NOT_YOURS", message, sequence)
        for call in [*self.thrown_calls]:
            is_rejection = isinstance(claims, Claims) and claims.operation == REFUSE_CALL.name
            if claims.throw and claims.throw.call == call and not is_rejection:
                self.thrown_calls.discard(call)
            elif call not in after.calls or get_call_seed_key(call) in changes.reseeds:
                self.thrown_calls.discard(call)
                message = (
                    f"You threw the call in entry {call}, so the host could see its dice."
                    f" Entry {sequence} drops that roll."
                )
                self.add_alert("CALL_DROPPED", message, sequence)

    def _is_unsigned_roll(self, claims: Claims | SealedClaims) -> bool:
        if claims.throw or claims.request_id in self.sent_request_ids:
            return False
        if isinstance(claims, SealedClaims):
            return True
        return claims.dice.source is DiceSource.SERVER and bool(claims.rolls)


def _format_other_key_alert(key: str) -> str:
    return (
        f"The key {compute_fingerprint(key)} can roll in your name. Is it another device of yours?"
    )
