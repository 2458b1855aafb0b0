"""Responses saved from release 0.3.0 verify completely, in the command and the verifier page."""

import json

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from tests.compatibility import conftest as release_fixtures
from tests.helpers.session_driver import SessionDriver
from tests.web import verifiers

pytestmark, verify_text = [verifiers.with_both_verifiers, pytest.mark.slow], verifiers.verify_text
latest_release = release_fixtures.latest_release
latest_release_server = release_fixtures.latest_release_server

SHEET = {"values": [{"name": "hp", "value": 9}, {"name": "str", "value": 3}]}
ROLL = {"notation": "1d20+@str+@Dex", "variables": [{"name": "Dex", "value": 9}]}
DISCLOSURE = " Not from the sheet: @Dex = 9."
TORCHES, OIL = ({"name": name, "die": "D8"} for name in ("torches", "oil"))
BRYN = {"id": "bryn", "name": "Bryn", "sheet": SHEET, "pack": {"supplies": [TORCHES, OIL]}}


def play_session(server):
    """Play each operation whose summary code differs from 0.3.0's. Return the log and responses."""
    session = SessionDriver(server, characters=[BRYN])
    bryn, correction = {"character": "bryn"}, {"character": "bryn", "reason": "A typo"}
    requests = [
        ("roll-dice", ROLL | bryn),
        ("adjust-sheet", bryn | {"name": "hp", "notation": "-2"}),
        ("adjust-sheet", bryn | {"name": "hp", "notation": "1d4+@str", "by": "bryn"}),
        ("revert-entry", {"sequence": 3, "reason": "Out of reach"}),
        ("correct-character", correction | {"name": "Bryn the Bold", "sheet": SHEET, "pack": {}}),
        ("correct-character", correction | {"pack": {"supplies": [OIL]}}),
        ("correct-character", correction | {"sheet": {"values": SHEET["values"][1:]}}),
    ]
    responses = [session.perform(*request) for request in requests]
    return "\n".join(session.export_log()), responses


def test_released_stateless_responses_verify(verify_text, latest_release_server):
    for route, action in (
        ("roll-dice", ROLL | {"sheet": SHEET}),
        ("adjust-sheet", {"sheet": SHEET, "name": "hp", "notation": "-1d8"}),
    ):
        finding, text = verify_text(json.dumps(latest_release_server.post_ok(route, input=action)))
        assert finding == "genuine", text


def test_released_session_responses_verify(verify_text, latest_release_server):
    log, responses = play_session(latest_release_server)
    finding, text = verify_text(log, "\n".join(map(json.dumps, responses)))
    assert finding == "genuine", text


def test_removed_variable_disclosure_differs(verify_text, server):
    stateless = server.post_ok("roll-dice", input=ROLL | {"sheet": SHEET})
    log, (in_session, *_) = play_session(server)
    for response, logs in ((stateless, []), (in_session, [log])):
        assert response["summary"].endswith(DISCLOSURE)
        assert decode_unverified_claims(response["receipt"]["token"])["rules"] == 4
        assert verify_text(*logs, json.dumps(response)).finding == "genuine"
        assert verify_text(*logs, json.dumps(response).replace(DISCLOSURE, "")).finding == "differs"


def test_unused_variable_keeps_version(verify_text, server):
    response = server.post_ok("roll-dice", input=ROLL | {"notation": "1d20+@str", "sheet": SHEET})
    assert decode_unverified_claims(response["receipt"]["token"])["rules"] == 3
    assert verify_text(json.dumps(response)).finding == "genuine"
