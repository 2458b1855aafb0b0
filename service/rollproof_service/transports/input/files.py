"""Streams the command line's input files: request bodies, receipts and logs."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from rollproof.core.errors import Refusal, over_limit
from rollproof_service import limits
from rollproof_service.text_decoding import (
    PADDING,
    MalformedInputError,
    detect_encoding,
    split_lines,
)
from rollproof_service.transports.input.receipt_extraction import (
    RECEIPT_PREFIX,
    ExtractedReceipt,
    extract_receipts,
)

BLOCK_CHARS = 64 * 1024


def read_requests(file: io.BufferedReader) -> Iterator[tuple[int | None, str]]:
    """Yield the line number and body of each request in `file`.

    The line number is None if the file has only one request. Raise `Refusal` as `read_lines` does.
    """
    lines, first_lines, size = read_lines(file, errors="strict"), list[str](), 0
    for line in lines:
        first_lines.append(line)
        if (size := size + len(line)) > limits.RECEIPT_BODY_BYTES:
            break
    bodies = split_request_bodies("".join(first_lines))
    if size <= limits.RECEIPT_BODY_BYTES:
        yield from ((number if len(bodies) > 1 else None, body) for number, body in bodies.items())
    elif len(first_lines) > 1 and bodies == {1: "".join(first_lines)}:
        yield None, bodies[1]  # The prefix of one oversized request, which is enough to reject it.
    else:
        numbered = enumerate(chain(first_lines, lines), 1)
        yield from ((number, line.rstrip("\n")) for number, line in numbered if line.strip(PADDING))


def split_request_bodies(text: str) -> dict[int, str]:
    """Return the requests in `text` by line number: one per line, or all of `text` as one."""
    lines = {
        number: line for number, line in enumerate(split_lines(text), 1) if line.strip(PADDING)
    }
    if not _is_json_object(text) and any(map(_is_request_body, lines.values())):
        return lines
    return {1: text}


def _is_request_body(line: str) -> bool:
    # An indented object is part of a larger one that has a syntax error elsewhere.
    return not line[0].isspace() and _is_json_object(line)


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text.strip(PADDING)), dict)
    except ValueError, RecursionError:
        return False


def read_lines(file: io.BufferedReader, errors: str = "replace") -> Iterator[str]:
    """Yield the decoded lines of `file` lazily, since a log may be a gigabyte long.

    `errors` is the codec's error handler. Raise `Refusal` if a line is too long or cannot be
    decoded.
    """
    with io.TextIOWrapper(file, detect_encoding(file.peek(4)[:4]), errors) as text:
        line_number = 1
        try:
            while line := text.readline(limits.LINE_CHARS + 1):
                if len(line) > limits.LINE_CHARS:
                    raise _build_input_too_long_error(f"Line {line_number:,}")
                yield line
                line_number += 1
        except UnicodeDecodeError as error:
            line_number += error.object.count(b"\n", 0, error.start)
            raise MalformedInputError(
                f"Line {line_number:,} is not Unicode text. Save it as UTF-8."
            ) from None


def _build_input_too_long_error(subject: str) -> Refusal:
    limit = f"{limits.LINE_CHARS:,} characters"
    return over_limit(f"{subject} is over the limit of {limit}. Check that this is the right file.")


def find_receipts_in_lines(lines: Iterable[str]) -> Iterator[ExtractedReceipt]:
    """Yield each receipt in `lines`. Raise `Refusal` if one is too long.

    A receipt that is repeated immediately, as in a quoted reply, is yielded once.
    """
    previous = ExtractedReceipt()
    for receipt in chain.from_iterable(map(extract_receipts, _group_lines_into_blocks(lines))):
        is_listed = (previous.is_bare and receipt.is_bare) or (
            previous.response and receipt.response
        )
        if not previous.token:
            previous = replace(
                receipt, unverified_text=previous.unverified_text or receipt.unverified_text
            )
        elif not receipt.token or (receipt.token == previous.token and not is_listed):
            previous.response, previous.unverified_text = (
                previous.response or receipt.response,
                previous.unverified_text or receipt.unverified_text,
            )
            previous.expected |= receipt.expected
        else:
            yield previous
            previous = receipt
    if previous.token:
        yield previous


def _group_lines_into_blocks(lines: Iterable[str]) -> Iterator[str]:
    """Join `lines` into blocks that each end between two receipts or two responses."""
    block = io.StringIO()
    for line in lines:
        size = block.tell()
        is_near_limit = size > limits.LINE_CHARS // 2 and RECEIPT_PREFIX in line
        if is_near_limit or (size > BLOCK_CHARS and line.startswith(("{", RECEIPT_PREFIX))):
            yield block.getvalue()
            block = io.StringIO()
        elif size > limits.LINE_CHARS:
            raise _build_input_too_long_error("A receipt")
        block.write(line.rstrip("\r\n") + "\n")
    yield block.getvalue()
