"""A correction leaves a valid state, and the session's log still verifies."""

import pytest

from tests.helpers.participants import AXE, CLIENTS, Party
from tests.helpers.session_driver import SessionDriver


@pytest.fixture(params=CLIENTS)
def party(server, request):
    party = Party(server, client=request.param, allowFaces=True)
    yield party
    party.verify()


def correct_state(party, **states):
    correction = {"character": "belorgt", "reason": "A slip", **states}
    return party.game_master.perform("correctCharacter", correction)["characters"][0][
        next(iter(states))
    ]


def test_step_change_clears_wear(party):
    hit = {"character": "belorgt", "hits": 2, "wear": True}
    worn = party.game_master.perform("resolveHit", hit, dice={"faces": [8, 8]})["outcome"]
    assert worn["combatant"]["targetShift"] == 2
    assert correct_state(party, combatant={"conPoints": 0})["targetShift"] == 2
    assert correct_state(party, combatant={"wounds": 2})["targetShift"] == 0
    save = party.game_master.perform("resolveHit", {"character": "belorgt"}, dice={"faces": [2]})
    assert [(roll["die"], roll["target"]) for roll in save["outcome"]["saves"]] == [("D4", 2)]
    assert correct_state(party, combatant={"wounds": 1, "targetShift": 1})["targetShift"] == 1


def test_restored_pool_wakes_adventurer(party):
    assert correct_state(party, adventurer={"energy": 0})["incapacitated"]
    correct_state(party, adventurer={"wakeAttempts": 1})
    awake = correct_state(party, adventurer={"energy": 100})
    assert (awake["incapacitated"], awake["wakeAttempts"]) == (False, 0)
    party.game_master.perform(
        "resolveScenario", {"character": "belorgt", "kind": "COMBAT", "factors": AXE}
    )

    correct_state(party, adventurer={"energy": 0, "mind": 0})
    assert correct_state(party, adventurer={"energy": 50})["incapacitated"]
    assert correct_state(party, adventurer={"mind": 50, "incapacitated": True})["incapacitated"]


def test_track_types_replace_each_other(party):
    steps = [{"die": "D6", "target": 3}]
    assert correct_state(party, combatant={"customTrack": steps})["characterClass"] is None
    assert (
        correct_state(party, combatant={"characterClass": "THIEF", "level": 2})["customTrack"]
        is None
    )


def test_level_change_preserves_out_status(party):
    thief = {"characterClass": "THIEF", "level": 4}
    steps = len(party.server.post_ok("usage-track", combatant=thief))
    party.game_master.perform(
        "setCharacter", {"id": "belorgt", "combatant": thief | {"wounds": steps}}
    )
    assert correct_state(party, combatant={"level": 5})["wounds"] == steps + 1
    assert (
        party.game_master.expect_error("resolveHit", {"character": "belorgt"})["code"]
        == "OUT_OF_ACTION"
    )
    correct_state(party, combatant={"wounds": steps})
    assert correct_state(party, combatant={"level": 4})["wounds"] == steps - 1
    party.game_master.perform("resolveHit", {"character": "belorgt"})


def test_summary_uses_readable_field_names(server):
    change = {"character": "mira", "reason": "An Edge", "caster": {"maxDie": "D12"}}
    summary = SessionDriver(server).perform("correct-character", change)["summary"]
    assert summary == "Mira is corrected in max die (An Edge)."


def test_summary_reports_hiding_separately(server):
    driver = SessionDriver(server)
    for change, expected_text in (
        ({"hidden": True}, "is hidden"),
        ({"hidden": False, "caster": {"die": "D4"}}, "is shown, and corrected in die"),
        ({"hidden": True, "name": "Mira"}, "is hidden, and corrected in name"),
    ):
        response = driver.perform(
            "correct-character", {"character": "mira", "reason": "A spell"} | change
        )
        assert response["summary"] == f"Mira {expected_text} (A spell)."
