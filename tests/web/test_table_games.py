"""The table with other games: character sheets, a custom class table and a plug-in."""

import pytest
from playwright.sync_api import expect

from examples.custom_system.rollproof_low_tide import LOW_TIDE
from rollproof import Rulebook, verify_log
from tests.e2e.plugins.installation import build_plugin_command
from tests.helpers.class_tables import CLASS_TABLE_CSV
from tests.helpers.servers import KEY, Server
from tests.web.accessibility import find_serious_violations
from tests.web.page_driver import PHONE, fits_viewport, follow_link, press_button
from tests.web.table_page import (
    WebSession,
    choose_action,
    edit_character,
    fill_fields,
    get_card,
    get_dialog,
    get_field,
    get_last_claims,
    get_log_rows,
    invite_through_dialog,
    open_table_page,
    play_action,
    submit_dialog,
)

pytestmark = pytest.mark.slow


def add_character(page, name, values):
    press_button(page, "Add a character")
    submit_dialog(page, "Add", {"Name": name} | values)
    expect(get_card(page, name)).to_be_visible()


def test_d20_game_without_plugin(open_page, server):
    session = WebSession(server, [])
    game_master = open_table_page(open_page, session.build_link())
    add_character(game_master, "Ogre", {"Hidden": True, "Sheet": True, "Value": 30})
    press_button(game_master, "Add a character")
    fill_fields(get_dialog(game_master), {"Name": "Bryn", "Sheet": True})
    press_button(get_dialog(game_master), "Add a number")
    submit_dialog(game_master, "Add", {"Called": "str", "Value": 3})
    player = open_table_page(open_page, invite_through_dialog(game_master, "Ada", "Bryn"))

    choose_action(player, "Bryn", "Roll", {"Dice, such": "1d20+@str", "Target": 15})
    expect(player.locator("#odds")).to_contain_text("Success against the target9/2045.0%")
    play_action(player)
    expect(player.locator("#tray")).to_contain_text("Bryn rolls 1d20+3")
    choose_action(player, action="Change a number", values={"Whose": "Ogre", "Which": "hp"})
    choose_action(player, values={"Add, such": "-(1d1+@str)"})
    play_action(player)
    expect(get_card(game_master, "Ogre")).to_contain_text("hp 26")
    expect(get_card(player, "Ogre")).not_to_contain_text("hp")

    press_button(game_master, "Set up Bryn")
    choose_action(player, values={"Whose": "Bryn", "Which": "hp (10)", "Add, such": "-4"})
    play_action(player)
    submit_dialog(game_master, "Save", {"Value": 4, "Reason": "A belt"})
    expect(get_card(player, "Bryn")).to_contain_text("hp 6str 4")
    expect(get_log_rows(player).first).to_contain_text("str from 3 to 4")
    session.verify_log()


def test_plugin_on_phone(open_page, tmp_path):
    command = build_plugin_command(tmp_path / "site", tide="rollproof_low_tide:LOW_TIDE")
    with Server(tmp_path, command=command) as server:
        session = WebSession(server, [])
        game_master = open_table_page(open_page, session.build_link(base_url=server.url))
        add_character(game_master, "Wren", {"Smuggler": True, "Guile": 3})
        add_character(game_master, "Moss", {"Smuggler": True})
        add_character(game_master, "Cargo", {"Clock": True, "Size": 8})
        phone = open_table_page(
            open_page, invite_through_dialog(game_master, "Ada", "Wren"), viewport=PHONE
        )

        choose_action(phone, "Wren", "Take risk", {"Approach": "Guile", "Towards": "Cargo"})
        expect(phone.locator("#odds")).to_contain_text("Hits08/2729.6%")
        choose_action(phone, values={"Push": True})
        play_action(phone)
        hits = get_last_claims(phone)["outcome"]["hits"]
        expect(get_card(game_master, "Cargo")).to_contain_text(f"{hits}/8")
        expect(get_card(phone, "Wren")).to_contain_text(f"Stress{1 if hits else 2}/6")
        expect(get_field(phone, "Push")).not_to_be_checked()
        choose_action(phone, action="Face off", values={"Defender": "Moss"})
        play_action(phone)
        expect(game_master.locator("#tray")).to_contain_text("Wren faces Moss")
        assert fits_viewport(phone) and find_serious_violations(phone) == []
        assert verify_log(session.export_log(), KEY.public, rulebook=Rulebook(LOW_TIDE)).valid

        solo_page = open_table_page(open_page, server.url)
        add_character(solo_page, "Wren", {"Smuggler": True, "Stress": 5})
        add_character(solo_page, "Moss", {"Smuggler": True})
        choose_action(solo_page, "Wren", "Face off", {"Defender": "Moss"})
        play_action(solo_page, 1, 1, 5, 6)
        expect(get_card(solo_page, "Wren")).to_contain_text("6/6")
        for page in (game_master, phone, solo_page):
            page.context.close()


def test_class_table_from_csv(open_page, server, tmp_path):
    page = open_table_page(open_page, WebSession(server).build_link())
    (csv_path := tmp_path / "ours.csv").write_text(
        CLASS_TABLE_CSV.replace("d20", "d21"), "utf-8-sig"
    )
    press_button(page, "House rules")
    get_dialog(page).get_by_label("Your own class table").set_input_files(csv_path)
    press_button(page, "Load")
    expect(get_dialog(page)).to_contain_text("In row 5, column C")
    (csv_path := tmp_path / "mended.csv").write_text(CLASS_TABLE_CSV, "utf-8-sig")
    get_dialog(page).get_by_label("Your own class table").set_input_files(csv_path)
    submit_dialog(page, "Load")
    add_character(page, "Fern", {"Usage Dice": True, "Class": "Wood Elf"})
    expect(get_card(page, "Fern")).to_contain_text("Wood Elf 1 · Unhurt · d6 needs 2")
    edit_character(page, "Fern", {"Level,": 2, "Reason": "A level"})
    expect(get_card(page, "Fern")).to_contain_text("Wood Elf 2 · Unhurt · d20 needs 9")
    expect(get_card(page, "Belorgt")).to_contain_text("d8 needs 6")


def test_monster_attacks_sync_across_devices(open_page, server):
    session = WebSession(server)
    first_page = open_table_page(open_page, session.build_link())
    press_button(first_page, "Add a monster")
    submit_dialog(first_page, "Add", {"Name": "Goblin", "Hit Dice": "1", "Damage": "1d6 spear"})
    for page in (first_page, open_table_page(open_page, session.build_link())):
        choose_action(page, "Goblin", "Attack")
        expect(get_field(page.locator("#action"), "Damage")).to_have_value("1d6")
    assert session.get_state()["characters"][-1]["attacks"] is None
    assert "spear" not in str(session.export_log())


def test_receipt_link_shows_character_names(open_page, server):
    session = WebSession(server)
    session.perform("resolve-hit", {"character": "belorgt", "by": "mira"})
    verifier_page = follow_link(
        open_table_page(open_page, session.build_link()), "Check this receipt"
    )
    expect(verifier_page.locator(".story")).to_contain_text("Mira hits Belorgt")
