"""Handles `POST /v1/<operation>` and `GET /v1/sessions/<id>/log`."""

import re
from functools import cached_property
from http import HTTPStatus
from typing import Any

import orjson

from rollproof.core.errors import Refusal, UserError, invalid
from rollproof.core.models import Model
from rollproof.core.text import find_closest_matches
from rollproof.core.validation import validate
from rollproof.registry.rulebook import Rulebook
from rollproof_service.api.endpoints import Endpoint, build_endpoints
from rollproof_service.request_context import RequestContext
from rollproof_service.text_decoding import decode_text
from rollproof_service.transports.http.exchange import (
    JSON,
    HttpError,
    HttpExchange,
    get_error_headers,
    get_http_status,
)
from rollproof_service.transports.http.handler import Handler
from rollproof_service.transports.input.coercion import validate_leniently
from rollproof_service.transports.input.json_parser import parse_json

PREFIX = "/v1/"
PROBLEM = "application/problem+json"

_LOG_PATH = re.compile(PREFIX + "sessions/([^/]+)/log")
_LOG_HEADERS = [
    (b"content-type", b"text/plain; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
]


class Problem(Model):
    """An error response, in the format of RFC 9457."""

    type: str = "about:blank"
    """Always "about:blank". The codes in `errors` identify the error."""
    title: str
    """The reason phrase of the HTTP status."""
    status: int
    """The HTTP status."""
    detail: str
    """The message of the first error."""
    errors: tuple[UserError, ...]
    """Every error in the request."""


def build_routes(rulebook: Rulebook) -> dict[str, Endpoint]:
    """Return the endpoints of `rulebook`, by URL path."""
    return {PREFIX + endpoint.slug: endpoint for endpoint in build_endpoints(rulebook).values()}


class RestHandler(Handler):
    """Serves every path under `PREFIX`."""

    name = "rest"

    @cached_property
    def _routes(self) -> dict[str, Endpoint]:
        return build_routes(self.service.rulebook)

    async def handle_request(self, exchange: HttpExchange, context: RequestContext) -> None:
        """Run the endpoint at the path of `exchange` as `context`, or raise `Refusal`."""
        if (endpoint := self._routes.get(exchange.scope["path"])) is None:
            await self._export_log(exchange, context)
            return
        exchange.operation = endpoint.name
        exchange.require_method("POST")
        body = await exchange.read_body(endpoint.body_limit)
        arguments = validate_leniently(
            endpoint.arguments, parse_json(decode_text(body)) if body else {}
        )
        if key := exchange.headers.get(b"idempotency-key"):
            arguments = _apply_idempotency_key(endpoint, arguments, key)
        result = await endpoint.execute(self.service, arguments, context)
        await exchange.send_response(200, orjson.dumps(result), JSON)

    async def _export_log(self, exchange: HttpExchange, context: RequestContext) -> None:
        path = exchange.scope["path"]
        if not (route := _LOG_PATH.fullmatch(path)):
            closest_route = find_closest_matches(path, self._routes, 1)[0]
            raise HttpError(404, f"No such route. Did you mean {closest_route}?")
        exchange.operation = "exportLog"
        exchange.require_method("GET", "HEAD")
        log = await self.service.reader.export_log(route[1], context)

        async def write_log() -> None:
            async for lines in log:
                await exchange.write(lines)

        await exchange.stream_response(_LOG_HEADERS, write_log)

    async def send_error(self, exchange: HttpExchange, refusal: Refusal) -> None:
        """Respond to `exchange` with `refusal` as `application/problem+json`."""
        status = get_http_status(refusal, default_status=422)
        problem = Problem(
            title=HTTPStatus(status).phrase,
            status=status,
            detail=refusal.message,
            errors=tuple(refusal.errors),
        )
        body = orjson.dumps(problem.as_output())
        await exchange.send_response(
            status, body, PROBLEM.encode(), get_error_headers(refusal, status)
        )


def takes_request_id(endpoint: Endpoint) -> bool:
    """Return True if `endpoint` is a mutation with a `requestId` argument."""
    return endpoint.mutates and "request_id" in endpoint.arguments.model_fields


def _apply_idempotency_key(endpoint: Endpoint, arguments: Any, header: bytes) -> Any:
    """Return `arguments` with `header` as its `requestId`. Raise `Refusal` if they conflict."""
    if not takes_request_id(endpoint):
        return arguments
    # The IETF draft puts the key in quotes, but most clients do not.
    key = decode_text(header).strip()
    key = key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key
    if arguments.request_id not in (None, key):
        message = "requestId and the Idempotency-Key header differ. Send only one of them."
        raise invalid(message, "requestId")
    fields = {
        field.alias: getattr(arguments, name)
        for name, field in endpoint.arguments.model_fields.items()
    }
    return validate(endpoint.arguments, fields | {"requestId": key})
