"""A rule that fails after its first die never allows an unlogged reroll."""

from dataclasses import replace
from uuid import uuid4

import pytest

from rollproof import Rulebook, verify_log
from tests.e2e.plugins.installation import build_plugin_command
from tests.e2e.plugins.rollproof_nerve import NERVE
from tests.helpers.servers import Server, get_rest_error
from tests.helpers.session_driver import SessionDriver
from tests.helpers.signing_device import SigningDevice

MIRA = {"id": "mira", "nerve": {"points": 7}}
HORROR = "face-horror", {"character": "mira"}


@pytest.fixture(scope="module")
def failing_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("failing")
    with Server(
        directory, command=build_plugin_command(directory / "site", nerve="failing_nerve:NERVE")
    ) as server:
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["refuse", "crash"])
def test_failure_is_logged_and_blocks_retry(failing_server, failure):
    driver = SessionDriver(failing_server, characters=[MIRA])
    player = driver.invite(operations=["faceHorror", "rollDice"])
    commitment = driver.get_state()["nextCommitment"]
    failing = "face-horror", {"character": "mira", "label": failure}

    response = driver.send(*failing, token=player, requestId="a")
    assert get_rest_error(response) == (422, "RULE_FAILED")
    assert "too bad" not in response.text
    assert driver.get_state()["nextCommitment"] != commitment
    assert driver.send(*failing, token=player, requestId="a").json() == response.json()
    for request in failing, HORROR:
        assert get_rest_error(driver.send(*request, token=player)) == (403, "FORBIDDEN")
    driver.roll(token=player)

    assert driver.invite(operations=["faceHorror"]) == player
    driver.perform(*HORROR, token=player)
    entries = failing_server.post_ok("session-entries", driver.viewer, id=driver.id)
    (renewal,) = (entry for entry in entries if entry["operation"] == "renewSeed")
    assert (renewal["actor"], renewal["outcome"]) == ("host", {"cause": "RULE"})
    assert "is thrown away, since faceHorror failed" in renewal["summary"]
    report = verify_log(driver.export_log(), failing_server.keys, rulebook=Rulebook(NERVE))
    assert report.valid
    assert not any("Nobody rolled again" in statement for statement in report.proved)


@pytest.mark.parametrize("failure", ["refuse", "crash"])
def test_failure_renews_seed_and_ends_call(failing_server, failure):
    driver = SessionDriver(failing_server, characters=[MIRA])
    ada = SigningDevice.create_player(driver, operations=["faceHorror"])
    failing = "face-horror", {"character": "mira", "label": failure}
    assert ada.throw(ada.receive_call(*HORROR))["operation"] == "faceHorror"
    assert ada.throw(ada.receive_call(*failing))["operation"] == "refuseCall"
    commitment = ada.get_session()["me"]["commitment"]
    assert get_rest_error(driver.send(*failing, **ada.build_signed_arguments())) == (
        422,
        "RULE_FAILED",
    )
    assert ada.get_session()["me"]["commitment"] != commitment

    def resolve_or_raise(horror, dice):
        outcome = NERVE.actions[0].resolve(horror, dice)
        return 1 / 0 if horror.label else outcome

    failing_system = replace(NERVE, actions=[replace(NERVE.actions[0], resolve=resolve_or_raise)])
    assert (
        verify_log(
            driver.export_log(), failing_server.keys, rulebook=Rulebook(failing_system)
        ).problems
        == ()
    )
    assert verify_log(
        driver.export_log(), failing_server.keys, rulebook=Rulebook(NERVE)
    ).failed == ("REPLAY",)
    assert verify_log(driver.export_log()[:4], failing_server.keys, rulebook=Rulebook()).failed == (
        "VERSION",
    )


def test_stateless_failure_returns_rule_failed(failing_server):
    horror = {"nerve": {"points": 7}, "label": "refuse"}
    response = failing_server.post_rest("face-horror", input=horror, requestId=str(uuid4()))
    assert get_rest_error(response) == (422, "RULE_FAILED")
    assert "raised Refusal after its first die" in response.text
