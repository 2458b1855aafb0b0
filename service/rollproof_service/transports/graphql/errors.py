"""Converts exceptions to GraphQL errors, and formats those for a response."""

import re

from graphql import GraphQLError

from rollproof.core.errors import ErrorCode, Refusal
from rollproof.core.models import Json
from rollproof.core.text import escape_unprintable
from rollproof_service import metrics
from rollproof_service.logs import mask_unexpected_error

MAX_MESSAGE_LENGTH = 1_000
MAX_SUGGESTIONS = 3
"""Above this error count, "Did you mean" is omitted: graphql-core takes up to 20 ms for each."""

_VALUE_PREFIX = re.compile(
    r"(?:[,;] found|(?<=[.?]) Found): "
    r"|(?P<coercion> cannot represent [\w -]{0,40}value): "
    r"|^(?P<syntax>Syntax Error: (?:Unexpected|Expected .{1,40}?, found)"
    r" (?:String|BlockString|Int|Float)) '"
)
"""Matches the text after which graphql-core prints an input value."""
_ENUM_SUGGESTION = re.compile(r"(?<=\.) Did you mean the enum value [\w ',]+\?\Z")


def convert_to_graphql_error(refusal: Refusal) -> GraphQLError:
    """Return `refusal` as a GraphQL error, with its code and field in `extensions`."""
    is_internal = refusal.code == ErrorCode.INTERNAL_ERROR
    return GraphQLError(
        str(refusal),
        extensions={
            "code": "INTERNAL_SERVER_ERROR" if is_internal else "BAD_USER_INPUT",
            "reason": refusal.code,
            "field": list(refusal.field),
        },
    )


def count_and_format_error(error: Exception) -> Json:
    """Count `error` in the metrics and return it formatted, masked unless it is a `Refusal`."""
    refusal = error if isinstance(error, Refusal) else mask_unexpected_error(error)
    metrics.count_error(refusal)
    return dict(convert_to_graphql_error(refusal).formatted)


def _redact_input_value(message: str) -> str:
    """Return graphql-core's `message` without its input value, which may hold a token or a seed.

    The error's path or location still identifies the value.
    """
    if not (match := _VALUE_PREFIX.search(message)):
        return message
    redacted = message[: match.start()] + (match["coercion"] or match["syntax"] or "")
    if not redacted.endswith((".", "?")):
        redacted += "."
    suggestion = _ENUM_SUGGESTION.search(message[-MAX_MESSAGE_LENGTH:])
    return redacted + (suggestion[0] if suggestion else "")


def format_error(error: GraphQLError) -> Json:
    """Return `error` as JSON, with the message redacted, truncated and escaped.

    graphql-core quotes a client's names verbatim, whatever their length and characters.
    """
    if error.extensions and "reason" in error.extensions:
        return dict(error.formatted)
    message = _redact_input_value(error.message)
    if len(message) > MAX_MESSAGE_LENGTH:
        message = f"{message[: MAX_MESSAGE_LENGTH // 2]}...{message[-MAX_MESSAGE_LENGTH // 2 :]}"
    return {**error.formatted, "message": escape_unprintable(message)}


class GraphqlRequestError(Exception):
    """Errors that prevent a request from running, so that its response has no `data`."""

    def __init__(self, *errors: GraphQLError) -> None:
        super().__init__()
        self.errors = [*map(format_error, errors)]
