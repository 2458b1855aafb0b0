"""Subscriptions over a WebSocket, by the graphql-transport-ws protocol.

Strawberry's handler would serialize each entry for each subscriber, and retain each request.
"""

import asyncio
from contextlib import suppress
from typing import Any

import orjson
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from rollproof.core.errors import ErrorCode, Refusal, over_limit
from rollproof.core.models import Json
from rollproof_service import limits, metrics
from rollproof_service.request_context import RequestContext
from rollproof_service.transports.graphql.errors import GraphqlRequestError, count_and_format_error
from rollproof_service.transports.graphql.handler import GraphqlHandler
from rollproof_service.transports.graphql.parameters import read_parameters
from rollproof_service.transports.graphql.subscriptions.manager import Subscription
from rollproof_service.transports.input.json_parser import parse_json

PROTOCOL = "graphql-transport-ws"
# The protocol quotes an id in a close reason, which is limited to 123 bytes.
MAX_ID_LENGTH = 80


class WebSocketEndpoint:
    """The ASGI application for WebSocket connections to `/graphql`."""

    def __init__(self, handler: GraphqlHandler) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        if self._handler.auth.allows_origin(dict(scope["headers"])):
            await _WebSocketConnection(self._handler, scope, receive, send).serve()
        else:
            await send({"type": "websocket.close"})


class _CloseSocketError(Exception):
    """Closes the WebSocket. Its arguments are the protocol's close code and reason."""


class _WebSocketConnection:
    def __init__(self, handler: GraphqlHandler, scope: Scope, receive: Receive, send: Send) -> None:
        self._handler, self._scope, self._receive, self._send = handler, scope, receive, send
        self._credentials: tuple[str, str] | None = None
        self._subscription_tasks: dict[str, asyncio.Task[None]] = {}
        self._send_lock = asyncio.Lock()

    async def serve(self) -> None:
        """Accept the connection, and handle its messages until it closes."""
        protocol = PROTOCOL if PROTOCOL in self._scope["subprotocols"] else None
        await self._send_event({"type": "websocket.accept", "subprotocol": protocol})
        try:
            if not protocol:
                raise _CloseSocketError(4406, "Subprotocol not acceptable")
            await self._receive_events()
        except _CloseSocketError as close:
            code, reason = close.args
            await self._send_event({"type": "websocket.close", "code": code, "reason": reason})

    async def _receive_events(self) -> None:
        try:
            async with asyncio.timeout(limits.BODY_SECONDS) as init_timeout:
                while await self._handle_event(await self._receive()):
                    if self._credentials:
                        init_timeout.reschedule(None)
                    await asyncio.sleep(0)  # Yield to other requests between messages.
        except TimeoutError:
            raise _CloseSocketError(4408, "Connection initialisation timeout") from None
        finally:
            for task in self._subscription_tasks.values():
                task.cancel()

    async def _handle_event(self, event: Message) -> bool:
        """Handle one ASGI `event`. Return False if the client has disconnected."""
        if event["type"] == "websocket.disconnect":
            return False
        match _parse_message(event.get("text")):
            case "connection_init", _, payload:
                self._handle_connection_init(payload or {})
                await self._send_message({"type": "connection_ack"})
            case "ping", _, _:
                await self._send_message({"type": "pong"})
            case "pong", _, _:
                pass
            case "subscribe", str(subscription_id), dict(payload):
                await self._subscribe(subscription_id, payload)
            case "complete", str(subscription_id), _:
                if task := self._subscription_tasks.pop(subscription_id, None):
                    task.cancel()
            case _:
                raise _CloseSocketError(4400, f"Not a message of {PROTOCOL}")
        return True

    def _handle_connection_init(self, payload: Json) -> None:
        if self._credentials:
            raise _CloseSocketError(4429, "Too many initialisation requests")
        nested = payload.get("headers")
        parameters = payload | (nested if isinstance(nested, dict) else {})
        headers = {
            **Headers(scope=self._scope),
            **{key.lower(): parameters[key] for key in parameters},
        }
        key, authorization = (
            value if isinstance(value := headers.get(name), str) else ""
            for name in ("x-api-key", "authorization")
        )
        self._credentials = key, authorization
        try:
            self._authenticate()
        except Refusal as refusal:
            # A rate limit error is reported per subscription, where the client can read it.
            if refusal.code is ErrorCode.UNAUTHENTICATED:
                metrics.count_error(refusal)
                raise _CloseSocketError(4403, "Forbidden") from None

    def _authenticate(self) -> RequestContext:
        assert self._credentials
        return self._handler.auth.authenticate(self._scope, *self._credentials)

    async def _subscribe(self, subscription_id: str, payload: Json) -> None:
        if not self._credentials:
            raise _CloseSocketError(4401, "Unauthorized")
        if subscription_id in self._subscription_tasks:
            raise _CloseSocketError(4409, f"Subscriber for {subscription_id} already exists")
        try:
            subscription = await self._prepare_subscription(payload)
        except Exception as error:
            errors = (
                error.errors
                if isinstance(error, GraphqlRequestError)
                else [count_and_format_error(error)]
            )
            await self._send_message({"id": subscription_id, "type": "error", "payload": errors})
        else:
            self._subscription_tasks[subscription_id] = asyncio.create_task(
                self._relay_results(subscription_id, subscription)
            )

    async def _prepare_subscription(self, payload: Json) -> Subscription:
        context = self._authenticate()
        limit = limits.FEEDS_ON_A_KEYED_SOCKET if context.key_name else limits.FEEDS_ON_A_SOCKET
        if len(self._subscription_tasks) >= limit:
            raise over_limit(
                f"This WebSocket has its limit of {limit:,} subscriptions. Open another."
            )
        parameters = read_parameters(payload)
        document = await self._handler.get_document(parameters)
        subscriptions = self._handler.subscriptions
        subscription = await subscriptions.prepare(document, parameters.variables, context)
        metrics.count_request("socket", document.label, 101, None)
        return subscription

    async def _relay_results(self, subscription_id: str, subscription: Subscription) -> None:
        prefix = b'{"id":%b,"type":"next","payload":' % orjson.dumps(subscription_id)

        async def send_result(result: bytes) -> None:
            # Locked, or every subscription that waited for a slow reader would write at once.
            async with self._send_lock:
                await self._send_event(
                    {"type": "websocket.send", "text": (prefix + result + b"}").decode()}
                )

        errors = await subscription.relay_results(send_result)
        final_message = {"type": "error", "payload": errors} if errors else {"type": "complete"}
        async with self._send_lock:
            del self._subscription_tasks[subscription_id]
            await self._send_message({"id": subscription_id, **final_message})

    async def _send_message(self, message: Json) -> None:
        await self._send_event({"type": "websocket.send", "text": orjson.dumps(message).decode()})

    async def _send_event(self, event: Message) -> None:
        # OSError means that the client has closed, and RuntimeError that the server has. In both
        # cases `_receive_events` is about to receive the disconnect.
        with suppress(OSError, RuntimeError):
            await self._send(event)


def _parse_message(text: str | None) -> tuple[Any, str | None, Json | None] | None:
    """Return the type, id and payload in `text`, or None if it is malformed. Null means omitted."""
    try:
        message = parse_json(text or "")
    except Refusal:
        return None
    if type(message) is not dict:
        return None
    subscription_id, payload = message.get("id"), message.get("payload")
    is_valid_id = subscription_id is None or (
        type(subscription_id) is str and len(subscription_id.encode()) <= MAX_ID_LENGTH
    )
    if not is_valid_id or not isinstance(payload, dict | None):
        return None
    return message.get("type"), subscription_id, payload
