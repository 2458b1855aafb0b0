"""The Turn order dialog keeps a running fight's initiatives and round."""

import pytest
from playwright.sync_api import expect

from tests.web.page_driver import press_button
from tests.web.table_page import (
    WebSession,
    build_character,
    get_dialog,
    get_field,
    get_log_rows,
    open_table_page,
    submit_dialog,
)

pytestmark = pytest.mark.slow
NAMES = ("Mira", "Ogre", "Pip", "Wolf")
RESTART_LABEL = "Start again"


@pytest.fixture
def session(server):
    return WebSession(server, [build_character(name) for name in NAMES], allowFaces=True)


def roll_initiative(session, **totals):
    for character_id, total in totals.items():
        roll = {"notation": "1d20", "label": "Initiative", "character": character_id}
        session.perform("roll-dice", roll, dice={"faces": [total]})


def open_turn_order(page, session):
    expect(get_log_rows(page)).to_have_count(len(session.get_operations()))
    press_button(page, "Turn order")


def get_initiatives(page):
    return [get_field(get_dialog(page), name).input_value() for name in NAMES]


def end_turns(session, count):
    for _ in range(count):
        session.perform("end-turn")


def test_newcomer_keeps_initiatives_and_round(open_page, session):
    roll_initiative(session, mira=18, pip=4)
    page = open_table_page(open_page, session.build_link())
    open_turn_order(page, session)
    submit_dialog(page, "Set the order", {"Ogre": 12})
    end_turns(session, 4)
    roll_initiative(session, wolf=15)
    page.reload()
    open_turn_order(page, session)
    assert get_initiatives(page) == ["18", "12", "4", "15"]
    submit_dialog(page, "Set the order")
    expected = {"order": ["mira", "wolf", "ogre", "pip"], "character": "ogre", "round": 2}
    assert session.get_state()["turn"] == expected


@pytest.mark.parametrize(
    ("order", "expected", "estimated"),
    [
        (["mira", "ogre", "pip"], ["18", "18", "4", "2"], "Ogre"),
        (["pip", "ogre", "mira"], ["1", "2", "3", "2"], "Pip, Ogre, Mira"),
    ],
)
def test_order_set_elsewhere_is_kept(open_page, session, order, expected, estimated):
    roll_initiative(session, mira=18, pip=4)
    session.perform("set-turns", {"order": order, "character": "ogre", "round": 3})
    roll_initiative(session, wolf=2)
    page = open_table_page(open_page, session.build_link())
    open_turn_order(page, session)
    assert get_initiatives(page) == expected
    expect(get_dialog(page)).to_contain_text(f"does not know the initiative of {estimated}.")
    submit_dialog(page, "Set the order", {"Wolf": -1})
    assert session.get_state()["turn"] == {
        "order": [*order, "wolf"],
        "character": "ogre",
        "round": 3,
    }


@pytest.mark.parametrize(
    ("restarts", "active_character", "round_number"), [(True, "ogre", 1), (False, "mira", 3)]
)
def test_full_reroll_offers_restart(open_page, session, restarts, active_character, round_number):
    session.perform("set-turns", {"order": ["mira", "ogre"], "round": 3})
    roll_initiative(session, mira=2, ogre=9)
    page = open_table_page(open_page, session.build_link())
    open_turn_order(page, session)
    expect(get_field(get_dialog(page), RESTART_LABEL)).to_be_checked()
    submit_dialog(page, "Set the order", {RESTART_LABEL: restarts})
    expected = {"order": ["ogre", "mira"], "character": active_character, "round": round_number}
    assert session.get_state()["turn"] == expected


@pytest.mark.parametrize(
    ("removed", "active_character", "round_number"), [("Ogre", "pip", 3), ("Pip", "mira", 4)]
)
def test_removing_active_character_passes_turn(
    open_page, session, removed, active_character, round_number
):
    turn = {"order": ["mira", "ogre", "pip"], "character": removed.lower(), "round": 3}
    session.perform("set-turns", turn)
    page = open_table_page(open_page, session.build_link())
    open_turn_order(page, session)
    submit_dialog(page, "Set the order", {removed: ""})
    turn = session.get_state()["turn"]
    assert (turn["character"], turn["round"]) == (active_character, round_number)


def test_only_initiative_labels_match(open_page, session):
    roll_initiative(session, mira=18)
    for character_id, label in ("mira", "Initial damage"), ("ogre", "init."), ("pip", "Initiate"):
        roll = {"notation": "1d20", "label": label, "character": character_id}
        session.perform("roll-dice", roll, dice={"faces": [3]})
    page = open_table_page(open_page, session.build_link())
    open_turn_order(page, session)
    assert get_initiatives(page) == ["18", "3", "", ""]


def test_roll_before_loaded_entries_is_found(open_page, session):
    session.perform("set-turns", {"order": ["mira", "ogre"]})
    roll_initiative(session, wolf=15)
    end_turns(session, 201)
    page = open_table_page(open_page, session.build_link())
    press_button(page, "Turn order")
    expect(get_field(get_dialog(page), "Wolf")).to_have_value("15")
