"""The table reports requests that are pending, unconfirmed or partly applied."""

import pytest
from playwright.sync_api import expect

from tests.helpers.external_tools import wait_until
from tests.helpers.signing_device import SigningDevice
from tests.web.accessibility import find_serious_violations
from tests.web.page_driver import PHONE, PausedRequests, fits_viewport, press_button
from tests.web.table_page import (
    FIGHTER,
    WebSession,
    build_character,
    choose_action,
    fill_fields,
    get_dialog,
    get_field,
    get_log_rows,
    open_table_page,
    play_action,
    submit_dialog,
)

pytestmark = pytest.mark.slow
THROW_PATH = "/v1/throw-dice"
CHARACTERS = [
    build_character("Mira", combatant=FIGHTER, sheet={"values": [{"name": "dex", "value": 2}]}),
    build_character("Ogre", combatant=FIGHTER, sheet={"values": [{"name": "str", "value": 4}]}),
]


@pytest.fixture
def session(server):
    return WebSession(server, CHARACTERS)


def join_as_thrower(open_page, session):
    page = open_table_page(open_page, session.build_link(session.invite_player("Ada", "mira")))
    wait_until(lambda: session.server.post_ok("session-throwers", session.owner, id=session.id))
    return page


def start_stalled_attack(open_page, session, **options):
    """Return the game master's page, and the paused throw of an attack that has timed out."""
    paused_throws = PausedRequests(join_as_thrower(open_page, session), THROW_PATH)
    game_master = open_table_page(open_page, session.build_link(), **options)
    choose_action(game_master, "Ogre", "Attack", {"Target": "Mira"})
    game_master.locator("#action").evaluate("form => form.scrollIntoView()")
    game_master.locator("#act").click()
    paused_throws.wait_for_routes()
    expect(game_master.locator("#action")).not_to_have_attribute("aria-busy", "true")
    return game_master, paused_throws


def drop_responses(page, path):
    """Let requests to `path` reach the server, and drop their responses."""
    page.route(f"**{path}", lambda route: (route.fetch(), route.abort()))


def test_stalled_attack_lands_once(open_page, session):
    game_master, paused_throws = start_stalled_attack(open_page, session)
    for _ in ("before a reload", "after a reload"):
        expect(game_master.locator("#dock")).to_contain_text(
            "Attack by Ogre on Mira is not rolled yet"
        )
        expect(game_master.locator("#act")).to_have_text("Waiting for Ada")
        game_master.locator("#act").click(force=True)
        expect(game_master.locator("#action")).not_to_have_attribute("aria-busy", "true")
        game_master.reload()
        choose_action(game_master, "Ogre", "Attack", {"Target": "Mira"})
    choose_action(game_master, action="Roll")
    play_action(game_master)
    paused_throws.release()
    expect(game_master.locator("#pending-rolls")).to_be_empty()
    assert session.get_operations()[2:] == ["makeCall", "rollDice", "resolveHit"]


def test_cancel_pending_roll_on_phone(open_page, session):
    game_master, paused_throws = start_stalled_attack(open_page, session, viewport=PHONE)
    cancel_button = game_master.locator("#dock").get_by_role(
        "button", name="Cancel the call to Ada"
    )
    expect(cancel_button).to_be_in_viewport(ratio=1)
    assert fits_viewport(game_master)
    assert find_serious_violations(game_master) == []
    cancel_button.click()
    submit_dialog(game_master, "Cancel the call")
    paused_throws.release()
    game_master.locator("#action").evaluate("form => form.scrollIntoView()")
    game_master.locator("#act").click()
    wait_until(lambda: "resolveHit" in session.get_operations())
    assert session.get_operations()[2:] == ["makeCall", "cancelCall", "resolveHit"]


def test_cancel_after_throw_reports_result(open_page, session):
    game_master, paused_throws = start_stalled_attack(open_page, session)
    press_button(game_master, "Cancel the call to Ada")
    paused_throws.release()
    expect(game_master.locator("#calls > li, #pending-rolls > *")).to_have_count(0)
    fill_fields(get_dialog(game_master), {"Reason": "Stalled"})
    press_button(game_master, "Cancel the call")
    expect(get_dialog(game_master)).to_contain_text("It was rolled before it could be cancelled")


def ask_ada(session):
    session.perform("roll-dice", {"notation": "d20"}, call={"thrower": "Ada", "ask": True})


def test_feed_confirms_lost_throw(open_page, session):
    page = join_as_thrower(open_page, session)
    ask_ada(session)
    drop_responses(page, THROW_PATH)
    page.locator("#asked button").click()
    expect(get_log_rows(page).first).to_contain_text("thrown by Ada")
    expect(page.locator("#sending")).to_be_empty()
    assert page.locator("#refusal").inner_text() == ""


@pytest.mark.parametrize("is_delivered", [True, False])
def test_unconfirmed_throw_counts_once(open_page, session, is_delivered):
    page = join_as_thrower(open_page, session)
    ask_ada(session)
    page.route("**/graphql", lambda route: route.abort())
    page.reload()
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    page.route("**/v1/session-entries", lambda route: route.abort())
    page.route(f"**{THROW_PATH}", lambda route: (is_delivered and route.fetch(), route.abort()))
    page.locator("#asked button").click()
    expect(page.locator("#asked")).to_contain_text("may or may not have been rolled")
    expect(page.locator("body")).not_to_contain_text("nothing was changed")
    page.unroute_all()
    expect(page.locator("#asked")).to_be_empty()
    assert session.get_operations()[2:] == ["makeCall", "rollDice"]


def test_unconfirmed_deletion_is_reported(open_page, session):
    page = open_table_page(open_page, session.build_link())
    drop_responses(page, "/v1/delete-session")
    press_button(page, "Delete the table")
    press_button(page, "Delete it")
    expect(get_dialog(page)).to_contain_text("may or may not have been deleted")
    page.unroute_all()
    press_button(page, "Delete it")
    expect(page.locator("#alone")).to_be_visible()
    expect(page.locator("#known")).to_be_hidden()


def test_partial_ask_names_recipients(open_page, session):
    SigningDevice.create_player(session, "Ada", ["mira"])
    SigningDevice.create_player(session, "Ben", ["ogre"])
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Ask for a roll")
    fill_fields(get_dialog(page), {"Dice": "1d20+@dex"})
    press_button(page, "Ask")
    expect(get_dialog(page)).to_contain_text("Already asked: Ada, for Mira (1d20+@dex).")
    expect(get_dialog(page)).to_contain_text("Not asked: Ben, for Ogre.")
    expect(get_field(get_dialog(page), "Ada")).not_to_be_checked()
    submit_dialog(page, "Ask", {"Dice": "1d20"})
    assert [call["thrower"] for call in session.get_state()["calls"]] == ["Ada", "Ben"]


def test_partial_add_names_monsters(open_page, server):
    session = WebSession(server, [{"id": f"extra-{index}"} for index in range(199)])
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Add a monster")
    fill_fields(get_dialog(page), {"Name": "Orc", "Hit Dice": "1", "How many": 3})
    press_button(page, "Add")
    expect(get_dialog(page)).to_contain_text("Already added: Orc 1.")
    assert len(session.get_state()["characters"]) == 200
