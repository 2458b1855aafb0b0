"""A shared table with a game master, players and a viewer in separate browser contexts."""

from playwright.sync_api import expect

from tests.web.browsers import in_both_browsers
from tests.web.page_driver import MARKUP, PHONE, follow_link, press_button
from tests.web.table_page import (
    FIGHTER,
    WebSession,
    build_character,
    choose_action,
    create_party_of_twelve,
    edit_character,
    enter_face,
    expect_entries,
    fill_fields,
    get_card,
    get_dialog,
    get_field,
    get_log_rows,
    get_shown_link,
    invite_through_dialog,
    open_table_page,
    play_action,
    submit_dialog,
)


def get_entry_row(page, sequence):
    return get_log_rows(page).filter(has_text=f"#{sequence} ·")


@in_both_browsers
def test_full_session_ends_with_verified_log(open_page):
    game_master = open_table_page(open_page)
    fill_fields(game_master, {"Allow physical dice": True})
    press_button(game_master, "Open a shared table")
    player = open_table_page(
        open_page, invite_through_dialog(game_master, MARKUP, "Belorgt"), viewport=PHONE
    )
    press_button(game_master, "Viewers' link")
    viewer = open_table_page(open_page, get_shown_link(game_master), lan=True)
    all_pages = game_master, player, viewer
    expect(get_card(viewer, "Belorgt")).to_contain_text(f"Played by {MARKUP}")
    expect(get_card(player, "Belorgt")).to_contain_text("Played by you")
    expect(viewer.locator("#act")).to_have_text("Viewers only watch")

    expect(game_master.locator("#players code")).to_be_visible()  # The player's key is entry 2.
    press_button(game_master, "Add a monster")
    stat_block = {
        "Name": "Troll",
        "Hit Dice": "6+3",
        "How many": 2,
        "Damage": "1d4 claw (x2), 2d6 bite",
    }
    submit_dialog(game_master, "Add", stat_block)
    expect(get_card(game_master, "Troll 2")).to_contain_text("Monster 6")
    expect(get_card(player, "Troll 2")).to_have_text("Troll 2Hidden")

    choose_action(player, action="Attack", values={"Target": "Troll 1", "With": "Axe"})
    expect(player.locator("#odds")).to_contain_text("Only the game master sees the odds")
    play_action(player)
    expect(get_entry_row(viewer, 5)).to_contain_text("Belorgt hits Troll 1:")
    expect(get_entry_row(viewer, 5).locator(".mark")).to_have_text("Sealed")
    expect(player.locator("#tray .die")).to_have_count(0)

    choose_action(game_master, "Troll 1", "Attack", {"Target": "Belorgt"})
    press_button(game_master, "bite 2d6")
    expect_entries(5, game_master)
    play_action(game_master, 1, 6)
    expect(get_card(player, "Belorgt")).to_contain_text("1 wound")
    press_button(game_master, "Revert entry 6")
    submit_dialog(game_master, "Revert it", {"Reason": "He was behind cover"})
    expect(get_card(player, "Belorgt")).to_contain_text("Unhurt")
    expect(get_entry_row(viewer, 6).locator(".mark")).to_have_text(["Sealed", "Reverted"])
    expect(get_entry_row(game_master, 6).locator(".mark")).to_have_text(
        ["Sealed", "Reverted", "Physical dice"]
    )

    press_button(game_master, "Reveal entry 5")
    submit_dialog(game_master, "Reveal it")
    for page in all_pages:
        expect(get_entry_row(page, 5)).to_contain_text("Axe: Belorgt hits Troll 1, who rolls")
        expect(get_entry_row(page, 5).locator(".mark")).to_have_text("Revealed")

    with viewer.context.expect_page() as new_page_info:
        get_entry_row(viewer, 5).get_by_role("link").click()
    expect(new_page_info.value.locator("#verdict")).to_contain_text("Belorgt hits Troll 1, who")
    new_page_info.value.close()

    press_button(game_master, "Close the table")
    submit_dialog(game_master, "Close it", {"Reveal every": True})
    for page in all_pages:
        expect(page.locator("#connection")).to_have_text("Closed")
        expect(get_entry_row(page, 3).locator(".mark")).to_have_text("Revealed")
        assert page.locator("main img").count() == 0
    assert player.locator("#log").inner_text() == viewer.locator("#log").inner_text()
    with player.context.expect_page() as new_page_info:
        press_button(player, "Check the log")
    expect(new_page_info.value.locator("#verdict")).to_contain_text("log of 10 entries")


def test_log_download(open_page, server):
    session = WebSession(server)
    session.roll()
    page = open_table_page(open_page, session.build_link(session.viewer))
    with page.expect_download() as download:
        press_button(page, "Download the log")
    assert download.value.path().read_text().splitlines() == session.export_log()


def test_actions_target_other_characters(open_page, server):
    session = create_party_of_twelve(server)
    page = open_table_page(
        open_page, session.build_link(session.invite_player("Scout player", "tamsin"))
    )
    choose_action(page, action="Area hit", values={"Belorgt": True, "Pip": True, "Damage": "2d6"})
    expect(page.locator(".chart li b:first-child")).to_have_text(["Belorgt", "Pip"])
    play_action(page)
    expect(page.locator("#tray")).to_contain_text("Tamsin")
    expect(page.locator("#tray")).to_contain_text("Pip")

    choose_action(page, action="Heal", values={"Whom": "Brother Anselm", "Method": "In full"})
    play_action(page)
    assert session.get_character("brother")["combatant"]["wounds"] == 0

    choose_action(page, action="Scenario")
    press_button(page, "Add an assistant")
    choose_action(page, values={"Assistant": "Corwin", "Factor": "Rope"})
    play_action(page)
    assert session.get_character("corwin")["adventurer"]["energy"] < 35
    session.verify_log()


def test_player_sees_only_permitted_actions(open_page, server):
    session = create_party_of_twelve(server)
    token = session.invite("Fighter player", ["belorgt"], ["resolveHit", "resolveHealing"])
    page = open_table_page(open_page, session.build_link(token))
    expect(page.locator("#actions label")).to_have_text(["Take a hit", "Heal"])
    expect(page.locator(".character input")).to_have_count(1)
    expect(page.get_by_role("button", name="Set up")).to_have_count(0)
    expect(get_field(page, "Dice$")).to_have_count(0)

    game_master = open_table_page(open_page, session.build_link())
    press_button(game_master, "Change: Fighter player")
    session.invite("Fighter player", ["belorgt", "mule"], ["resolveHit", "resolveHealing"])
    submit_dialog(
        game_master, "Save", {"May act on others": True, "May roll physical": True, "Pip": True}
    )
    assert session.get_state()["players"][0]["characters"] == ["belorgt", "pip", "mule"]
    expect(page.locator("#actions label")).to_have_text(["Attack", "Take a hit", "Heal"])
    expect(get_field(page, "Act as")).to_have_value("belorgt")
    choose_action(page, action="Take a hit")
    play_action(page, 8)
    assert session.get_state()["players"][0]["operations"] == ["resolveHit", "resolveHealing"]


def test_secret_roll_sealed_until_revealed(open_page, server):
    session = WebSession(server)
    player = open_table_page(
        open_page, session.build_link(session.invite_player("Wizard player", "mira"))
    )
    game_master, viewer = (
        open_table_page(open_page, session.build_link()),
        open_table_page(open_page, session.build_link(session.viewer)),
    )
    choose_action(player, action="Roll", values={"In secret": True})
    player.reload()
    choose_action(player, action="Roll", values={"What for": "Stealth"})
    expect(player.locator("#act")).to_have_text("Roll the dice, in secret")
    play_action(player)
    for page in (player, game_master):
        expect(page.locator("#tray .summary")).to_contain_text("Stealth")
    expect(viewer.locator("#tray .summary")).to_have_text("Wizard player rolls in secret.")
    expect(follow_link(viewer, "Check this receipt").locator("#verdict")).to_contain_text("sealed")

    press_button(game_master, "Reveal all")
    submit_dialog(game_master, "Reveal them")
    expect(get_entry_row(viewer, 3)).to_contain_text("Stealth")
    expect(game_master.get_by_role("button", name="Reveal")).to_have_count(0)


def test_removed_target_is_not_replaced(open_page, server):
    combatants = [
        build_character(name, combatant=FIGHTER) for name in ("Belorgt", "Bandit", "Guard")
    ]
    session = WebSession(server, combatants)
    player = open_table_page(
        open_page, session.build_link(session.invite_player("Fighter player", "belorgt"))
    )
    game_master = open_table_page(open_page, session.build_link())
    choose_action(player, action="Attack", values={"Target": "Bandit", "Damage": "2d8"})
    edit_character(game_master, "Bandit", {"Hidden": True})
    expect(get_card(player, "Bandit")).to_have_text("BanditHidden")
    expect(get_field(player, "Target")).to_have_value("bandit")

    press_button(game_master, "Set up Bandit")
    press_button(get_dialog(game_master), "Remove")
    submit_dialog(game_master, "Remove them")
    expect(game_master.get_by_role("dialog")).to_have_count(0)
    expect(get_field(player, "Target")).to_have_value("")
    expect(get_field(player, "Damage")).to_have_value("2d8")


def test_duplicate_names_show_ids(open_page, server):
    same_name_characters = [
        {"id": character_id, "name": "Goblin", "combatant": FIGHTER}
        for character_id in ("g1", "g2")
    ]
    page = open_table_page(
        open_page, WebSession(server, [*same_name_characters, {"id": "nameless"}]).build_link()
    )
    expect(page.locator(".character h3")).to_have_text(["Goblin (g1)", "Goblin (g2)", "nameless"])
    expect(get_field(page, "Target").locator("option")).to_have_text(["Choose…", "Goblin (g2)"])


def test_state_change_discards_entered_faces(open_page, server):
    session = WebSession(server, allowFaces=True)
    page = open_table_page(open_page, session.build_link())
    choose_action(
        page, "Belorgt", "Take a hit", {"Damage": "2d6", "Dice$": "My own, one at a time"}
    )
    page.locator("#act").click()
    enter_face(page, 6)
    session.roll()  # This changes no character.
    enter_face(page, 7)
    expect_entries(3, page)

    page.locator("#act").click()
    enter_face(page, 5)
    expect(page.locator(".asking .rolls li")).to_have_count(1)
    session.perform("resolve-hit", {"character": "belorgt"}, dice={"faces": [1]})
    enter_face(page, 4)
    expect(page.locator("#refusal")).to_contain_text("A character changed while you rolled")
    assert session.get_state()["sequence"] == 3


def test_long_log_limits_rows_and_reverts(open_page, server):
    session = WebSession(server)
    for _ in range(205):
        session.roll()
    page = open_table_page(open_page, session.build_link())
    expect_entries(200, page)
    expect(page.locator("#earlier")).to_be_visible()
    expect(page.get_by_role("button", name="Revert entry")).to_have_count(100)
    press_button(page, "Revert entry 106")
    submit_dialog(page, "Revert it", {"Reason": "The oldest in reach"})
