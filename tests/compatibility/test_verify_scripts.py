"""`rollproof verify` exits with 0 for the same inputs as release 0.2.0, and only for those."""

import json
import subprocess

import pytest

from tests.compatibility.releases import CURRENT
from tests.helpers.servers import KEY, build_environment
from tests.helpers.session_driver import SessionDriver

pytestmark = pytest.mark.slow

FORMS = {
    "receipts": lambda responses: "\n".join(response["receipt"]["token"] for response in responses),
    "responses": lambda responses: "\n".join(map(json.dumps, responses)),
    "a response": lambda responses: json.dumps(
        {"data": {"session": {"entries": responses}}}, indent=2
    ),
}


@pytest.fixture(scope="module")
def entries(released_server):
    session = SessionDriver(released_server)
    for _ in range(3):
        session.roll()
    return released_server.post_ok("session-entries", session.owner, id=session.id)


@pytest.fixture
def get_exit_codes(released, tmp_path):
    (keys := tmp_path / "keys.json").write_text(json.dumps(KEY.public.as_jwks()))

    def run_verify(release, text, flags):
        command = [*release.command, "verify", "-", "--keys", keys, *flags]
        process = subprocess.run(
            command, input=text.encode(), env=build_environment(), capture_output=True
        )
        assert b"Traceback" not in process.stderr
        assert bool(process.stderr) == (process.returncode == 2)
        return process.returncode

    return lambda text, *flags: [
        run_verify(release, text, flags) for release in (released, CURRENT)
    ]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_complete_log_passes(get_exit_codes, entries, released_server, form):
    opening, first, _, third = entries
    unrelated = released_server.post_ok("roll-dice", input={"notation": "d6"})
    assert get_exit_codes(form(entries)) == [0, 0]
    assert get_exit_codes(form([first, third])) == [1, 4]
    assert get_exit_codes(form([unrelated, opening, third])) == [1, 1]


def test_prefix_does_not_hide_gap(get_exit_codes, entries):
    assert get_exit_codes("Tonight: " + FORMS["receipts"](entries[1::2])) == [1, 4]


def test_invalid_holds_file_fails(get_exit_codes, entries, tmp_path):
    token = entries[2]["receipt"]["token"]
    for text, codes in ((token, [0, 0]), ("hello", [1, 4]), (" \n", [2, 2])):
        (holds_file := tmp_path / "holds").write_text(text)
        assert get_exit_codes(FORMS["receipts"](entries), "--holds", holds_file) == codes
