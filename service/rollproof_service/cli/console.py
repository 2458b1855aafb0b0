"""Input, output and error reporting for the command line."""

import io
import sys
from pathlib import Path
from typing import Any, NoReturn

import orjson

from rollproof.core.text import escape_unprintable


def exit_with_error(message: str, exit_code: int = 2) -> NoReturn:
    """Print `message` to stderr, with unprintable characters escaped, and exit with `exit_code`."""
    print(f"rollproof: {escape_unprintable(message)}", file=sys.stderr)
    sys.exit(exit_code)


def open_input(name: str) -> io.BufferedReader:
    """Open the file `name`, or stdin for "-", in binary mode. Exit with 2 if that fails."""
    try:
        if name == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return Path(name).open("rb")
    except OSError as error:
        exit_with_error(f"cannot read {name}: {error.strerror}")


def print_json(value: Any, indent: bool = True) -> None:
    """Write `value` to stdout as UTF-8 JSON, on one line unless `indent` is true."""
    options = orjson.OPT_APPEND_NEWLINE | (orjson.OPT_INDENT_2 if indent else 0)
    sys.stdout.buffer.write(orjson.dumps(value, option=options))
