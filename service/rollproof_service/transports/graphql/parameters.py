"""Parses a GraphQL request's parameters from a body, a URL or a WebSocket message.

Includes automatic persisted queries, as Apollo and urql send them: a hash first, and the query's
text only if the server does not have it.
"""

from hashlib import sha256
from sys import getsizeof
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from cachetools import LRUCache
from graphql import GraphQLError

from rollproof.core.models import Json
from rollproof_service import limits
from rollproof_service.text_decoding import MalformedInputError
from rollproof_service.transports.graphql.errors import GraphqlRequestError
from rollproof_service.transports.input.json_parser import parse_json


class Parameters(NamedTuple):
    """The parameters of one GraphQL request."""

    query: str | None
    operation_name: str | None
    variables: Json
    query_hash: str | None
    """The SHA-256 of a persisted query. `query` may be None only if this is set."""


def read_parameters(request: Any) -> Parameters:
    """Return the parameters in the parsed JSON `request`, or raise `MalformedInputError`."""
    if type(request) is not dict:
        raise MalformedInputError('Send one JSON object, such as {"query": "..."}.')
    query, name = request.get("query"), request.get("operationName")
    if name is not None and type(name) is not str:
        raise MalformedInputError("operationName must be text.", "operationName")
    variables = _get_object_field(request, "variables")
    extensions = _get_object_field(request, "extensions")
    query_hash = _parse_query_hash(extensions.get("persistedQuery"))
    if type(query) is not str and not (query is None and query_hash):
        raise MalformedInputError("query is required, and must be text.", "query")
    return Parameters(query, name or None, variables, query_hash)


def parse_query_string(query_string: bytes) -> Json:
    """Return a URL's `query_string` as the equivalent JSON body.

    Raise `Refusal` if it is malformed.
    """
    try:
        fields: Json = dict(parse_qsl(query_string.decode(), errors="strict"))
    except ValueError:
        raise MalformedInputError("The URL's parameters are not UTF-8.") from None
    return fields | {
        key: parse_json(fields[key]) for key in ("variables", "extensions") if key in fields
    }


def _get_object_field(request: Json, field: str) -> Json:
    if (value := request.get(field)) is not None and type(value) is not dict:
        raise MalformedInputError(f"{field} must be a JSON object.", field)
    return value or {}


def _parse_query_hash(persisted: Any) -> str | None:
    match persisted:
        case None:
            return None
        case {"version": 1, "sha256Hash": str(digits)} if len(digits) == 64:
            return digits.lower()
    message = "persistedQuery needs version 1, and the query's sha256Hash as 64 hex digits."
    raise MalformedInputError(message, "extensions", "persistedQuery")


ENTRY_OVERHEAD_BYTES = 300
"""The cache's memory overhead for each query."""


class PersistedQueryNotFoundError(GraphqlRequestError):
    """An unknown hash. Clients match this exact message, and then send the query's text."""

    def __init__(self) -> None:
        extensions = {"code": "PERSISTED_QUERY_NOT_FOUND"}
        super().__init__(GraphQLError("PersistedQueryNotFound", extensions=extensions))


class PersistedQueries:
    """An LRU cache of query texts by their SHA-256, bounded in bytes."""

    def __init__(self) -> None:
        self._texts: LRUCache[str, str] = LRUCache(
            limits.PERSISTED_BYTES, lambda text: getsizeof(text) + ENTRY_OVERHEAD_BYTES
        )

    def resolve_query_text(self, query_hash: str, query_text: str | None) -> str:
        """Return `query_text` and cache it under `query_hash`, or the cached text if it is None.

        Raise `PersistedQueryNotFoundError` on a cache miss, and `MalformedInputError` if the hash
        does not match the text.
        """
        if query_text is None:
            if (text := self._texts.get(query_hash)) is None:
                raise PersistedQueryNotFoundError
            return text
        if sha256(query_text.encode()).hexdigest() != query_hash:
            message = "sha256Hash is not the SHA-256 of query. Hash the text exactly as it is sent."
            raise MalformedInputError(message, "extensions", "persistedQuery", "sha256Hash")
        if len(query_text) <= limits.PERSISTED_CHARS:
            self._texts[query_hash] = query_text
        return query_text
