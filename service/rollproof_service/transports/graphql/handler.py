"""Handles `/graphql` by the GraphQL-over-HTTP specification, with Apollo's batches.

Subscriptions are sent as server-sent events, in the "distinct connections" mode of graphql-sse.
"""

import asyncio
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson
from graphql import GraphQLError, OperationType

from rollproof.core.errors import ErrorCode, Refusal, over_limit
from rollproof.core.models import Json
from rollproof_service import costs, limits
from rollproof_service.api.service import ApiService
from rollproof_service.request_context import RequestContext
from rollproof_service.text_decoding import MalformedInputError, decode_text
from rollproof_service.transports.graphql.documents import Document, DocumentCache
from rollproof_service.transports.graphql.errors import (
    GraphqlRequestError,
    convert_to_graphql_error,
    count_and_format_error,
)
from rollproof_service.transports.graphql.execution import execute_document
from rollproof_service.transports.graphql.parameters import (
    Parameters,
    PersistedQueries,
    PersistedQueryNotFoundError,
    parse_query_string,
    read_parameters,
)
from rollproof_service.transports.graphql.schema.builder import build_schema
from rollproof_service.transports.graphql.subscriptions.manager import (
    Subscription,
    SubscriptionManager,
)
from rollproof_service.transports.http.auth import Authenticator
from rollproof_service.transports.http.exchange import (
    HttpError,
    HttpExchange,
    build_body_too_large_error,
    get_error_headers,
    get_http_status,
)
from rollproof_service.transports.http.handler import Handler
from rollproof_service.transports.input.json_parser import parse_json

EVENT_STREAM = b"text/event-stream; charset=utf-8"
HEARTBEAT_SECONDS = 15

_HEADERS = [
    (b"content-type", EVENT_STREAM),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),
]
_NEXT = b"event: next\ndata: %b\n\n"
_COMPLETE = b"event: complete\ndata:\n\n"
_HEARTBEAT = b":\n\n"


def encode_single_result(response: Json) -> bytes:
    """Return `response` as a complete event stream: one `next` event, then `complete`."""
    return _NEXT % orjson.dumps(response) + _COMPLETE


async def stream_subscription(
    exchange: HttpExchange, subscription: Subscription, closing: asyncio.Event
) -> None:
    """Stream `subscription` to `exchange` until it ends, the client disconnects or `closing` is
    set.
    """

    async def send_results() -> None:
        errors = await subscription.relay_results(lambda result: exchange.write(_NEXT % result))
        await exchange.write(encode_single_result({"errors": errors}) if errors else _COMPLETE)

    async def send_heartbeats() -> None:
        # At shutdown the stream ends without `complete`, so that the client reconnects.
        while not closing.is_set():
            await exchange.write(_HEARTBEAT)
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), HEARTBEAT_SECONDS)

    await exchange.stream_response(_HEADERS, send_heartbeats, send_results)


JSON_MEDIA_TYPE = b"application/json; charset=utf-8"
GRAPHQL_RESPONSE_MEDIA_TYPE = b"application/graphql-response+json; charset=utf-8"
HTML_MEDIA_TYPE = b"text/html"

_MEDIA_TYPES = {
    "application/graphql-response+json": GRAPHQL_RESPONSE_MEDIA_TYPE,
    "application/json": JSON_MEDIA_TYPE,
    "text/event-stream": EVENT_STREAM,
    "text/html": HTML_MEDIA_TYPE,
    "application/*": JSON_MEDIA_TYPE,
    "*/*": JSON_MEDIA_TYPE,
}


@lru_cache(maxsize=64)
def get_acceptable_media_types(accept: bytes) -> tuple[bytes, ...]:
    """Return the API's media types that the header `accept` allows, most preferred first."""
    return tuple(
        media_type for media_type in _rank_media_types(accept) if media_type is not HTML_MEDIA_TYPE
    )


@lru_cache(maxsize=64)
def prefers_html(accept: bytes) -> bool:
    """Return True if the header `accept` ranks HTML above the API's media types."""
    return _rank_media_types(accept)[:1] == [HTML_MEDIA_TYPE]


def _rank_media_types(accept: bytes) -> list[bytes]:
    ranked: list[tuple[float, bool, int, bytes]] = []
    for part in ("".join(accept.decode("latin-1").lower().split()) or "*/*").split(","):
        name, *parameters = part.split(";")
        try:
            quality = next(
                (float(parameter[2:]) for parameter in parameters if parameter[:2] == "q="), 1
            )
        except ValueError:
            continue
        if name in _MEDIA_TYPES and quality > 0:
            ranked.append((-quality, "*" in name, len(ranked), _MEDIA_TYPES[name]))
    return [media_type for *_, media_type in sorted(ranked)]


class GraphqlHandler(Handler):
    """Serves queries, mutations, batches, and subscriptions over server-sent events."""

    name = "graphql"

    def __init__(self, service: ApiService, auth: Authenticator, access_log: bool) -> None:
        super().__init__(service, auth, access_log)
        self._documents = DocumentCache(build_schema(service.rulebook))
        self._persisted = PersistedQueries()
        self.subscriptions = SubscriptionManager(service.feed)
        self.closing = asyncio.Event()
        """Set at shutdown, which would otherwise wait for every open stream."""

    async def handle_request(self, exchange: HttpExchange, context: RequestContext) -> None:
        """Run the GraphQL request in `exchange` as `context`, or raise `Refusal`."""
        # Two steps, so that the request's body is freed before a subscription starts.
        if subscription := await self._handle_request(exchange, context):
            await stream_subscription(exchange, subscription, self.closing)

    async def get_document(self, parameters: Parameters) -> Document:
        """Return the document that `parameters` contain or name by hash.

        Raise `GraphqlRequestError` if it is invalid or unknown, and `Refusal` if it exceeds a limit
        or does not match its hash.
        """
        text = parameters.query
        if parameters.query_hash:
            text = self._persisted.resolve_query_text(parameters.query_hash, text)
        return await self._documents.get(text or "", parameters.operation_name)

    async def _handle_request(
        self, exchange: HttpExchange, context: RequestContext
    ) -> Subscription | None:
        """Respond to a request, or return its subscription if it is a valid one."""
        if not (media_types := get_acceptable_media_types(exchange.headers.get(b"accept", b""))):
            raise HttpError(406, "Accept application/graphql-response+json or application/json.")
        is_post = exchange.scope["method"] == "POST"
        if is_post:
            body = await _read_body(exchange)
            payload = parse_json(decode_text(body))
        else:
            exchange.require_method("GET", "HEAD", "POST")
            body, payload = b"", parse_query_string(exchange.scope["query_string"])
        if type(payload) is list:
            await self._handle_batch(exchange, context, payload, len(body), media_types)
            return None
        parameters, status = read_parameters(payload), 200

        try:
            document = await self.get_document(parameters)
            exchange.operation = document.label
            if len(body) > document.body_limit:
                raise build_body_too_large_error(document.body_limit)
            if document.operation_type is OperationType.MUTATION and not is_post:
                message = "A mutation cannot be sent by GET or HEAD. Use POST."
                raise HttpError(405, message, headers={"allow": "POST"})
            if document.operation_type is OperationType.SUBSCRIPTION:
                if EVENT_STREAM not in media_types:
                    message = "To subscribe, accept text/event-stream or open a WebSocket."
                    raise HttpError(406, message)
                return await self.subscriptions.prepare(document, parameters.variables, context)
            response = await execute_document(document, parameters.variables, self.service, context)
        except GraphqlRequestError as request_error:
            # Some clients disable persisted queries permanently after a 400.
            response = {"errors": request_error.errors}
            status = 200 if type(request_error) is PersistedQueryNotFoundError else 400
        except Refusal as refusal:
            if isinstance(refusal, HttpError) or refusal.code is not ErrorCode.LIMIT_EXCEEDED:
                raise
            response, status = {"errors": [count_and_format_error(refusal)]}, 400

        if media_types[0] is EVENT_STREAM:
            await exchange.send_response(200, encode_single_result(response), EVENT_STREAM)
        else:
            status = status if media_types[0] is GRAPHQL_RESPONSE_MEDIA_TYPE else 200
            extra_headers = () if is_post else [(b"cache-control", b"no-store")]
            await exchange.send_response(
                status, orjson.dumps(response), media_types[0], extra_headers
            )
        return None

    async def _handle_batch(
        self,
        exchange: HttpExchange,
        context: RequestContext,
        batch: list[Any],
        body_size: int,
        media_types: tuple[bytes, ...],
    ) -> None:
        exchange.operation = "batch"
        if not (
            media_type := next(
                (candidate for candidate in media_types if candidate is not EVENT_STREAM), None
            )
        ):
            raise HttpError(406, "For a batch, accept application/json.")
        if body_size > limits.BODY_BYTES:
            raise build_body_too_large_error(limits.BODY_BYTES)
        if len(batch) > limits.BATCH:
            raise over_limit(f"The batch is over the limit of {limits.BATCH} operations.")
        if not batch:
            raise MalformedInputError("The batch is empty. Send one operation or more.")
        responses = []
        for parameters in [*map(read_parameters, batch)]:
            try:
                responses.append(await self._run_batch_item(parameters, context))
            except GraphqlRequestError as request_error:
                responses.append({"errors": request_error.errors})
            except Exception as error:  # Earlier responses may contain rolled dice.
                responses.append({"errors": [count_and_format_error(error)]})
            await asyncio.sleep(0)
        await exchange.send_response(200, orjson.dumps(responses), media_type)

    async def _run_batch_item(self, parameters: Parameters, context: RequestContext) -> Json:
        """Run one operation of a batch.

        Document limits apply per item, so charge for parsing too.
        """
        context.cost_multiplier = 1
        context.consume_budget(costs.QUERY)
        try:
            document = await self.get_document(parameters)
        except PersistedQueryNotFoundError:
            raise
        except GraphqlRequestError, Refusal:
            context.deduct_cost(costs.INVALID_DOCUMENT)
            raise
        try:
            if document.operation_type is OperationType.SUBSCRIPTION:
                raise GraphqlRequestError(
                    GraphQLError("A batch cannot contain a subscription. Send it alone.")
                )
            return await execute_document(document, parameters.variables, self.service, context)
        finally:
            context.deduct_cost(document.weight * costs.DOCUMENT_WEIGHT)

    async def send_error(self, exchange: HttpExchange, refusal: Refusal) -> None:
        """Respond to `exchange` with `refusal` as a GraphQL error."""
        status = get_http_status(refusal, default_status=400)
        media_type = (
            GRAPHQL_RESPONSE_MEDIA_TYPE
            if GRAPHQL_RESPONSE_MEDIA_TYPE
            in get_acceptable_media_types(exchange.headers.get(b"accept", b""))
            else JSON_MEDIA_TYPE
        )
        body = orjson.dumps({"errors": [convert_to_graphql_error(refusal).formatted]})
        await exchange.send_response(status, body, media_type, get_error_headers(refusal, status))


async def _read_body(exchange: HttpExchange) -> bytes:
    media_type = exchange.headers.get(b"content-type", b"").partition(b";")[0]
    if media_type.strip().lower() != b"application/json":
        raise HttpError(415, "Send the header Content-Type: application/json.")
    body = await exchange.read_body(limits.RECEIPT_BODY_BYTES)
    # A persisted query may be verifyReceipt without containing that name.
    if len(body) > limits.BODY_BYTES and not (b"verifyReceipt" in body or b"sha256Hash" in body):
        raise build_body_too_large_error(limits.BODY_BYTES)
    return body
