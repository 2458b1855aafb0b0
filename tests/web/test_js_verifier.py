"""rollproof-verify.js against the fixtures of the Python verifier, in a browser and in Node."""

import re

import pytest
from nacl.signing import SigningKey

from rollproof import KeySet, verify_log, verify_receipt
from rollproof.receipts.claims import compute_receipt_id
from rollproof.receipts.signing import decode_base64url, encode_base64url
from tests.helpers.cases import load_cases, parametrize_cases
from tests.helpers.format_1_vectors import rechain_log, resign_receipt
from tests.helpers.servers import KEY

RECEIPTS, LOGS = load_cases("receipts"), load_cases("logs")
JWKS = RECEIPTS["keys"]
VALID_RECEIPT, VALID_LOG = RECEIPTS["cases"][0]["token"], LOGS["cases"][0]["log"]
RECEIPT_CASES = (
    RECEIPTS["cases"] + load_cases("receipts-2")["cases"] + load_cases("receipts-3")["cases"]
)
LOG_CASES = LOGS["cases"] + load_cases("logs-2")["cases"] + load_cases("logs-3")["cases"]
NODE_FIXTURES = {"node": "run_in_node", "noble": "run_without_webcrypto"}
NOT_REPLAYED = "That the rules were followed: they were not replayed."


@pytest.fixture(
    scope="module", params=["node", "noble", pytest.param("browser", marks=pytest.mark.slow)]
)
def run_js(request):
    """Return a function that evaluates an expression over the module `m` and the argument `a`."""
    if request.param != "browser":
        return request.getfixturevalue(NODE_FIXTURES[request.param])
    page, server = request.getfixturevalue("browser").new_page(), request.getfixturevalue("server")
    page.goto(f"{server.url}/verify")
    module = page.evaluate_handle("import('/static/rollproof-verify.js')")
    return lambda code, argument: page.evaluate(f"async ([m, a]) => {code}", [module, argument])


@pytest.mark.parametrize("vector", load_cases("dice-vectors"), ids=lambda vector: vector["key"][:8])
def test_dice_vectors(run_js, vector):
    vector = vector | {"source": "SEED" if "seed" in vector else "SERVER"}
    key = "await m.diceKey(a, a.requestId)"
    assert bytes(run_js(f"[...{key}]", vector)).hex() == vector["key"]
    assert run_js(f"m.rollFaces({key}, a.sides)", vector) == vector["faces"]


def assert_report_matches(case, report):
    if case["fails"] is None:
        assert report["valid"], report["problems"]
    elif case["needsRules"] and report["valid"]:
        assert NOT_REPLAYED in report["notProved"]
    else:
        assert report["failed"] == [case["fails"]]
        assert (report["valid"], report["proved"]) == (False, [])


def exclude_rule_statements(lines):
    return [
        line
        for line in lines
        if not any(
            phrase in line
            for phrase in ("the rules,", "the rules were", "the rules t", "the state", "correc")
        )
    ]


@parametrize_cases(RECEIPT_CASES)
def test_receipt_vectors(run_js, case):
    report = run_js("m.verifyReceipt(a.token, a.keys, a)", case | {"keys": JWKS})
    assert_report_matches(case, report)
    if case["fails"] is None:
        expected = {"commitment": case["commitment"], "request_id": case["requestId"]}
        python_report = verify_receipt(case["token"], KeySet.from_jwks(JWKS), **expected)
        assert report["proved"] == exclude_rule_statements(python_report.proved)
        is_replayed = any("follows the rules" in line for line in python_report.proved)
        assert report["notProved"] == [NOT_REPLAYED] * is_replayed + [*python_report.not_proved]


@parametrize_cases(load_cases("signatures"))
def test_signature_vectors(run_js, case):
    failed = [*filter(None, [case["fails"]])]
    assert run_js("m.verifyReceipt(a.token, a.keys)", case)["failed"] == failed
    assert [*verify_receipt(case["token"], KeySet.from_jwks(case["keys"])).failed] == failed


def parse_problem_prefix(problem):
    return re.match(r"[a-z ]+: (Entry \d+)?", problem)[0]


@parametrize_cases(LOG_CASES)
def test_log_vectors(run_js, case):
    report = run_js("m.verifyLog(a.log, a.keys, a)", case | {"keys": LOGS["keys"]})
    assert_report_matches(case, report)
    expected = {"holds": case["holds"], "session_id": case["sessionId"]}
    python_report = verify_log(case["log"], KeySet.from_jwks(LOGS["keys"]), **expected)
    if not report["valid"]:
        assert parse_problem_prefix(report["problems"][0]) == parse_problem_prefix(
            python_report.problems[0]
        )
    if case["fails"] is None:
        for js_field, python_lines in (
            ("proved", python_report.proved),
            ("notProved", python_report.not_proved),
        ):
            assert exclude_rule_statements(report[js_field]) == exclude_rule_statements(
                python_lines
            )


@pytest.mark.parametrize(
    ("entry_index", "path", "value"),
    [
        (6, ["input", "assistants", 0, "character"], "belorgt"),
        (1, ["input", "character"], ...),
        (1, ["input", "character"], "nobody"),
        (0, ["outcome", "characters", 0, "caster", "die"], "D4"),
        (9, ["outcome", "character", "caster", "recharge"], "RAPID"),
        (13, ["outcome", "player", "name"], "another"),
        (14, ["session", "actor"], "a stranger"),
        (12, ["session", "actor"], "Player one"),
        (15, ["outcome", "character", "combatant", "level"], 20),
        (2, ["requestId"], "evening-0"),
        (2, ["session", "nextCommitment"], ...),
    ],
)
def test_rewritten_log_matches_python(run_js, entry_index, path, value):
    log = rechain_log(VALID_LOG, entry_index, (path, value))
    report = run_js("m.verifyLog(...a)", [log, JWKS])
    assert not report["valid"]
    assert report["failed"][0] in verify_log(log, KEY.public).failed


@pytest.mark.parametrize(
    ("entry_index", "path"),
    [
        (4, ["targets", 0, "combatant", "maxConPoints"]),
        (6, ["assistants", 0, "adventurer", "play"]),
    ],
)
def test_state_change_detected_without_rules(run_js, entry_index, path):
    log = rechain_log(VALID_LOG, entry_index, (["input", *path], 1), (["outcome", *path], 1))
    assert verify_receipt(log[entry_index], KEY.public).valid
    report = run_js("m.verifyLog(...a)", [log, JWKS])
    assert report["failed"] == ["STATE"] == list(verify_log(log, KEY.public).failed)


def test_log_text_with_expected_values(run_js):
    def get_failed_checks(**expected):
        return run_js("m.verifyLog(...a)", ["\r\n".join(VALID_LOG), JWKS, expected])["failed"]

    assert get_failed_checks(holds=[compute_receipt_id(VALID_LOG[2])], requestId="evening-3") == []
    assert get_failed_checks(holds=["0" * 64]) == ["HELD"]
    assert get_failed_checks(requestId="never sent") == ["REQUEST_ID"]
    assert get_failed_checks(commitment="0" * 64) == ["COMMITMENT"]


def sign_with_version_json(version_json):
    """Return VALID_RECEIPT with `version_json` in place of its "v" member, signed again."""
    header, payload, _ = VALID_RECEIPT.split(".")
    message = (
        header.encode()
        + b"."
        + encode_base64url(decode_base64url(payload).replace(b'"v":1', version_json.encode()))
    )
    return (
        message + b"." + encode_base64url(SigningKey(bytes(range(32))).sign(message).signature)
    ).decode()


@pytest.mark.parametrize(
    "version_json",
    ['"v":1,"v":1', '"v":1,"\\u0076":1', '"v":1.0', '"v":1e0', '"v":1,"x":"\\ud800"'],
)
def test_ambiguous_json_is_rejected(run_js, version_json):
    assert run_js("m.verifyReceipt(...a)", [sign_with_version_json(version_json), JWKS])[
        "failed"
    ] == ["FORMAT"]


@pytest.mark.parametrize(
    "token",
    [
        pytest.param("", id="nothing"),
        pytest.param("not.a.receipt", id="words"),
        pytest.param(resign_receipt(VALID_RECEIPT, ["rolls", 0, "sides"], 65_537), id="a huge die"),
        pytest.param(resign_receipt(VALID_RECEIPT, ["dice"], None), id="no dice"),
    ],
)
def test_malformed_receipt_reports_format_error(run_js, token):
    assert run_js("m.verifyReceipt(...a)", [token, JWKS])["failed"] == ["FORMAT"]


def test_sealed_claims_require_disclosure(run_js):
    disclosed, undisclosed = (case["token"] for case in load_cases("receipts-2")["cases"][:2])
    assert (
        run_js("Promise.all(a.map(m.receiptId))", [disclosed, undisclosed])
        == [compute_receipt_id(disclosed)] * 2
    )
    public_claims, all_claims = (
        run_js("m.verifyReceipt(...a)", [token, JWKS])["claims"]
        for token in (undisclosed, disclosed)
    )
    assert all_claims.keys() - public_claims.keys() == {
        "rules",
        "operation",
        "input",
        "dice",
        "rolls",
        "outcome",
    }


def test_unchecked_rules_are_reported(run_js):
    def get_unchecked_rules(name):
        (log,) = (case["log"] for case in LOG_CASES if case["name"] == name)
        return [
            line for line in run_js("m.verifyLog(...a)", [log, JWKS])["notProved"] if "`" in line
        ]

    assert get_unchecked_rules("a revert") == []
    assert (
        "in 1 action a player named others'"
        in get_unchecked_rules("another's caster as a target")[0]
    )
    assert (
        "1 correction changed"
        in get_unchecked_rules("a correction that changes more than it says")[0]
    )


@pytest.mark.parametrize(("depth", "failed"), [(253, []), (254, ["FORMAT"])])
def test_depth_limit_matches_python(run_js, depth, failed):
    token = sign_with_version_json(f'"v":1,"x":{"[" * depth}{"]" * depth}')
    assert run_js("m.verifyReceipt(...a).then((each) => each.failed)", [token, JWKS]) == failed
    assert [*verify_receipt(token, KEY.public).failed] == failed
