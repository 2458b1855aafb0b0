"""The verifier page fetches a session's log from a link and renders it as a transcript."""

from playwright.sync_api import expect

from tests.helpers.session_driver import SessionDriver
from tests.web.browsers import in_both_browsers
from tests.web.page_driver import MARKUP, press_button
from tests.web.verifiers import UNPROVED_ROLLS_HEADLINE, build_verifier_link, submit_verification


@in_both_browsers
def test_transcript_matches_entry_summaries(open_page, server):
    session = SessionDriver(server, name="The barrow")
    session.play_every_operation()
    session.perform("correct-character", {"character": "mira", "name": MARKUP, "reason": "A curse"})
    session.perform("roll-dice", {"notation": "d6", "character": "mira"})
    session.perform("remove-character", {"character": "mira"})
    session.perform("set-character", {"id": "mira", "caster": {"die": "D6"}})
    entries = server.post_ok("session-entries", session.viewer, id=session.id)
    page = open_page(build_verifier_link(session))
    expect(page.locator(".entries .words")).to_have_text([entry["summary"] for entry in entries])
    expect(page.locator(".story")).to_have_text(f"The barrow: {len(entries)} entries, 1 reverted.")
    expect(page.locator("#verdict h2")).to_have_text(UNPROVED_ROLLS_HEADLINE)


def test_long_transcript_is_paginated(open_page, server):
    session = SessionDriver(server)
    for _ in range(45):
        session.roll()
    page = open_page(build_verifier_link(session))
    expect(page.locator(".entries .number").first).to_have_text("6")
    press_button(page, "Show 6 earlier entries")
    expect(page.locator(".entries .number")).to_have_text([*map(str, range(46))])


@in_both_browsers
def test_link_pins_log_and_clears_token(open_page, server):
    session = SessionDriver(server)
    known_receipt = session.roll()["receipt"]
    page = open_page(build_verifier_link(session, session.owner, holds=known_receipt["id"]))
    verdict = page.locator("#verdict")
    expect(verdict).to_contain_text("The log contains the 1 receipt that you hold.")
    assert page.evaluate("location.href") == f"{server.url}/verify"
    assert session.owner not in page.content()

    session.roll()
    press_button(page, "Check")
    expect(verdict).to_contain_text("log of 3 entries")
    stateless_token = server.post_ok("roll-dice", input={"notation": "d6"})["receipt"]["token"]
    expect(submit_verification(page, stateless_token).locator("h2")).to_have_text(
        "This receipt checks out"
    )


def test_invalid_session_links_are_reported(open_page, server):
    session, other_session = SessionDriver(server), SessionDriver(server)
    page = open_page(build_verifier_link(session, holds="0" * 64), ignore_errors="404")
    expect(page.locator("header.bad")).to_contain_text("lacks a receipt that you hold")
    expect(page.locator(".findings.bad")).to_contain_text("The log ends at entry 0")

    page.goto(server.url + build_verifier_link(session, other_session.viewer))
    expect(page.locator("header.neutral")).to_contain_text("Ask the game master for a new one.")
    assert page.evaluate("location.hash") == ""

    page.route("**/log", lambda route: route.fulfill(body="\n".join(other_session.export_log())))
    page.goto(server.url + build_verifier_link(session))
    expect(page.locator(".findings.bad")).to_contain_text("It is from another session")
