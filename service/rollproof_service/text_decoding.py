"""Decoding of request bodies and input files into text."""

import json
import re

from rollproof.core.errors import ErrorCode, Refusal

# Characters that tools leave at either end of a file, or of a line in concatenated files.
PADDING = " \t\r\n\ufeff\x1a"


class MalformedInputError(Refusal):
    """Input that cannot be decoded or parsed, as opposed to input that fails validation."""

    def __init__(self, message: str, *field: str | int) -> None:
        super().__init__(ErrorCode.INVALID_INPUT, message, *field)


def detect_encoding(start: bytes) -> str:
    """Return the UTF-8, -16 or -32 codec for text that begins with the bytes `start`.

    The text may have a byte order mark, and must begin with an ASCII character.
    """
    return json.detect_encoding(start)


def decode_text(data: bytes) -> str:
    """Return `data` as text, or raise `MalformedInputError` if it is not Unicode."""
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        raise MalformedInputError(
            f"Byte {error.start + 1} is not Unicode text. Save or send it as UTF-8."
        ) from None


def split_lines(text: str) -> list[str]:
    """Split `text` at CRLF, LF and CR."""
    # Not `splitlines`, which would also break a JSON string at U+2028.
    return re.split(r"\r\n|\n|\r", text)
