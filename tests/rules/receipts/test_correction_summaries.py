"""From version 4 of `sessions`, a correction's summary names the items that it changes."""

import pytest

from rollproof import verify_log, verify_receipt
from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.session_driver import SessionDriver

BRYN = {"id": "bryn", "name": "Bryn", "sheet": {"hp": 12, "dex": 3}}


@pytest.mark.parametrize(
    ("sheet", "fields", "is_version_4"),
    [
        ({"hp": 5}, 'values "hp"', True),
        ({"removeValues": ["dex"]}, 'values "dex" (removed)', True),
        (
            {"values": [{"name": "luck", "value": 1}], "removeValues": ["dex"]},
            'values "luck" and "dex" (removed)',
            True,
        ),
        (dict.fromkeys("abcdefg", 1), 'values "a", "b", "c", "d", "e" and 2 more', True),
        ({"hp": 5, "dex": 4}, "values", False),
    ],
)
def test_summary_names_corrected_values(server, sheet, fields, is_version_4):
    session = SessionDriver(server, characters=[BRYN])
    correction = {"character": "bryn", "reason": "A typo", "sheet": sheet}
    response = session.perform("correct-character", correction)
    token, entries = response["receipt"]["token"], []
    assert (decode_unverified_claims(token)["rules"] == 4) is is_version_4
    assert response["summary"] == f"Bryn is corrected in {fields} (A typo)."
    assert verify_log(session.export_log(), server.keys, on_entry=entries.append).valid
    assert entries[-1].summary == verify_receipt(token, server.keys).summary == response["summary"]
