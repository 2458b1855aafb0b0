"""Input that release 0.2.0 accepted, and that later releases reject or parse differently.

`python -m tests.compatibility.lenient` recorded lenient.json, with that release.
"""

import json
import tempfile
from pathlib import Path

from tests.compatibility.releases import install_release
from tests.compatibility.session_reader import RecordingSession
from tests.helpers.servers import Server
from tests.helpers.session_driver import OGRE, PARTY, SCENARIO

FIXTURE = Path(__file__).with_name("lenient.json")

DAMAGE = [
    "1d8 + 2d6 (undead)",
    "1d8 + 2d6 (charging)",
    "1d6 + 2d6 poison (Fort)",
    "2-8 + 1d4",
    "1d8+4/19-20/×3 plus 1d6 cold",
    "1d8+4/19–20/×3 plus 1d6 cold",
    "2 claw +4 (1d8)",
    "claw +4 (1d8)",
    "1 mace +2 (1d6) and 1 gaze +5",
    "4 bite +0 (1 + disease)",
    "1d4/1d4 or 1d8/1d8",
    "2d8 (S-M), 2d12 (L)",
    "1d6, save or take 2d6",
    "1d8, crit 19-20",
    "1d8 + 2d6 frobnicate",
    "1d8 + poison",
    "1d8[slashing] + @mod",
    "3d10 fist + 1d10 heat",
    "3-18 (+1-4 acid)",
    "13 (2d8 + 4) slashing plus 3 (1d6) fire",
    "2d4 or by weapon",
    "1d6 + sleep (2d4 turns)",
    "1d6 + 1d4 Strength",
    "2 to 12",
    "4-14",
    "1d6+1-4",
    "3d10e8",
    "2d6 max 8",
]
NOTATION = [
    *("3d10e8", "3d10x8", "3d10!8", "3d10x=8", "2d6 max 8", "2d6max6", "2d6min1", "2d6 min 8"),
    *("4d6kh5", "4d6kh4", "1d20kh1", "4d6dl0", "2d6ro7", "2d6rr0", "2d6x>=7", "1d66"),
]
FIGHTER = {"characterClass": "FIGHTER", "level": 20}
HURT = FIGHTER | {"wounds": 2}
EXTRA = {"die": "D6", "wildCard": False, "wildDie": "D10"}
HELP = {"character": "mira", "adventurer": {}, "factors": [{"name": "tactics", "pool": "MIND"}]}
FIGHT = SCENARIO | {"adventurer": {}, "assistants": []}
ACTIONS = {
    **{
        f"damage {text}": ("resolve-hit", {"combatant": FIGHTER, "damage": text}) for text in DAMAGE
    },
    **{f"notation {text}": ("roll-dice", {"notation": text}) for text in NOTATION},
    "an area's damage": (
        "resolve-area-hit",
        {"targets": [{"combatant": FIGHTER, "damage": text} for text in DAMAGE[:4]]},
    ),
    "an area's target named twice": (
        "resolve-area-hit",
        {"targets": [{"combatant": FIGHTER, "character": "belorgt"}] * 2},
    ),
    "an Extra's Wild Die": ("roll-trait", EXTRA),
    "an Extra's Wild Die in a cast": (
        "resolve-cast",
        {"caster": {"die": "D12"}, "cost": 1, "skill": EXTRA},
    ),
    "an assistant named twice": ("resolve-scenario", FIGHT | {"assistants": [HELP, HELP]}),
    "the lead as an assistant": (
        "resolve-scenario",
        FIGHT | {"assistants": [HELP | {"character": "belorgt"}]},
    ),
    "a botch's cost with no megaspell": (
        "resolve-scenario",
        FIGHT | {"botchCost": "ALL_COMPLETED"},
    ),
    "a loss with no check": ("resolve-scenario", FIGHT | {"check": None, "energyLossOnFailure": 5}),
    "a risk with no check": ("resolve-scenario", FIGHT | {"check": None, "riskPlay": True}),
    "Hit Dice for full healing": (
        "resolve-healing",
        {"combatant": HURT, "method": "FULL", "hitDice": 3},
    ),
    "consolation with no roll": (
        "resolve-healing",
        {"combatant": HURT, "method": "STEP", "consolation": True},
    ),
    "a share of a gamble": (
        "finish-rest",
        {"adventurer": {"energy": 40, "restPoints": 20}, "gamble": True, "toEnergy": 5},
    ),
}


def play_ambiguous_input(server):
    session = RecordingSession(server)
    session.perform("resolve-hit", {"character": "belorgt", "damage": DAMAGE[0]})
    session.perform("resolve-area-hit", {"targets": [{"character": "goblin", "damage": DAMAGE[3]}]})
    session.perform("roll-dice", {"notation": "3d10e8"})
    session.perform("roll-dice", {"notation": "2d6 max 8"})
    session.perform("roll-trait", EXTRA | {"character": "mira"})
    session.perform("resolve-cast", {"character": "mira", "cost": 1, "skill": EXTRA})
    return session


def play_disallowed_faces(server):
    session = RecordingSession(server)
    session.roll(token=session.invite(operations=["rollDice"], faces=True))
    return session


def play_while_out_of_action(server):
    out = {"id": "out", "combatant": {"characterClass": "FIGHTER", "level": 1}}
    out["combatant"]["wounds"] = len(server.post_ok("usage-track", combatant=out["combatant"]))
    session = RecordingSession(server, characters=[*PARTY, out | {"caster": {"die": "D8"}}])
    operations = ["resolveHit", "resolveAreaHit", "resolveHealing", "resolveCast", "rollDice"]
    player = session.invite(characters=["out"], operations=operations, targetsAnyone=True)
    session.perform("resolve-hit", {"character": "goblin", "by": "out"}, token=player)
    session.perform(
        "resolve-area-hit", {"targets": [{"character": "goblin"}], "by": "out"}, token=player
    )
    session.perform("resolve-cast", {"character": "out", "cost": 1}, token=player)
    session.perform("roll-dice", {"character": "out", "notation": "1d20"}, token=player)
    session.perform("resolve-healing", {"character": "goblin", "by": "out"}, token=player)
    session.perform("resolve-healing", {"character": "out", "method": "FULL"}, token=player)
    return session


def play_hidden_character_unsealed(server):
    session = RecordingSession(server)
    session.perform("set-character", OGRE)
    session.perform("resolve-hit", {"character": "belorgt", "by": "ogre", "damage": "2d6+3"})
    session.perform("resolve-area-hit", {"targets": [{"character": "goblin"}], "by": "ogre"})
    session.perform("resolve-healing", {"character": "goblin", "by": "ogre"})
    session.perform("roll-dice", {"character": "ogre", "notation": "1d20+6"})
    session.perform("roll-trait", {"character": "ogre", "die": "D8"})
    session.perform(
        "set-character", {"id": "ogre", "combatant": OGRE["combatant"]}
    )  # In 0.2.0 this made it visible.
    session.perform("resolve-hit", {"character": "ogre"})
    return session


def play_secret_with_seed(server):
    session = RecordingSession(server, seed="dragon")
    revealed = session.roll(secret=True)["receipt"]["sequence"]
    session.roll(token=session.invite(operations=["rollDice"]), secret=True)
    session.perform("reveal-entries", {"sequences": [revealed]})
    return session


def play_as_player_named_host(server):
    session = RecordingSession(server)
    player = session.invite("host", operations=["rollDice", "resolveCast"])
    session.roll(token=player)
    session.roll(token=player, secret=True)
    session.perform("resolve-cast", {"character": "mira", "cost": 1}, token=player)
    return session


SESSIONS = [
    play_ambiguous_input,
    play_disallowed_faces,
    play_while_out_of_action,
    play_hidden_character_unsealed,
    play_secret_with_seed,
    play_as_player_named_host,
]


def record_fixture(server):
    responses = {
        name: server.post_rest(route, input=action, dice={"seed": "lenient"})
        for name, (route, action) in ACTIONS.items()
    }
    sessions = {play.__name__: play(server) for play in SESSIONS}
    return {
        "keys": server.keys.as_jwks(),
        "receipts": {
            name: response.json()["receipt"]["token"]
            for name, response in responses.items()
            if response.is_success
        },
        "logs": {
            name: session.export_log(token=session.owner) for name, session in sessions.items()
        },
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        command = install_release(Path(directory)).command
        with Server(Path(directory, "data"), command=command) as released:
            FIXTURE.write_text(json.dumps(record_fixture(released), indent=1) + "\n")
