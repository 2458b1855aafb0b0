"""A JSON parser that neither drops nor rounds a value.

orjson is faster, but it ignores duplicate keys and converts large integers to floats.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import accumulate
from typing import Any, NoReturn

from rollproof.core.errors import FieldPath, invalid, over_limit
from rollproof.core.models import Json
from rollproof.core.text import format_path
from rollproof_service import limits
from rollproof_service.text_decoding import PADDING, MalformedInputError

# Above this, a client's float cannot represent every integer.
_MAX_EXACT_FLOAT = 2**53
_STRINGS = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = re.compile(r"[^][{}]+")
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_SURROGATE = re.compile("[\ud800-\udfff]")


class _DuplicateKeyError(Exception):
    pass


class _KeyValuePairs(list[tuple[str, Any]]):
    """A JSON object as its key-value pairs, including duplicate keys."""


def _build_object_with_unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise _DuplicateKeyError
    return fields


def _parse_decimal(text: str) -> int | Decimal:
    """Parse "3.0" as 3. Any other number stays an exact `Decimal`, which validation rejects."""
    number = Decimal(text)
    is_integer = (
        -_MAX_EXACT_FLOAT < number < _MAX_EXACT_FLOAT and number == number.to_integral_value()
    )
    return int(number) if is_integer else number


def _reject_nan_or_infinity(name: str) -> NoReturn:
    raise MalformedInputError(f"{name} is not JSON. Send a number.")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_build_object_with_unique_keys,
    parse_float=_parse_decimal,
    parse_constant=_reject_nan_or_infinity,
)
_PAIR_DECODER = json.JSONDecoder(
    object_pairs_hook=_KeyValuePairs, parse_float=str, parse_constant=str
)


def parse_json(text: str) -> Any:
    """Return the value of the JSON `text`.

    Raise `Refusal` for a syntax error, a duplicate key, an unpaired surrogate or an exceeded limit.
    """
    text = text.strip(PADDING)
    if len(text) > limits.JSON_VALUES or text.count("{") + text.count("[") > limits.JSON_DEPTH:
        _check_json_size(text)
    try:
        try:
            value = _DECODER.decode(text)
        except _DuplicateKeyError:
            _check_keys_and_strings(text)
            raise
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise MalformedInputError(f"The JSON cannot be read at {position}: {error.msg}.") from None
    except MalformedInputError:
        raise
    except ValueError, InvalidOperation:
        raise over_limit("The JSON has a number with too many digits. Shorten it.") from None
    if "\\ud" in text or "\\uD" in text:
        _check_keys_and_strings(text)
    return value


def _check_json_size(text: str) -> None:
    structure = _STRINGS.sub("", text)
    # Text with more brackets than this has too many values, or an earlier syntax error.
    brackets = _NOT_BRACKETS.sub("", structure)[: 2 * limits.JSON_VALUES]
    if max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > limits.JSON_DEPTH:
        raise over_limit(f"The JSON is nested past the depth limit of {limits.JSON_DEPTH}.")
    if sum(map(structure.count, ",[{")) > limits.JSON_VALUES:
        raise over_limit(f"The JSON is over the limit of {limits.JSON_VALUES:,} values.")


def _check_keys_and_strings(text: str) -> None:
    """Parse `text` slowly, to raise `Refusal` with the path of a duplicate key or a surrogate."""
    seen = set()
    for path, value in _iter_nested_values(_PAIR_DECODER.decode(text), ()):
        if path in seen:
            raise MalformedInputError(f"{format_path(path)} is given twice. Remove one.", *path)
        seen.add(path)
        if any(isinstance(item, str) and _SURROGATE.search(item) for item in (*path[-1:], value)):
            field = format_path(path) or "The request"
            raise invalid(f"{field} has an unpaired surrogate. Send valid Unicode.", *path)


def _iter_nested_values(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    pending = [(path, value)]
    while pending:
        yield (visit := pending.pop())
        path, value = visit
        if isinstance(value, list):
            children = value if isinstance(value, _KeyValuePairs) else enumerate(value)
            pending += [((*path, key), child) for key, child in children]
