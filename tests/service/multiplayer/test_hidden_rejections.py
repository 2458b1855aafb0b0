"""No error depends on a hidden state, and a player cannot void a call through her sheet."""

from fractions import Fraction

import pytest

from rollproof import (
    AdjustmentInput,
    RollInput,
    ScriptedDice,
    Sheet,
    adjustment_odds,
    play,
    verify_log,
)
from rollproof.receipts.claims import decode_unverified_claims
from rollproof_client import Client
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.helpers.format_2_vectors import rewrite_log
from tests.helpers.participants import AXE, GOBLIN, Party, send_graphql, send_rest
from tests.helpers.servers import KEY, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice

BRYN = {"id": "bryn", "name": "Bryn", "sheet": {"hp": 12, "dex": 3}, "adventurer": {}}
OGRE = GOBLIN | {"id": "ogre", "name": "Ogre", "sheet": {"hp": 59}}
ON_OGRE = {"character": "ogre", "by": "bryn"}
DAMAGE = ON_OGRE | {"name": "hp", "notation": "-1d8"}
ASSISTED = {
    "character": "bryn",
    "kind": "COMBAT",
    "factors": AXE,
    "assistants": [{"character": "ogre", "factors": AXE}],
}
OUT = OGRE["combatant"] | {"wounds": 3}
SHEET_NOTICE = "Bryn changes Ogre's sheet behind the screen."
NO_EFFECT = "Ada's action has no effect. The game master can see why."


def assert_logs_verify(*logs):
    assert [verify_log(log, KEY.public).problems for log in logs] == [()] * len(logs)
    assert get_node_failures(*logs) == [[]] * len(logs)


def open_party(server, ogre=OGRE, client=send_rest, **options):
    party = Party(server, [BRYN], **options)
    party.game_master.perform("setCharacter", ogre)
    return party, party.invite("Ada", "bryn", client=client, targetsAnyone=True)


def open_session_with_player(server):
    driver = SessionDriver(server, characters=[BRYN])
    driver.perform("set-character", OGRE)
    operations = ["rollDice", "adjustSheet"]
    return driver, SigningDevice.create_player(
        driver, "Ada", ["bryn"], operations, targetsAnyone=True
    )


def adjust_own_value(driver, player, name, notation):
    adjustment = {"character": "bryn", "name": name, "notation": notation}
    return driver.send("adjust-sheet", adjustment, token=player.token)


def test_range_reveals_no_hit_points(server):
    summaries = set()
    for hit_points in (58, 59, 60):
        party, ada = open_party(server, OGRE | {"sheet": {"hp": hit_points}})
        summaries.add(ada.perform("adjustSheet", DAMAGE | {"notation": "+999941"})["summary"])
    assert summaries == {"Bryn changes Ogre's sheet behind the screen."}
    summary = party.game_master.get_entries()[-1]["summary"]
    assert summary == "Bryn takes Ogre's hp from 60 to 1,000,000 (the limit)."
    assert_logs_verify(party.game_master.export_log(), ada.export_log())


def test_odds_are_clamped():
    sheet = Sheet.model_validate({"hp": -999_998})
    odds = adjustment_odds(AdjustmentInput(sheet=sheet, name="hp", notation="-1d4"))
    chances = [(row.total, Fraction(row.chance.fraction)) for row in odds.values]
    assert chances == [(-1_000_000, Fraction(3, 4)), (-999_999, Fraction(1, 4))]


@pytest.mark.parametrize(
    ("operation", "action", "changes", "code"),
    [
        ("adjustSheet", DAMAGE, {"sheet": {"stamina": 4}}, "INVALID_INPUT"),
        ("adjustSheet", DAMAGE, {"sheet": None}, "INVALID_INPUT"),
        ("resolveHit", ON_OGRE, {"combatant": OUT}, "OUT_OF_ACTION"),
        ("resolveHealing", ON_OGRE, {"combatant": None}, "INVALID_INPUT"),
        ("resolveScenario", ASSISTED, {"adventurer": {"restPoints": 7}}, "RESTING"),
        ("resolveScenario", ASSISTED, {"adventurer": {"energy": 0}}, "INCAPACITATED"),
        ("resolveScenario", ASSISTED, {"combatant": OUT}, "OUT_OF_ACTION"),
    ],
)
@pytest.mark.parametrize(("client", "seed"), [(send_rest, None), (send_graphql, "dragon")])
def test_hidden_rejection_is_logged(server, operation, action, changes, code, client, seed):
    party, ada = open_party(server, OGRE | changes, client=client, seed=seed)
    before = party.game_master.get_session()["characters"]
    response = ada.perform(operation, action, requestId="once")
    notice = SHEET_NOTICE if operation == "adjustSheet" else NO_EFFECT
    assert (response["sealed"], response["summary"]) == (True, notice)
    assert party.game_master.get_session()["characters"] == before
    entry = party.game_master.get_entries()[-1]
    assert (entry["operation"], entry["actor"]) == ("refuseAction", "Ada")
    assert entry["outcome"]["code"] == code
    assert_logs_verify(party.game_master.export_log(), ada.export_log())
    party.game_master.perform("revealEntries", {"sequences": [entry["sequence"]]})
    assert ada.perform(operation, action, requestId="once")["outcome"] is None
    ada.verify()


@pytest.mark.parametrize(
    ("operation", "action", "field"),
    [
        ("resolveHit", ON_OGRE | {"damage": "1d8 slashng"}, "input.damage"),
        (
            "resolveAreaHit",
            {"by": "bryn", "targets": [{"character": "ogre", "damage": "1d8 slashng"}]},
            "input.targets.0.damage",
        ),
        (
            "resolveAreaHit",
            {"by": "bryn", "targets": [{"character": "ogre"}, {"character": "bryn"}]},
            "input.targets.1.character",
        ),
        ("resolveHealing", ON_OGRE | {"method": "FULL", "hitDice": 2}, "input.hitDice"),
        ("resolveScenario", ASSISTED | {"energyLossOnFailure": 5}, "input.energyLossOnFailure"),
        *[
            ("adjustSheet", DAMAGE | {"notation": notation}, "input.notation")
            for notation in ("1d", "2000d6", "1d6+@Dex", "-1d20cs=20+5")
        ],
    ],
)
def test_public_error_is_returned(server, operation, action, field):
    party, ada = open_party(server, OGRE | {"hidden": False})
    expected = ada.expect_error(operation, action)
    assert ".".join(expected["field"]) == field
    disabled = {"combatant": OUT, "adventurer": {"restPoints": 7}, "sheet": {"Dex": 1}}
    missing = dict.fromkeys(disabled)
    for states in {}, disabled, missing:
        party.game_master.perform("setCharacter", OGRE | states)
        assert ada.expect_error(operation, action) == expected


def test_own_rest_is_explained(server):
    _, ada = open_party(server, OGRE | {"adventurer": None})
    ada.perform("startRest", {"character": "bryn"})
    error = ada.expect_error("resolveScenario", ASSISTED)
    assert (error["code"], error["message"].split()[0]) == ("RESTING", "Bryn")


@pytest.mark.parametrize("combatant", [OGRE["combatant"], OUT, None])
def test_own_incapacity_is_explained(server, combatant):
    party, ada = open_party(server, OGRE | {"combatant": combatant})
    party.game_master.perform("setCharacter", BRYN | {"adventurer": {"energy": 0}})
    assert ada.expect_error("resolveHit", ON_OGRE)["message"].startswith("Bryn is out of action.")


def test_server_cannot_invent_rejection(server):
    party, ada = open_party(server)
    ada.perform("adjustSheet", DAMAGE | {"name": "luck"})
    log = party.game_master.export_log()
    accepted = rewrite_log(log, {3: {"sealed.input.input.name": "hp"}})
    assert verify_log(accepted, KEY.public).failed == ("REPLAY",)
    by_owner = rewrite_log(log, {3: {"session.actor": "owner"}})
    assert [[*verify_log(by_owner, KEY.public).failed], *get_node_failures(by_owner)] == [
        ["STATE"]
    ] * 2


def test_signed_rejection_verifies(server):
    party, ada = open_party(server)
    with Client(server.url) as client:
        session = client.join(party.id, ada.token)
        assert session.play(AdjustmentInput, **DAMAGE | {"name": "luck"}).summary == SHEET_NOTICE
        assert session.play(AdjustmentInput, **DAMAGE).summary == SHEET_NOTICE
        assert client.join(party.id, party.game_master.token).verify().valid
    claims = decode_unverified_claims(party.game_master.export_log()[-2])
    assert (claims["operation"], claims["dice"]["source"]) == ("refuseAction", "THROW")
    assert_logs_verify(party.game_master.export_log(), ada.export_log())


def test_limit_cannot_void_call(server):
    driver, ada = open_session_with_player(server)
    damage = {"character": "bryn", "name": "hp", "notation": "-2d6"}
    call = driver.perform("adjust-sheet", damage, call={"thrower": "Ada"})["call"]
    assert adjust_own_value(driver, ada, "hp", "-1000011").status_code == 200
    response = ada.throw(call)
    assert (response["operation"], response["outcome"]["value"]) == ("adjustSheet", -1_000_000)
    assert_logs_verify(driver.export_log())


@pytest.mark.parametrize(
    ("route", "action"),
    [
        ("roll-dice", {"character": "bryn", "notation": "1d20+@dex"}),
        ("adjust-sheet", {"character": "bryn", "by": "bryn", "name": "hp", "notation": "-@dex"}),
    ],
)
def test_call_locks_its_variables(server, route, action):
    driver, ada = open_session_with_player(server)
    call = driver.perform(route, action, call={"thrower": "Ada"})["call"]
    assert get_rest_error(adjust_own_value(driver, ada, "dex", "+5000"))[1] == "FORBIDDEN"
    assert adjust_own_value(driver, ada, "hp", "-1").status_code == 200
    assert ada.throw(call)["operation"] != "refuseCall"
    assert adjust_own_value(driver, ada, "dex", "+5000").status_code == 200


def test_sealed_call_locks_every_variable(server):
    driver, ada = open_session_with_player(server)
    check = {"character": "bryn", "notation": "1d20+@dex"}
    driver.perform("roll-dice", check, call={"thrower": "Ada"}, secret=True)
    read, unread = (adjust_own_value(driver, ada, name, "+5000") for name in ("dex", "hp"))
    assert get_rest_error(read)[1] == "FORBIDDEN"
    assert read.json()["errors"] == unread.json()["errors"]


@pytest.mark.parametrize("name", ["Dex", "d\N{CYRILLIC SMALL LETTER IE}x", "dex_"])
def test_summary_marks_sent_variables(name):
    roll = RollInput.model_validate(
        {
            "character": "Bryn",
            "sheet": {"dex": 3},
            "notation": f"1d20+@dex+@{name}",
            "variables": [{"name": name, "value": 9}, {"name": "unused", "value": 1}],
        }
    )
    assert play(roll, ScriptedDice([12])).summary == (
        f"Bryn rolls 1d20+3+9: [12] + 3 + 9 = 24. Not from the sheet: @{name} = 9."
    )
