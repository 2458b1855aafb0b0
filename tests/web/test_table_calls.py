"""Throws, calls and turns at the table: a game master on a laptop, and players on phones."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from rollproof import verify_log
from rollproof.sessions.calls import compute_fingerprint
from tests.helpers.external_tools import ROOT, find_node, wait_until
from tests.helpers.servers import Server
from tests.helpers.signing_device import SigningDevice
from tests.helpers.store_rollback import create_restore_point
from tests.helpers.stores import StoreFixture
from tests.web.accessibility import find_serious_violations
from tests.web.page_driver import PHONE, PausedRequests, fits_viewport, press_button
from tests.web.table_page import (
    WebSession,
    choose_action,
    get_dialog,
    get_field,
    get_log_rows,
    open_table_page,
    play_action,
    submit_dialog,
)

pytestmark = pytest.mark.slow


def wait_for_throwers(session, count):
    wait_until(
        lambda: (
            len(session.server.post_ok("session-throwers", session.owner, id=session.id)) == count
        )
    )


def get_newest_row(page):
    return get_log_rows(page).first


def verify_session_log(session):
    report = verify_log(session.export_log(token=session.owner), session.server.keys)
    assert report.problems == ()
    return report


@pytest.fixture
def session(server):
    return WebSession(server)


def test_full_session_over_plain_http(open_page, session):
    game_master = open_table_page(open_page, session.build_link(), lan=True)
    choose_action(game_master, "Belorgt", "Roll")
    play_action(game_master)
    expect(get_newest_row(game_master)).to_contain_text("No thrower")

    ada, ben = (
        open_table_page(
            open_page,
            session.build_link(session.invite_player(name, character)),
            lan=True,
            viewport=PHONE,
        )
        for name, character in (("Ada", "mira"), ("Ben", "belorgt"))
    )
    assert ada.evaluate("crypto.subtle") is None
    wait_for_throwers(session, 2)
    expect(game_master.locator("#players")).to_contain_text(
        ada.locator("#fingerprint").inner_text()
    )
    expect(game_master.locator("#players code")).to_have_count(2)
    for _ in range(3):
        play_action(game_master)
        expect(get_newest_row(game_master).locator(".byline")).to_contain_text(
            "Game master, thrown by Ben"
        )
    expect(get_newest_row(game_master)).not_to_contain_text("No thrower")

    press_button(game_master, "Ask for a roll")
    submit_dialog(game_master, "Ask", {"What for": "Initiative", "Dice": "1d20+2", "Target": 12})
    expect(game_master.locator("#calls > li")).to_have_count(2)
    ada.locator(".credits").scroll_into_view_if_needed()
    call_button = ada.get_by_role("button", name="Initiative: 1d20+2 against 12 for Mira")
    expect(call_button).to_be_in_viewport(ratio=1)
    assert fits_viewport(ada)
    assert find_serious_violations(ada) == find_serious_violations(game_master) == []
    call_button.click()
    expect(game_master.locator("#calls > li")).to_have_text([re.compile("Waiting for Ben")])
    expect(get_newest_row(ada)).to_contain_text(
        re.compile("Mira rolls .* against 12, a (success|failure)")
    )
    ben.locator("#asked button").click()
    expect(game_master.locator("#calls > li")).to_have_count(0)

    roll_entries = session.server.post_ok("session-entries", session.owner, id=session.id)[-2:]
    press_button(game_master, "Turn order")
    for name, entry in zip(("Mira", "Belorgt"), roll_entries, strict=True):
        expect(get_field(get_dialog(game_master), name)).to_have_value(
            str(entry["outcome"]["total"])
        )
    submit_dialog(game_master, "Set the order", {"Mira": 30, "Tamsin": -1})
    expect(ben.locator("#order > li")).to_have_text(["Mira", "Belorgt", "Tamsin"])
    expect(ben.locator("#end-turn")).to_be_hidden()
    press_button(ada, "End the turn")
    expect(game_master.locator("#round")).to_have_text("Round 1: Belorgt is up")
    assert find_serious_violations(ben) == []

    press_button(game_master, "Add a note")
    submit_dialog(game_master, "Add it", {"Note": "The answer is a river.", "In secret": True})
    expect(get_newest_row(ada)).to_contain_text("The game master makes a secret note.")
    choose_action(ada, "Mira", "Roll")
    play_action(ada)
    assert (
        '6 rolls could not be picked, unless "Ben" or "Ada" helped.'
        in verify_session_log(session).proved
    )
    with ada.context.expect_page() as new_page_info:
        press_button(ada, "Check the log")
    expect(new_page_info.value.locator("#details")).to_contain_text(
        '"Ada" threw 2 rolls with your key'
    )
    expect(new_page_info.value.locator("#status")).to_contain_text("No player threw 1 roll")
    for page in (game_master, ada, ben):
        expect(page.locator("#alerts")).to_be_empty()


def test_unresponsive_thrower_does_not_block(open_page, session):
    ada = open_table_page(open_page, session.build_link(session.invite_player("Ada", "mira")))
    wait_for_throwers(session, 1)
    game_master = open_table_page(open_page, session.build_link())
    paused_throws = PausedRequests(ada, "/v1/throw-dice")
    choose_action(game_master, "Belorgt", "Roll")
    game_master.locator("#act").click()
    paused_throws.wait_for_routes()
    expect(game_master.locator("#action")).not_to_have_attribute("aria-busy", "true")
    press_button(game_master, "Cancel the call to Ada")
    submit_dialog(game_master, "Cancel the call", {"Reason": "No answer"})
    expect(ada.locator("#alerts")).to_contain_text("the host could see its dice")
    paused_throws.release()
    play_action(game_master)
    expect(get_newest_row(game_master)).to_contain_text("No thrower")
    assert "the game master cancelled 1 call" in " ".join(verify_session_log(session).not_proved)


def test_secret_roll_reveals_with_call(open_page, session):
    ada = open_table_page(open_page, session.build_link(session.invite_player("Ada", "mira")))
    wait_for_throwers(session, 1)
    game_master = open_table_page(open_page, session.build_link())
    choose_action(game_master, "Belorgt", "Roll", {"In secret": True})
    play_action(game_master)
    expect(get_newest_row(ada)).to_contain_text("The game master rolls in secret.")
    get_newest_row(game_master).get_by_role("button", name="Reveal").click()
    submit_dialog(game_master, "Reveal it")
    expect(ada.locator("#log")).to_contain_text("Belorgt rolls 1d20")
    assert not any(
        "sealed" in line
        for line in verify_log(session.export_log(), session.server.keys).not_proved
    )


def test_unknown_key_prompts_player(open_page, session):
    token = session.invite_player("Ada", "mira")
    ada = open_table_page(open_page, session.build_link(token))
    wait_for_throwers(session, 1)
    for button_name, expected_alerts in (
        ("Yes, it is mine", ""),
        ("No", re.compile("can roll as you")),
    ):
        other_device = SigningDevice(session, token, "Ada")
        expect(ada.locator("#alerts")).to_contain_text(compute_fingerprint(other_device.key))
        press_button(ada, button_name)
        expect(ada.locator("#alerts")).to_have_text(expected_alerts)
    other_device.receive_call(ask=True)
    expect(ada.locator("#calls")).to_contain_text("Waiting for your other device")
    ada.reload()
    expect(ada.locator("#alerts .notice")).to_have_count(1)


def test_forked_log_shows_alert(open_page, tmp_path):
    with Server(tmp_path) as server:
        session = WebSession(server)
        restore = create_restore_point(StoreFixture(tmp_path), session.id)
        session.roll()
        page = open_table_page(open_page, session.build_link(session.viewer, server.url))
        page.goto(f"{server.url}/healthz")
        restore()
        session.roll()
        page.goto(session.build_link(session.viewer, server.url))
        expect(page.locator("#alerts")).to_contain_text("no longer the one that this browser saw")
        page.goto("about:blank")


def test_pages_work_from_file_urls(browser, session, tmp_path):
    subprocess.run([find_node(), ROOT / "scripts/build-pages.js", tmp_path], check=True)
    server, requested_urls, errors = session.server, [], []
    with browser.new_context() as context:
        context.on("request", lambda request: requested_urls.append(request.url))
        context.on("weberror", lambda web_error: errors.append(web_error.error.message))
        page = context.new_page()
        page.goto((tmp_path / "table.html").as_uri())
        submit_dialog(
            page,
            "Go",
            {"Your link": session.build_link(session.invite_player("Ada", "mira"), server.url)},
        )
        wait_for_throwers(session, 1)
        session.perform("roll-dice", {"notation": "d20"}, call={"thrower": "Ada"})
        expect(get_newest_row(page)).to_contain_text("thrown by Ada")
        page.reload()
        with context.expect_page() as new_page_info:
            press_button(page, "Check the log")
        expect(new_page_info.value.locator("#status")).to_contain_text("This log checks out")
        assert new_page_info.value.url.startswith((tmp_path / "checker.html").as_uri())
    api_prefixes = tuple(server.url + path for path in ("/v1/", "/graphql", "/.well-known/"))
    assert (
        [url for url in requested_urls if not url.startswith(("file:", "data:", *api_prefixes))]
        == errors
        == []
    )
