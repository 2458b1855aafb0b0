"""The Python client and `rollproof witness` sign and throw with no options."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollproof import CastInput, Refusal, RollInput
from rollproof.core import limits
from rollproof.sessions.calls import compute_fingerprint
from rollproof_client import FolderStore, new_signing_key
from tests.clients.python.clients import create_sync_client
from tests.clients.python.conftest import connect  # noqa: F401
from tests.helpers.external_tools import wait_until
from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.servers import COMMAND, build_environment
from tests.helpers.signing_device import D20, DEFAULT_OPERATIONS, SigningDevice


@pytest.fixture
def token(session):
    return session.invite("Ada", ["mira"], DEFAULT_OPERATIONS)


def list_operations(session):
    return [
        entry["operation"]
        for entry in session.server.post_ok("session-entries", session.owner, id=session.id)
    ]


def test_follower_throws_unless_asked(server, session, token, connect):  # noqa: F811
    with connect(server.url) as one, connect(server.url) as other, ThreadPoolExecutor(1) as pool:
        owner, ada = one.join(session.id, session.owner), other.join(session.id, token)
        following = pool.submit(list, ada.follow())
        try:
            assert wait_until(owner.throwers) == [("Ada", ada.public_key)]
            roll_call = owner.play(
                RollInput, **D20, against=1, call={"thrower": "Ada", "ask": True}
            )
            cast_call = owner.play(CastInput, character="mira", cost=3, call={"thrower": "Ada"})
            assert (cast_call.outcome, cast_call.call.thrower) == (None, "Ada")
            cast = owner.wait_for(cast_call.sequence)
            assert (cast.answers, cast.outcome.cost_paid) == (cast_call.sequence, 3)
            with pytest.raises(TimeoutError):
                owner.wait_for(roll_call.sequence, timeout=0)
            assert ada.throw(roll_call.sequence).outcome.success
            assert ada.throw(roll_call.sequence) == owner.wait_for(roll_call.sequence)
        finally:
            owner.manage("closeSession")
        assert [entry.sequence for entry in following.result()] == [*range(2, 8)]
        assert f"with your key {ada.fingerprint}" in " ".join(ada.verify().proved)
        assert ada.alerts == owner.alerts == []


def test_offline_thrower_catches_up(server, session, token, tmp_path):
    with create_sync_client(server.url, store=FolderStore(tmp_path)) as before:
        before.join(session.id, token).play(RollInput, **D20)
    session.perform("roll-dice", D20, call={"thrower": "Ada"}, secret=True)
    session.roll()
    script = {"/v1/throw-dice": ["lost request", "lost reply"]}
    with (
        run_faulty_proxy(server, script=script) as url,
        create_sync_client(url, store=FolderStore(tmp_path)) as after,
    ):
        ada = after.join(session.id, token)
        assert (next(ada.follow()).answers, ada.alerts) == (4, [])
    assert list_operations(session)[2:] == [
        "registerKey",
        "rollDice",
        "makeCall",
        "rollDice",
        "rollDice",
    ]


def test_cancelled_call_is_not_thrown(server, session, token):
    with create_sync_client(server.url) as client:
        ada = client.join(session.id, token)
        entries = ada.follow()
        next(entries)
        session.perform("roll-dice", D20, call={"thrower": "Ada"})
        session.perform("cancel-call", {"call": 3, "reason": "Too slow"})
        assert (next(entries).sequence, ada.alerts) == (3, [])


def test_other_device_cannot_throw(server, session, token):
    laptop = SigningDevice(session, token, "Ada")
    call = laptop.receive_call()
    with create_sync_client(server.url) as client:
        phone = client.join(session.id, token)
        assert compute_fingerprint(laptop.key) in phone.alerts[0].message
        with pytest.raises(Refusal, match="another key"):
            phone.throw(call["sequence"])


def test_shared_key_registers_once(server, session, token):
    key = new_signing_key()

    def play_rolls(_):
        with create_sync_client(server.url, signing_key=key) as client:
            player = client.join(session.id, token)
            return [player.play(RollInput, **D20).sequence for _ in range(5)], player.alerts

    with ThreadPoolExecutor(4) as pool:
        rolls, alerts = zip(*pool.map(play_rolls, range(4)), strict=True)
    assert (sorted(sequence for sequences in rolls for sequence in sequences), alerts) == (
        [*range(3, 23)],
        ([],) * 4,
    )
    session.verify_log()


def test_ephemeral_keys_replace_old_ones(server, session, token):
    for _ in range(limits.KEYS + 2):
        with create_sync_client(server.url) as client:
            assert client.join(session.id, token).play(RollInput, **D20).committed
    session.verify_log()


def test_registration_keeps_expected_sequence(server, session, token):
    with create_sync_client(server.url) as client:
        ada = client.join(session.id, token)
        assert ada.play(RollInput, **D20, expected_sequence=ada.sequence).committed


def test_turns_and_notes(server, session, token):
    with create_sync_client(server.url) as client:
        client.join(session.id, session.owner).manage("setTurns", order=["mira", "goblin"])
        ada = client.join(session.id, token)
        assert ada.manage("endTurn").summary == "Round 1: goblin is up."
        assert ada.turn.character == "goblin"
        assert ada.manage("addNote", text="Hm.", secret=True).summary == "Ada notes: Hm."


def test_invalid_signing_key_is_explained(server):
    with pytest.raises(ValueError, match="32 bytes in base64url"):
        create_sync_client(server.url, signing_key="hunter2")


@pytest.mark.slow
def test_witness_command_throws(server, session, token, tmp_path):
    def start_witness(link):
        settings = build_environment(data_dir=tmp_path, no_proxy="*")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([*COMMAND, "witness", link], env=settings, text=True, **pipes)

    link = f"{server.url}/#table={session.id}&token="
    with start_witness(link + token) as process:
        try:
            wait_until(lambda: server.post_ok("session-throwers", token, id=session.id))
            for ask in (False, True):
                session.perform("roll-dice", D20, call={"thrower": "Ada", "ask": ask})
            wait_until(lambda: not session.get_state()["calls"])
        finally:
            session.perform("close-session")
        assert '2 rolls could not be picked, unless "Ada" helped.' in process.stdout.read()
    assert process.returncode == 0
    for invalid_link, expected_text in (
        (server.url, "whole link"),
        (link + session.owner, "Only a player"),
    ):
        with start_witness(invalid_link) as process:
            assert expected_text in process.stdout.read()
        assert process.returncode == 2
