"""examples/custom_system: `check_system`, its rules, and a session on a real installation."""

import ast
import json
import subprocess
import sys
from dataclasses import replace
from itertools import count
from typing import Annotated

import pytest
from pydantic import AfterValidator

import rollproof as rp
from examples.custom_system import rollproof_low_tide as game
from examples.custom_system.rollproof_low_tide import LOW_TIDE
from rollproof.core.type_info import derive_model
from rollproof.registry.rulebook import BUILT_IN
from rollproof_client import Client
from rollproof_service.transports.graphql.schema.builder import build_schema
from tests.e2e.plugins.installation import EXAMPLE
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.helpers.external_tools import ROOT, find_program
from tests.helpers.servers import KEY, Server, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice

RULES = rp.Rulebook(LOW_TIDE)
CREW = [
    {"id": "wren", "name": "Wren", "smuggler": {"guile": 3}},
    {"id": "moss", "name": "Moss", "smuggler": {}},
    {"id": "cargo", "name": "The cargo", "clock": {"size": 4}},
]
CLASH = {"attacker": {"character": "wren"}, "defender": {"character": "moss"}, "approach": "GUILE"}


def test_example_uses_only_public_api():
    for node in ast.walk(ast.parse((EXAMPLE / "rollproof_low_tide.py").read_text())):
        if isinstance(node, ast.Import):
            assert [alias.name for alias in node.names] == ["rollproof"]
        elif isinstance(node, ast.ImportFrom):
            assert node.module.partition(".")[0] in sys.stdlib_module_names
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "rp":
            assert node.attr in rp.__all__


@pytest.mark.parametrize(
    "system", [LOW_TIDE, BUILT_IN.systems["sheets"]], ids=lambda system: system.id
)
def test_check_system_accepts_valid_system(system):
    assert rp.check_system(system, turns=5) is None


def build_system(rule=game.lie_low, **fields):
    input_model = derive_model("LieLowInput", game.LieLowInput, None, fields)
    action = rp.Operation("lieLow", input_model, game.LieLowOutcome, rule, game.summarize_lie_low)
    example = {"smuggler": {}} | ({"word": "Fog"} if "word" in fields else {})
    return replace(LOW_TIDE, actions=[action], examples={"lieLow": example}, hints={})


def resolve_impurely(rest, dice, calls=count()):  # noqa: B008
    return game.LieLowOutcome(smuggler=rest.smuggler.replace(stress=next(calls) % 7))


def reject_after_roll(rest, dice):
    if dice.roll(6, game.RISK) == 6 and rest.smuggler.stress == 6:
        raise rp.Refusal(game.RATTLED, "Too late.")
    return game.LieLowOutcome(smuggler=rest.smuggler)


def exceed_max_stress(rest, dice):
    return game.LieLowOutcome(smuggler=rest.smuggler.replace(stress=rest.smuggler.stress + 1))


def roll_extra_dice(rest, dice):
    dice.total(9, 20, game.RISK)
    return game.LieLowOutcome(smuggler=rest.smuggler)


def inspect_dice_source(rest, dice):
    return game.LieLowOutcome(smuggler=rest.smuggler.replace(stress=int(hasattr(dice, "key"))))


FAULTY_SYSTEMS = {
    "is not pure": build_system(resolve_impurely),
    "raises Refusal after its first die": build_system(reject_after_roll),
    "raises ValidationError": build_system(exceed_max_stress),
    "rolls 9 dice, but its most_dice is 1": build_system(roll_extra_dice),
    "produces a receipt that does not replay": build_system(inspect_dice_source),
    "LieLowInput.nights has no bound": build_system(nights=(rp.Whole, 1)),
    "changes word during validation": build_system(
        word=Annotated[rp.Name, AfterValidator(str.lower)]
    ),
    "raises the code RATTLED. Add it": replace(LOW_TIDE, error_codes=[]),
    "takeRisk has no example": replace(LOW_TIDE, examples={}),
}


@pytest.mark.parametrize("message", FAULTY_SYSTEMS)
def test_check_system_reports_problem(message):
    with pytest.raises(rp.RulebookError, match=message):
        rp.check_system(FAULTY_SYSTEMS[message])


def test_face_off():
    sides = {"attacker": {"smuggler": {"guile": 3}}, "defender": {"smuggler": {"stress": 5}}}
    clash = rp.validate(game.FaceOffInput, sides | {"approach": "GUILE"})
    played = rp.play(clash, rp.ScriptedDice([5, 6, 6, 5, 1]), RULES)
    assert (played.outcome.margin, played.outcome.defender.smuggler.stress) == (2, 6)
    assert played.summary == "One faces another, and wins by 2."


def test_schema_omits_missing_docstrings():
    assert "None" not in build_schema(RULES).as_str().replace("None of", "")


@pytest.mark.slow
def test_installed_package_plays_session(tmp_path, monkeypatch):
    uv, command = find_program("uv"), tmp_path / "venv/bin/rollproof"
    monkeypatch.chdir(tmp_path)
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", "venv", ROOT, EXAMPLE], check=True)

    def run_command(*args, stdin):
        environment = build_environment(data_dir=tmp_path)
        return subprocess.check_output([command, *args], input=stdin, env=environment, text=True)

    risk = {"input": {"smuggler": {"guile": 3}, "approach": "GUILE"}}
    assert "8/27" in run_command("take-risk-odds", "-", stdin=json.dumps(risk))
    with Server(tmp_path, command=[command]) as server:
        log = play_session(server)
        with Client(server.url, rulebook=RULES) as client:
            crew = client.open(characters=CREW)
            assert crew.play(game.FaceOffInput, **CLASH).summary.startswith("Wren faces Moss, and")
            assert crew.verify().valid
    (tmp_path / "keys.json").write_text(json.dumps(KEY.public.as_jwks()))
    assert run_command("verify", "-", "--keys", "keys.json", stdin="\n".join(log)).startswith(
        "Valid"
    )
    assert get_node_failures(log) == [[]]


def play_session(server):
    driver = SessionDriver(server, characters=CREW)
    ada = SigningDevice.create_player(driver, "Ada", ["wren"], [*RULES.actions], targetsAnyone=True)
    swapped = CLASH | {"attacker": CLASH["defender"], "defender": CLASH["attacker"]}
    assert get_rest_error(driver.send("face-off", swapped, token=ada.token)) == (403, "FORBIDDEN")
    twice = CLASH | {"defender": CLASH["attacker"]}
    assert get_rest_error(driver.send("face-off", twice)) == (422, "INVALID_INPUT")

    document = """mutation ($input: FaceOffInput!, $session: SessionInput) {
        faceOff(input: $input, session: $session) { outcome { defender { smuggler { stress } } } }
    }"""
    response = server.post_graphql(document, ada.token, input=CLASH, session={"id": driver.id})
    stress = response["data"]["faceOff"]["outcome"]["defender"]["smuggler"]["stress"]
    assert driver.get_state()["characters"][1]["smuggler"]["stress"] == stress

    risk = {"character": "wren", "approach": "GUILE", "job": {"character": "cargo"}}
    payload = driver.perform("take-risk", risk, token=ada.token)
    assert driver.get_state()["characters"][2]["clock"]["filled"] == payload["outcome"]["hits"]
    driver.perform(
        "revert-entry", {"sequence": payload["receipt"]["sequence"], "reason": "Too soon"}
    )
    assert driver.get_state()["characters"][2]["clock"]["filled"] == 0

    driver.perform("set-character", {"id": "agent", "hidden": True, "smuggler": {"force": 4}})
    hunted = CLASH | {"attacker": {"character": "agent"}}
    thrown = ada.throw(driver.perform("face-off", hunted, call={"thrower": "Ada"})["call"])
    assert (thrown["sealed"], thrown["summary"]) == (True, "agent faces Moss.")
    odds_input = CLASH | {"defender": {"character": "agent"}}
    assert get_rest_error(driver.send("face-off-odds", odds_input, token=ada.token)) == (
        403,
        "FORBIDDEN",
    )
    driver.perform("close-session", {"reveal": True})
    return driver.export_log()
