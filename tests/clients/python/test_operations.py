"""Every operation, without a session and in one."""

import inspect
import os
import subprocess
import sys
from annotationlib import Format

import httpx
import pytest

from rollproof import (
    CastInput,
    CastOutcome,
    ErrorCode,
    Model,
    RollInput,
    installed,
    validate,
    verify_receipt,
)
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.registry.rulebook import EXAMPLES
from rollproof_client import (
    AsyncClient,
    AsyncSession,
    Client,
    ProofError,
    Refusal,
    Session,
    Unanswered,
)
from rollproof_client.transport import get_retry_delay
from tests.clients.python.clients import CAST, create_sync_client
from tests.e2e.plugins.installation import TESTS, create_plugin_site
from tests.helpers.servers import KEY, OTHER_KEY, Server
from tests.helpers.session_driver import PARTY


def test_default_roll_is_verified(server, connect):
    with connect(server.url) as client:
        played = client.play(CAST)
    assert type(played.outcome) is CastOutcome
    assert played.summary.startswith(f"The caster pays 3 PP and rolls {played.rolls[0].face} ")
    assert played.committed
    assert any("could not pick the dice" in line for line in played.proved)
    assert [line.partition(":")[0] for line in played.not_proved] == [
        "That whoever hosts did not pick their own dice",
        "That nobody rolled again unseen",
    ]
    assert verify_receipt(played.receipt, server.keys, request_id=played.request_id).valid


@pytest.mark.parametrize("dice", [{"seed": "troll"}, {"faces": [1]}])
def test_supplied_dice_are_not_committed(client, dice):
    played = client.play(CAST, dice=dice)
    assert (played.outcome.caster.die, played.committed) == ("D6", False)
    assert "left to chance" in played.not_proved[0]


def test_custom_request_id_repeats_dice(client):
    first, second = (client.play(CAST, request_id="an order of the app's") for _ in range(2))
    assert (first.rolls, first.committed) == (second.rolls, False)


@pytest.mark.slow
def test_client_covers_every_operation(tmp_path):
    """A new operation in the schema fails this test until the test sends it."""
    rulebook, requested_paths = installed(), set()

    def record_path(response):
        if response.is_success:
            requested_paths.add(response.request.url.path)

    with Server(tmp_path, admin_keys=f"ops:{'k' * 32}") as server:
        http = httpx.Client(verify=False, trust_env=False, event_hooks={"response": [record_path]})
        with Client(server.url, http=http, api_key="k" * 32) as client:
            for name, operation in rulebook.actions.items():
                played = client.play(validate(operation.input, EXAMPLES[name]))
                rest_response = server.http.post(
                    max(
                        requested_paths,
                        key=lambda path: path.replace("-", "") == f"/v1/{name.lower()}",
                    ),
                    json={"input": EXAMPLES[name], "requestId": played.request_id},
                    headers={"X-API-Key": "k" * 32},
                ).json()
                assert played.outcome.as_output() == rest_response["outcome"]
                assert played.summary == rest_response["summary"]
            for name in (*rulebook.odds, *rulebook.look_ups):
                result = client.ask(name, **EXAMPLES.get(name, {}))
                assert isinstance(result[0] if isinstance(result, tuple) else result, Model)
            assert client.call("verifyReceipt", token=played.receipt)["valid"]
            games = {system["id"] for system in client.call("ruleSystems")["systems"]}
            assert games == rulebook.systems.keys() - {"sessions"}
            corrected = client.call("correctedCharacter", input=EXAMPLES["correctedCharacter"])
            assert corrected["combatant"]["level"] == 8

            session = client.open(**EXAMPLES["openSession"])
            tokens = client.call("sessionTokens", session.token, id=session.id)
            assert tokens["viewerToken"] == session.viewer_token
            cast = session.play(CastInput, character="mira", cost=1)
            session.manage("revertEntry", sequence=cast.sequence, reason="A slip")
            invitation = session.manage("invitePlayer", **EXAMPLES["invitePlayer"])
            player, call = client.join(session.id, invitation.token), {"thrower": "Wizard player"}
            player.play(CastInput, character="mira", cost=1)
            first_call, second_call = (
                session.play(RollInput, notation="d6", call=call) for _ in range(2)
            )
            assert (player.throw(first_call.sequence).answers, session.throwers()) == (
                first_call.sequence,
                [],
            )
            session.manage("cancelCall", call=second_call.sequence, reason="Enough")
            for name in (
                *(
                    "setTurns",
                    "endTurn",
                    "addNote",
                    "setHouseRules",
                    "setCharacter",
                    "correctCharacter",
                    "removeCharacter",
                ),
                *("invitePlayer", "revokePlayer", "revealEntries", "rotateToken", "closeSession"),
            ):
                assert session.manage(name, **EXAMPLES.get(name, {})).operation == name
            assert client.join(session.id, session.viewer_token).closed
            assert [row["id"] for row in client.call("sessions")] == [session.id]
            assert session.verify().valid
            session.delete()

        query = "{ __schema { queryType { ...F } mutationType { ...F } } }"
        query += " fragment F on __Type { fields { name } }"
        roots = server.http.post("/graphql", json={"query": query}, headers={"X-API-Key": "k" * 32})
    fields = [
        field for root in roots.json()["data"]["__schema"].values() for field in root["fields"]
    ]
    names = {path.removeprefix("/v1/").replace("-", "") for path in requested_paths}
    assert len(fields) > 40
    assert [field["name"] for field in fields if field["name"].lower() not in names] == []


PLUGIN_SCRIPT = """
import sys
from rollproof import validate
from rollproof import RollInput
from rollproof_client import Client
from rollproof_nerve import NERVE

(action, *_), (odds, *_), (role,) = NERVE.actions, NERVE.odds, NERVE.states
example = NERVE.examples[action.name]
with Client(sys.argv[1]) as client:
    assert client.play(validate(action.input, example)).committed
    assert isinstance(client.ask(odds.name, **example), odds.answer)
    session = client.open(characters=[{"id": "ada", role: example[role]}])
    fields = example | {role: None, "character": "ada"}
    entry = session.play(action.input, **fields)
    assert getattr(session.characters["ada"], role) == getattr(entry.outcome, role)
    assert entry.committed and session.verify().valid
    print(action.name, session.id, session.token)
"""


@pytest.mark.slow
def test_plugin_operations(tmp_path, monkeypatch):
    site = create_plugin_site(tmp_path / "site", nerve="rollproof_nerve:NERVE")
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{TESTS}")
    with Server(tmp_path, command=[sys.executable, "-B", "-m", "rollproof_service"]) as server:
        output = subprocess.check_output(
            [sys.executable, "-c", PLUGIN_SCRIPT, server.url], text=True
        )
        _, session_id, token = output.split()
        with (
            create_sync_client(server.url) as client,
            pytest.raises(ProofError, match="Install its"),
        ):
            client.join(session_id, token)


@pytest.mark.parametrize(
    ("sync_type", "async_type"), [(Client, AsyncClient), (Session, AsyncSession)]
)
def test_sync_and_async_signatures_match(sync_type, async_type):
    def get_signatures(client_type):
        public = {name: method for name, method in vars(client_type).items() if name[0] != "_"}
        return {
            name: inspect.signature(method, annotation_format=Format.STRING).parameters
            for name, method in public.items()
        }

    assert get_signatures(sync_type) == get_signatures(async_type)


def test_rejection_has_code_and_field(server, connect):
    with connect(server.url) as client:
        with pytest.raises(Refusal) as raised:
            client.play(CAST.replace(cost=99))
        assert raised.value.code is ErrorCode.COST_TOO_HIGH
        assert raised.value.field == ("input", "cost")
        with pytest.raises(Refusal) as raised:
            client.play(CAST, dice={"faces": []})
        assert raised.value.errors[0].needs.sides == 8
        assert client.settle() == []


def test_usage_errors_name_the_cause(server, client):
    with pytest.raises(Refusal, match="Did you mean castOdds"):
        client.ask("cast_odds")
    with pytest.raises(Refusal, match="Did you mean cost"):
        client.open(characters=PARTY).play(CastInput, character="mira", cost=1, cots=1)
    with pytest.raises(Refusal, match="Use play"):
        client.call("rollDice", input={"notation": "d6"})
    with pytest.raises(TypeError, match="got a value of type Caster"):
        client.play(CAST.caster)
    with pytest.raises(ValueError, match="http://"):
        create_sync_client("localhost:8000")
    with (
        create_sync_client(f"{server.url}/graphql/") as misconfigured,
        pytest.raises(Unanswered, match="HTTP 404"),
    ):
        misconfigured.play(CAST)


@pytest.mark.slow
def test_key_rotation_and_pinning(tmp_path):
    with (
        Server(tmp_path) as server,
        create_sync_client(server.url) as unpinned,
        create_sync_client(server.url, keys=KEY.public) as pinned,
    ):
        assert unpinned.play(CAST).committed
        assert pinned.play(CAST).committed
        server.stop()
        server.settings["signing_key"] = OTHER_KEY.as_pem().decode()
        server.start()
        assert unpinned.play(CAST).committed
        with pytest.raises(ProofError) as raised:
            pinned.play(CAST)
    assert raised.value.check == "SIGNATURE"


def test_omitted_fields_get_defaults(client):
    played = client.play(CAST.replace(skill={"die": "D8"}))
    signed = decode_unverified_claims(played.receipt)
    assert "bennies" not in signed["input"]["skill"]
    assert signed["outcome"]["skill"].keys() < played.outcome.skill.as_output().keys()
    assert client.play(CAST.replace(skill={"die": "D8", "bennies": 2})).committed


def test_backoff_obeys_retry_after():
    def get_delay(value):
        return get_retry_delay(1, httpx.Response(429, headers={"Retry-After": value}))

    assert (
        max(get_retry_delay(1) for _ in range(99))
        <= 0.2
        < max(get_retry_delay(999) for _ in range(99))
    )
    assert get_delay("7") == 7
    assert get_delay("Fri, 01 Jan 2100 00:00:00 GMT") > 1e8
    assert 0.1 <= get_delay("soon") <= 0.2
