"""The page and the command extract receipts from pasted text without false forgery reports."""

import json
import textwrap
from urllib.parse import urlencode

from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from tests.helpers.cases import load_cases
from tests.helpers.format_1_vectors import resign_receipt
from tests.helpers.servers import OTHER_KEY
from tests.web import verifiers as verifiers

pytestmark, verify_text = verifiers.with_both_verifiers, verifiers.verify_text

VALID_CASE, *OTHER_CASES = load_cases("receipts")["cases"][:4]
TOKEN, OTHER_TOKEN = VALID_CASE["token"], OTHER_CASES[0]["token"]
DISCLOSED, UNDISCLOSED = (case["token"] for case in load_cases("receipts-2")["cases"][:2])
LOG, SEEDED_LOG = (case["log"] for case in load_cases("logs")["cases"][:2])
EXPECTED = {"commitment": VALID_CASE["commitment"], "requestId": VALID_CASE["requestId"]}
COMMITMENT_PROVED = "The host could not pick the dice, if"


def build_link(token=TOKEN, **fields):
    fragment = urlencode({"receipt": token, **fields}).replace("~", "%7E")
    return f"https://table.test/verify#{fragment}"


def get_request_id(token):
    return decode_unverified_claims(token).get("requestId", "")


def wrap_text(text, width=61, prefix=""):
    lines = text.splitlines()
    return "\n".join(
        prefix + line[offset : offset + width]
        for line in lines
        for offset in range(0, len(line), width)
    )


FORMATTERS = {
    "bare": str,
    "in quotes": '  "{}"\n'.format,
    "in curly quotes": "“{}”".format,
    "wrapped": wrap_text,
    "wrapped narrowly": lambda text: wrap_text(text, 5),
    "wrapped on Windows": lambda text: wrap_text(text, prefix="  ").replace("\n", "\r\n"),
    "quoted": lambda text: f"Mira wrote:\n{wrap_text(text, prefix='> ')}\nIs that real",
    "quoted twice": lambda text: wrap_text(text, prefix="> > "),
    "fenced": "```text\n{}\n```".format,
    "among words": "[21:04] look at {} and tell me it is fair".format,
    "wrapped among words": lambda text: wrap_text(f"look at {text} and tell me"),
    "ending a sentence": "It is {}. Believe me.".format,
    "in brackets": "(see <{}>)".format,
    "a Markdown link": lambda text: f"[{text}]({text})",
    "escaped for Markdown": lambda text: text.replace("_", "\\_").replace("-", "\\-"),
    "from HTML": lambda text: f'<a href="{text.replace("&", "&amp;")}">roll</a>',
    "with unseen breaks": lambda text: "\u200b".join(textwrap.wrap(text, 30)),
    "in a chat's export": lambda text: json.dumps({"author": "Mira", "content": f"See\n{text}"}),
}
FORMATS_WITH_EXTRA_TEXT = (
    "quoted",
    "among words",
    "wrapped among words",
    "ending a sentence",
    "in brackets",
)
FORMATS_WITH_EXTRA_TEXT += ("from HTML", "in a chat's export")


def get_expected_finding(format_name):
    return "unchecked" if format_name in FORMATS_WITH_EXTRA_TEXT else "genuine"


def test_extracts_link_with_expected_values(verify_text):
    for name, formatter in FORMATTERS.items():
        finding, text = verify_text(formatter(build_link(**EXPECTED)))
        assert (finding, COMMITMENT_PROVED in text) == (get_expected_finding(name), True), name


def test_extracts_receipt_with_disclosure(verify_text):
    for name, formatter in FORMATTERS.items():
        finding, text = verify_text(formatter(DISCLOSED))
        assert (finding, "follows the rules" in text) == (get_expected_finding(name), True), name
    for text in (wrap_text(build_link(DISCLOSED), 3), DISCLOSED.replace("~", "\n~\n")):
        assert "follows the rules" in verify_text(text).text
    text = verify_text(f"{UNDISCLOSED} What was that?").text
    assert "it is sealed, and this copy stays so" in text
    assert "fetch it or its log from the session again" in text


def test_surrounding_text_is_unchecked(verify_text):
    for text in (
        f"A natural 20! {TOKEN}",
        f"{TOKEN}\n\u2473",
        f"{build_link(**EXPECTED)}\n20",
        build_link(**EXPECTED, face=20),
        f"{LOG[0]}\nMira wins.\n{LOG[1]}",
    ):
        assert verify_text(text).finding_and_field == ("unchecked", None), text
    assert verify_text(f"{build_link(**EXPECTED)}\n{build_link(OTHER_TOKEN)}").finding == "genuine"


def test_misplaced_opening_entry_is_reported(verify_text):
    for lines in ([LOG[1], LOG[0], *LOG[2:4]], [build_link(LOG[1]), build_link(LOG[0])]):
        finding, text = verify_text("\n".join(lines))
        assert (finding, "Entry 0: Found entry 1 here" in text) == ("false", True)
    assert verify_text("\n".join(LOG[3::-1]), LOG[2]).finding == "false"
    text = verify_text("\n".join(LOG[1:4])).text
    assert "lacks entry 0" in text or "They begin at entry 1, and a log at entry 0." in text


def test_missing_closing_is_reported_first(verify_text):
    text = verify_text("\n".join(LOG[:4])).text
    assert text.index("It has no closing entry") < text.index("opens with")
    assert "no closing entry" not in verify_text("\n".join(LOG)).text


def test_extracts_complete_log(verify_text):
    for name in ("wrapped", "quoted", "fenced", "among words"):
        assert "log of 5 entries" in verify_text(FORMATTERS[name]("\n".join(LOG[:5]))).text, name
    for text in (json.dumps(LOG[:5]), "".join(LOG[:5]), ",".join(LOG[:5])):
        assert "log of 5 entries" in verify_text(text).text


def test_link_expected_values_are_checked(verify_text):
    for mismatch in ({"commitment": "0" * 64}, {"requestId": "another"}, {"sessionId": "another"}):
        assert verify_text(wrap_text(build_link(**EXPECTED | mismatch))).finding == "false", (
            mismatch
        )
    receipt_last_link = f"https://table.test/verify#{urlencode(EXPECTED)}&receipt={TOKEN}"
    assert COMMITMENT_PROVED in verify_text(receipt_last_link).text
    non_ascii_token = next(token for token in LOG if "Zoë" in get_request_id(token))
    assert (
        verify_text(
            wrap_text(build_link(non_ascii_token, requestId=get_request_id(non_ascii_token)), 7)
        ).finding
        == "genuine"
    )


def test_truncated_link_omits_commitment_proof(verify_text):
    for removed_length in (10, 70):
        finding, text = verify_text(build_link(**EXPECTED)[:-removed_length])
        assert (finding, COMMITMENT_PROVED in text) == ("unchecked", False)


def test_unverifiable_input_is_neutral(verify_text):
    lines = wrap_text(TOKEN, 76).splitlines()
    for text, next_step in (
        ("hello", "begins with eyJ"),
        ("{}", "begins with eyJ"),
        ("", "begins with eyJ"),
        (TOKEN[:300] + "…", "again, whole"),
        (TOKEN[:-2], "again, whole"),
        (TOKEN[:-30] + " and that is how the dragon was slain by all of us", "again, whole"),
        (TOKEN[20:], "again, whole"),
        (DISCLOSED[:-9], "again, whole"),
        (DISCLOSED[:-1], "again, whole"),
        (UNDISCLOSED[:-1], "again, whole"),
        (DISCLOSED.replace("~", ""), "again, whole"),
        (json.dumps({"receipt": {"token": UNDISCLOSED[:-1]}}), "again, whole"),
        ("\n".join(lines[:3] + lines[4:]), "again, whole"),
        ("\n".join(LOG[:4])[:-200], "again, whole"),
        ("\n".join([*LOG[:3], LOG[3][9:]]), "again, whole"),
        (resign_receipt(TOKEN, ["v"], 1, OTHER_KEY), "host that it"),
    ):
        finding, output = verify_text(text)
        assert (finding, next_step in output) == ("neutral", True), output


def test_forged_receipt_is_invalid(verify_text):
    header, _, signature = TOKEN.split(".")
    forged = f"{header}.{resign_receipt(TOKEN, ['iat'], 1).split('.')[1]}.{signature}"
    for text in (
        forged,
        FORMATTERS["quoted"](build_link(forged)),
        f"{build_link()} and {build_link(forged)}",
    ):
        assert verify_text(text).finding == "false"
    assert verify_text("\n".join([*LOG[:2], *LOG[3:5]])).finding == "false"


def test_multiple_links_verify_independently(verify_text):
    finding, text = verify_text(f"{build_link(**EXPECTED)}\n{build_link(OTHER_TOKEN)}")
    assert finding == "genuine"
    assert "each was checked by itself" in text
    assert COMMITMENT_PROVED not in text


def test_only_relevant_known_receipts_invalidate(verify_text):
    log = "\n".join(LOG[:4])
    for known_receipts in (
        FORMATTERS["quoted twice"](build_link(LOG[2])),
        f"{compute_receipt_id(LOG[1])}\n{compute_receipt_id(LOG[2])}",
    ):
        assert verify_text(log, known_receipts).finding == "genuine"
    for known_receipts in (LOG[2][:-9], SEEDED_LOG[1], TOKEN, "hello"):
        finding, text = verify_text(log, known_receipts)
        assert (finding, "cut short" in text) == ("neutral", False)
    finding, text = verify_text(log, LOG[6])
    assert (finding, "ends at entry 3, and you hold entry 6" in text) == ("false", True)
    assert verify_text(log, f"{TOKEN}\n{LOG[6]}").finding == "false"
    assert verify_text("\n".join(LOG[2:4]), LOG[2]).finding == "neutral"
