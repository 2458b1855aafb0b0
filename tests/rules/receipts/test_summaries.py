"""A verification report repeats the summary that the server returned."""

import pytest

from rollproof import verify_log, verify_receipt
from tests.helpers.cases import load_cases
from tests.helpers.format_1_vectors import HIT, resign_receipt
from tests.helpers.servers import KEY
from tests.helpers.session_driver import PARTY, SessionDriver


@pytest.fixture(scope="module")
def entries(server):
    session = SessionDriver(server, name="The barrow")
    session.play_every_operation()
    session.perform("set-character", PARTY[0] | {"name": "Mira the Grey"})
    session.perform("remove-character", {"character": "mira"})
    session.perform("close-session", {"reason": "Bedtime"})
    return server.post_ok("session-entries", session.owner, id=session.id)


def test_summary_comes_from_replay(server):
    response = server.post_ok("resolve-hit", input=HIT | {"character": "Belorgt"})
    token, names = response["receipt"]["token"], [{"id": "Belorgt", "name": "Mira"}]
    assert server.post_ok("verify-receipt", token=token)["summary"] == response["summary"]
    assert (
        server.post_ok("verify-receipt", token=token, names=names)["summary"] == response["summary"]
    )
    assert (
        verify_receipt(resign_receipt(token, ["outcome", "woundsTaken"], 9), KEY.public).summary
        is None
    )
    assert verify_receipt(token, KEY.public, request_id="another").summary is None


def test_log_summaries_match_server(server, entries):
    entry_reports, log = [], [entry["receipt"]["token"] for entry in entries]
    report = verify_log(log, KEY.public, on_entry=entry_reports.append)
    assert report.summary == f"The barrow: {len(log)} entries, 1 reverted."
    assert [entry_report.summary for entry_report in entry_reports] == [
        entry["summary"] for entry in entries
    ]
    for token, entry_report in zip(log, entry_reports, strict=True):
        names = [{"id": key, "name": name} for key, name in entry_report.names.items()]
        assert (
            server.post_ok("verify-receipt", token=token, names=names)["summary"]
            == entry_report.summary
        )


def test_single_entry_summary_uses_ids(entries):
    def get_summary(entry):
        return verify_receipt(entry["receipt"]["token"], KEY.public).summary

    assert get_summary(entries[1]) == entries[1]["summary"].replace("Mira", "mira")
    assert get_summary(entries[-3]) == "Mira the Grey joins the session, or is replaced."
    assert all(map(get_summary, entries))


def test_sealed_summary_is_notice():
    sealed_token = load_cases("receipts-2")["cases"][1]["token"]
    assert verify_receipt(sealed_token, KEY.public).summary == "The game master rolls in secret."


def test_missing_closing_is_reported(entries):
    log = [entry["receipt"]["token"] for entry in entries]
    assert (
        "after entry 3: this log has no closing" in verify_log(log[:4], KEY.public).not_proved[-1]
    )
    assert "closing" not in " ".join(verify_log(log, KEY.public).not_proved)
