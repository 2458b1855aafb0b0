"""Invalid input to a multiplayer operation returns a clear error and adds no entry."""

import pytest

from rollproof.core import limits
from tests.helpers.participants import CLIENTS, GOBLIN, Party, send_graphql

HIT = {"character": "belorgt"}
INVITATION = {"name": "Guest", "characters": [], "operations": ["rollDice"]}
REASON = {"reason": "A slip"}
CASES = [
    ("revealEntries", None, "input", "input"),
    ("revealEntries", {}, "input", "one"),
    ("revealEntries", {"sequences": [1], "through": 1}, "input", "one"),
    ("revealEntries", {"sequences": []}, "input.sequences", "1"),
    ("revealEntries", {"sequences": [1, -1]}, "input.sequences.1", "0"),
    ("revealEntries", {"sequences": [1, 9]}, "input.sequences", "no entry 9: the last is 3"),
    ("revealEntries", {"sequences": [1] * (limits.REVEALS + 1)}, "input.sequences", "limit"),
    ("revealEntries", {"sequences": ["all"]}, "input.sequences.0", "sequences"),
    ("revealEntries", {"through": 4}, "input.through", "no entry 4: the last is 3"),
    ("revealEntries", {"through": -1}, "input.through", "0"),
    ("revealEntries", {"through": 1.5}, "input.through", "through"),
    ("revealEntries", {"through": 2**40}, "input.through", "through"),
    ("revertEntry", None, "input", "input"),
    ("revertEntry", REASON, "input.sequence", "sequence"),
    ("revertEntry", {"sequence": 3}, "input.reason", "reason"),
    ("revertEntry", {"sequence": 3, "reason": ""}, "input.reason", "reason"),
    ("revertEntry", {"sequence": 3, "reason": "a\nb"}, "input.reason", "reason"),
    ("revertEntry", REASON | {"sequence": -1}, "input.sequence", "0"),
    ("revertEntry", REASON | {"sequence": True}, "input.sequence", "sequence"),
    ("revertEntry", REASON | {"sequence": 4}, "input.sequence", "no entry 4: the last is 3"),
    ("closeSession", {"reveal": "all"}, "input.reveal", "reveal"),
    ("setCharacter", GOBLIN | {"hidden": "very"}, "input.hidden", "hidden"),
    ("setCharacter", {"id": "mira", "hidden": True}, "input.hidden", "Wizard plays"),
    ("correctCharacter", REASON | {"character": "mira", "hidden": True}, "input.hidden", "Wizard"),
    ("correctCharacter", REASON | {"character": "goblin", "hidden": 2}, "input.hidden", "hidden"),
    ("correctCharacter", REASON | {"character": "goblin", "hidden": None}, "input", "Give a field"),
    ("invitePlayer", INVITATION | {"characters": ["goblin"]}, "input.characters.0", "is hidden"),
    ("invitePlayer", INVITATION | {"targetsAnyone": ["goblin"]}, "input.targetsAnyone", "Anyone"),
    ("invitePlayer", INVITATION | {"faces": [1, 2]}, "input.faces", "faces"),
    (
        "invitePlayer",
        INVITATION | {"operations": ["revertEntry"]},
        "input.operations.0",
        "not an action",
    ),
    ("resolveHit", HIT | {"by": ""}, "input.by", "by"),
    ("resolveHit", HIT | {"by": ["mira"]}, "input.by", "by"),
    ("resolveHealing", HIT | {"by": "x" * 999}, "input.by", "by"),
    ("resolveAreaHit", {"targets": [HIT], "by": "a\0"}, "input.by", "by"),
    ("startRest", HIT | {"label": "x" * 9999}, "input.label", "label"),
    ("resolveHealing", HIT | {"label": {}}, "input.label", "label"),
]


@pytest.fixture(scope="module")
def party(server):
    party = Party(server)
    party.game_master.perform("setCharacter", GOBLIN)
    party.invite("Wizard", "mira")
    party.game_master.perform("resolveHit", HIT)
    return party


def assert_input_error(error, client, field, expected_text):
    if client is send_graphql and error["code"] is None:  # GraphQL's own type validation.
        assert field.rstrip(".0123456789").split(".")[-1].lower() in error["message"].lower()
    else:
        assert error["code"] in ("INVALID_INPUT", "LIMIT_EXCEEDED"), error
        assert ".".join(error["field"]) == field, error
        assert expected_text in error["message"], error


@pytest.mark.parametrize("client", CLIENTS)
def test_invalid_inputs_are_rejected(party, client):
    party.game_master.client = client
    for name, operation_input, field, expected_text in CASES:
        assert_input_error(
            party.game_master.expect_error(name, operation_input), client, field, expected_text
        )
    assert_input_error(
        party.game_master.expect_error("resolveHit", HIT, secret="hush"), client, "secret", "secret"
    )
    for name, operation_input in ("revealEntries", {"through": 1}), ("setCharacter", GOBLIN):
        if client is not send_graphql:  # These mutations have no `secret` argument.
            assert_input_error(
                party.game_master.expect_error(name, operation_input, secret=True),
                client,
                "secret",
                "secret",
            )


@pytest.mark.parametrize("client", CLIENTS)
def test_secrets_require_existing_session(server, client):
    body = {"input": {"notation": "d6"}, "secret": True}
    assert_input_error(
        client(server, "rollDice", "-", body)["errors"][0], client, "secret", "Pass session"
    )
    [error] = client(server, "openSession", "-", {"input": {"characters": [GOBLIN]}})["errors"]
    assert_input_error(error, client, "input.characters.0.hidden", "setCharacter")
