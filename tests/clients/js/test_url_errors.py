"""The JavaScript client rejects a URL that holds a secret, without echoing it."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = """
import { Client } from "./clients/js/src/index.js";
try { new Client(process.argv[1]); } catch (error) { console.log(error); }
"""


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://127.0.0.1/#table=ID&token=hunter2", "got a session link"),
        ("http://127.0.0.1/?key=hunter2", "without a query or a fragment"),
        ("http://user:hunter2@127.0.0.1", "user name or password"),
        ("ftp://user:hunter2@127.0.0.1", "http://"),
        ("http://user:hunter2/@127.0.0.1", "http://"),
    ],
)
def test_invalid_url_is_not_echoed(url, expected):
    command = ["node", "--input-type=module", "--eval", SCRIPT, url]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True)
    assert expected in output
    assert "hunter2" not in output
