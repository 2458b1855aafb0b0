"""Client-supplied faces: who may send them, and how `needs` describes the next die."""

import pytest

from tests.helpers.participants import AXE, CLIENTS, GOBLIN, Party

D6 = "rollDice", {"notation": "d6"}


def supply_needed_faces(participant, name, action):
    """Supply a 2 for each die in `needs` until the action succeeds. Return each die's character."""
    needs = []
    while errors := (response := participant.send(name, action, dice={"faces": [2] * len(needs)}))[
        "errors"
    ]:
        assert errors[0]["code"] == "FACES_MISMATCH"
        needs.append(errors[0]["needs"])
    requested = [(die["sides"], die["purpose"]) for die in needs]
    assert requested == [(roll["sides"], roll["purpose"]) for roll in response["rolls"]]
    return [die["character"] for die in needs]


@pytest.mark.parametrize("client", CLIENTS)
def test_needs_identifies_each_die(server, client):
    party = Party(server, allowFaces=True)
    player = party.invite("Wizard", "mira", client=client, faces=True, targetsAnyone=True)
    cast = {"character": "mira", "cost": 2, "skill": {"die": "D8"}}
    assert set(supply_needed_faces(player, "resolveCast", cast)) == {"mira"}
    area = {"targets": [{"character": "belorgt"}, {"character": "mira"}], "by": "mira"}
    assert supply_needed_faces(player, "resolveAreaHit", area) == ["belorgt", "mira"]
    assisted_scenario = {
        "character": "mira",
        "kind": "STUDY",
        "factors": AXE,
        "assistants": [{"character": "belorgt", "factors": AXE}],
    }
    assert supply_needed_faces(player, "resolveScenario", assisted_scenario) == [
        "mira",
        "mira",
        "belorgt",
    ]
    assert supply_needed_faces(player, *D6) == [None]
    assert player.get_session()["sequence"] == 5
    assert any("4 actions" in caveat for caveat in player.verify().not_proved)


def test_only_missing_faces_have_needs(server):
    game_master = Party(server, allowFaces=True).game_master
    for faces in [7], [1, 1]:
        error = game_master.expect_error(*D6, dice={"faces": faces})
        assert (error["code"], error["needs"]) == ("FACES_MISMATCH", None)


@pytest.mark.parametrize(
    ("allowed", "expected_text"), [(False, "allowFaces"), (True, "invited with")]
)
def test_faces_require_session_and_player_permission(server, allowed, expected_text):
    player = Party(server, allowFaces=allowed).invite("Wizard")
    error = player.expect_error(*D6, dice={"faces": [3]})
    assert (error["code"], error["field"]) == ("FORBIDDEN", ["dice", "faces"])
    assert expected_text in error["message"]


def test_faces_invitation_requires_allow_faces(party):
    invitation = {"name": "Wizard", "characters": [], "operations": ["rollDice"], "faces": True}
    error = party.game_master.expect_error("invitePlayer", invitation)
    assert (error["code"], error["field"]) == ("INVALID_INPUT", ["input", "faces"])
    assert "allowFaces" in error["message"]


def test_hidden_faces_are_owner_only(server):
    party = Party(server, allowFaces=True)
    party.game_master.perform("setCharacter", GOBLIN)
    player = party.invite("Fighter", "belorgt", faces=True, targetsAnyone=True)
    hit = {"character": "goblin", "by": "belorgt"}
    errors = [
        player.expect_error("resolveHit", hit, dice={"faces": faces}) for faces in ([], [5], [21])
    ]
    assert errors == [errors[0]] * 3
    assert (errors[0]["code"], errors[0]["needs"]) == ("FORBIDDEN", None)
    assert supply_needed_faces(party.game_master, "resolveHit", hit) == ["goblin"]
    assert player.perform(*D6, dice={"faces": [4]}, secret=True)["outcome"]["total"] == 4
    party.verify()
