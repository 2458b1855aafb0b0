"""The character editor changes only the edited fields, in solo mode and in a session."""

import pytest
from playwright.sync_api import expect

from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.web.page_driver import press_button
from tests.web.table_page import (
    FIGHTER,
    WebSession,
    build_character,
    build_pack,
    choose_action,
    edit_character,
    expect_entries,
    fill_fields,
    get_card,
    get_dialog,
    get_field,
    open_table_page,
    play_action,
    submit_dialog,
)

STATES = {
    "caster": {"die": "D6", "maxDie": "D8", "recharge": "RAPID", "minutesBanked": 20},
    "combatant": FIGHTER | {"wounds": 1, "targetShift": 1, "conPoints": 1, "maxConPoints": 2},
    "adventurer": {"play": 40, "energy": 12, "mind": 70, "restPoints": 9},
    "pack": build_pack(Torches="D6", Rope="SPENT"),
}
INCAPACITATED_STATES = {
    "combatant": {"customTrack": [{"die": "D20", "target": 11}], "wounds": 1},
    "adventurer": {"energy": 0, "wakeAttempts": 2},
}
CHARACTERS = [build_character("Mira", **STATES), build_character("Corwin", **INCAPACITATED_STATES)]
READ_SOLO_CHARACTERS = "JSON.parse(localStorage['rollproof.solo.characters'])"


@pytest.fixture(params=["alone", "shared"])
def editor_setup(request, open_page, server):
    """Return a solo or shared page with CHARACTERS, and a function that reads one as stored."""
    session = WebSession(server, CHARACTERS)
    if request.param == "shared":
        return open_table_page(open_page, session.build_link()), session.get_character
    page = open_table_page(open_page)
    store_script = "(cast) => (localStorage['rollproof.solo.characters'] = JSON.stringify(cast))"
    page.evaluate(store_script, session.get_state()["characters"])
    page.reload()
    return page, lambda character_id: next(
        character
        for character in page.evaluate(READ_SOLO_CHARACTERS)
        if character["id"] == character_id
    )


def build_reason_field(page):
    return {"Reason": "A ruling"} if "#table" in page.url else {}


def test_noop_and_rename_keep_state(editor_setup):
    page, get_stored = editor_setup
    for name in ("Mira", "Corwin"):
        before = get_stored(name.lower())
        edit_character(page, name, {})
        assert get_stored(name.lower()) == before
        edit_character(page, name, {"Name": f"Old {name}"})
        assert get_stored(name.lower()) == before | {"name": f"Old {name}"}


def test_edit_updates_dependent_fields(editor_setup):
    page, get_stored = editor_setup
    before = get_stored("mira")
    edit_character(page, "Mira", {"Wounds": 0, **build_reason_field(page)})
    healed = before["combatant"] | {"wounds": 0, "targetShift": 0}
    assert get_stored("mira") == before | {"combatant": healed}

    edit_character(
        page,
        "Corwin",
        {"Class": "Fighter", "Level, or": 7, "Energy": 5, **build_reason_field(page)},
    )
    expect(get_card(page, "Corwin")).to_contain_text("Fighter 7 · Out of action")
    assert get_stored("corwin")["adventurer"]["incapacitated"] is False


def test_toggling_system_keeps_others(editor_setup):
    page, get_stored = editor_setup
    before = get_stored("corwin")
    edit_character(page, "Corwin", {"Power Die": True, "Starting Power": 18, "Usage Dice": False})
    caster = {"die": "D8", "maxDie": "D8", "recharge": "NORMAL", "minutesBanked": 0}
    assert get_stored("corwin") == before | {"caster": caster, "combatant": None}


def test_list_items_are_removed_and_renamed(editor_setup):
    page, get_stored = editor_setup
    press_button(page, "Set up Mira")
    get_dialog(page).get_by_role("button", name="Remove this supply").last.click()
    submit_dialog(page, "Save", {"Supply": "torches", **build_reason_field(page)})
    assert get_stored("mira")["pack"] == build_pack(torches="D6")


def test_sheet_values_are_removed_and_renamed(open_page, server):
    values = [{"name": name, "value": 3} for name in ("hp", "dex", "luck")]
    session = WebSession(server, [build_character("Bryn", sheet={"values": values})])
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Set up Bryn")
    get_dialog(page).get_by_role("button", name="Remove this number").last.click()
    submit_dialog(page, "Save", {"Called": "Dex", "Reason": "A ruling"})
    assert [value["name"] for value in session.get_character("bryn")["sheet"]["values"]] == [
        "hp",
        "Dex",
    ]
    expect(page.locator("#log")).to_contain_text("luck from 3 to none")


def test_character_edits_can_be_reverted(open_page, server):
    session = WebSession(server, CHARACTERS)
    original = session.get_character("mira")
    session.perform("set-character", build_character("Pip"))
    page = open_table_page(open_page, session.build_link())
    edit_character(page, "Mira", {"Wounds": 0, "Supplies": False, "Reason": "A ruling"})
    press_button(page, "Set up Mira")
    press_button(page, "Remove")
    submit_dialog(page, "Remove them")
    assert session.get_operations()[2:] == ["setCharacter", "correctCharacter", "removeCharacter"]
    expect(page.get_by_role("button", name="Revert entry")).to_have_count(3)
    for sequence in (4, 3, 2):
        press_button(page, f"Revert entry {sequence}")
        submit_dialog(page, "Revert it", {"Reason": "A mistake"})
    assert session.get_character("mira") == original
    expect(get_card(page, "Mira")).to_contain_text("Torches")
    expect(page.get_by_role("button", name="Revert entry")).to_have_count(0)


def test_rejected_edit_keeps_input(editor_setup):
    page, get_stored = editor_setup
    press_button(page, "Set up Mira")
    fill_fields(get_dialog(page), {"Name": "Mirabel", "Die now": "d12", **build_reason_field(page)})
    press_button(page, "Save")
    expect(get_dialog(page).get_by_role("alert")).to_contain_text("above the “Die when rested”")
    expect(get_field(page, "Die now")).to_have_attribute("aria-invalid", "true")
    assert get_stored("mira")["name"] == "Mira"
    submit_dialog(page, "Save", {"Die now": "d8"})
    assert (get_stored("mira")["name"], get_stored("mira")["caster"]["die"]) == ("Mirabel", "D8")


def test_rejected_edit_keeps_systems(editor_setup):
    page, get_stored = editor_setup
    before = get_stored("mira")
    press_button(page, "Set up Mira")
    fill_fields(get_dialog(page), {"Supplies": False, "Wounds": 20, **build_reason_field(page)})
    press_button(page, "Save")
    expect(get_dialog(page).get_by_role("alert")).to_contain_text("must be 4 or less")
    assert get_stored("mira") == before


def test_enter_adds_without_overwriting(editor_setup):
    page, get_stored = editor_setup
    before = get_stored("mira")
    press_button(page, "Add a character")
    fill_fields(get_dialog(page), {"Usage Dice": True, "Name": " mira "})
    page.keyboard.press("Enter")
    expect(get_dialog(page).get_by_role("alert")).to_contain_text("has a “mira” already")
    fill_fields(get_dialog(page), {"Name": "Pip"})
    page.keyboard.press("Enter")
    expect(page.locator(".character h3")).to_have_text(["Mira", "Corwin", "Pip"])
    assert get_stored("mira") == before


def test_edit_keeps_concurrent_changes(open_page, server):
    session = WebSession(server, CHARACTERS, allowFaces=True)
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Set up Mira")
    get_dialog(page).get_by_role("textbox", name="Supply").first.fill("Lamps")
    press_button(page, "Add a supply")
    fill_fields(get_dialog(page), {"Supply": "Arrows", "CON points left": 2})
    session.perform("use-supply", {"character": "mira", "supply": "Torches"}, dice={"faces": [1]})
    session.perform("resolve-hit", {"character": "mira"}, dice={"faces": [1]})
    press_button(page, "Save")
    expect(get_dialog(page).get_by_role("alert")).to_contain_text("Give a reason")
    submit_dialog(page, "Save", {"Reason": "Loot"})

    mira = session.get_character("mira")
    assert mira["pack"] == build_pack(Lamps="D4", Rope="SPENT", Arrows="D8")
    assert (mira["combatant"]["wounds"], mira["combatant"]["conPoints"]) == (2, 2)
    expect(page.locator("#tray")).to_contain_text("(Loot)")


def test_edit_keeps_unreceived_changes(open_page, server):
    session = WebSession(server, [build_character("Belorgt", combatant=FIGHTER)], allowFaces=True)
    script = {}
    with run_faulty_proxy(server, script=script, stall=60) as url:
        page = open_table_page(open_page, session.build_link(base_url=url))
        expect(page.locator("#connection")).to_have_text("Live")
        script["/graphql"] = ["stalled feed"]
        session.perform("resolve-hit", {"character": "belorgt"}, dice={"faces": [1]})
        edit_character(page, "Belorgt", {"Supplies": True})
    belorgt = session.get_character("belorgt")
    assert (belorgt["combatant"]["wounds"], belorgt["pack"]) == (1, build_pack(Torches="D6"))


def test_hiding_seals_added_state(open_page, server):
    session = WebSession(server, [build_character("Spy")])
    edit_character(
        open_table_page(open_page, session.build_link()),
        "Spy",
        {"Hidden": True, "Usage Dice": True},
    )
    assert session.get_character("spy")["combatant"]["level"] == 1
    viewer_entries = server.post_ok("session-entries", session.viewer, id=session.id)
    assert [entry["characters"][0]["combatant"] for entry in viewer_entries] == [None, None]


def test_delayed_response_keeps_edit(open_page, server):
    with run_faulty_proxy(server, stall=3, script={"/v1/resolve-cast": ["stalled reply"]}) as url:
        page = open_table_page(open_page, url)
        choose_action(page, values={"Cost": 10, "Arcane skill": "No roll"})
        page.locator("#act").click()
        edit_character(page, "Mira", {"Name": "Mirabel", "Recharge": "Rapid"})
        expect_entries(1, page)
        caster = page.evaluate(READ_SOLO_CHARACTERS)[0]["caster"]
        assert (caster["die"], caster["recharge"]) == ("D8", "RAPID")
        play_action(page)
        expect(page.locator("#tray")).to_contain_text("Mirabel")
