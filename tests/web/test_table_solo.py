"""The table in solo mode, without a session."""

import json
import subprocess

from playwright.sync_api import expect

from tests.helpers.external_tools import find_program
from tests.web.browsers import in_both_browsers
from tests.web.page_driver import MARKUP, follow_link, press_button, read_copied_text, select_tab
from tests.web.table_page import (
    choose_action,
    edit_character,
    enter_face,
    expand_details,
    expect_entries,
    expect_rejection,
    fill_fields,
    get_card,
    get_dialog,
    get_field,
    get_last_claims,
    get_log_rows,
    open_table_page,
    play_action,
    submit_dialog,
)

BLOCK_STORAGE_SCRIPT = """for (const area of ["localStorage", "sessionStorage"])
  Object.defineProperty(window, area, { get() { throw new DOMException("", "SecurityError"); } });
"""


def expect_pools(page, name, *levels):
    expect(get_card(page, name).locator(".pool b")).to_have_text([str(level) for level in levels])


@in_both_browsers
def test_cast_shows_odds_and_reduces_die(open_page):
    page = open_table_page(open_page)
    edit_character(page, "Mira", {"Die now": "d6"})
    choose_action(page, values={"Cost": 2, "Arcane skill": "No roll"})
    expect(page.locator(".chart li")).to_have_text(["d62/366.7%", "d41/333.3%"])
    expect(page.locator(".means b")).to_have_text("5")

    play_action(page, 2)
    expect(page.locator("#tray .rolls li")).to_have_text(["2d6 power"])
    expect(page.locator("#tray .mark")).to_have_text("Physical dice")
    expect(get_card(page, "Mira")).to_contain_text("Power Die d4")


def test_hits_and_healing_update_track(open_page):
    page = open_table_page(open_page)
    choose_action(page, "Belorgt", "Take a hit", {"Damage": "4d6"})
    expect(page.locator(".chart li").last).to_contain_text("5/128")
    expect(page.locator(".means")).to_contain_text("48/5")

    play_action(page, 8, 1, 6, 6)
    expect(get_card(page, "Belorgt")).to_contain_text("1 wound · d6 needs 4")
    expect(get_card(page, "Belorgt").locator(".ladder .lost")).to_have_count(1)
    play_action(page, 1, 1, 1)
    expect(get_card(page, "Belorgt")).to_contain_text("Out of action")

    press_button(page.locator("#odds"), "Go to Heal")
    choose_action(page, values={"Method": "In full"})
    play_action(page)
    expect(get_card(page, "Belorgt")).to_contain_text("Unhurt")


def test_adventurer_actions_update_pools(open_page):
    page = open_table_page(open_page)
    edit_character(page, "Tamsin", {"Energy": 30, "Mind": 50})
    choose_action(page, "Tamsin", "Scenario", {"Factor": "Agility", "Rating": 5})
    for name in ("Sword", "Armour"):
        press_button(page, "Add a factor")
        fill_fields(page.locator("#action"), {"Factor": name})
    expect(page.locator(".chart li").first).to_have_text("Success13/2065.0%")
    play_action(page, 3, 5, 1, 4, 6, 10)
    expect(page.locator("#tray")).to_contain_text("Agility, Sword and Armour")
    expect_pools(page, "Tamsin", 97, 10, 50)

    choose_action(page, action="Megaspell")
    page.get_by_role("button", name="Remove this cast").last.click()
    play_action(page, 1, 5, 1, 7)
    expect_pools(page, "Tamsin", 96, 10, 43)

    choose_action(page, action="Rest")
    play_action(page, 9)
    choose_action(page, action="Finish rest", values={"Points to Energy": 4})
    expect(page.locator("#odds")).to_contain_text("51/100")
    play_action(page)
    expect_pools(page, "Tamsin", 96, 14, 48)

    choose_action(page, action="Scenario")
    play_action(page, 1, 5, 1, 10, 10, 1)
    press_button(page.locator("#odds"), "Go to Wake")
    expect(page.locator("#odds")).to_contain_text("271/1000")
    play_action(page, 7, 7)
    expect_pools(page, "Tamsin", 95, 1, 48)

    choose_action(page, action="Sleep")
    play_action(page)
    expect_pools(page, "Tamsin", 100, 100, 100)


def test_hit_count_overrides_damage(open_page):
    page = open_table_page(open_page)
    choose_action(page, "Belorgt", "Take a hit")
    expand_details(page)
    choose_action(page, values={"Hits": 3})
    play_action(page, 8, 8, 8)
    assert get_last_claims(page)["input"]["hits"] == 3


def test_supply_trait_and_notation_rolls(open_page):
    page = open_table_page(open_page)
    choose_action(page, "Mira", "Use a supply")
    play_action(page, 2)
    expect(get_card(page, "Mira")).to_contain_text("Torches d4")

    choose_action(page, action="Trait", values={"Trait": "Notice", "Bennies": 1})
    play_action(page, 2, 3, 5, 1)
    expect(page.locator("#tray")).to_contain_text("spends 1 Benny and succeeds with 5")

    choose_action(page, "No character", "Roll", {"Dice, such": "d100+1"})
    expect(page.locator("#odds")).to_contain_text("The total, from 2 to 101")
    page.locator("#act").click()
    submit_dialog(page, "Next", {"Its face": 77})
    expect(page.locator("#tray .summary")).to_contain_text("78")


def test_physical_dice_undo_and_cancel(open_page):
    page = open_table_page(open_page)
    choose_action(
        page, "Belorgt", "Take a hit", {"Damage": "2d6", "Dice$": "My own, one at a time"}
    )
    page.locator("#act").click()
    enter_face(page, 1)
    expect(page.locator(".ask")).to_have_text("Belorgt: a d6 for the save.")
    press_button(page, "Take back the last")
    expect(page.locator(".ask")).to_have_text("Belorgt: a d8 for the save.")
    press_button(page, "Cancel")

    play_action(page, 8, 7)
    expect_entries(1, page)
    assert [roll["face"] for roll in get_last_claims(page)["rolls"]] == [8, 7]


@in_both_browsers
def test_reload_restores_state(open_page):
    page = open_table_page(open_page)
    press_button(page, "Add a monster")
    submit_dialog(page, "Add", {"Name": "Owlbear", "Hit Dice": "5+2"})
    choose_action(page, "Belorgt", "Take a hit")
    play_action(page, 1)
    log_text = page.locator("#log").inner_text()

    page.reload()
    expect(get_card(page, "Belorgt")).to_contain_text("1 wound")
    expect(get_card(page, "Owlbear")).to_contain_text("Monster 5")
    expect(get_field(page, "Act as")).to_have_value("belorgt")
    assert page.locator("#log").inner_text() == log_text

    press_button(page, "Start afresh")
    submit_dialog(page, "Forget them")
    expect(page.locator(".character h3")).to_have_text(["Mira", "Belorgt", "Tamsin"])
    expect_entries(0, page)


def test_tabs_share_state(open_page):
    first_tab = open_table_page(open_page)
    second_tab = first_tab.context.new_page()
    second_tab.goto(first_tab.url)
    choose_action(first_tab, "Belorgt", "Take a hit")
    play_action(first_tab, 1)
    expect(get_card(second_tab, "Belorgt")).to_contain_text("1 wound")
    play_action(second_tab)
    expect_entries(2, first_tab, second_tab)
    expect(get_card(first_tab, "Belorgt")).to_contain_text("1 wound")


def test_works_with_blocked_storage(open_page):
    page = open_table_page(open_page, script=BLOCK_STORAGE_SCRIPT)
    choose_action(page, "Belorgt", "Take a hit")
    play_action(page, 1)
    expect(get_card(page, "Belorgt")).to_contain_text("1 wound")


def test_seed_applies_to_one_roll(open_page):
    page = open_table_page(open_page)
    choose_action(page, values={"Dice$": "From a seed, once", "Seed": "dragon"})
    expect(page.locator("#act")).to_have_text("Cast the power, from the seed")
    play_action(page)
    assert get_last_claims(page)["dice"] == {"source": "SEED", "seed": "dragon"}
    expect(page.locator("#tray .mark")).to_have_text("From a seed")
    play_action(page)
    assert get_last_claims(page)["dice"]["source"] == "SERVER"


def test_details_summary_lists_changed_fields(open_page):
    page = open_table_page(open_page)
    expand_details(page)
    choose_action(page, values={"Edition": "Adventure", "Wild Card": False})
    summary = page.locator("#action summary")
    expect(summary).to_have_text("More · changed: Edition, Wild Card")


def test_actor_changes_only_on_selection(open_page):
    page = open_table_page(open_page)
    get_card(page, "Belorgt").click()
    choose_action(page, action="Take a hit", values={"Damage": "3d6"})
    press_button(page, "Add a character")
    submit_dialog(page, "Add", {"Name": "Pip", "Usage Dice": True})
    edit_character(page, "Mira", {"Name": "Mirabel"})
    expect(get_field(page, "Act as")).to_have_value("belorgt")

    press_button(page, "Set up Belorgt")
    press_button(get_dialog(page), "Remove")
    submit_dialog(page, "Remove them")
    expect(page.locator("#act")).to_have_text("Choose who acts")
    page.locator("#act").click(force=True)
    expect(page.locator(".character :checked")).to_have_count(0)
    choose_action(page, "Pip", "Take a hit")
    play_action(page)
    expect(get_log_rows(page)).to_contain_text(["Pip"])


def test_error_clears_when_input_changes(open_page):
    page = open_table_page(open_page)
    choose_action(page, values={"Cost": 40})
    notice = expect_rejection(page)
    choose_action(page, values={"Cost": 4})
    expect(notice).to_be_hidden()

    choose_action(page, values={"Cost": 30})
    expect_rejection(page)
    edit_character(page, "Mira", {"Die when rested": "d12", "Die now": "d12"})
    expect(notice).to_be_hidden()
    expect(page.locator("#odds .chart").first).to_be_visible()


def test_verifier_link_includes_commitment(open_page):
    page = open_table_page(open_page)
    play_action(page)
    verifier_page = follow_link(page, "Check this receipt")
    expect(verifier_page.locator("#verdict")).to_contain_text("The host could not pick the dice")


def test_markup_in_name_is_escaped(open_page):
    page = open_table_page(open_page)
    edit_character(page, "Mira", {"Name": MARKUP, "Supply": MARKUP})
    choose_action(page, values={"Power": MARKUP})
    play_action(page)
    for selector in (".character h3", ".supplies", "#actor", "#tray", "#log", "#request"):
        expect(page.locator(selector).first).to_contain_text(MARKUP)
    verifier_page = follow_link(page, "Check this receipt")
    expect(verifier_page.locator("#verdict")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == verifier_page.locator("main img").count() == 0


def test_copied_requests_run_unmodified(open_page, server):
    name = 'O\'Hara "$HOME" `pwd` \\ ! Zoë'
    page = open_table_page(open_page, lan=True)
    assert page.evaluate("[crypto.randomUUID, crypto.subtle, navigator.clipboard]") == [None] * 3
    edit_character(page, "Mira", {"Name": name})
    play_action(page)

    query, variables = (
        read_copied_text(page, "Copy document"),
        read_copied_text(page, "Copy variables"),
    )
    graphql_result = server.post_graphql(query, **json.loads(variables))["data"]["resolveCast"]
    assert name in graphql_result["summary"]

    select_tab(page, "curl")
    command = read_copied_text(page, "Copy command").replace(page.url, server.url + "/")
    find_program("curl")
    curl_result = subprocess.run(
        [find_program("sh"), "-c", f"{command} --noproxy '*'"], capture_output=True
    )
    assert json.loads(curl_result.stdout)["summary"] == graphql_result["summary"]
