"""Uses this client's signing key in a session: registers it, signs actions and throws calls."""

import time
from collections import defaultdict
from typing import Any
from uuid import uuid4

from rollproof import Check, ErrorCode, Refusal
from rollproof.core import limits
from rollproof.core.models import Json
from rollproof.sessions.calls import get_open_call
from rollproof.sessions.state import OWNER, VIEWER, get_actor_seed_key, get_call_seed_key
from rollproof_client import verification
from rollproof_client.errors import Forked, ProofError, Revoked
from rollproof_client.pending import PendingRequest
from rollproof_client.session_log import SessionReader, check_chain_continuity, get_chain_head
from rollproof_client.transport import Steps
from rollproof_client.verification import Entry

MAX_POLL_INTERVAL_SECONDS = 0.2
MAX_REJECTED_COMMITMENTS = 1_000


class SessionSigner:
    """Signs for the actor of `reader`. Its methods raise the same errors as the reader's."""

    def __init__(self, reader: SessionReader) -> None:
        self._reader, self._log, self._key = reader, reader.log, reader.api.signing_key
        self._actor, self._alert_monitor = reader.log.actor, reader.log.alert_monitor
        self._rejected_ids: defaultdict[str | None, set[str]] = defaultdict(set)
        """The ids of the signed requests that the server rejected, by commitment."""

    @property
    def _registered_keys(self) -> tuple[str, ...]:
        return self._log.state.keys.get(self._actor, ())

    @property
    def is_registered(self) -> bool:
        """Whether the session has this client's public key for the actor."""
        return self._key.public_key in self._registered_keys

    @property
    def can_receive_calls(self) -> bool:
        """Whether the actor is a player in an open, unseeded session."""
        is_live = self._log.head.commitment is not None and not self._log.state.closed
        return is_live and self._actor not in (OWNER, VIEWER)

    def register_key(self, expected_sequence: int | None = None) -> Steps[None]:
        """Register the public key if necessary. At the limit, replace the least recently used.

        `expected_sequence` makes the write conditional.
        """
        while not self.is_registered:
            keys, key_input = self._registered_keys, {"publicKey": self._key.public_key}
            if len(keys) >= limits.KEYS:
                key_input["replaces"] = keys[0]
            try:
                body = {"input": key_input, "requestId": str(uuid4())}
                response = yield from self._reader.post_operation(
                    "registerKey", body, expected_sequence
                )
            except Refusal as refusal:
                if refusal.code not in (ErrorCode.INVALID_INPUT, ErrorCode.LIMIT_EXCEEDED):
                    raise
                yield from self._reader.sync_log()  # Another process may have registered it.
                if self._registered_keys == keys:
                    raise
            else:
                entry = yield from self._reader.apply_response(response)
                if not self.is_registered:
                    raise ProofError(
                        Check.THROW, "The server registered another key instead.", entry.receipt
                    )

    def sign_request(self, request: PendingRequest) -> Steps[None]:
        """Set the commitment, public key and signature of `request`, registering the key first."""
        if not self.is_registered:
            if request.has_custom_id and (request.expected_sequence is not None or self._is_closed):
                return  # This may be a retry, which registering a key would make fail.
            yield from self.register_key(request.expected_sequence)
            if request.expected_sequence is not None:
                request.expected_sequence += 1
        elif self._reader.api.configured_key or len(self._registered_keys) > 1:
            yield from self._reader.fetch_new_entries()  # Another device may have used the seed.
        request.commitment = self._log.get_commitment(get_actor_seed_key(self._actor))
        if (rejected := self._alert_monitor.rejected_request) and not request.has_custom_id:
            self._alert_monitor.rejected_request = None
            if rejected[0] == request.commitment:
                # The same id yields the same dice, so the server gains nothing by a rejection.
                request.request_id = rejected[1]
        request.public_key = self._key.public_key
        request.signature = self._key.sign(request.commitment or "", request.request_id)

    @property
    def _is_closed(self) -> bool:
        return self._log.state.closed

    def prepare_retry_after_rejection(
        self, request: PendingRequest, refusal: Refusal
    ) -> Steps[bool]:
        """Return whether to sign `request` again after `refusal`, since its seed or key changed.

        Raises `ProofError` if the server rejected a valid signature.
        """
        self._rejected_ids[request.commitment].add(request.request_id)
        if len(self._rejected_ids) > MAX_REJECTED_COMMITMENTS:
            del self._rejected_ids[next(iter(self._rejected_ids))]
        if refusal.code is ErrorCode.BAD_SIGNATURE:
            yield from self._reader.sync_log()
            commitment = self._log.get_commitment(get_actor_seed_key(self._actor))
            if commitment != request.commitment or request.public_key not in self._registered_keys:
                return True
        if not request.has_custom_id:
            self._alert_monitor.rejected_request = request.commitment, request.request_id
        if refusal.code is ErrorCode.REQUEST_ID_REUSED:
            yield from self._reader.sync_log()
        if refusal.code is ErrorCode.BAD_SIGNATURE:
            raise ProofError(Check.THROW, "The server rejected a valid signature.")
        return False

    def count_other_rejections(self, commitment: str | None, request_id: str) -> int:
        """Return how many ids besides `request_id` were signed and rejected under `commitment`.

        The server could compute the dice of each, and so could choose among them.
        """
        return len(self._rejected_ids.get(commitment, set()) - {request_id})

    def throw_automatic_calls(self) -> Steps[None]:
        """Throw each open call for this key that has no `ask`, and so needs no confirmation."""
        if self._get_automatic_calls():
            yield from self._reader.fetch_new_entries()  # A call may have been cancelled.
        for sequence in self._get_automatic_calls():
            try:
                yield from self.throw_call(sequence)
            except Revoked:
                raise
            except Refusal as refusal:
                if refusal.code is ErrorCode.RATE_LIMITED:
                    raise

    def _get_automatic_calls(self) -> list[int]:
        own_identity, calls = (self._actor, self._key.public_key), self._log.state.calls
        return [
            sequence
            for sequence, call in calls.items()
            if (call.thrower, call.key) == own_identity and not call.ask
        ]

    def throw_call(self, sequence: int) -> Steps[Entry[Any]]:
        """Throw the call at `sequence`, and return the entry that resolves it.

        Raises `Refusal` if the call is not open or is for another key.
        """
        log, seed_key = self._log, get_call_seed_key(sequence)
        if sequence > log.head.sequence:
            yield from self._reader.sync_log()
        if (result_entry := log.call_results.get(sequence)) and result_entry.answers == sequence:
            return result_entry
        call = get_open_call(log.state, sequence)
        if (call.thrower, call.key) != (self._actor, self._key.public_key):
            message = "This call is for another key. Throw it on the device that has that key."
            raise Refusal(ErrorCode.FORBIDDEN, message, "input", "call")
        call_id, commitment = log.get_call_id(sequence), log.get_commitment(seed_key)
        if sequence <= log.initial_head.sequence:
            yield from self._verify_earlier_call(sequence, call_id)
        if not (call_id and commitment):  # Another thread has applied the call's result.
            return (yield from self.throw_call(sequence))
        body: Json = {"input": {"call": sequence}, "signature": self._key.sign(commitment, call_id)}
        self._alert_monitor.thrown_calls.add(sequence)
        try:
            response = yield from self._reader.post_operation("throwDice", body)
        except Revoked:
            message = f"You threw the call in entry {sequence}, and were then shut out."
            self._alert_monitor.add_alert("CALL_DROPPED", message, sequence)
            raise
        except Refusal as refusal:
            yield from self._reader.sync_log()
            if log.get_commitment(seed_key) not in (None, commitment):
                return (yield from self.throw_call(sequence))
            if sequence in log.state.calls:
                message = f"The host has refused your throw for entry {sequence}. {refusal}"
                self._alert_monitor.add_alert("THROW_REFUSED", message, sequence)
            raise
        entry = yield from self._reader.apply_response(response)
        if entry.answers != sequence:
            raise ProofError(
                Check.THROW, f"The receipt does not resolve call {sequence}.", entry.receipt
            )
        return entry

    def _verify_earlier_call(self, sequence: int, call_id: str | None) -> Steps[None]:
        """Check that a call from before the snapshot is in the same hash chain.

        Otherwise the server could obtain throws for several versions of the call.
        """
        initial_head, receipts = self._log.initial_head, list[verification.VerifiedReceipt]()
        while (after := sequence + len(receipts) - 1) < initial_head.sequence:
            if not (page := (yield from self._reader.fetch_page(after))):
                raise Forked(Check.HELD, f"The log no longer has entry {after + 1}.")
            for entry_json in page[: initial_head.sequence - after]:
                receipt = yield from self._reader.verify_receipt(entry_json)
                if receipts:
                    check_chain_continuity(get_chain_head(receipts[-1]), receipt)
                receipts.append(receipt)
        first, last = get_chain_head(receipts[0]), get_chain_head(receipts[-1])
        if (first.sequence, first.id, last) != (sequence, call_id, initial_head):
            raise Forked(
                Check.CHAIN, f"The call in entry {sequence} is not in the verified hash chain."
            )
        self._log.restore_call_from_receipt(receipts[0])

    def wait_for_call(self, call: int, timeout: float) -> Steps[Entry[Any]]:
        """Poll for the entry that ends `call`; raise `TimeoutError` after `timeout` seconds."""
        deadline, poll_count = time.monotonic() + timeout, 0
        while True:
            yield from self._reader.fetch_new_entries()
            if result_entry := self._log.call_results.get(call):
                return result_entry
            get_open_call(self._log.state, call)
            if time.monotonic() > deadline:
                raise TimeoutError(f"The call in entry {call} is still open.")
            poll_count += 1
            yield self._reader.api.transport.sleep(
                min(0.05 * poll_count, MAX_POLL_INTERVAL_SECONDS)
            )
