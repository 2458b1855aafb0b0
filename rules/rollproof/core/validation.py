"""Validation of JSON against a model, with pydantic's errors converted to `Refusal`."""

import re
from collections.abc import Iterator, Mapping, Sized
from itertools import islice
from numbers import Number

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rollproof.core.errors import FieldPath, Refusal, UserError, invalid, over_limit
from rollproof.core.models import Model
from rollproof.core.text import count, find_closest_matches, format_path, listing, quote
from rollproof.core.type_info import TypeInfo, get_field_types

MAX_ERRORS = 20
_MAX_ECHOED_DIGITS = 18
_SECRET_FIELD = re.compile(
    "token|secret|password|authorization|seed|salt|key|signature|disclosure|receipt|url",
    re.IGNORECASE,
)
"""Matches the names of fields whose values never appear in an error message."""

_MESSAGES_BY_ERROR_TYPE = {
    "int_type": "must be an integer",
    "int_parsing_size": "must be a smaller number",
    "bool_type": "must be true or false",
    "string_type": "must be text",
    "string_unicode": "must be Unicode text",
    "string_pattern_mismatch": "must be one line of text, without control characters",
    "tuple_type": "must be a list",
    "dict_type": "must be an object",
    "model_type": "must be an object",
}


def validate[ModelT: Model](model: type[ModelT], data: object, *at: str | int) -> ModelT:
    """Validate the camelCase JSON `data`, and return it as a `model`.

    Raises `Refusal` with up to `MAX_ERRORS` errors, whose field paths start with `at`.
    """
    try:
        value: ModelT = model.__pydantic_validator__.validate_python(data, by_name=False)
    except ValidationError as error:
        raise Refusal.from_errors(
            islice(_convert_pydantic_errors(model, error, at), MAX_ERRORS)
        ) from None
    return value


def _convert_pydantic_errors(
    model: type[Model], error: ValidationError, prefix: FieldPath
) -> Iterator[UserError]:
    for detail in error.errors(include_url=False):
        # These two only repeat an error in another field or in an item.
        if detail["type"] == "default_factory_not_called":
            continue
        if detail["type"] == "too_short" and detail["input"]:
            continue
        path = (*prefix, *detail["loc"])
        yield from _convert_pydantic_error(model, detail, path).with_path_prefix(*path).errors


def _convert_pydantic_error(model: type[Model], detail: ErrorDetails, path: FieldPath) -> Refusal:
    """Convert pydantic's error `detail` for `model`. `path` is the field's path in the request."""
    field, context = format_path(path) or "The request", detail.get("ctx", {})
    value = detail["input"]
    is_secret = any(_SECRET_FIELD.search(str(segment)) for segment in path)
    got = f"got {_describe_type(value) if is_secret else _describe_value(value)}"
    match detail["type"]:
        case "missing":
            return invalid(f"{field} is required.")
        case "value_error":
            cause = context["error"]
            if isinstance(cause, Refusal):
                return cause
            return invalid(f"{field}: {cause}")
        case "less_than_equal":
            return over_limit(f"{field} is over the limit: use {context['le']:,} or less, {got}.")
        case "greater_than_equal":
            return invalid(f"{field} must be {context['ge']:,} or more, {got}.")
        case "string_too_long" | "too_long" as error_type:
            limit = count(
                context["max_length"], "item" if error_type == "too_long" else "character"
            )
            return over_limit(
                f"{field} is over the limit of {limit}{_format_actual_length(value)}."
            )
        case "string_too_short" | "too_short" as error_type:
            limit = count(
                context["min_length"], "item" if error_type == "too_short" else "character"
            )
            return invalid(f"{field} needs at least {limit}{_format_actual_length(value)}.")
        case "enum":
            members = _get_type_at_path(model, detail["loc"]).item_type
            return invalid(f"{field} must be {listing(members, 'or')}, {got}.")
        case "extra_forbidden":
            *parent, key = detail["loc"]
            if not (names := get_field_types(_get_type_at_path(model, tuple(parent)).item_type)):
                return invalid(f"Omit {field}.")
            matches = find_closest_matches(str(key), names, 1, cutoff=0.6)
            advice = f"Did you mean {matches[0]}?" if matches else f"Use {listing(names, 'or')}."
            return invalid(f"{field} is not a known field. {advice}")
        case "tuple_type" | "dict_type" | "model_type" as error_type:
            # A string in place of an object could be anything, such as a session's token.
            requirement = _MESSAGES_BY_ERROR_TYPE[error_type]
            return invalid(f"{field} {requirement}, got {_describe_type(value)}.")
        case error_type:
            requirement = _MESSAGES_BY_ERROR_TYPE.get(error_type, f"is not valid: {detail['msg']}")
            return invalid(f"{field} {requirement}, {got}.")


def _describe_value(value: object) -> str:
    """Return a scalar `value` as bounded, printable text. Any other is described by its type."""
    match value:
        case bool():
            return "true" if value else "false"
        case int() if abs(value) >= 10**_MAX_ECHOED_DIGITS:
            return f"a number of over {_MAX_ECHOED_DIGITS} digits"
        case int():
            return f"{value:,}"
        case float():
            return str(value)
        case str():
            return quote(value)
    return _describe_type(value)


def _describe_type(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "a boolean"
        case Number():
            return "a number"
        case str():
            return "text"
        case list() | tuple():
            return "a list"
        case Mapping():
            return "an object"
    return f"a value of type {type(value).__name__}"


def _format_actual_length(value: object) -> str:
    """Return ", got N", or nothing for a `value` without a length, such as a generator."""
    return f", got {len(value):,}" if isinstance(value, Sized) else ""


def _get_type_at_path(model: type[Model], path: FieldPath) -> TypeInfo:
    type_info = TypeInfo(model)
    for step in path:
        if isinstance(step, str):
            type_info = get_field_types(type_info.item_type)[step]
    return type_info
