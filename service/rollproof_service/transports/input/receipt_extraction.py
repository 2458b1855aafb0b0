"""Extracts receipts from pasted text: line-wrapped, quoted, in a link, or in saved JSON.

Any other content is either a saved response, to compare with its receipt, or is reported as
unverified. The verifier page implements the same in pasted.js, and both share one set of tests.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote_plus

from pydantic.alias_generators import to_snake

from rollproof.core.errors import FieldPath
from rollproof.core.models import Json
from rollproof.receipts.claims import decode_unverified_claims, normalize_token
from rollproof.receipts.parser import STRICT_JSON_DECODER
from rollproof.receipts.saved_responses import SavedResponse, UnverifiedField, get_receipt_token

RECEIPT_PREFIX = "eyJhbGci"
"""`{"alg"` in base64url."""
ENVELOPES = (("data",), ("data", "session"), ("data", "session", "entries"))
"""The paths of the objects that wrap results in a GraphQL response."""


def _build_line_wrap_tolerant_pattern(word: str) -> str:
    return r"\s*".join(map(re.escape, word))


_START = re.compile(_build_line_wrap_tolerant_pattern(RECEIPT_PREFIX))
_PAYLOAD = re.compile(_build_line_wrap_tolerant_pattern(".eyJ2Ijo"))
_CHARS = re.compile(r"[\w.~\s-]*", re.ASCII)
_TOKEN = re.compile(RECEIPT_PREFIX + r"[\w.~-]*", re.ASCII)
_RECEIPT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]{86}(?:~(?:W[\w-]+~|Wy[IJ][\w-]*)?)?", re.ASCII)
_QUOTING = re.compile(r"^(?:[^\S\n]*[>|])+ ?", re.MULTILINE)
_FENCE = re.compile(r"^```(?:json|text)?\r?$", re.MULTILINE)
_INVISIBLE = re.compile("[\r\x1a\xad\u200b-\u200f\u2060\ufeff]|\\\\(?=[_~.-])|(?<=&)amp;")
_TILDE = re.compile(_build_line_wrap_tolerant_pattern("%7") + r"\s*[Ee]")
_PADDING = re.compile("[ \t\r\n\ufeff\x1a]*")
_LINK_BEFORE = re.compile(r"#((?:[^#&\s]+&)+)receipt=$")
_LINK_PREFIX = re.compile(r"(?:https?://[\w.:/\[\]-]{1,200})?#&*receipt=$", re.ASCII)
_LINK_PARAMETER = re.compile(r"(commitment|requestId|sessionId)=([\w%+*.~-]+)", re.ASCII)
_SIGNIFICANT_CHAR = re.compile("[^\\s!-/:-@\\[-`{-~\u2018\u2019\u201c\u201d]")
"""Matches any character except whitespace and punctuation."""


@dataclass
class ExtractedReceipt:
    """A receipt found in text, with its surrounding content."""

    token: str = ""
    """Possibly corrupt. Empty if this item only reports unverified text."""
    is_bare: bool = False
    """Whether no other text shares its lines, as in an exported log."""
    response: SavedResponse | None = None
    unverified_text: UnverifiedField | None = None
    expected: dict[str, str] = field(default_factory=dict)
    """The `commitment`, `request_id` and `session_id` from its link's parameters."""


def extract_receipts(text: str) -> list[ExtractedReceipt]:
    """Return the receipts and the unverified content in `text`, in order."""
    text = _FENCE.sub("", text)
    try:
        return [
            receipt
            for document in _parse_json_documents(text)
            for receipt in _extract_from_json(document)
        ]
    except ValueError, RecursionError:
        return [*_extract_from_prose(text)]


def _parse_json_documents(text: str) -> Iterator[Any]:
    """Yield each JSON object or array in `text`. Raise `ValueError` if it has anything else."""
    offset = 0
    while (padding := _PADDING.match(text, offset)) and padding.end() < len(text):
        if text[padding.end()] not in "{[":
            raise ValueError
        document, offset = STRICT_JSON_DECODER.raw_decode(text, padding.end())
        yield document


def _extract_from_json(value: Any, path: FieldPath = ()) -> Iterator[ExtractedReceipt]:
    if type(token := get_receipt_token(value)) is str and _TOKEN.fullmatch(token):
        yield ExtractedReceipt(token, response=SavedResponse(path, value))
        nested = (
            receipt for child in value.values() for receipt in _extract_from_json(child, path)
        )
        yield from (receipt for receipt in nested if receipt.token not in ("", token))
    elif type(value) is dict and value:
        names = tuple(step for step in path if type(step) is str)
        for key, child in value.items():
            is_operation = path[-1:] == ("data",) and get_receipt_token(child)
            if not is_operation and (*names, key) not in ENVELOPES:
                yield ExtractedReceipt(unverified_text=UnverifiedField((*path, key)))
            yield from _extract_from_json(child, (*path, key))
    elif type(value) is list and value:
        for index, child in enumerate(value):
            yield from _extract_from_json(child, (*path, index))
    elif type(value) is str and _START.search(value):
        for receipt in _extract_from_prose(value):
            yield ExtractedReceipt(
                receipt.token,
                unverified_text=receipt.unverified_text and UnverifiedField(path),
                expected=receipt.expected,
            )
    else:
        yield ExtractedReceipt(unverified_text=UnverifiedField(path))


def _extract_from_prose(text: str) -> Iterator[ExtractedReceipt]:
    text = _TILDE.sub("~", _QUOTING.sub("", _INVISIBLE.sub("", text)).replace("\xa0", " "))
    starts = [start.start() for start in _START.finditer(text)]
    before = rest = text[: starts[0]] if starts else text
    yield from _find_truncated_receipts(before)
    for start, end in pairwise([*starts, len(text)]):
        token, after = _split_leading_receipt(text[start:end])
        prefix = before[-2_000:]
        adjacent_text = prefix.rpartition("\n")[2] + after.partition("\n")[0]
        receipt = ExtractedReceipt(token, is_bare=not normalize_token(adjacent_text))
        if prefix.replace("\n", "").endswith("receipt="):
            receipt.expected = _parse_expected_values(token, prefix.replace("\n", ""), after)
        if _SIGNIFICANT_CHAR.search(
            _LINK_PREFIX.sub("", _strip_link_parameters(rest, receipt.expected))
        ):
            receipt.unverified_text = UnverifiedField()
        yield receipt
        yield from _find_truncated_receipts(after)
        before, rest = after, _strip_link_parameters(after, receipt.expected)
    if _SIGNIFICANT_CHAR.search(rest):
        yield ExtractedReceipt(unverified_text=UnverifiedField())


def _strip_link_parameters(text: str, expected: dict[str, str]) -> str:
    """Return `text` without line wraps, and without the link parameters in `expected`."""

    def strip_checked_value(pair: re.Match[str]) -> str:
        value, checked = unquote_plus(pair[2]), expected.get(to_snake(pair[1]))
        return value.removeprefix(checked) if checked and value.startswith(checked) else pair[0]

    return _LINK_PARAMETER.sub(strip_checked_value, "".join(map(str.strip, text.split("\n"))))


def _find_truncated_receipts(text: str) -> Iterator[ExtractedReceipt]:
    """Yield a receipt in `text` whose header is missing, so that it is not silently skipped."""
    if payload := _PAYLOAD.search(text):
        yield ExtractedReceipt(payload[0], is_bare=True)


def _split_leading_receipt(text: str) -> tuple[str, str]:
    """Split `text` after its leading receipt, using the fixed length of a signature."""
    candidate = text[: token_chars.end()] if (token_chars := _CHARS.match(text)) else ""
    unwrapped = "".join(candidate.split())
    if receipt_match := _RECEIPT.match(unwrapped):
        remaining_length = receipt_match.end()
        for word in re.finditer(r"\S+", candidate):
            if len(word[0]) >= remaining_length:
                if word[0][remaining_length : remaining_length + 1].isalnum():
                    return unwrapped[: receipt_match.end() + 1], text[word.end() :]
                return receipt_match[0], text[word.start() + remaining_length :]
            remaining_length -= len(word[0])
    return unwrapped, text[len(candidate) :]


def _parse_expected_values(token: str, before: str, after: str) -> dict[str, str]:
    """Return the parameters of the link to `token`, from the text `before` and `after` it.

    A line-wrapped value ends where it equals the receipt's claim. A truncated value is ignored.
    """
    pairs = link_prefix[1].split("&") if (link_prefix := _LINK_BEFORE.search(before)) else []
    pairs += after.partition("#")[0].split("&")[1:] if after.lstrip().startswith("&") else []
    parameters = {
        "".join(name.split()): text for name, _, text in (pair.partition("=") for pair in pairs)
    }
    claimed: Json = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        claims = decode_unverified_claims(token)
        claimed["requestId"] = claims.get("requestId")
        claimed["sessionId"] = claims["session"]["id"]
    expected = {}
    if digits := re.match("[0-9a-fA-F]{64}", "".join(parameters.get("commitment", "").split())):
        expected["commitment"] = digits[0]
    for name, argument in (("requestId", "request_id"), ("sessionId", "session_id")):
        words = re.split(r"[^\w\s%+*.~-]", parameters.get(name, ""))[0].split()[:200]
        texts = [*map(unquote_plus, accumulate(words))]
        claimed_value = str(claimed.get(name) or "")
        if claimed_value and any(claimed_value in (text, text.rstrip(".*_")) for text in texts):
            expected[argument] = claimed_value
        elif texts and not claimed_value.startswith(texts[0]):
            expected[argument] = texts[0]
    return expected
