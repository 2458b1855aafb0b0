"""Both verifiers explain why a log lacks a known receipt, and report a fork only if possible."""

import pytest

from rollproof import verify_log
from rollproof.receipts.claims import compute_receipt_id
from tests.helpers.cases import load_cases
from tests.helpers.format_1_vectors import resign_receipt
from tests.helpers.servers import KEY, OTHER_KEY

FULL_LOG, SEEDED_LOG = (case["log"] for case in load_cases("logs")["cases"][:2])
LOG, LATER_RECEIPT = FULL_LOG[:4], FULL_LOG[6]
EDITED_RECEIPT = ".".join(
    [*resign_receipt(LOG[2], ["iat"], 1).split(".")[:2], LOG[2].split(".")[2]]
)
CASES = {
    "a later entry": (LATER_RECEIPT, "The log ends at entry 3, and you hold entry 6."),
    "another entry": (resign_receipt(LOG[2], ["iat"], 1), "entry 2 is not the one that you hold"),
    "an id": (compute_receipt_id(LATER_RECEIPT), "ends at entry 3, and has no receipt with the id"),
    "cut off": (LOG[2][:-10], "is damaged"),
    "less a line": (LOG[2][:200] + LOG[2][276:], "is damaged"),
    "words": ("hello", "is damaged"),
    "edited": (EDITED_RECEIPT, "was edited or forged"),
    "another host's": (
        resign_receipt(LOG[2], ["v"], 1, OTHER_KEY),
        "not signed with this host's keys",
    ),
    "another session's": (SEEDED_LOG[1], "is from another session"),
    "no session's": (load_cases("receipts")["cases"][0]["token"], "made without a session"),
}


@pytest.mark.parametrize("name", CASES)
def test_missing_receipt_reports_cause(run_in_node, name):
    known_receipt, expected_reason = CASES[name]
    (problem,) = verify_log(LOG, KEY.public, holds=[known_receipt]).problems
    assert problem.startswith("held: ")
    assert expected_reason in problem
    assert ("forked" in problem) == (name in ("a later entry", "another entry", "an id"))
    report = run_in_node(
        "m.verifyLog(...a)", [LOG, KEY.public.as_jwks(), {"holds": [known_receipt]}]
    )
    assert report["problems"] == [problem]


def test_receipt_id_is_case_insensitive(run_in_node):
    holds = [compute_receipt_id(LOG[2]).upper()]
    assert verify_log(LOG, KEY.public, holds=holds).valid
    assert run_in_node("m.verifyLog(...a)", [LOG, KEY.public.as_jwks(), {"holds": holds}])["valid"]
