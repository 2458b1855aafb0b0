"""An installed plug-in with its own odds query, through every transport."""

import json
import subprocess

import pytest

from tests.e2e.plugins.installation import build_plugin_command
from tests.e2e.plugins.node_verifier import get_node_failures
from tests.e2e.plugins.rollproof_nerve import HorrorInput, face_horror, horror_odds
from tests.helpers.servers import KEY, Server, build_environment, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.rules.odds.enumeration import Outcomes
from tests.rules.odds.queries import as_distribution

HORROR = {"character": "Mira", "nerve": {"points": 7}, "shocks": 2}
SUMMARY = "Mira faces a horror and rolls 8 and 7: shaken, 5 points left."


@pytest.mark.parametrize("points", [1, 2, 10])
def test_odds_match_enumeration(points):
    horror = HorrorInput(nerve={"points": points}, shocks=3)
    expected = Outcomes(face_horror, horror).get_distribution(lambda outcome: outcome.points_lost)
    assert as_distribution(horror_odds(horror).points_lost) == expected


@pytest.mark.slow
def test_entry_point_is_discovered(tmp_path, monkeypatch):
    command = build_plugin_command(tmp_path / "site", nerve="rollproof_nerve:NERVE")
    monkeypatch.chdir(tmp_path)

    def run_command(*args, stdin):
        environment = build_environment(data_dir=tmp_path)
        return subprocess.check_output([*command, *args], input=stdin, env=environment, text=True)

    body = {"input": HORROR, "dice": {"faces": [8, 7]}}
    assert json.loads(run_command("face-horror", "-", stdin=json.dumps(body)))["summary"] == SUMMARY
    assert "Mean shocks to break" in run_command(
        "horror-odds", "-", stdin=json.dumps({"input": HORROR})
    )

    with Server(tmp_path, command=command) as server:
        check_transports(server, body)
        log = play_session(server)
    (tmp_path / "keys.json").write_text(json.dumps(KEY.public.as_jwks()))
    assert run_command("verify", "-", "--keys", "keys.json", stdin="\n".join(log)).startswith(
        "Valid."
    )
    assert get_node_failures(log) == [[]]


def check_transports(server, body):
    mutation = """mutation ($input: HorrorInput!, $dice: DiceInput) {
        faceHorror(input: $input, dice: $dice) { summary rolls { purpose } errors { code } }
    }"""
    assert server.post_graphql(mutation, **body)["data"]["faceHorror"] == {
        "summary": SUMMARY,
        "rolls": [{"purpose": "DREAD"}] * 2,
        "errors": [],
    }
    broken = HORROR | {"nerve": {"points": 0}}
    rejected = server.post_graphql(mutation, input=broken)["data"]["faceHorror"]
    assert rejected["errors"] == [{"code": "NERVE_BROKEN"}]
    query = "{ horrorOdds(input: {nerve: {points: 1}}) { expectedShocksToBreak { fraction } } }"
    assert server.post_graphql(query)["data"]["horrorOdds"]["expectedShocksToBreak"] == {
        "fraction": "12/11"
    }

    assert server.post_ok("face-horror", **body)["summary"] == SUMMARY
    assert get_rest_error(server.post_rest("face-horror", input=broken)) == (422, "NERVE_BROKEN")
    assert "/v1/horror-odds" in server.http.get("/openapi.json").json()["paths"]


def play_session(server):
    party = [{"id": name, "nerve": {"points": 9}} for name in ("mira", "tam")]
    session = SessionDriver(server, characters=party)
    invitation = {"name": "One", "characters": ["mira"], "operations": ["faceHorror"]}
    player = session.perform("invite-player", invitation | {"targetsAnyone": True})["token"]
    scare = {"character": "tam", "shocks": 5}
    assert get_rest_error(session.send("face-horror", scare, token=player)) == (403, "FORBIDDEN")
    played = session.perform("face-horror", scare | {"by": "mira"}, token=player)
    assert played["summary"].startswith("tam faces mira and rolls ")

    aged = {"character": "mira", "reason": "Age", "nerve": {"maxPoints": 4}}
    session.perform("correct-character", aged)
    assert [character["nerve"] for character in session.get_state()["characters"]] == [
        {"points": 4, "maxPoints": 4},
        played["outcome"]["nerve"],
    ]

    session.perform("set-character", {"id": "cultist", "hidden": True, "nerve": {"points": 1}})
    session.perform("face-horror", {"character": "cultist", "shocks": 20, "label": "The idol"})
    viewer_entry = server.post_ok("session-entries", session.viewer, id=session.id)[-1]
    assert viewer_entry["summary"] == "cultist faces a horror: broken."
    session.perform("close-session", {"reason": "Dawn", "reveal": True})
    return session.export_log()
