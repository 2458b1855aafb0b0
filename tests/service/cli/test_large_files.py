"""Input files that are very large, or that contain receipts with disclosures."""

import io
import json
import subprocess
import textwrap

import pytest

from rollproof.core.errors import Refusal
from rollproof_service import limits
from rollproof_service.transports.input.files import (
    find_receipts_in_lines,
    read_lines,
    read_requests,
)
from tests.helpers.cases import load_cases
from tests.helpers.external_tools import find_program
from tests.helpers.servers import COMMAND, KEY, build_environment

JWS = load_cases("receipts")["cases"][0]["token"]
DISCLOSURE = "WyJzYWx0IiwgInNlY3JldCJd" + "eyJ" * 70
FORMS = [JWS, f"{JWS}~", f"{JWS}~{DISCLOSURE}~", f"{JWS}~W10~"]
REQUEST = '{"input": {"notation": "d6"}}'


def find_tokens(lines):
    return (receipt.token for receipt in find_receipts_in_lines(lines))


class EndlessStream(io.RawIOBase):
    def __init__(self, pattern):
        self.pattern, self.byte_count = pattern, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        block = self.pattern * (len(buffer) // len(self.pattern))
        buffer[: len(block)] = block
        self.byte_count += len(block)
        assert self.byte_count < 2 * limits.LINE_CHARS
        return len(block)


def open_bytes(text):
    return io.BufferedReader(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize("width", [1, 64, 76, len(JWS), len(JWS) + 1, len(JWS) + 2, 10_000])
def test_wrapped_receipts_are_rejoined(width):
    log = [form for first in FORMS for second in FORMS for form in (first, second)]
    lines = [line for token in log for line in textwrap.wrap(token, width, break_on_hyphens=False)]
    assert list(find_tokens(lines)) == log


def test_disclosure_in_saved_response():
    response = json.dumps([{"receipt": {"token": form}} for form in FORMS])
    assert list(find_tokens([f'{{"data": {response}}}'])) == FORMS


@pytest.mark.parametrize("pattern", [b"x", b"x" * 1023 + b"\n"], ids=["one line", "wrapped"])
def test_endless_receipt_is_rejected(pattern):
    with pytest.raises(Refusal, match="over the limit"):
        list(find_tokens(read_lines(io.BufferedReader(EndlessStream(pattern)))))


def test_endless_request_line_is_rejected():
    with pytest.raises(Refusal, match="Line 1 is over the limit"):
        list(read_requests(io.BufferedReader(EndlessStream(b"x"))))


def test_requests_are_read_lazily():
    source = EndlessStream(f"{REQUEST}\n\n".encode())
    requests = read_requests(io.BufferedReader(source))
    assert [next(requests), next(requests)] == [(1, REQUEST), (3, REQUEST)]
    assert source.byte_count < 2 * limits.RECEIPT_BODY_BYTES


def test_huge_request_is_not_split():
    ((line, body),) = read_requests(open_bytes("{\n" + '  "a": 1,\n' * 500_000 + '  "b": 1\n}'))
    assert line is None
    assert limits.RECEIPT_BODY_BYTES < len(body) < 2 * limits.RECEIPT_BODY_BYTES


def test_encoding_error_names_line():
    with pytest.raises(Refusal, match="Line 1,001 is not Unicode"):
        list(read_requests(open_bytes(f"{REQUEST}\n".encode() * 1000 + b'{"label": "Zo\xeb"}')))


@pytest.mark.slow
@pytest.mark.parametrize(
    "command_line",
    [
        "verify huge --keys keys.json",
        "verify keys.json --keys keys.json --holds huge",
        "roll-dice huge",
    ],
)
def test_huge_line_uses_bounded_memory(tmp_path, command_line):
    (tmp_path / "keys.json").write_text(json.dumps(KEY.public.as_jwks()))
    with (tmp_path / "huge").open("wb") as file:
        file.write(b"eyJhbGci")
        file.truncate(1_500_000_000)
    command = [find_program("prlimit"), f"--as={1024**3}", *COMMAND, *command_line.split()]
    options = {"cwd": tmp_path, "env": build_environment(data_dir=tmp_path), "text": True}
    process = subprocess.run(command, capture_output=True, timeout=120, **options)
    assert "Line 1 is over the limit" in process.stderr
    assert process.returncode == (4 if command_line.startswith("verify") else 1)
