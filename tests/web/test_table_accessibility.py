"""The table's layout, keyboard navigation and axe-core results on a phone and a desktop."""

import pytest
from playwright.sync_api import expect

from tests.web.accessibility import find_serious_violations
from tests.web.browsers import in_both_browsers
from tests.web.page_driver import PHONE, PausedRequests, fits_viewport, press_button
from tests.web.table_page import (
    LONG_NAME,
    WebSession,
    choose_action,
    create_party_of_twelve,
    edit_character,
    enter_face,
    expand_details,
    expect_rejection,
    get_dialog,
    invite_through_dialog,
    open_table_page,
    play_action,
    submit_dialog,
)

DESKTOP = {"width": 1440, "height": 900}
IS_CLIPPED_SCRIPT = (
    "(name) => name.scrollWidth > name.clientWidth || name.scrollHeight > name.clientHeight + 2"
)


@in_both_browsers
def test_phone_keeps_controls_in_viewport(open_page, server):
    session = create_party_of_twelve(server)
    page = open_table_page(
        open_page,
        session.build_link(session.invite_player("Wizard player", "ysolde")),
        viewport=PHONE,
    )
    press_button(page, "Go to the form")
    play_action(page)
    for scroll_target in ("#title", "#actions", "#log-title"):
        page.locator(scroll_target).evaluate("it => it.scrollIntoView()")
        for selector in ("#tray .summary", "#act", "#connection"):
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    assert fits_viewport(page)
    names = page.locator(".character h3")
    expect(names.nth(4)).to_have_text(LONG_NAME)
    assert names.evaluate_all(f"names => names.map({IS_CLIPPED_SCRIPT})") == [False] * 12


def test_keyboard_play_keeps_focus(open_page, server):
    session = create_party_of_twelve(server)
    page = open_table_page(open_page, session.build_link(), viewport=PHONE)
    page.get_by_role("radio", name="Mira").focus()
    page.keyboard.press("ArrowRight")
    session.perform("resolve-hit", {"character": "belorgt"}, dice={"faces": [1]})
    expect(page.locator(".character:has(:focus)")).to_contain_text("1 wound")

    page.get_by_role("radio", name="Attack").focus()
    page.keyboard.press("ArrowRight")
    for _ in range(6):
        page.keyboard.press("Tab")
    expect(page.locator("#act")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#tray")).to_contain_text("#7")
    expect(page.locator("#act")).to_be_focused()


def test_dialog_restores_focus(open_page, server):
    session = create_party_of_twelve(server)
    session.roll()
    page = open_table_page(open_page, session.build_link())
    edit_character(page, "Pip", {"Name": "Pippin"})
    expect(page.get_by_role("button", name="Set up Pippin")).to_be_focused()
    press_button(page, "Revert entry 5")
    submit_dialog(page, "Revert it", {"Reason": "Cocked"})
    expect(page.locator("#log > li:has(:focus)")).to_contain_text("#5")
    invite_through_dialog(page, "Wizard player")
    expect(page.locator("#invite")).to_be_focused()


@pytest.mark.parametrize(
    "viewport", [{"width": 740, "height": 340}, {"width": 1366, "height": 650}]
)
def test_large_roll_fits_viewport(open_page, server, viewport):
    session = create_party_of_twelve(server)
    session.perform("roll-dice", {"notation": "30d6"})
    page = open_table_page(open_page, session.build_link(), viewport=viewport)
    expect(page.locator("#tray .summary")).to_be_in_viewport(ratio=0.5)
    tray_box = page.locator("#news:has(#tray), #wide-tray:has(#tray)").bounding_box()
    assert tray_box["height"] < viewport["height"] / 2


@pytest.mark.parametrize(("scheme", "viewport"), [("light", DESKTOP), ("dark", PHONE)])
def test_no_serious_axe_violations(open_page, server, scheme, viewport):
    page_options = {"color_scheme": scheme, "viewport": viewport}
    assert find_serious_violations(open_table_page(open_page, **page_options)) == []

    session = create_party_of_twelve(server)
    session.invite_player("Wizard player", "mira")
    session.perform(
        "revert-entry", {"sequence": session.roll()["receipt"]["sequence"], "reason": "Cocked"}
    )
    session.roll(secret=True)
    page = open_table_page(open_page, session.build_link(), **page_options)
    choose_action(page, "Tamsin", "Scenario")
    press_button(page, "Add an assistant")
    expand_details(page)
    assert find_serious_violations(page) == []

    choose_action(page, "Mira", "Cast", {"Cost": 50})
    expect_rejection(page)
    assert find_serious_violations(page) == []

    for button_name in (f"Set up {LONG_NAME}", "Add a monster", "Invite a player", "Your own link"):
        press_button(page, button_name)
        expand_details(get_dialog(page))
        assert find_serious_violations(page) == []
        assert get_dialog(page).evaluate("it => it.scrollWidth <= it.clientWidth")
        page.keyboard.press("Escape")

    choose_action(page, values={"Cost": 1, "Dice$": "My own, one at a time"})
    page.locator("#act").click()
    enter_face(page, 3)
    expect(page.locator(".asking .rolls")).to_be_visible()
    assert find_serious_violations(page) == []
    assert (
        find_serious_violations(
            open_table_page(open_page, session.build_link(session.viewer), **page_options)
        )
        == []
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_updating_odds_stay_accessible(open_page, server, scheme):
    page = open_table_page(open_page, WebSession(server).build_link(), color_scheme=scheme)
    expect(page.locator("#odds")).to_contain_text("%")
    paused = PausedRequests(page, "/v1/cast-odds")
    choose_action(page, values={"Cost": 5})
    paused.wait_for_routes()
    assert find_serious_violations(page) == []
    expect(page.get_by_text("Updating")).to_be_visible()

    paused.release()
    expect(page.get_by_text("Updating")).to_be_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_pending_face_dialog_stays_accessible(open_page, server, scheme):
    page = open_table_page(
        open_page, WebSession(server, allowFaces=True).build_link(), color_scheme=scheme
    )
    choose_action(page, action="Roll", values={"Dice$": "My own, one at a time"})
    page.locator("#act").click()
    expect(page.locator(".asking")).to_contain_text("a d20")
    paused = PausedRequests(page, "/v1/roll-dice")
    enter_face(page, 3)
    assert find_serious_violations(page) == []
    expect(get_dialog(page).get_by_role("button", name="4", exact=True)).to_be_disabled()
    expect(get_dialog(page).get_by_role("button", name="Close")).to_be_enabled()
    paused.release()
    expect(page.locator("#tray .summary")).to_contain_text("1d20: 3")
