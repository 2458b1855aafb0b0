"""A subscription to a session's entries over server-sent events, with automatic reconnection."""

import json
import logging
from contextlib import suppress
from typing import Any

import httpx

from rollproof import Check, ErrorCode, Refusal
from rollproof.core.models import Json
from rollproof_client import verification
from rollproof_client.errors import Blocked, Forked, ProofError, Unanswered, parse_refusal
from rollproof_client.session import SessionCore
from rollproof_client.session_log import (
    check_chain_continuity,
    get_chain_head,
    get_receipt_session_claim,
)
from rollproof_client.transport import (
    ResponseStream,
    Steps,
    build_blocked_error,
    get_retry_delay,
    is_event_stream,
    is_retryable,
)
from rollproof_client.verification import Entry

IDLE_TIMEOUT_SECONDS = 35
"""The server sends a heartbeat every 15 seconds, so a connection idle for this long is lost."""

# Every other field is read from the receipt.
SUBSCRIPTION_QUERY = """subscription ($id: ID!, $after: Int, $key: String) {
  sessionEntries(id: $id, after: $after, publicKey: $key) {
    summary characters { id name } receipt { token }
  }
}"""
_RETRYABLE_CODES = (ErrorCode.RATE_LIMITED, ErrorCode.STORE_UNAVAILABLE, ErrorCode.INTERNAL_ERROR)

_logger = logging.getLogger("rollproof_client")


class _ConnectionLostError(Exception):
    """The connection failed, and reconnecting may succeed."""

    def __init__(self, response: httpx.Response | None = None) -> None:
        super().__init__(f"HTTP {response.status_code}" if response else "The connection ended.")
        self.response = response


class Subscription:
    """Reads the entries of `core` after the sequence `after` from `stream`."""

    def __init__(self, core: SessionCore, stream: ResponseStream, after: int | None) -> None:
        self._core, self._stream = core, stream
        self._after = core.last_delivered_sequence if after is None else after
        self._last_head = core.log.get_recent_head(self._after)
        self._buffer: bytes | None = None
        """None while there is no connection."""

    def read_entry(self) -> Steps[Entry[Any] | None]:
        """Return the next verified entry, or None once the session or the client is closed.

        It also throws automatic calls. Raises `ProofError`, `Blocked` or a permanent `Refusal`.
        """
        core, failure_count, entry = self._core, 0, None
        while not core.api.transport.http.is_closed:
            if core.log.state.closed and self._after >= core.log.head.sequence:
                break
            try:
                if self._buffer is None:
                    yield from self._open_event_stream()
                if not entry and (event := (yield from self._read_event())):
                    entry = yield from self._apply_event(event)
                yield from core.signer.throw_automatic_calls()
                if entry:
                    return entry
            except (_ConnectionLostError, Unanswered, httpx.RequestError, Refusal) as error:
                is_final = isinstance(error, Refusal) and error.code not in _RETRYABLE_CODES
                if is_final or isinstance(error, Blocked):
                    raise
                self._buffer, failure_count = None, failure_count + 1
                if failure_count > 1:
                    _logger.warning(
                        "The subscription to session %s is disconnected: %r", core.id, error
                    )
                yield self._stream.close()
                response = error.response if isinstance(error, _ConnectionLostError) else None
                yield core.api.transport.sleep(get_retry_delay(failure_count, response))
        return entry

    def _open_event_stream(self) -> Steps[None]:
        core, log = self._core, self._core.log
        yield from core.fetch_last_sequence()
        key = yield from self._register_throwing_key()
        # Request the last entry again, to detect a fork.
        after = max(min(self._after, log.head.sequence) - 1, -1)
        body = {
            "query": SUBSCRIPTION_QUERY,
            "variables": {"id": core.id, "after": after, "key": key},
        }
        request = core.api.transport.build_request("/graphql", body, core.token)
        request.headers["Accept"] = "text/event-stream"
        request.extensions["timeout"]["read"] = max(
            IDLE_TIMEOUT_SECONDS, core.api.transport.timeout
        )
        response = yield self._stream.open(request)
        if is_retryable(response):
            raise _ConnectionLostError(response)
        if not is_event_stream(response):
            with suppress(ValueError, ProofError):  # Then the errors are not Rollproof's.
                _raise_graphql_errors(response.json())
            raise build_blocked_error(response)
        self._buffer = b""

    def _register_throwing_key(self) -> Steps[str | None]:
        signer = self._core.signer
        if not signer.can_receive_calls:
            return None
        try:
            yield from self._core.fetch_new_entries()
            yield from signer.register_key()
        except Refusal as refusal:  # A full or closed session still allows a subscription.
            if refusal.code not in (ErrorCode.LIMIT_EXCEEDED, ErrorCode.SESSION_CLOSED):
                raise
            return None
        return self._core.api.signing_key.public_key

    def _read_event(self) -> Steps[Json | None]:
        """Return the next event's JSON, or None for a heartbeat."""
        buffer = self._buffer or b""
        while b"\n\n" not in buffer:
            if not (chunk := (yield self._stream.read())):
                raise _ConnectionLostError
            buffer += chunk.replace(b"\r", b"")
        event, _, self._buffer = buffer.partition(b"\n\n")
        data = b"".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))
        with verification.translate_verification_errors():
            result: Json | None = json.loads(data) if data.strip() else None
        if result:
            _raise_graphql_errors(result)
        return result

    def _apply_event(self, event: Json) -> Steps[Entry[Any] | None]:
        core = self._core
        with verification.translate_verification_errors():
            entry_json = event["data"]["sessionEntries"]
        receipt = yield from core.api.verify_receipt(entry_json, session_id=core.id)
        sequence = get_receipt_session_claim(receipt).sequence
        if sequence > self._after + 1:
            raise ProofError(Check.SEQUENCE, f"Entry {self._after + 1} is missing.", receipt.token)
        if self._last_head and sequence >= self._after:
            check_chain_continuity(self._last_head, receipt)
        entry = core.log.apply_entry(receipt, entry_json)
        if sequence >= self._after:
            self._last_head = get_chain_head(receipt)
        if sequence <= self._after:
            return None
        self._after = core.last_delivered_sequence = sequence
        return entry


def _raise_graphql_errors(result: Json) -> None:
    with verification.translate_verification_errors():
        errors = [
            {
                "code": extensions.get("reason", ErrorCode.INVALID_INPUT),
                "field": extensions.get("field", ()),
            }
            | error
            for error in result.get("errors", ())
            for extensions in [error.get("extensions", {})]
        ]
        refusal = parse_refusal(errors) if errors else None
    if refusal and refusal.code is ErrorCode.LOG_FORKED:
        raise Forked(Check.CHAIN, refusal.message)
    if refusal:
        raise refusal
