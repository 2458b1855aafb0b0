"""Sample characters and page interactions for the tests of the web table."""

import re
from functools import reduce
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Locator, expect

from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.session_driver import SessionDriver
from tests.web.page_driver import press_button, select_tab

FIGHTER = {"characterClass": "FIGHTER", "level": 7}
LONG_NAME = "Ysolde of the Ninefold Marches"


def build_character(name, **states):
    return {"id": name.split()[0].lower(), "name": name, **states}


def build_pack(**dice):
    return {"supplies": [{"name": name, "die": die} for name, die in dice.items()]}


PARTY = [
    build_character("Mira", caster={"die": "D8"}, pack=build_pack(Torches="D6", Rations="D8")),
    build_character("Belorgt", combatant=FIGHTER),
    build_character("Tamsin", adventurer={}),
    build_character("Corwin", adventurer={"play": 62, "energy": 35, "mind": 80}),
]
EXTRA_CHARACTERS = [
    build_character(
        LONG_NAME, caster={"die": "D6", "maxDie": "D12"}, combatant=FIGHTER | {"level": 3}
    ),
    build_character(
        "Brother Anselm", combatant={"characterClass": "CLERIC", "level": 9, "wounds": 2}
    ),
    build_character("Pip", combatant={"characterClass": "THIEF", "level": 4, "conPoints": 2}),
    build_character("Mule", pack=build_pack(Oats="D12", Arrows="SPENT", Rope="D4")),
]
MONSTERS = [
    {"id": f"monster-{index}", "name": name, "hidden": True}
    | {"combatant": {"characterClass": "MONSTER", "level": level}}
    for index, (name, level) in enumerate(
        [("Goblin 1", 1), ("Goblin 2", 1), ("Hobgoblin chieftain", 4), ("Owlbear", 6)]
    )
]
EVERY_ACTION = [
    *("resolveCast", "recoverPower", "rollTrait", "resolveHit", "resolveAreaHit", "resolveHealing"),
    *("resolveScenario", "startRest", "finishRest", "wakeUp", "restOvernight"),
    *("useSupply", "rollDice"),
]


class WebSession(SessionDriver):
    """A session created through the API, for tests that do not exercise the setup UI."""

    def __init__(self, server, characters=PARTY, **session_options):
        super().__init__(server, name="The Barrow", characters=characters, **session_options)

    def build_link(self, token=None, base_url=""):
        return f"{base_url}/#table={self.id}&token={token or self.owner}"

    def invite_player(self, name, *characters, **permissions):
        return self.invite(name, characters, EVERY_ACTION, **{"targetsAnyone": True} | permissions)

    def get_character(self, character_id):
        characters = self.server.post_ok("session", self.owner, id=self.id)["characters"]
        return next(each for each in characters if each["id"] == character_id)

    def get_operations(self):
        """Return the log's operation names without registerKey, which the page does not list."""
        entries = self.server.post_ok("session-entries", self.owner, id=self.id)
        return [each["operation"] for each in entries if each["operation"] != "registerKey"]


def create_party_of_twelve(server):
    session = WebSession(server, PARTY + EXTRA_CHARACTERS, allowFaces=True)
    for monster in MONSTERS:
        session.perform("set-character", monster)
    return session


def open_table_page(open_page, address="/", **options):
    """Open the table and wait for it to load.

    Chromium logs every rejected or dropped request as an error, so those errors are ignored.
    """
    page = open_page(address, ignore_errors="Failed to load resource", **options)
    expect(page.locator("#board")).to_be_visible()
    return page


def get_card(page, name):
    return page.locator(".character").filter(has=page.get_by_role("heading", name=name, exact=True))


def get_dialog(page):
    return page.get_by_role("dialog").last


def get_field(container, label):
    """Return the last form control in `container` whose label starts with the regex `label`."""
    roles = ("textbox", "spinbutton", "combobox", "checkbox")
    locators = [container.get_by_role(role, name=re.compile(f"^{label}")) for role in roles]
    return reduce(Locator.or_, locators).last


def fill_fields(container, values):
    """Set the form controls in `container` from `values`, which maps labels to values."""
    for label, value in values.items():
        field = get_field(container, label)
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.clear()
            field.fill(str(value))


def expand_details(container):
    container.locator("details").evaluate_all("all => all.forEach((it) => (it.open = true))")


def submit_dialog(page, button_name, values=None):
    """Fill the open dialog with `values`, click `button_name`, and wait for it to close."""
    title = get_dialog(page).get_attribute("aria-label")
    fill_fields(get_dialog(page), values or {})
    get_dialog(page).get_by_role("button", name=button_name, exact=True).click()
    expect(page.get_by_role("dialog", name=title, exact=True)).to_have_count(0)


def edit_character(page, name, values):
    press_button(page, f"Set up {name}")
    expand_details(get_dialog(page))
    submit_dialog(page, "Save", values)


def choose_action(page, actor=None, action=None, values=None):
    if actor:
        page.get_by_role("combobox", name="Act as").select_option(label=actor)
    if action:
        select_tab(page.locator("#actions"), f"{action}$")
    fill_fields(page.locator("#action"), values or {})


def expect_entries(count, *pages):
    for page in pages:
        expect(get_log_rows(page)).to_have_count(count)


def get_log_rows(page):
    return page.locator("#log > li")


def play_action(page, *faces):
    """Submit the selected action, enter any physical dice `faces`, and wait for its log entry."""
    row_count = get_log_rows(page).count()
    if faces:
        choose_action(page, values={"Dice$": "My own, one at a time"})
    page.locator("#act").click()
    for face in faces:
        enter_face(page, face)
    expect(get_log_rows(page)).to_have_count(row_count + 1)
    expect(page.locator("#action")).not_to_have_attribute("aria-busy", "true")


def expect_rejection(page):
    """Submit the selected action, and return the locator of the error notice."""
    page.locator("#act").click()
    expect(page.locator("#refusal")).to_be_visible()
    return page.locator("#refusal")


def get_last_claims(page):
    """Return the unverified claims of the most recent receipt."""
    link = page.get_by_role("link", name="Check this receipt").get_attribute("href")
    return decode_unverified_claims(parse_qs(urlsplit(link).fragment)["receipt"][0])


def enter_face(page, face):
    press_button(page.locator(".asking:not([aria-busy])"), str(face))


def get_shown_link(page):
    """Return the link in the open dialog, and close the dialog."""
    link = get_dialog(page).get_by_role("textbox", name="Link").input_value()
    submit_dialog(page, "Done")
    assert urlsplit(link).query == ""
    return link


def invite_through_dialog(page, name, *characters):
    """Invite the player `name` to control `characters`, and return the player's link."""
    press_button(page, "Invite a player")
    submit_dialog(page, "Invite", {"Player": name} | dict.fromkeys(characters, True))
    return get_shown_link(page)
