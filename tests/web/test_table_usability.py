"""The table's usability: small screens, repeated taps, form state and long logs."""

import pytest
from playwright.sync_api import expect

from tests.helpers.servers import get_rest_error
from tests.web.page_driver import press_button
from tests.web.table_page import (
    FIGHTER,
    WebSession,
    build_character,
    choose_action,
    expand_details,
    expect_rejection,
    get_dialog,
    get_field,
    get_last_claims,
    get_log_rows,
    open_table_page,
    play_action,
    submit_dialog,
)

pytestmark = pytest.mark.slow
SMALL_VIEWPORT = {"width": 390, "height": 664}
ADVENTURERS = [
    build_character("Tamsin", adventurer={"play": 1}),
    build_character("Corwin", adventurer={}),
    build_character("Wen", adventurer={}),
    build_character("Dozy", adventurer={"restPoints": 3}),
]


def test_phone_button_scrolls_to_form(open_page, server):
    session = WebSession(server, [build_character(name, combatant=FIGHTER) for name in "ABCD"])
    page = open_table_page(
        open_page,
        session.build_link(session.invite_player("Ada", "a", targetsAnyone=False)),
        viewport=SMALL_VIEWPORT,
    )
    press_button(page, "Go to the form")
    expect(page.locator("#actions")).to_be_in_viewport()
    expect(page.locator("#act")).not_to_have_text("Go to the form")
    expect(page.get_by_role("radio", name="Take a hit")).not_to_be_checked()
    assert session.get_operations() == ["openSession", "invitePlayer"]


def test_long_result_leaves_error_visible(open_page, server):
    session = WebSession(server, ADVENTURERS)
    session.perform("add-note", {"text": "A long and winding tale. " * 10})
    page = open_table_page(open_page, session.build_link(), viewport=SMALL_VIEWPORT)
    tray, summary = page.locator("#tray"), page.locator("#tray .summary")
    assert summary.bounding_box()["y"] >= page.locator("#news").bounding_box()["y"]
    press_button(page, "Go to the form")
    notice = expect_rejection(page).bounding_box()
    assert notice["y"] + notice["height"] <= min(
        locator.bounding_box()["y"] for locator in (tray, summary)
    )
    press_button(page.locator("#refusal"), "Go to Sleep")
    expect(page.locator("#act")).to_have_text("Sleep the night")


def test_hand_over_megaspell(open_page, server):
    page = open_table_page(open_page, WebSession(server, ADVENTURERS).build_link())
    choose_action(page, "Tamsin", "Megaspell")
    expand_details(page)
    choose_action(page, values={"A botch": "Every d10 so far"})
    notice = expect_rejection(page)
    expect(notice).not_to_contain_text("Dozy")
    press_button(notice, "Hand over to Corwin")
    expect(page.locator("#odds")).to_contain_text("Success")
    play_action(page)
    expect(page.locator("[name=botchCost]")).to_have_value("ALL_COMPLETED")
    expect(page.locator("#action [name=factor], #action [name=assistant]")).to_have_count(0)


def test_hand_over_clears_lead_factor(open_page, server):
    page = open_table_page(open_page, WebSession(server, ADVENTURERS).build_link())
    choose_action(page, "Tamsin", "Scenario")
    press_button(expect_rejection(page), "Hand over to Wen")
    expect(page.get_by_role("textbox", name="Factor").first).to_have_value("")


def test_hand_over_keeps_empty_fields(open_page, server):
    page = open_table_page(open_page, WebSession(server, ADVENTURERS).build_link())
    choose_action(page, "Tamsin", "Megaspell", {"Chance": ""})
    press_button(expect_rejection(page), "Hand over to Corwin")
    play_action(page)
    casts = get_last_claims(page)["input"]["megaspell"]
    assert [cast.get("check") for cast in casts] == [{"chance": 80}, None]


def test_hand_over_applies_once(open_page, server):
    session = WebSession(server, ADVENTURERS)
    page = open_table_page(open_page, session.build_link())
    choose_action(page, "Wen", "Scenario", {"What for": "An earlier scenario"})
    choose_action(page, "Tamsin", "Scenario")
    press_button(expect_rejection(page), "Hand over to Wen")
    page.get_by_role("textbox", name="Factor").first.fill("Rank")
    play_action(page)
    assert get_last_claims(page)["input"].get("label") is None
    after_assisting = session.get_character("tamsin")
    assert after_assisting["adventurer"]["energy"] < 100
    play_action(page)
    assert session.get_character("tamsin") == after_assisting


@pytest.mark.parametrize(
    ("actor", "action", "flag"),
    [("Mira", "Cast", "Last gasp"), ("Dozy", "Finish rest", "Gamble"), ("Wen", "Scenario", "Risk")],
)
def test_risk_flag_resets_after_action(open_page, server, actor, action, flag):
    page = open_table_page(
        open_page,
        WebSession(
            server, [*ADVENTURERS, build_character("Mira", caster={"die": "D8"})]
        ).build_link(),
    )
    choose_action(page, actor, action)
    expand_details(page)
    choose_action(page, values={flag: True})
    play_action(page)
    expect(get_field(page.locator("#action"), flag)).not_to_be_checked()


def test_repeated_taps_all_count(open_page):
    page = open_table_page(open_page)
    choose_action(
        page, action="Roll", values={"Dice, such": "3d6", "Dice$": "My own, one at a time"}
    )
    page.locator("#act").click()
    for click_count in (1, 2, 3):
        face = page.locator(".asking:not([aria-busy])").get_by_role("button", name="4", exact=True)
        face.hover()
        page.wait_for_timeout(250)
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
    expect(page.locator("#tray")).to_contain_text("[4, 4, 4] = 12")


def test_old_entries_can_be_revealed(open_page, server):
    session = WebSession(server)
    session.perform("add-note", {"text": "The butler."}, secret=True)
    for _ in range(205):
        session.roll()
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Reveal all")
    submit_dialog(page, "Reveal them")
    expect(page.locator("#reveal-all")).to_be_hidden()
    viewer = open_table_page(open_page, session.build_link(session.viewer))
    press_button(viewer, "Show earlier entries")
    expect(get_log_rows(viewer).nth(-2)).to_contain_text("The butler.")
    expect(viewer.locator("#earlier")).to_be_hidden()


def test_log_shows_changes_and_timestamps(open_page, server):
    session = WebSession(server)
    session.invite_player("Ada", "mira")
    session.invite_player("Ada", "tamsin", targetsAnyone=False)
    session.perform(
        "correct-character", {"character": "mira", "reason": "Cold", "caster": {"die": "D4"}}
    )
    log_rows = get_log_rows(open_table_page(open_page, session.build_link()))
    expect(log_rows.first).to_contain_text("die from d8 to d4")
    expect(log_rows.nth(1)).to_contain_text("Ada now plays Tamsin, may not act on others.")
    timestamp = server.post_ok("session-entries", session.owner, id=session.id)[-1]["at"]
    expect(log_rows.first.locator("time")).to_have_attribute(
        "datetime", timestamp.replace("Z", ".000Z")
    )


def test_error_expands_collapsed_field(open_page):
    page = open_table_page(open_page)
    choose_action(page, "Tamsin", "Scenario")
    expand_details(page)
    choose_action(page, values={"Energy lost": 5})
    page.locator("details").evaluate_all("all => all.forEach((it) => (it.open = false))")
    choose_action(page, values={"Success": "Undecided"})
    expect(get_field(page.locator("#action"), "Energy lost")).to_be_visible()


def test_odds_visible_without_scrolling(open_page):
    page = open_table_page(open_page, viewport={"width": 1280, "height": 800})
    expect(page.locator("#odds .chart").first).to_be_in_viewport(ratio=1)


def test_rotate_viewer_link_and_delete(open_page, server):
    session = WebSession(server)
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Viewers' link")
    press_button(get_dialog(page), "Withdraw")
    submit_dialog(page, "Withdraw it")
    assert session.viewer not in get_dialog(page).get_by_role("textbox", name="Link").input_value()
    assert (
        get_rest_error(server.post_rest("session", session.viewer, id=session.id))[1]
        == "SESSION_NOT_FOUND"
    )
    submit_dialog(page, "Done")
    press_button(page, "Delete the table")
    press_button(page, "Delete it")
    expect(page.locator("#connection")).to_have_text("Playing alone")
    expect(page.locator("#known")).to_be_hidden()
    assert (
        get_rest_error(server.post_rest("session", session.owner, id=session.id))[1]
        == "SESSION_NOT_FOUND"
    )
