"""One HTTP request and its response, directly on ASGI.

Starlette's request, response and middleware cost about as much CPU as resolving an action.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.text import listing
from rollproof_service import limits
from rollproof_service.request_context import yield_to_event_loop
from rollproof_service.text_decoding import MalformedInputError

JSON = b"application/json"
BODY_ARRIVED = "rollproof.body_arrived"
"""The scope key that `HttpProtocol` sets once the body is complete, so that no timer is needed."""

_STATUS_BY_CODE = {
    ErrorCode.UNAUTHENTICATED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.SESSION_NOT_FOUND: 404,
    ErrorCode.CHARACTER_NOT_FOUND: 404,
    ErrorCode.CALL_NOT_FOUND: 404,
    ErrorCode.STALE_SEQUENCE: 409,
    ErrorCode.REQUEST_ID_REUSED: 409,
    ErrorCode.SESSION_CLOSED: 409,
    ErrorCode.SESSION_DAMAGED: 409,
    ErrorCode.RATE_LIMITED: 429,
    ErrorCode.INTERNAL_ERROR: 500,
    ErrorCode.STORE_UNAVAILABLE: 503,
}
_HEADERS_BY_STATUS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


class HttpError(Refusal):
    """A `Refusal` with an explicit HTTP status and response headers."""

    def __init__(
        self,
        status: int,
        message: str,
        code: ErrorCode = ErrorCode.INVALID_INPUT,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(code, message)
        self.status, self.headers = status, headers or {}


def get_http_status(refusal: Refusal, default_status: int) -> int:
    """Return the HTTP status for `refusal`, or `default_status` if its code has none."""
    if isinstance(refusal, HttpError):
        return refusal.status
    if isinstance(refusal, MalformedInputError):
        return 400
    return _STATUS_BY_CODE.get(refusal.code, default_status)


def get_error_headers(refusal: Refusal, status: int) -> list[tuple[bytes, bytes]]:
    """Return the extra ASGI headers for a response to `refusal` with the HTTP `status`."""
    headers = (
        refusal.headers if isinstance(refusal, HttpError) else _HEADERS_BY_STATUS.get(status, {})
    )
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def build_body_too_large_error(limit: int) -> Refusal:
    """Return the 413 error for a body of more than `limit` bytes."""
    message = f"The body is over the limit of {limit // 1024:,} KiB. Send a smaller one."
    return HttpError(413, message, ErrorCode.LIMIT_EXCEEDED)


def _build_body_timeout_error() -> Refusal:
    message = f"The body did not arrive within the limit of {limits.BODY_SECONDS} seconds."
    return HttpError(408, message, ErrorCode.LIMIT_EXCEEDED, {"connection": "close"})


class HttpExchange:
    """Reads one request and writes its response. `status` is 0 until the response starts."""

    __slots__ = ("headers", "operation", "receive", "scope", "send", "status", "streamed")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.status = 0
        self.streamed = False
        self.operation = "none"
        """The metric label, which must never be text that the client chose."""

    def get_header(self, name: bytes) -> str:
        """Return the request header with the lowercase `name`, or "" if it is absent."""
        return self.headers.get(name, b"").decode("latin-1")

    def require_method(self, *methods: str) -> None:
        """Raise a 405 `HttpError` unless the request's method is one of `methods`."""
        if self.scope["method"] not in methods:
            message = (
                f"This route does not allow the request's method. Use {listing(methods, 'or')}."
            )
            raise HttpError(405, message, headers={"allow": ", ".join(methods)})

    async def read_body(self, limit: int) -> bytes:
        """Return the request's body.

        Raise `HttpError` if it exceeds `limit` bytes or times out, and `ClientDisconnect` if the
        client disconnects.
        """
        content_length = self.headers.get(b"content-length", b"0")
        if content_length.isdigit() and int(content_length[-20:]) > limit:
            raise build_body_too_large_error(limit)
        if BODY_ARRIVED in self.scope:
            return await self._read_chunks(limit)
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                return await self._read_chunks(limit)
        except TimeoutError:
            raise _build_body_timeout_error() from None

    async def _read_chunks(self, limit: int) -> bytes:
        chunks, size = [], 0
        while True:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            if (size := size + len(chunks[-1])) > limit:
                raise build_body_too_large_error(limit)
            if not message.get("more_body"):
                return b"".join(chunks)

    async def send_response(
        self,
        status: int,
        body: bytes,
        media_type: bytes,
        extra_headers: Iterable[tuple[bytes, bytes]] = (),
    ) -> None:
        """Send a complete response with `status`, `body`, its `media_type` and `extra_headers`."""
        await yield_to_event_loop()
        self.status = status
        headers = [
            (b"content-type", media_type),
            (b"content-length", b"%d" % len(body)),
            *extra_headers,
        ]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self.send({"type": "http.response.body", "body": body})

    async def stream_response(
        self, headers: list[tuple[bytes, bytes]], *writers: Callable[[], Coroutine[Any, Any, None]]
    ) -> None:
        """Send a 200 response with `headers`, and run `writers` concurrently to `write` its body.

        The response ends when a writer returns or the client disconnects. A writer's exception
        propagates.
        """
        self.status, self.streamed = 200, True
        await self.send({"type": "http.response.start", "status": 200, "headers": headers})
        if self.scope["method"] != "HEAD":
            tasks = [asyncio.create_task(run()) for run in (*writers, self._wait_for_disconnect)]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
            for task in done:
                task.result()
        await self.send({"type": "http.response.body"})

    async def write(self, chunk: bytes) -> None:
        """Send `chunk` of a streamed body.

        Raise `ClientDisconnect` if the client has disconnected.
        """
        try:
            await self.send({"type": "http.response.body", "body": chunk, "more_body": True})
        except OSError:  # Since ASGI 2.4, this is how a server reports a disconnect.
            raise ClientDisconnect from None

    async def _wait_for_disconnect(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass
