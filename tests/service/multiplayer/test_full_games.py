"""Three complete games with server dice. Each participant's export passes both verifiers."""

import json
import subprocess

import pytest

from rollproof.receipts.claims import compute_receipt_id
from tests.helpers.external_tools import find_program
from tests.helpers.participants import (
    AXE,
    STATES,
    Party,
    get_sequence,
    lacks_disclosure,
    send_cli,
    send_graphql,
    send_rest,
)

NODE_SCRIPT = """
    import { readFileSync } from "node:fs";
    import { verifyLog } from "./verify.mjs";
    const { keys, logs } = JSON.parse(readFileSync(0));
    console.log(JSON.stringify(await Promise.all(logs.map((it) => verifyLog(it.log, keys, it)))));
"""


@pytest.fixture
def verify_exports(store_server, tmp_path):
    """A function that verifies every export, and returns each reader's count of sealed entries."""
    (tmp_path / "verify.mjs").write_bytes(
        store_server.http.get("/static/rollproof-verify.js").content
    )
    keys = store_server.http.get("/.well-known/jwks.json").json()

    def verify_exports(party, revert_count=0):
        participants = party.everyone
        logs = [
            {"log": reader.export_log(), "holds": reader.receipts, "sessionId": party.id}
            for reader in participants
        ]
        node = subprocess.run(
            [find_program("node"), "--input-type=module", "--eval", NODE_SCRIPT],
            input=json.dumps({"keys": keys, "logs": logs}).encode(),
            cwd=tmp_path,
            capture_output=True,
            check=True,
        )
        assert len({tuple(map(compute_receipt_id, export["log"])) for export in logs}) == 1
        sealed_counts = {}
        for participant, export, node_report in zip(
            participants, logs, json.loads(node.stdout), strict=True
        ):
            assert node_report["valid"], (participant.name, node_report["problems"])
            sealed_count = sealed_counts[participant.name] = sum(
                map(lacks_disclosure, export["log"])
            )
            for caveats in map(
                " ".join, (participant.verify().not_proved, node_report["notProved"])
            ):
                assert (
                    (f" {sealed_count} sealed entr" in caveats)
                    if sealed_count
                    else "sealed" not in caveats
                )
                assert (
                    (f" {revert_count} revert" in caveats)
                    if revert_count
                    else "revert" not in caveats
                )
        return sealed_counts

    return verify_exports


def is_out(combatant):
    return combatant["wounds"] == len(combatant["customTrack"])


@pytest.mark.slow
def test_combat_with_hidden_monsters(store_server, verify_exports):
    classes = {"belorgt": "FIGHTER", "mira": "CLERIC", "pip": "THIEF", "zed": "MAGIC_USER"}
    party = Party(
        store_server,
        [
            {
                "id": hero,
                "name": hero.title(),
                "combatant": {"characterClass": class_name, "level": 9},
            }
            for hero, class_name in classes.items()
        ],
    )
    game_master = party.game_master
    players = {
        hero: party.invite(f"{hero}'s player", hero, client=client, targetsAnyone=True)
        for hero, client in zip(
            classes, (send_rest, send_graphql, send_cli, send_graphql), strict=True
        )
    }
    monsters = {f"goblin-{n}": [{"die": "D6", "target": 5}] for n in range(1, 9)}
    goblins = [*monsters]
    monsters["giant"] = [{"die": "D20", "target": 9}] * 8
    for monster, track in monsters.items():
        name, combatant = monster.replace("-", " ").title(), {"customTrack": track}
        game_master.perform(
            "setCharacter", {"id": monster, "name": name, "hidden": True, "combatant": combatant}
        )
    null_states = dict.fromkeys(STATES)
    giant = {"id": "giant", "name": "Giant", "hidden": True, **null_states}
    assert [player.get_character("giant") for player in players.values()] == [giant] * 4

    for (hero, player), monster in zip(players.items(), goblins, strict=False):
        hit = player.perform("resolveHit", {"character": monster, "by": hero, "damage": "1d8"})
        assert (hit["sealed"], hit["outcome"], hit["rolls"]) == (True, None, [])
        status = "out" if is_out(game_master.get_character(monster)["combatant"]) else "unhurt"
        assert hit["summary"] == f"{hero.title()} hits Goblin {monster[-1]}: {status}."

    club = game_master.perform(
        "resolveHit", {"character": "belorgt", "by": "giant", "hits": 2, "wear": True}
    )
    assert "Giant" in club["summary"]
    viewer_entry = party.viewer.get_entries()[-1]
    assert (viewer_entry["rolls"], viewer_entry["summary"][:20]) == ([], "Giant hits Belorgt: ")
    players["mira"].perform(
        "resolveHealing", {"character": "belorgt", "by": "mira", "method": "FULL"}
    )

    targets = [{"character": character_id, "damage": "3d6"} for character_id in (*monsters, "pip")]
    before = game_master.get_session()["characters"]
    fireball = players["zed"].perform("resolveAreaHit", {"targets": targets, "by": "zed"})
    assert [character["hidden"] for character in fireball["characters"]] == [True] * 9 + [False]
    game_master.perform(
        "revertEntry", {"sequence": get_sequence(fireball), "reason": "Pip was clear of it"}
    )
    assert game_master.get_session()["characters"] == before
    players["zed"].perform("resolveAreaHit", {"targets": targets[:-1], "by": "zed"})

    while not is_out(game_master.get_character("giant")["combatant"]):
        hit = players["belorgt"].perform(
            "resolveHit", {"character": "giant", "by": "belorgt", "hits": 20}
        )
    assert hit["summary"] == "Belorgt hits Giant: out."
    redundant_hit = players["pip"].perform("resolveHit", {"character": "giant", "by": "pip"})
    assert "has no effect" in redundant_hit["summary"]  # An error would reveal a hidden state.

    sealed = sum(entry["notice"] is not None for entry in game_master.get_entries())
    assert sealed >= 9 + 4 + 3 + 1
    assert [*verify_exports(party, revert_count=1).values()] == [0] + [sealed] * 5
    game_master.perform("closeSession", {"reveal": True})
    assert set(verify_exports(party, revert_count=1).values()) == {0}
    assert party.viewer.export_log() == game_master.export_log()


@pytest.mark.slow
def test_savage_worlds_with_secret_rolls(store_server, verify_exports):
    casters = [{"id": "mira", "name": "Mira", "caster": {"die": "D12"}}, {"id": "pip"}]
    party = Party(store_server, casters, client=send_graphql)
    game_master = party.game_master
    wizard = party.invite("Wizard", "mira", client=send_rest)
    rogue = party.invite("Rogue", "pip", client=send_cli)
    game_master.perform(
        "setCharacter", {"id": "lich", "name": "Lich", "hidden": True, "caster": {"die": "D12"}}
    )

    impossible_check = {"die": "D4", "targetNumber": 30, "bennies": 2}
    bolt = wizard.perform(
        "resolveCast", {"character": "mira", "cost": 2, "skill": impossible_check}
    )
    assert bolt["outcome"]["skill"]["benniesSpent"] or bolt["outcome"]["skill"]["success"]

    notice = game_master.perform(
        "rollTrait", {"die": "D8", "label": "The guard's Notice"}, secret=True
    )
    stealth = {"character": "pip", "die": "D10", "bennies": 1, "label": "Stealth"}
    sneak = rogue.perform("rollTrait", stealth, secret=True, requestId="sneak")
    assert (sneak["sealed"], sneak["notice"]) == (False, "Rogue rolls in secret.")
    assert sneak["rolls"]
    assert rogue.perform("rollTrait", stealth, secret=True, requestId="sneak") == sneak
    game_master.perform("resolveCast", {"character": "lich", "cost": 3, "label": "Fear"})
    assert [(entry["operation"], entry["summary"]) for entry in wizard.get_entries()[-3:]] == [
        ("sealed", "The game master rolls in secret."),
        ("sealed", "Rogue rolls in secret."),
        ("sealed", "Lich casts a power."),
    ]
    wizard.perform("recoverPower", {"character": "mira", "minutes": 60})
    assert verify_exports(party) == {"owner": 0, "Wizard": 4, "Rogue": 3, "viewer": 4}

    game_master.perform("revealEntries", {"sequences": [get_sequence(notice)]})
    assert wizard.get_entries()[get_sequence(notice)]["rolls"] == notice["rolls"]
    assert verify_exports(party) == {"owner": 0, "Wizard": 3, "Rogue": 2, "viewer": 3}
    game_master.perform("revealEntries", {"through": game_master.get_session()["sequence"]})
    assert set(verify_exports(party).values()) == {0}


@pytest.mark.slow
def test_scenarios_with_assistants(store_server, verify_exports):
    adventurers = [
        {"id": "belorgt", "name": "Belorgt", "adventurer": {"play": 3}},
        {"id": "mira", "name": "Mira", "adventurer": {}},
    ]
    party = Party(store_server, adventurers, client=send_cli)
    game_master = party.game_master
    tired = party.invite("Fighter", "belorgt", client=send_graphql, targetsAnyone=True)
    fresh = party.invite("Wizard", "mira", client=send_rest, targetsAnyone=True)
    game_master.perform(
        "setCharacter", {"id": "guide", "name": "Guide", "hidden": True, "adventurer": {}}
    )

    def build_climb(lead, *assistants):
        assistant_inputs = [
            {"character": character_id, "factors": AXE} for character_id in assistants
        ]
        return {
            "character": lead,
            "kind": "PHYSICAL",
            "factors": AXE,
            "assistants": assistant_inputs,
        }

    error = tired.expect_error("resolveScenario", build_climb("belorgt", "mira"))
    assert (error["code"], error["message"][-16:]) == ("NOT_ENOUGH_PLAY", "Mira could lead.")
    assert (
        tired.expect_error("resolveScenario", build_climb("mira", "belorgt"))["code"] == "FORBIDDEN"
    )
    handed_over = fresh.perform("resolveScenario", build_climb("mira", "belorgt"))
    mira, belorgt = (character["adventurer"] for character in handed_over["characters"])
    assert mira["play"] < 100
    assert (belorgt["play"], belorgt["energy"]) == (3, 100 - handed_over["rolls"][-1]["face"])

    guided = fresh.perform(
        "resolveScenario", build_climb("mira", "guide") | {"check": {"passed": True}}
    )
    assert guided["sealed"]
    assert guided["summary"].endswith("Guide helps.")
    assert guided["characters"][0] == game_master.get_character("mira")
    assert guided["characters"][1]["adventurer"] is None

    assert fresh.expect_error("startRest", {"character": "belorgt"})["code"] == "FORBIDDEN"
    tired.perform("startRest", {"character": "belorgt", "label": "By the fire"})
    tired.perform("finishRest", {"character": "belorgt"})
    game_master.perform("restOvernight", {"character": "guide"})
    for player, hero in (tired, "belorgt"), (fresh, "mira"):
        player.perform("restOvernight", {"character": hero})
    assert verify_exports(party) == {"owner": 0, "Fighter": 3, "Wizard": 3, "viewer": 3}

    game_master.perform(
        "correctCharacter", {"character": "guide", "hidden": False, "reason": "A friend"}
    )
    assert tired.get_character("guide") == game_master.get_character("guide")
    assert not fresh.perform("resolveScenario", build_climb("mira", "guide"))["sealed"]
    assert verify_exports(party) == {"owner": 0, "Fighter": 3, "Wizard": 3, "viewer": 3}
    game_master.perform("closeSession", {"reveal": True})
    assert set(verify_exports(party).values()) == {0}
