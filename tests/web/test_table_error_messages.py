"""The table's error messages use UI labels instead of API names, and offer recovery actions."""

import re

from playwright.sync_api import expect

from tests.web.page_driver import press_button
from tests.web.table_page import (
    FIGHTER,
    WebSession,
    build_character,
    build_pack,
    choose_action,
    expand_details,
    expect_rejection,
    fill_fields,
    get_dialog,
    get_field,
    open_table_page,
    play_action,
    submit_dialog,
)

API_TERM_PATTERN = re.compile(r"\b[a-z]+[A-Z]\w*|\binput\.|[A-Z]+_[A-Z]|\bowner\b|\btoken\b")
CHARACTERS = [
    build_character("Spent", caster={"die": "SPENT"}, pack=build_pack(Oil="SPENT")),
    build_character("Weak", caster={"die": "D4"}),
    build_character("Out", combatant=FIGHTER | {"wounds": 4}),
    build_character("Tired", adventurer={"play": 2}),
    build_character("Resting", adventurer={"restPoints": 5, "play": 1}),
    build_character("Fallen", adventurer={"energy": 0, "wakeAttempts": 3}),
    build_character("Fresh", adventurer={}, combatant=FIGHTER),
]
REJECTION_CASES = [
    ("Spent", "Cast", {}, "Rest with “Recover”", ["Go to Recover"]),
    ("Spent", "Use a supply", {}, "Nothing is left", ["Restock"]),
    ("Weak", "Cast", {"Cost": 9}, "set “Last gasp”", ["Make it a last gasp", "Go to Recover"]),
    ("Weak", "Attack", {"Target": "Out"}, "Out is already out", ["Go to Heal"]),
    ("Fresh", "Take a hit", {"Damage": "1d4/1d4"}, "“Add a monster” lists them", []),
    ("Fresh", "Roll", {"Dice, such": "2d"}, "position", []),
    ("Fresh", "Scenario", {"Skill, used": "Fencing"}, "“Skill's rating” is required", []),
    ("Fresh", "Finish rest", {}, "Begin with “Rest”", ["Go to Rest"]),
    ("Fresh", "Wake", {}, "already awake", []),
    ("Resting", "Scenario", {}, "“Finish rest” first", ["Go to Finish rest"]),
    ("Fallen", "Megaspell", {}, "Try “Wake”, or “Sleep”", ["Go to Wake", "Go to Sleep"]),
    ("Fallen", "Wake", {}, "Only “Sleep” will help", ["Go to Sleep"]),
    (
        *("Tired", "Scenario", {}, "Set “Risk a collapse”"),
        ["Risk a collapse", "Hand over to Fresh", "Go to Sleep"],
    ),
]


def test_rule_errors_use_ui_labels(open_page, server):
    page = open_table_page(open_page, WebSession(server, CHARACTERS).build_link())
    for actor, action, values, expected_text, expected_buttons in REJECTION_CASES:
        choose_action(page, actor, action)
        expand_details(page)
        choose_action(page, values=values)
        notice = expect_rejection(page)
        expect(notice).to_contain_text(expected_text)
        expect(notice.get_by_role("button")).to_have_text(expected_buttons)
        assert API_TERM_PATTERN.findall(notice.inner_text()) == [], notice.inner_text()


def test_recovery_actions_succeed(open_page, server):
    session = WebSession(server, CHARACTERS)
    page = open_table_page(open_page, session.build_link())
    choose_action(page, "Weak", "Cast", {"Cost": 9})
    press_button(expect_rejection(page), "Make it a last gasp")
    play_action(page)
    press_button(expect_rejection(page), "Go to Recover")
    play_action(page)

    choose_action(page, action="Attack", values={"Target": "Out"})
    press_button(expect_rejection(page), "Go to Heal")
    expect(get_field(page, "Whom")).to_have_value("out")
    play_action(page)

    choose_action(page, "Tired", "Scenario", {"Kind": "Social", "Factor": "Charm"})
    press_button(expect_rejection(page), "Hand over to Fresh")
    page.get_by_role("textbox", name="Factor").first.fill("Rank")
    play_action(page)
    scenario = server.post_ok("session-entries", session.owner, id=session.id)[-1]
    assert [character["id"] for character in scenario["characters"]] == ["fresh", "tired"]
    assert scenario["outcome"]["assistants"][0]["factorsUsed"] == ["Charm"]
    assert scenario["outcome"]["assistants"][0]["mindCost"] > 0

    choose_action(page, "Spent", "Use a supply")
    press_button(expect_rejection(page), "Restock")
    submit_dialog(page, "Save", {"Die$": "d8", "Reason": "A market"})
    play_action(page)


def test_session_errors_use_ui_labels(open_page, server):
    session = WebSession(server, CHARACTERS)
    ghoul = {"id": "7f3a", "name": "Ghoul", "hidden": True, "combatant": FIGHTER | {"wounds": 4}}
    session.perform("set-character", ghoul)
    player = open_table_page(
        open_page, session.build_link(session.invite_player("Fighter player", "fresh"))
    )
    choose_action(player, action="Attack", values={"Target": "Ghoul"})
    play_action(player)
    expect(player.locator("#tray")).to_contain_text("no effect. The game master can see why.")
    assert API_TERM_PATTERN.findall(player.locator("#tray").inner_text()) == []

    game_master = open_table_page(open_page, session.build_link())
    expect(game_master.locator("#tray")).to_contain_text(
        "Attack has no effect. Ghoul is already out"
    )
    assert API_TERM_PATTERN.findall(game_master.locator("#tray").inner_text()) == []
    press_button(game_master, "Set up Fresh")
    fill_fields(get_dialog(game_master), {"Hidden": True})
    press_button(game_master, "Save")
    expect(get_dialog(game_master).get_by_role("alert")).to_contain_text(
        "Fighter player plays Fresh"
    )
    expect(get_dialog(game_master).get_by_role("alert")).to_contain_text("with Change")
    press_button(game_master, "Cancel")

    press_button(game_master, "Add a monster")
    fill_fields(get_dialog(game_master), {"Name": "Dragon", "Hit Dice": "8 to 11"})
    press_button(game_master, "Add")
    expect(get_dialog(game_master).get_by_role("alert")).to_contain_text("leave a choice")
    expect(get_field(game_master, "Hit Dice")).to_have_attribute("aria-invalid", "true")
