"""Each action runs exactly once, despite network faults and server or client crashes."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from rollproof import RollInput
from rollproof.receipts.claims import decode_unverified_claims
from rollproof_client import AsyncClient, FolderStore, Refusal, Unanswered
from tests.clients.python.clients import CAST, create_plain_http_client, create_sync_client
from tests.helpers.external_tools import wait_until
from tests.helpers.faulty_proxy import FAULTS, SUBSCRIPTION_FAULTS, run_faulty_proxy
from tests.helpers.servers import Server, build_auth_header

ROLL_PATH = "/v1/roll-dice"


def get_roll_labels(server, session):
    url = f"/v1/sessions/{session.id}/log"
    log = map(
        decode_unverified_claims,
        server.http.get(url, headers=build_auth_header(session.token)).text.split(),
    )
    return [claims["input"]["label"] for claims in log if claims["operation"] == "rollDice"]


@pytest.mark.slow
@pytest.mark.waits
def test_500_actions_are_logged_once(tmp_path, connect, monkeypatch):
    monkeypatch.setattr("rollproof_client.subscription.IDLE_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr("rollproof_client.transport.BACKOFF_BASE_SECONDS", 0.025)
    with (
        Server(tmp_path) as server,
        run_faulty_proxy(server, stall=3) as url,
        connect(url, timeout=0.5, patience=120) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        owner = client.open()
        invitation = owner.manage(
            "invitePlayer", name="Ann", characters=[], operations=["rollDice"]
        )
        ann = client.join(owner.id, invitation.token)
        subscriptions = [pool.submit(list, session.follow(after=1)) for session in (owner, ann)]

        def play_rolls(session):
            labels = [f"{session.actor} {number}" for number in range(250)]
            return [session.play(RollInput, notation="d20", label=label) for label in labels]

        players = [pool.submit(play_rolls, session) for session in (owner, ann)]
        wait_until(lambda: owner.sequence > 200 or any(future.done() for future in players), 300)
        server.kill()
        server.start()
        try:
            results = sorted(
                (entry for future in players for entry in future.result()),
                key=lambda entry: entry.sequence,
            )
        finally:
            owner.manage("closeSession")

        logged = get_roll_labels(server, owner)
        assert len(logged) == len(set(logged)) == 500
        assert all(result.committed for result in results)
        for subscription in subscriptions:
            rolls = [
                entry.receipt for entry in subscription.result() if entry.operation == "rollDice"
            ]
            assert rolls == [entry.receipt for entry in results]
        assert owner.verify(holds=[result.receipt for result in results]).valid
    assert url.intervention_counts.keys() == {*FAULTS, *SUBSCRIPTION_FAULTS}


def test_retries_keep_request_id(server, connect, monkeypatch):
    monkeypatch.setattr("rollproof_client.transport.BACKOFF_BASE_SECONDS", 0.001)
    script = {ROLL_PATH: [*FAULTS][:4] + [*FAULTS][5:], "/v1/open-session": ["lost reply"]}
    script["/graphql"] = ["cut reply", None, None, "cut event", None, "lost feed"]
    with run_faulty_proxy(server, script=script, stall=0.05) as url, connect(url) as client:
        session = client.open()
        assert session.play(RollInput, notation="d6", label="one").committed
        assert get_roll_labels(server, session) == ["one"]
        session.manage("closeSession")
        assert [entry.sequence for entry in session.follow(after=-1)] == [0, 1, 2, 3]
    assert not any(script.values())


def test_stalled_response_times_out(server, connect):
    with (
        run_faulty_proxy(server, script={"/v1/commitment": ["stalled reply"]}, stall=60) as url,
        connect(url, timeout=0.1, patience=0) as client,
        pytest.raises(Unanswered, match="Timeout"),
    ):
        client.play(CAST)


def test_rotate_and_delete_survive_lost_responses(server):
    script = {"/v1/rotate-token": ["lost reply"], "/v1/delete-session": ["lost reply"]}
    with run_faulty_proxy(server, script=script) as url, create_sync_client(url) as client:
        session = client.open()
        session.manage("rotateToken", role="OWNER")
        assert client.join(session.id, session.token).sequence == 1
        session.delete()
    assert url.intervention_counts["lost reply"] == 2


@pytest.mark.parametrize("fault", ["lost request", "lost reply"])
@pytest.mark.parametrize("has_later_entry", [False, True])
def test_restart_resends_pending_action(server, client, tmp_path, fault, has_later_entry):
    owner = client.open()
    with (
        run_faulty_proxy(server, script={ROLL_PATH: [fault]}) as url,
        create_sync_client(url, store=FolderStore(tmp_path), patience=0) as first_client,
        pytest.raises(Unanswered),
    ):
        first_client.join(owner.id, owner.token).play(RollInput, notation="d6", label="mine")
    if has_later_entry:
        owner.play(RollInput, notation="d6", label="another")
    assert not any(owner.token in path.read_text() for path in tmp_path.iterdir())

    with create_sync_client(server.url, store=FolderStore(tmp_path)) as second_client:
        assert second_client.join(owner.id, owner.viewer_token).settled == []
        session = second_client.join(owner.id, owner.token)
        (settled,) = session.settled
        assert settled.committed == (fault == "lost reply" or not has_later_entry)
        assert next(session.follow()).receipt == settled.receipt or fault == "lost request"
        assert session.verify().valid
    assert get_roll_labels(server, owner).count("mine") == 1
    assert [*FolderStore(tmp_path)] == ["signing-key"]


def test_stateless_resend_keeps_commitment(server, connect):
    store, script = {}, {"/v1/resolve-cast": ["lost reply"] * 2}
    with run_faulty_proxy(server, script=script) as url:
        with connect(url, store=store, patience=0) as first_client:
            for action in (CAST, CAST.replace(cost=99)):
                with pytest.raises(Unanswered):
                    first_client.play(action)
        stored_values = [*store.values()]
        with connect(url, store=store) as second_client:
            played, refusal = second_client.settle()
    assert (played.committed, played.request_id in stored_values[0], store) == (True, True, {})
    assert isinstance(refusal, Refusal)


def test_settle_can_be_retried(server):
    script = {ROLL_PATH: ["lost reply", "lost request"]}
    with (
        run_faulty_proxy(server, script=script) as url,
        create_sync_client(url, patience=0) as client,
    ):
        session = client.open()
        with pytest.raises(Unanswered):
            session.play(RollInput, notation="d6", label="mine")
        with pytest.raises(Unanswered):
            session.settle()
        assert ([entry.sequence for entry in session.settle()], session.settle()) == ([2], [])
    assert get_roll_labels(server, session) == ["mine"]


CRASH_SCRIPT = """
import os, sys, httpx
from rollproof import RollInput
from rollproof_client import Client, FolderStore

url, directory, session, token = sys.argv[1:]
crash = lambda response: response.url.path == "/v1/roll-dice" and os._exit(9)
http = httpx.Client(event_hooks={"response": [crash]})
client = Client(url, http=http, store=FolderStore(directory))
client.join(session, token).play(RollInput, notation="d6", label="mine")
"""


@pytest.mark.slow
def test_crash_before_response_is_recovered(server, client, tmp_path):
    session = client.open()
    command = [sys.executable, "-c", CRASH_SCRIPT, server.url, tmp_path, session.id, session.token]
    assert subprocess.run(command).returncode == 9
    with create_sync_client(server.url, store=FolderStore(tmp_path)) as second_client:
        assert [
            entry.sequence for entry in second_client.join(session.id, session.token).settled
        ] == [2]
    assert get_roll_labels(server, session) == ["mine"]


def test_cancelled_request_stays_pending(server):
    async def main(url):
        async with AsyncClient(
            url, http=create_plain_http_client(httpx.AsyncClient), timeout=60
        ) as client:
            session = await client.open()
            play_task = asyncio.create_task(session.play(RollInput, notation="d6", label="mine"))
            await asyncio.to_thread(wait_until, lambda: get_roll_labels(server, session))
            assert (await client.join(session.id, session.token)).settled == []
            play_task.cancel()
            await asyncio.wait([play_task])
            assert [entry.sequence for entry in await session.settle()] == [2]
            assert get_roll_labels(server, session) == ["mine"]

    with run_faulty_proxy(server, script={ROLL_PATH: ["stalled reply"]}, stall=60) as url:
        asyncio.run(main(url))
