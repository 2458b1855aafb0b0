"""A d20 game with no plug-in: sheets, checks against a target, and damage."""

import pytest

from rollproof import AdjustmentInput, RollInput, Sheet, verify_log
from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from rollproof_client import Client
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.helpers.servers import KEY, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice

BRYN = {"id": "bryn", "name": "Bryn", "sheet": {"hp": 12, "abilities": {"str": {"mod": 3}}}}
OGRE = {"id": "ogre", "hidden": True, "sheet": {"hp": 59, "bite": 417}}
CHECK = {"character": "bryn", "notation": "1d20+@abilities.str.mod", "against": 15}
HIT = {"character": "ogre", "by": "bryn", "name": "hp", "notation": "-(1d8+@abilities.str.mod)"}


@pytest.fixture
def driver(server):
    driver = SessionDriver(server, characters=[BRYN], allowFaces=True)
    driver.perform("set-character", OGRE)
    return driver


@pytest.fixture
def ada(driver):
    return SigningDevice.create_player(
        driver, "Ada", ["bryn"], ["rollDice", "adjustSheet"], targetsAnyone=True
    )


@pytest.mark.parametrize(
    "sheet",
    [
        {"hp": 1, "a": {"b": 2}, "gone": None},
        {"hp": 1, "a.b": 2},
        {"values": {"hp": 1, "a": {"b": 2}}},
        {"values": [{"name": "hp", "value": 1}, {"name": "a.b", "value": 2}]},
    ],
)
def test_sheet_forms_are_equivalent(sheet):
    assert Sheet.model_validate(sheet).as_dict() == {"hp": 1, "a.b": 2}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ({"hp": 1.5}, '"hp" must be an integer'),
        ({"a": {"b": True}}, '"a.b" must be an integer'),
        ({"a.b": 1, "a": {"b": 2}}, '"a.b" is given more than once'),
        ({"hit points": 1}, "cannot name a variable"),
    ],
)
def test_invalid_sheet_error_names_value(server, sheet, message):
    response = server.post_rest("roll-dice", input={"notation": "1d6", "sheet": sheet})
    assert message in response.json()["errors"][0]["message"]


def test_variables_come_from_stored_sheet(driver, ada):
    check = driver.perform("roll-dice", CHECK, dice={"faces": [12]})
    assert check["summary"] == "Bryn rolls 1d20+3: [12] + 3 = 15 against 15, a success."
    assert check["characters"] == []
    signed = decode_unverified_claims(check["receipt"]["token"])["input"]["sheet"]["values"]
    assert {"name": "abilities.str.mod", "value": 3} in signed

    inflated_sheet = {"abilities.str.mod": 99}
    for override in (
        {"variables": [{"name": "abilities.str.mod", "value": 99}]},
        {"sheet": inflated_sheet},
    ):
        assert (
            get_rest_error(driver.send("roll-dice", CHECK | override, token=ada.token))[1]
            == "INVALID_INPUT"
        )
    boosted = driver.send("adjust-sheet", HIT | {"bySheet": inflated_sheet}, token=ada.token)
    assert get_rest_error(boosted)[1] == "INVALID_INPUT"
    unknown = driver.send("roll-dice", CHECK | {"notation": "1d20+@hpp"}).json()["errors"][0]
    assert unknown["field"] == ["input", "notation"] and 'did you mean "hp"' in unknown["message"]


def test_hidden_damage_reveals_no_number(driver, ada):
    hit = driver.perform("adjust-sheet", HIT, token=ada.token)
    assert (hit["outcome"], hit["summary"]) == (
        None,
        "Bryn changes ogre's sheet behind the screen.",
    )
    guess = driver.send("adjust-sheet", HIT | {"name": "bit"}, token=ada.token)
    assert guess.json()["sealed"] and "bite" not in guess.text
    bite = {"character": "bryn", "by": "ogre", "name": "hp", "notation": "-@bite"}
    for route, query_input in {
        "roll-odds": {"character": "ogre", "notation": "1d2+@bite"},
        "adjustment-odds": bite,
    }.items():
        assert get_rest_error(driver.send(route, query_input, token=ada.token))[1] == "FORBIDDEN"
    assert (
        driver.perform("adjust-sheet", bite)["summary"] == "ogre takes Bryn's hp from 12 to -405."
    )
    assert "417" not in str(
        driver.server.post_ok("session-entries", ada.token, id=driver.id)[-1]["outcome"]
    )


def test_ambiguous_count_is_rejected(driver):
    for route in ("adjust-sheet", "adjustment-odds"):
        assert (
            get_rest_error(driver.send(route, HIT | {"notation": "-1d20cs=20+5"}))[1]
            == "INVALID_INPUT"
        )


def test_calls_and_reverts_verify(driver, ada):
    growl = {"character": "ogre", "notation": "1d20+@bite"}
    for route, action in [("roll-dice", CHECK), ("adjust-sheet", HIT), ("roll-dice", growl)]:
        call = driver.perform(route, action, call={"thrower": "Ada"})["call"]
        thrown = ada.throw(call)["receipt"]["sequence"]
    healed = driver.perform(
        "adjust-sheet", {"character": "bryn", "name": "hp", "notation": "+2500"}
    )
    driver.perform("roll-dice", CHECK)
    driver.perform("revert-entry", {"sequence": healed["receipt"]["sequence"], "reason": "A slip"})
    driver.perform("reveal-entries", {"sequences": [call["sequence"], thrown]})
    logs = [driver.export_log(), driver.export_log(token=driver.owner)]
    assert [verify_log(log, KEY.public).problems for log in logs] == [(), ()]
    assert get_node_failures(*logs) == [[], []]


@pytest.mark.parametrize(
    ("route", "action", "field"),
    [("roll-dice", CHECK, "sheet"), ("adjust-sheet", HIT | {"character": "bryn"}, "bySheet")],
)
def test_server_cannot_substitute_sheet(server, route, action, field):
    driver = SessionDriver(server, characters=[BRYN])
    driver.perform(route, action)
    *earlier, last = driver.export_log()
    claims = decode_unverified_claims(last)
    claims["input"][field]["values"][0]["value"] += 1
    forged = [*earlier, KEY.sign(claims)]
    assert compute_receipt_id(forged[-1]) != compute_receipt_id(last)
    assert [[*verify_log(forged, KEY.public).failed], *get_node_failures(forged)] == [["STATE"]] * 2


def test_python_client_preserves_value_names(server):
    with Client(server.url) as client:
        session = client.open(characters=[{"id": "bryn", "sheet": {"max_hp": 4, "hp": 1}}])
        healing = {"character": "bryn", "by": "bryn", "name": "hp", "notation": "@max_hp-@hp"}
        assert session.play(AdjustmentInput, **healing).outcome.value == 4
        rolled = session.play(RollInput, character="bryn", notation="1d1+@hp")
        assert rolled.outcome.total == 5
        assert session.verify().valid
