"""Actions on other characters (targets, `by`, labels), and a token's permissions in `me`."""

import pytest

from rollproof.registry.rulebook import BUILT_IN
from tests.helpers.participants import (
    AXE,
    CLIENTS,
    GOBLIN,
    HEROES,
    STATES,
    Party,
    send_graphql,
    send_rest,
)

for_each_client = pytest.mark.parametrize("client", CLIENTS)
ASSISTED_SCENARIO = {
    "character": "belorgt",
    "kind": "COMBAT",
    "factors": AXE,
    "assistants": [{"character": "mira", "factors": AXE}],
}
OWN_CHARACTER, MIRA = {"character": "belorgt"}, {"character": "mira"}
ACTIONS_ON_MIRA = [
    ("resolveHit", MIRA | {"by": "belorgt"}, "input.character"),
    ("resolveHealing", MIRA | {"by": "belorgt"}, "input.character"),
    (
        "resolveAreaHit",
        {"targets": [OWN_CHARACTER, MIRA], "by": "belorgt"},
        "input.targets.1.character",
    ),
    ("resolveAreaHit", {"targets": [MIRA | {"by": "belorgt"}]}, "input.targets.0.character"),
    ("resolveScenario", ASSISTED_SCENARIO, "input.assistants.0.character"),
]


def get_code_and_field(error):
    return error["code"], ".".join(error["field"])


@for_each_client
def test_other_target_requires_targets_anyone(party, client):
    player = party.invite("Fighter", "belorgt", client=client)
    for name, action, field in ACTIONS_ON_MIRA:
        error = player.expect_error(name, action)
        assert get_code_and_field(error) == ("FORBIDDEN", field)
        assert "targetsAnyone" in error["message"]
    assert party.invite("Fighter", "belorgt", targetsAnyone=True).token == player.token
    for name, action, _ in ACTIONS_ON_MIRA:
        assert "Belorgt" in player.perform(name, action)["summary"]
    player.verify()


@pytest.mark.parametrize(
    ("name", "action", "field"),
    [
        ("resolveCast", MIRA | {"cost": 1}, "input.character"),
        ("recoverPower", MIRA | {"minutes": 60}, "input.character"),
        ("rollTrait", MIRA | {"die": "D6"}, "input.character"),
        ("rollDice", MIRA | {"notation": "d6"}, "input.character"),
        ("useSupply", MIRA | {"supply": "Rope"}, "input.character"),
        ("resolveScenario", MIRA | {"kind": "COMBAT", "factors": AXE}, "input.character"),
        *[(name, MIRA, "input.character") for name in ("startRest", "finishRest", "wakeUp")],
        ("restOvernight", MIRA, "input.character"),
        ("resolveHit", MIRA, "input.by"),
        ("resolveHealing", MIRA, "input.by"),
        ("resolveAreaHit", {"targets": [OWN_CHARACTER | {"by": "belorgt"}, MIRA]}, "input.by"),
        ("resolveHit", MIRA | {"by": "mira"}, "input.by"),
        ("resolveHit", OWN_CHARACTER | {"by": "mira"}, "input.by"),
        (
            "resolveAreaHit",
            {"targets": [MIRA | {"by": "mira"}], "by": "belorgt"},
            "input.targets.0.by",
        ),
    ],
)
def test_player_acts_only_as_own_character(party, name, action, field):
    player = party.invite("Fighter", "belorgt", targetsAnyone=True)
    assert get_code_and_field(player.expect_error(name, action)) == ("FORBIDDEN", field)


def test_by_needs_no_state(party):
    party.game_master.perform("setCharacter", {"id": "trap", "name": "A pit trap"})
    hit = party.game_master.perform("resolveHit", OWN_CHARACTER | {"by": "trap"})
    assert hit["summary"].startswith("A pit trap hits Belorgt")
    assert [character["id"] for character in hit["characters"]] == ["belorgt"]
    player = party.invite("Fighter", "belorgt")
    player.perform("resolveHit", OWN_CHARACTER)
    assert (
        "themselves"
        in player.perform("resolveHealing", OWN_CHARACTER | {"by": "belorgt"})["summary"]
    )
    party.verify()


def test_by_must_exist_in_session(party):
    error = party.game_master.expect_error("resolveHit", OWN_CHARACTER | {"by": "mirra"})
    assert get_code_and_field(error) == ("CHARACTER_NOT_FOUND", "input.by")
    assert '"mira"' in error["message"]
    hit = party.server.post_ok(
        "resolve-hit", input={"combatant": HEROES[0]["combatant"], "by": "Orc"}
    )
    assert hit["summary"].startswith("Orc hits")
    assert (hit["characters"], hit["sealed"], hit["notice"]) == ([], False, None)


@pytest.mark.parametrize("name", BUILT_IN.actions)
def test_every_action_accepts_label(server, name):
    action = BUILT_IN.get_system(name).examples[name] | {"label": "Now"}
    assert send_rest(server, name, None, {"input": action})["summary"].startswith("Now: ")


@for_each_client
def test_payload_lists_changed_characters(server, client):
    party = Party(server, client=client)
    game_master, player = party.game_master, party.invite("Fighter", "belorgt", targetsAnyone=True)
    assert game_master.perform("setCharacter", GOBLIN)["characters"] == [
        game_master.get_character("goblin")
    ]
    area_hit = {"targets": [{"character": "goblin"}, OWN_CHARACTER], "by": "belorgt"}
    for participant in game_master, player:
        changed = participant.perform("resolveAreaHit", area_hit)["characters"]
        assert changed == [
            participant.get_character("goblin"),
            participant.get_character("belorgt"),
        ]
        assert bool(changed[0]["combatant"]) == (participant is game_master)
    assert changed[0] == {"id": "goblin", "name": "Goblin 3", "hidden": True} | dict.fromkeys(
        STATES
    )
    assert player.perform("rollDice", OWN_CHARACTER | {"notation": "d6"})["characters"] == []
    assert game_master.perform("removeCharacter", MIRA)["characters"] == []


@for_each_client
def test_me_describes_each_role(server, client):
    party = Party(server, client=client, allowFaces=True)
    player = party.invite("Wizard", "mira", operations=["resolveCast"], faces=True)
    assert player.get_session()["me"] == {
        "role": "PLAYER",
        "name": "Wizard",
        "characters": ["mira"],
        "operations": ["resolveCast"],
        "targetsAnyone": False,
        "faces": True,
        "commitment": None,
    }
    assert party.viewer.get_session()["me"] == {
        "role": "VIEWER",
        "name": "viewer",
        "characters": [],
        "operations": [],
        "targetsAnyone": False,
        "faces": False,
        "commitment": None,
    }
    owner = party.game_master.get_session()["me"]
    assert {"resolveHit", "rollDice"} < set(owner.pop("operations"))
    assert owner == {
        "role": "OWNER",
        "name": "owner",
        "characters": ["belorgt", "mira"],
        "targetsAnyone": True,
        "faces": True,
        "commitment": None,
    }


def test_me_reflects_new_invitation(server):
    party = Party(server, allowFaces=True)
    player = party.invite("Wizard", "mira", client=send_graphql, faces=True)
    party.invite("Wizard", "belorgt", operations=["rollDice"], targetsAnyone=True)
    me = player.get_session()["me"]
    assert (me["characters"], me["operations"]) == (["belorgt"], ["rollDice"])
    assert (me["targetsAnyone"], me["faces"]) == (True, False)


def knock_out(party, character):
    steps = len(
        party.server.post_ok(
            "usage-track", combatant=party.game_master.get_character(character)["combatant"]
        )
    )
    correction = {"character": character, "reason": "Felled", "combatant": {"wounds": steps}}
    party.game_master.perform("correctCharacter", correction)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("resolveHit", {"character": "belorgt", "by": "mira"}),
        ("resolveAreaHit", {"targets": [{"character": "belorgt"}], "by": "mira"}),
        ("resolveHealing", {"character": "mira", "method": "FULL"}),
        ("resolveHealing", {"character": "mira", "by": "mira", "method": "FULL"}),
        ("resolveHealing", {"character": "belorgt", "by": "mira"}),
        ("resolveCast", {"character": "mira", "cost": 1}),
        ("resolveScenario", {"character": "mira", "kind": "COMBAT", "factors": AXE}),
    ],
)
def test_out_of_action_blocks_only_players(party, name, action):
    player = party.invite("Wizard", "mira", targetsAnyone=True)
    party.game_master.perform(
        "correctCharacter", {"character": "belorgt", "reason": "-", "combatant": {"wounds": 1}}
    )
    knock_out(party, "mira")
    error = player.expect_error(name, action)
    assert (error["code"], error["message"][:22]) == ("OUT_OF_ACTION", "Mira is out of action.")
    party.game_master.perform(name, action)
    party.verify()


def test_healed_character_can_act(party):
    wizard = party.invite("Wizard", "mira", targetsAnyone=True)
    friend = party.invite("Fighter", "belorgt", targetsAnyone=True)
    knock_out(party, "mira")
    wizard.perform("rollDice", {"notation": "1d20", "character": "mira", "label": "Death save"})
    friend.perform("resolveHealing", {"character": "mira", "by": "belorgt", "method": "FULL"})
    wizard.perform("resolveHit", {"character": "belorgt", "by": "mira"})


def test_incapacitated_character_can_only_wake(party):
    player = party.invite("Wizard", "mira", targetsAnyone=True)
    party.game_master.perform("setCharacter", HEROES[1] | {"adventurer": {"mind": 0}})
    assert (
        player.expect_error("resolveHit", {"character": "belorgt", "by": "mira"})["code"]
        == "OUT_OF_ACTION"
    )
    player.perform("wakeUp", {"character": "mira"})
