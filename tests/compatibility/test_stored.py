"""Data that earlier releases stored and signed opens intact, and its sessions can continue."""

import json
from hashlib import sha256
from pathlib import Path

import pytest

from rollproof import KeySet, verify_log, verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.receipts.replay import find_first_differing_path
from rollproof_service.sessions.record import FORMAT_VERSION
from tests.compatibility import lenient
from tests.compatibility.session_reader import (
    continue_playing,
    get_data,
    hash_log,
    read_all_fields,
    verify_in_node,
)
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice
from tests.helpers.store_contents import load_dump
from tests.helpers.stores import run_store

FIXTURES = sorted(Path(__file__).parent.glob("format-*/*.json"))
parametrize_fixtures = pytest.mark.parametrize(
    "path", FIXTURES, ids=lambda p: f"{p.parent.name}-{p.stem}"
)


class RestoredSession(SessionDriver):
    def __init__(self, server, fixture):
        self.server, self.id = server, fixture["id"]
        self.owner, self.viewer = fixture["owner"], fixture["viewer"]


def test_fixtures_cover_stores_and_formats():
    assert {(path.parent.name, path.stem) for path in FIXTURES} == {
        (f"format-{number + 1}", store_type)
        for number in range(FORMAT_VERSION)
        for store_type in ("sqlite", "redis")
    }


@parametrize_fixtures
def test_stored_log_verifies(path):
    keys = KeySet.from_jwks(json.loads(path.read_text())["keys"])
    assert verify_log(path.with_suffix(".log").read_text().split(), keys).problems == ()


def test_lenient_receipts_still_verify(tmp_path):
    fixture = json.loads(lenient.FIXTURE.read_text())
    keys, receipts, logs = KeySet.from_jwks(fixture["keys"]), fixture["receipts"], fixture["logs"]
    reports = {name: verify_receipt(token, keys) for name, token in receipts.items()}
    reports |= {name: verify_log(log, keys) for name, log in logs.items()}
    assert {name: report.problems for name, report in reports.items() if not report.valid} == {}
    assert len(reports) > 40
    assert all(verify_in_node(tmp_path, fixture["keys"], receipts.values(), logs.values()))


@pytest.mark.slow
@parametrize_fixtures
def test_stored_session_continues(path, tmp_path):
    fixture, log = json.loads(path.read_text()), path.with_suffix(".log").read_text().split()
    selector = {"id": fixture["id"]}
    with run_store(path.stem, tmp_path) as store:
        load_dump(store, fixture["store"])
        with store.create_server() as server:
            state = server.post_ok("session", fixture["viewer"], **selector)
            assert find_first_differing_path(fixture["session"], state, ("session",)) is None
            retry = {"input": {"notation": "1d20"}, "requestId": "to be retried"}
            response = server.post_ok("roll-dice", fixture["owner"], session=selector, **retry)
            assert find_first_differing_path(fixture["answer"], response, ("response",)) is None
            graphql_response = server.post_graphql(
                build_document("rollDice"), fixture["owner"], session=selector, **retry
            )
            assert get_data(graphql_response) == {"rollDice": response}
            session = RestoredSession(server, fixture)
            for reader, digest in fixture.get("exports", {}).items():
                assert hash_log(session.export_log(token=fixture[reader])) == digest, reader
            for token in fixture.get("replaced", {}).values():
                assert (
                    get_rest_error(server.post_rest("session", token, **selector))[1]
                    == "SESSION_NOT_FOUND"
                )
            cast = {"character": "mira", "cost": 1}
            new = server.post_ok("resolve-cast", fixture["player"], input=cast, session=selector)[
                "receipt"
            ]
            entries = server.post_ok("session-entries", fixture["viewer"], **selector)
            *stored_tokens, renewal, last = tokens = [
                entry["receipt"]["token"] for entry in entries
            ]
            assert (stored_tokens, last) == (log, new["token"])
            assert decode_unverified_claims(renewal)["operation"] == "renewSeed"
            assert verify_log(tokens, server.keys).problems == ()
            first_owner = fixture.get("replaced", fixture)["owner"]
            reopen_response = server.post_rest("open-session", input={"ownerToken": first_owner})
            status = 409 if first_owner == fixture["owner"] else 403
            assert reopen_response.status_code == status, (
                "the owner's token must still resolve to this session"
            )
            if thrower := fixture.get("thrower"):
                secret = bytes.fromhex(thrower["secret"])
                device = SigningDevice(session, thrower["token"], registers=False, secret=secret)
                (call,) = session.get_state()["calls"]
                assert (call["id"], device.throw(call)["sealed"]) == (fixture["call"]["id"], True)
            continue_playing(session, fixture["player"])
            fields = read_all_fields(server, session.id, session.viewer)
            assert [
                entry["receipt"]["token"] for entry in fields["entries"]
            ] == session.export_log()


def test_commitment_derivation_is_stable(server):
    request_id_hash = sha256(b"0b0e7f0c-5d1e-4c57-9a55-3f6f1f0d2a41").hexdigest()
    assert server.post_ok("commitment", requestIdHash=request_id_hash) == (
        "6cedd96d016f0f0a3723543dd8407a7e1ed1d1429dc47f01b049fb650b6b25af"
    )
