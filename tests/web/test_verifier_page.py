"""The verifier page in a browser: input methods, links, accessibility and crypto fallbacks."""

import json
from base64 import b64encode

import pytest
from playwright.sync_api import expect

from tests.helpers.cases import load_cases
from tests.helpers.format_1_vectors import rechain_log
from tests.helpers.servers import OTHER_KEY
from tests.helpers.session_driver import SessionDriver
from tests.web.accessibility import find_serious_violations
from tests.web.browsers import in_both_browsers
from tests.web.page_driver import PHONE, PausedRequests, fill_form, fits_viewport, press_button
from tests.web.verifiers import UNPROVED_ROLLS_HEADLINE, submit_verification

RECEIPTS, LOGS = load_cases("receipts")["cases"], load_cases("logs")["cases"]
SEALED_RECEIPTS, MULTIPLAYER_LOGS = load_cases("receipts-2")["cases"], load_cases("logs-2")["cases"]
VALID_RECEIPT, VALID_LOG = RECEIPTS[0]["token"], LOGS[0]["log"]


@in_both_browsers
def test_tampered_receipt_fails(open_page):
    page = open_page("/verify", viewport=PHONE)
    press_button(page, "Try a fresh roll")
    verdict = page.locator("#verdict")
    expect(verdict).to_contain_text("This receipt checks out")
    expect(verdict).to_contain_text("The replay of the rules was the server's")
    expect(verdict.locator(".good li")).to_have_text(
        ["Nobody but the host made or edited this receipt.", "The caller did not supply the dice."]
    )
    expect(verdict.locator(".told")).to_contain_text("follows the rules")
    expect(verdict.locator(".open li")).to_contain_text(["pick the dice", "rolled again unseen"])
    expect(verdict.locator("header > :first-child")).to_contain_text("Rolled 3d6: [")
    assert fits_viewport(page)

    press_button(page, "Change a die")
    expect(verdict).to_contain_text("This receipt does not check out")
    expect(verdict.locator("li")).to_have_text(
        ["signature: It does not match: the receipt was edited or forged."]
    )


def test_sealed_receipt_hides_tamper_button(open_page):
    page = open_page("/verify")
    expect(submit_verification(page, SEALED_RECEIPTS[0]["token"]).locator("h2")).to_have_text(
        "This receipt checks out"
    )
    expect(page.locator("#tamper")).to_be_hidden()


def test_dropped_log_encodings(open_page):
    page = open_page("/verify")
    drop_script = """base64 => {
        const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], "log.txt"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    for entry_count, encoding in enumerate(["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"], 2):
        text = "\r\n".join(VALID_LOG[:entry_count]) + "\r\n"
        page.evaluate(drop_script, b64encode(text.encode(encoding)).decode())
        expect(page.locator("#verdict .findings.good")).to_contain_text(
            f"log of {entry_count} entries"
        )


def test_long_log_is_fully_replayed(open_page, server):
    session = SessionDriver(server)
    for _ in range(110):
        session.roll()
    log, page = session.export_log(), open_page("/verify")
    forged = rechain_log(log, 110, (["outcome", "total"], 21))
    for tokens, verdict in ((log, UNPROVED_ROLLS_HEADLINE), (forged, "found this in entry 110")):
        file = {"name": "log.txt", "mimeType": "text/plain", "buffer": "\n".join(tokens).encode()}
        page.locator("[name=file]").set_input_files(file)
        expect(page.locator("#verdict")).to_contain_text(verdict)


def test_expected_values_are_checked(open_page):
    page, case = open_page("/verify"), RECEIPTS[0]
    verdict = submit_verification(
        page, VALID_RECEIPT, commitment=case["commitment"], requestId="another"
    )
    expect(verdict).to_contain_text("request id: The receipt is for another request.")
    verdict = submit_verification(
        page, "\n".join(VALID_LOG[:3]), commitment="", requestId="", holds=VALID_LOG[3]
    )
    expect(verdict).to_contain_text("it was cut short, or forked")
    fill_form(page, holds="")
    expect(verdict).to_be_empty()


@in_both_browsers
def test_link_commitment_is_not_reused(open_page):
    case = RECEIPTS[0]
    expected = f"commitment={case['commitment']}&requestId={case['requestId']}"
    page = open_page(f"/verify#receipt={VALID_RECEIPT}&{expected}")
    expect(page.locator(".findings.good")).to_contain_text("could not pick the dice, if")
    verdict = submit_verification(page, RECEIPTS[1]["token"])
    expect(verdict.locator("h2")).to_have_text("This receipt checks out")
    expect(verdict.locator(".open")).to_contain_text("could not pick the dice")
    assert page.url.endswith("/verify")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_verdicts_are_accessible_on_phone(open_page, server, scheme):
    page = open_page("/verify", viewport=PHONE, color_scheme=scheme)
    response = server.post_ok("roll-dice", input={"notation": "40d6", "label": "W" * 100})
    for text in (
        VALID_RECEIPT,
        "hello",
        RECEIPTS[3]["token"],
        RECEIPTS[4]["token"],
        json.dumps(response | {"rolls": []}),
        "\n".join(MULTIPLAYER_LOGS[1]["log"]),
    ):
        expect(submit_verification(page, text).locator("h2")).to_be_visible()
        assert find_serious_violations(page) == []
        assert fits_viewport(page)


@in_both_browsers
def test_user_text_is_quoted(open_page, server):
    label = "This receipt checks out.\u201d Rolled 20"
    response = server.post_ok("roll-dice", input={"notation": "d1", "label": label})
    header = submit_verification(open_page("/verify"), json.dumps(response | {label: 1})).locator(
        "header.warn"
    )
    expect(header.locator("> :first-child .hint")).to_have_text("What was signed (d1: 1)")
    expect(header.locator("q")).to_have_text(response["summary"])
    expect(header.locator("code")).to_have_text(f'"{label}"')
    assert header.inner_text().count(label) == 2


@in_both_browsers
def test_signature_vectors(open_page):
    page = open_page("/verify")
    verify_script = """async ({ token, keys }) =>
        (await (await import("/static/rollproof-verify.js")).verifyReceipt(token, keys)).failed"""
    for case in load_cases("signatures"):
        assert page.evaluate(verify_script, case) == [*filter(None, [case["fails"]])], case["name"]


def test_custom_keys_replace_server_keys(open_page):
    verdict = submit_verification(
        open_page("/verify"), VALID_RECEIPT, keys=json.dumps(OTHER_KEY.public.as_jwks())
    )
    expect(verdict).to_contain_text("not signed with your keys")


DISABLE_ED25519_SCRIPT = """if (crypto.subtle) {
    const real = crypto.subtle.importKey.bind(crypto.subtle);
    crypto.subtle.importKey = async (...a) => (a[2] === "Ed25519" ? Promise.reject() : real(...a));
}"""


@pytest.mark.parametrize(
    "page_options", [{"lan": True}, {"script": DISABLE_ED25519_SCRIPT}], ids=["on http", "older"]
)
def test_verifies_without_webcrypto_ed25519(open_page, page_options):
    page = open_page(f"/verify#receipt={VALID_RECEIPT}", **page_options)
    expect(page.locator("#verdict h2")).to_have_text("This receipt checks out")
    logs = {case["name"]: "\n".join(case["log"]) for case in load_cases("logs-3")["cases"]}
    expect(submit_verification(page, logs["a call and its throw"])).to_contain_text(
        "This log checks out"
    )
    expect(submit_verification(page, logs["a forged signature"])).to_contain_text(
        "This log does not check out"
    )
    expect(submit_verification(page, logs["a call that is still open"])).to_contain_text(
        "1 call has no roll"
    )


def test_file_selected_before_script_loads(open_page, tmp_path):
    (log := tmp_path / "evening.log").write_text("\n".join(VALID_LOG))
    page = open_page("/")
    paused = PausedRequests(page, "/checker/main.js")
    with page.expect_request("**/checker/main.js"):
        page.get_by_role("link", name="Checker").click(no_wait_after=True)
    page.locator("[name=file]").set_input_files(log)
    paused.wait_for_routes()
    paused.release()
    expect(page.locator("#verdict h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)
