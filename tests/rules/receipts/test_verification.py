"""Verification of receipts and logs, against the shared fixtures."""

import subprocess
import sys

import jwt
import pytest

from rollproof import Check, KeySet, SigningKey, verify_log, verify_receipt
from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from tests.helpers.cases import load_cases, parametrize_cases
from tests.helpers.format_1_vectors import resign_receipt
from tests.helpers.servers import KEY

RECEIPTS, LOGS = load_cases("receipts"), load_cases("logs")
KEYS = KeySet.from_jwks(RECEIPTS["keys"])
VALID_CASE = RECEIPTS["cases"][0]
SESSION_LOG = LOGS["cases"][0]["log"]
PARTY_LOGS = load_cases("logs-2")["cases"] + load_cases("logs-3")["cases"]


def assert_report_matches(case, report):
    if case["fails"]:
        assert case["fails"] in report.failed
        name = case["fails"].lower().replace("_", " ")
        assert any(problem.startswith(f"{name}: ") for problem in report.problems)
        assert (report.valid, report.proved) == (False, ())
    else:
        assert (report.valid, report.problems) == (True, ())


@parametrize_cases(
    RECEIPTS["cases"] + load_cases("receipts-2")["cases"] + load_cases("receipts-3")["cases"]
)
def test_receipt_case(case):
    report = verify_receipt(
        case["token"],
        KEYS,
        commitment=case["commitment"],
        request_id=case["requestId"],
        session_id=case["sessionId"],
    )
    assert_report_matches(case, report)


@parametrize_cases(LOGS["cases"] + PARTY_LOGS)
def test_log_case(case):
    report = verify_log(case["log"], KEYS, holds=case["holds"], session_id=case["sessionId"])
    assert_report_matches(case, report)


def test_report_lists_only_checked_claims():
    def get_proved_text(token, **expected):
        return " ".join(verify_receipt(token, KEYS, **expected).proved)

    known_values = {"commitment": VALID_CASE["commitment"], "request_id": VALID_CASE["requestId"]}
    assert "host could not pick" in get_proved_text(VALID_CASE["token"], **known_values)
    assert "host could not pick" not in get_proved_text(
        VALID_CASE["token"], commitment=VALID_CASE["commitment"]
    )
    assert "rolled again" not in get_proved_text(VALID_CASE["token"], **known_values)
    for case in RECEIPTS["cases"][2:4]:
        assert "did not supply" not in get_proved_text(case["token"])
    assert "follows the rules" not in get_proved_text(SESSION_LOG[0])


def test_report_warns_about_self_hosting():
    known_values = {"commitment": VALID_CASE["commitment"], "request_id": VALID_CASE["requestId"]}
    receipt_report, log = (
        verify_receipt(VALID_CASE["token"], KEYS, **known_values),
        verify_log(SESSION_LOG, KEYS, holds=SESSION_LOG),
    )
    assert any("whoever hosts did not pick" in line for line in receipt_report.not_proved)
    assert any("a game master who hosts did not pick" in line for line in log.not_proved)


def test_reroll_proof_requires_known_receipt():
    def get_proved_text(**expected):
        return " ".join(verify_log(SESSION_LOG, KEYS, **expected).proved)

    assert "rolled again" not in get_proved_text()
    assert "rolled again" in get_proved_text(holds=[compute_receipt_id(SESSION_LOG[2])])


def test_report_counts_seals_and_reverts():
    revealed, sealed = (verify_log(c["log"], KEYS, holds=c["holds"]) for c in PARTY_LOGS[:2])
    assert "sealed" not in " ".join(revealed.proved + revealed.not_proved)
    assert "Nobody rolled again unseen within this log, unless in a sealed entry." in sealed.proved
    assert sealed.not_proved[0].startswith("What happened in 9 sealed entries:")
    for report in (revealed, sealed):
        assert "the owner made 3 reverts" in " ".join(report.not_proved)


def test_report_lists_seed_renewals():
    (log,) = (case["log"] for case in PARTY_LOGS if case["name"] == "two renewals")
    report = verify_log(log, KEYS, holds=log[:1])
    store, rule = (line for line in report.not_proved if "thrown away" in line)
    assert "entry 2" in store and "its store may have lost" in store
    assert "entry 3" in rule and "a rule failed" in rule
    assert "rolled again" not in " ".join(report.proved)
    assert "rolled again" in " ".join(verify_log(log[:2], KEYS, holds=log[:1]).proved)
    unrevealed_commitment = decode_unverified_claims(log[1])["session"]["nextCommitment"]
    assert verify_log(log, KEYS, commitment=unrevealed_commitment).failed == (Check.COMMITMENT,)


def test_entries_verify_individually():
    party_tokens = [token for case in PARTY_LOGS[:2] for token in case["log"]]
    assert all(verify_receipt(token, KEYS).valid for token in SESSION_LOG + party_tokens)


def test_log_must_include_expected_request():
    assert verify_log(SESSION_LOG, KEYS, request_id="evening-3").valid
    assert verify_log(SESSION_LOG, KEYS, request_id="other").failed == (Check.REQUEST_ID,)
    assert verify_log(SESSION_LOG, KEYS, commitment="0" * 64).failed == (Check.COMMITMENT,)
    assert verify_log([], KEYS).failed == (Check.FORMAT,)


def test_entry_after_closing_fails():
    session_claim = {"sequence": len(SESSION_LOG), "previous": compute_receipt_id(SESSION_LOG[-1])}
    late_entry = resign_receipt(
        SESSION_LOG[-2], ["session"], lambda session: session | session_claim
    )
    assert verify_log([*SESSION_LOG, late_entry], KEYS).failed == (Check.CHAIN,)


@pytest.mark.parametrize("form", ['"{}"', "  {}\r\n", "\u201c{}\u201d", "`{}`", "\ufeff{}"])
def test_pasted_receipt_verifies(form):
    wrapped = VALID_CASE["token"][:76] + "\n" + VALID_CASE["token"][76:]
    assert verify_receipt(form.format(wrapped), KEYS).valid


def test_receipt_without_newer_field_verifies():
    assert verify_receipt(
        resign_receipt(VALID_CASE["token"], ["outcome", "stepsLeft"], ...), KEYS
    ).valid


def test_key_id_matches_rfc_8037():
    key = SigningKey(jwt.utils.base64url_decode("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"))
    assert key.id == "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
    assert SigningKey.from_pem(KEY.as_pem()).id == KEY.id


@pytest.mark.parametrize("jwks", [[], {}, {"keys": []}, {"keys": [{"crv": "Ed25519", "x": "AA"}]}])
def test_invalid_jwks_is_rejected(jwks):
    with pytest.raises(ValueError, match="JWKS"):
        KeySet.from_jwks(jwks)


def test_library_imports_no_server_package():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, rollproof; print(*sys.modules)"], text=True
    )
    assert not {"starlette", "strawberry", "graphql", "redis", "sqlite3"} & set(loaded.split())
