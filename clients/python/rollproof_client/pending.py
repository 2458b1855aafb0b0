"""Stores each request until its result is known, so that it can be resent after a crash."""

import os
import threading
import time
from collections.abc import Generator, Iterator, MutableMapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, Field

from rollproof import ErrorCode, Refusal
from rollproof_client.errors import ProofError
from rollproof_client.transport import DeliveryState

_ACCESS_DENIED_CODES = (ErrorCode.UNAUTHENTICATED, ErrorCode.SESSION_NOT_FOUND)
_STORED_KEYS = {
    "operation": "operation",
    "input": "input",
    "dice": "dice",
    "secret": "secret",
    "call": "call",
    "request_id": "request_id",
    "has_custom_id": "id_is_given",
    "expected_sequence": "expected_sequence",
    "created_at_ns": "begun",
    "is_sent": "sent",
    "head_sequence": "after",
    "commitment": "commitment",
    "public_key": "key",
    "signature": "signature",
    "has_hidden_character": "hides",
    "rejected_attempt_count": "turned_away",
}
"""The JSON key of each field of `PendingRequest`. Users have stored these: never change one."""


def is_final_rejection(refusal: Refusal, delivery: DeliveryState) -> bool:
    """Return whether `refusal` proves that no attempt in `delivery` was executed.

    An authentication error says nothing about an earlier attempt.
    """
    return not (delivery.may_have_executed and refusal.code in _ACCESS_DENIED_CODES)


class PendingRequest(BaseModel):
    """The data needed to resend an action and to verify its response."""

    model_config = ConfigDict(
        alias_generator=_STORED_KEYS.__getitem__, validate_by_name=True, serialize_by_alias=True
    )

    operation: str
    input: dict[str, Any]
    dice: dict[str, Any] | None = None
    secret: bool = False
    call: dict[str, Any] | None = None
    request_id: str
    has_custom_id: bool
    """Whether the application chose `request_id`, which then must not be replaced."""
    expected_sequence: int | None = None
    created_at_ns: int = Field(default_factory=time.time_ns)
    is_sent: bool = False
    head_sequence: int | None = None
    """The sequence of the session's last entry when the request was first sent."""
    commitment: str | None = None
    """The server's commitment at that time."""
    public_key: str | None = None
    signature: str | None = None
    has_hidden_character: bool = False
    """Whether the input referred to a character that was hidden at that time."""
    rejected_attempt_count: int = 0
    """How often the server rejected the request under an earlier seed, knowing its dice."""

    def build_arguments(self) -> dict[str, Any]:
        """Return the request's JSON body, without the session or the signature."""
        optional = {"dice": self.dice, "secret": self.secret, "call": self.call}
        arguments = {name: value for name, value in optional.items() if value}
        return {"input": self.input, "requestId": self.request_id, **arguments}


class PendingRequestStore:
    """The pending requests in `store`. A scope is a server's URL, or one actor in one session."""

    def __init__(self, store: MutableMapping[str, str]) -> None:
        self._store = store
        self._in_flight: list[str] = []
        self._lock = threading.Lock()

    def iter_requests_not_in_flight(self, scope: str) -> Generator[tuple[str, PendingRequest]]:
        """Yield the key and request of each of `scope` that is not in flight, oldest first."""
        keys = [key for key in [*self._store] if key.startswith(_hash_text(scope))]
        creation_times = {
            key: request.created_at_ns
            for key in keys
            if (request := self._load_pending_request(key))
        }
        for key in sorted(creation_times, key=creation_times.__getitem__):
            with self._mark_key_in_flight(key) as is_only_claim:
                # Reload it, since another caller may have completed it in the meantime.
                if is_only_claim and (request := self._load_pending_request(key)):
                    yield key, request

    @contextmanager
    def _mark_key_in_flight(self, key: str) -> Iterator[bool]:
        with self._lock:
            is_only_claim = key not in self._in_flight
            self._in_flight.append(key)
        try:
            yield is_only_claim
        finally:
            self._in_flight.remove(key)

    def _load_pending_request(self, key: str) -> PendingRequest | None:
        return (
            PendingRequest.model_validate_json(stored) if (stored := self._store.get(key)) else None
        )

    def build_key(self, scope: str, request: PendingRequest) -> str:
        """Return the store key for `request` in `scope`."""
        return _hash_text(scope) + _hash_text(request.request_id)

    def resume_request(self, key: str, request: PendingRequest) -> PendingRequest:
        """Return the request stored at `key` if it has the same arguments, or else `request`.

        So a repeated request id keeps the commitment of its first attempt.
        """
        stored_request = self._load_pending_request(key) or request
        is_same_request = (stored_request.operation, stored_request.build_arguments()) == (
            request.operation,
            request.build_arguments(),
        )
        return stored_request if is_same_request else request

    def save_request(self, key: str, request: PendingRequest) -> None:
        """Store `request` at `key`."""
        self._store[key] = request.model_dump_json()

    @contextmanager
    def track_request(self, key: str, request: PendingRequest) -> Iterator[DeliveryState]:
        """Mark `key` as in flight, and yield the delivery state of `request`.

        On exit, the request is deleted if its result is known, and otherwise stays in the store.
        """
        delivery, is_complete = DeliveryState(request.is_sent), False
        with self._mark_key_in_flight(key):
            try:
                yield delivery
                is_complete = True
            except Refusal as refusal:
                is_complete = is_final_rejection(refusal, delivery)
                raise
            except ProofError:
                is_complete = True
                raise
            except BaseException:
                self.save_request(key, request)
                raise
            finally:
                if is_complete:
                    self._store.pop(key, None)


def _hash_text(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


class FolderStore(MutableMapping[str, str]):
    """A store that survives a crash: one file per key in `folder`, written atomically."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._directory = Path(folder)
        self._directory.mkdir(parents=True, exist_ok=True)

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{quote(key, safe='')}.pending"

    def __getitem__(self, key: str) -> str:
        try:
            return self._get_path(key).read_text("utf-8")
        except FileNotFoundError:
            raise KeyError(key) from None

    def __setitem__(self, key: str, value: str) -> None:
        with NamedTemporaryFile(dir=self._directory, delete=False) as file:
            file.write(value.encode())
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(self._get_path(key))

    def __delitem__(self, key: str) -> None:
        try:
            self._get_path(key).unlink()
        except FileNotFoundError:
            raise KeyError(key) from None

    def __iter__(self) -> Iterator[str]:
        return (unquote(path.stem) for path in sorted(self._directory.glob("*.pending")))

    def __len__(self) -> int:
        return sum(1 for _ in self)
