"""Player, viewer and owner links at the table: invitation, display, rotation and revocation."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.page_driver import follow_link, press_button
from tests.web.table_page import (
    WebSession,
    expect_entries,
    fill_fields,
    get_dialog,
    get_field,
    get_log_rows,
    get_shown_link,
    invite_through_dialog,
    open_table_page,
    submit_dialog,
)


def get_player_names(session):
    return [player["name"] for player in session.get_state()["players"]]


def get_player_link(page, name):
    press_button(page, f"Show link: {name}")
    return get_shown_link(page)


def test_double_click_submits_once(open_page, server):
    session = WebSession(server)
    for name in ("first", "second", "third"):
        session.invite_player(name)
    page = open_table_page(open_page, session.build_link())
    page.get_by_role("button", name="Revoke: first").dblclick(delay=100)
    assert get_player_names(session) == ["first", "second", "third"]
    page.get_by_role("button", name="Revoke the link").dblclick(delay=100)
    expect(page.locator("#players b")).to_have_text(["second", "third"])

    page.locator("#act").hover()
    page.mouse.down(), page.mouse.up()
    expect_entries(6, page)
    expect(page.locator("#action")).not_to_have_attribute("aria-busy", "true")
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)  # The response arrived first.
    page.keyboard.down("Enter")
    expect_entries(7, page)
    expect(page.locator("#action")).not_to_have_attribute("aria-busy", "true")
    page.keyboard.down("Enter")  # A key repeat.
    invite_through_dialog(page, "fourth")
    assert session.get_operations()[4:] == [
        "revokePlayer",
        "resolveCast",
        "resolveCast",
        "invitePlayer",
    ]


def test_revoked_player_sees_explanation(open_page, server):
    session = WebSession(server)
    page = open_table_page(open_page, session.build_link(session.invite_player("first", "mira")))
    session.perform("revoke-player", {"name": "first"})
    expect(page.locator("#failure")).to_contain_text("The game master has withdrawn your link")
    expect(page.locator("#act")).to_have_text("This link no longer works")

    page.reload()
    expect(page.locator("#table-trouble")).to_contain_text("Ask the game master for a new link")
    expect(page.locator("#board")).to_be_hidden()
    assert "token" not in page.locator("main").inner_text()


def test_rotated_owner_token_is_explained(open_page, server):
    session = WebSession(server)
    page = open_table_page(open_page, session.build_link())
    session.perform("rotate-token", {"role": "OWNER"})
    expect(page.locator("#failure")).to_contain_text("its key was changed")


@pytest.mark.parametrize(
    "fragment", ["table=nowhere&token=viewer_x", "table=cut", "table=a&token=b…"]
)
def test_invalid_link_shows_error(open_page, fragment):
    page = open_page(f"/#{fragment}", ignore_errors="Failed to load resource")
    expect(page.locator("#table-trouble")).to_contain_text("This link does not open a table")
    expect(page.locator("#board")).to_be_hidden()


def test_shown_link_is_always_current(open_page, server):
    session = WebSession(server)
    first_page, second_page = (
        open_table_page(open_page, session.build_link()),
        open_table_page(open_page, session.build_link()),
    )
    old_link = invite_through_dialog(first_page, "Wizard player", "Mira")
    assert get_player_link(second_page, "Wizard player") == old_link
    assert session.get_state()["sequence"] == 1

    press_button(second_page, "Show link: Wizard player")
    expect(get_dialog(second_page).get_by_role("textbox")).to_have_value(old_link)
    press_button(first_page, "Revoke: Wizard player")
    submit_dialog(first_page, "Revoke the link")
    new_link = invite_through_dialog(first_page, "Wizard player", "Mira")
    expect(get_dialog(second_page)).to_contain_text("that link no longer works")
    expect(get_dialog(second_page).get_by_role("textbox")).to_have_count(0)
    submit_dialog(second_page, "Done")
    assert get_player_link(second_page, "Wizard player") == new_link != old_link
    expect(open_table_page(open_page, new_link).locator("#subtitle")).to_have_text(
        "You play as Wizard player."
    )


def test_copy_link_over_plain_http(open_page, server):
    session = WebSession(server)
    page = open_table_page(open_page, session.build_link(), lan=True)
    press_button(page, "Viewers' link")
    press_button(page, "Copy the link")
    expect(page.get_by_role("button", name="Copy the link")).to_have_text("Copied")
    submit_dialog(page, "Done")
    power_field = get_field(page, "Power")
    power_field.press("ControlOrMeta+v")
    expect(power_field).to_have_value(re.compile(f"#table={session.id}"))


def test_rotated_viewer_link_is_regenerated(open_page, server):
    session = WebSession(server)
    page = open_table_page(open_page, session.build_link())
    session.perform("rotate-token", {"role": "VIEWER"})
    press_button(page, "Viewers' link")
    press_button(page, "Make a new link")
    expect(page.get_by_role("button", name="Make a new link")).to_have_count(0)
    expect(open_table_page(open_page, get_shown_link(page)).locator("#subtitle")).to_have_text(
        "You are watching."
    )


def test_player_cannot_impersonate_game_master(open_page, server):
    session = WebSession(server)
    token = session.invite_player("game master")
    session.roll(token=token)
    page = open_table_page(open_page, session.build_link())
    expect(get_log_rows(page).locator(".byline span")).to_have_text(
        ["#2 · a player named “game master”", "Unsigned", "#1 · Game master", "#0 · Game master"]
    )

    press_button(page, "Invite a player")
    for name in ("The Game-Master", "\uff27\uff2d", "Owner"):
        fill_fields(get_dialog(page), {"Player": name})
        press_button(page, "Invite")
        expect(get_dialog(page).get_by_role("alert")).to_contain_text(
            f"“{name}” would pass for a role"
        )
    assert get_player_names(session) == ["game master"]


def test_duplicate_invitation_is_rejected(open_page, server):
    session = WebSession(server)
    session.invite_player("Wizard player", "mira")
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Invite a player")
    fill_fields(get_dialog(page), {"Player": "wizard player", "Tamsin": True})
    press_button(page, "Invite")
    expect(get_dialog(page).get_by_role("alert")).to_contain_text("is invited already")
    assert session.get_state()["sequence"] == 1


def test_owner_link_survives_navigation(open_page):
    page = open_table_page(open_page)
    press_button(page, "Open a shared table")
    expect(page.locator("#connection")).to_have_text("Live")
    owner_url = page.url
    assert follow_link(page, "Checker").url.endswith("/verify")
    for link_name in ("Rollproof", "Table"):
        page.get_by_role("link", name=link_name, exact=True).click()
    assert page.url == owner_url

    press_button(page, "Leave the table")
    expect(get_dialog(page)).to_contain_text("the only key to the table")
    expect(get_dialog(page).get_by_role("textbox")).to_have_value(owner_url)
    press_button(page, "Leave")
    page.locator("#known").get_by_role("link", name="Game night").click()
    expect(page.locator("#subtitle")).to_have_text("You are the game master.")
    assert page.url == owner_url


def test_first_release_link_opens(open_page, server):
    session = WebSession(server)
    page = open_table_page(
        open_page, session.build_link(session.invite_player("first", "belorgt")) + "&player=first"
    )
    expect(page.locator("#actor")).to_have_value("belorgt")
