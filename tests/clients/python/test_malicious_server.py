"""The client detects a malicious server that has the real signing key."""

import json
import sqlite3
from contextlib import closing

import httpx
import pytest

from rollproof import CastInput, Check, HitInput, RollInput
from rollproof.receipts.claims import compute_receipt_id, decode_unverified_claims
from rollproof.receipts.sealing import strip_disclosure
from rollproof_client import Client, Forked, ProofError
from tests.clients.python.clients import CAST, create_plain_http_client, create_sync_client
from tests.helpers.malicious_proxy import FORGED_SUMMARY, run_malicious_proxy
from tests.helpers.servers import Server
from tests.helpers.session_driver import PARTY

EXPECTED_CHECKS = {
    "another seed": Check.COMMITMENT,
    "chosen faces": Check.SOURCE,
    "edited answer": Check.REPLAY,
    "edited outcome": Check.REPLAY,
    "false outcome": Check.REPLAY,
    "another input": Check.REQUEST_ID,
}
EXPECTED_CHECKS_IF_SIGNED = EXPECTED_CHECKS | {"another seed": Check.THROW}


def play_cast(session, **options):
    return session.play(CastInput, character="mira", cost=3, **options)


@pytest.mark.parametrize("attack", EXPECTED_CHECKS)
def test_tampered_action_is_detected(server, connect, attack):
    with run_malicious_proxy(server, attack) as url, connect(url) as client:
        for play in (lambda: client.play(CAST), lambda: play_cast(client.open(characters=PARTY))):
            with pytest.raises(ProofError) as raised:
                play()
            is_signed = "session" in decode_unverified_claims(raised.value.receipt)
            assert (
                raised.value.check
                is (EXPECTED_CHECKS_IF_SIGNED if is_signed else EXPECTED_CHECKS)[attack]
            )
            assert decode_unverified_claims(raised.value.receipt)["operation"] == "resolveCast"


def test_summary_comes_from_replay(server):
    with run_malicious_proxy(server, "edited summary") as url, create_sync_client(url) as client:
        owner = client.open(characters=PARTY)
        viewer = client.join(owner.id, owner.viewer_token)
        results = client.play(CAST), play_cast(owner), viewer.refresh()[-1]
    assert url.intervention_counts["edited summary"] >= 3
    assert [
        (result.summary != FORGED_SUMMARY, "pays 3 PP" in result.summary) for result in results
    ] == [(True, True)] * 3


@pytest.mark.parametrize("attack", ["another seed", "false outcome", "broken chain"])
def test_tampered_subscription_is_detected(server, client, attack):
    owner = client.open(characters=PARTY)
    with run_malicious_proxy(server, attack) as url, create_sync_client(url) as proxied_client:
        viewer = proxied_client.join(owner.id, owner.viewer_token)
        play_cast(owner)
        with pytest.raises(ProofError) as raised:
            list(viewer.follow())
    assert raised.value.check is EXPECTED_CHECKS_IF_SIGNED.get(attack, Check.CHAIN)
    assert viewer.sequence == 1  # The key.


def test_fork_is_detected(server, connect):
    with run_malicious_proxy(server, "fork") as url, connect(url) as client:
        owner = client.open(characters=PARTY)
        play_cast(owner)
        for read in (lambda: list(owner.follow()), owner.refresh):
            with pytest.raises(Forked, match="two different entries 2"):
                read()


@pytest.mark.slow
def test_restored_backup_raises_forked(tmp_path):
    def copy_database(source, target):
        with (
            closing(sqlite3.connect(source)) as source_db,
            closing(sqlite3.connect(target)) as target_db,
        ):
            source_db.backup(target_db)

    with Server(tmp_path) as server, create_sync_client(server.url) as client:
        owner = client.open(characters=PARTY)
        database = tmp_path / "sessions.sqlite3"
        copy_database(database, tmp_path / "backup")
        play_cast(owner)
        subscription = client.join(owner.id, owner.viewer_token).follow(after=1)
        assert next(subscription).sequence == 2
        copy_database(tmp_path / "backup", database)
        with pytest.raises(Forked, match="The log has forked"):
            next(subscription)

        operations = (
            owner.refresh,
            owner.verify,
            lambda: play_cast(owner),
            lambda: next(owner.follow(2)),
        )
        for _ in ("shorter", "as long", "longer"):
            for operation in operations:
                with pytest.raises(Forked):
                    operation()
            client.join(owner.id, owner.token).play(RollInput, notation="d6")


class TamperingTransport(httpx.HTTPTransport):
    """Passes `tamper` a function that forwards the request, for each request to `route`."""

    def __init__(self, route, tamper):
        super().__init__(verify=False)
        self.route, self.tamper = route, tamper

    def handle_request(self, request):
        def send(**changes):
            body = json.loads(request.content) | changes
            headers = {"Authorization": request.headers["Authorization"]}
            with create_plain_http_client() as http:
                return http.post(request.url, json=body, headers=headers).json()

        return (
            self.tamper(send) if request.url.path == self.route else super().handle_request(request)
        )


def replace_request_id(send):
    return httpx.Response(200, json=send(requestId="its own", signature=None))


def seal_entry(send):
    response = send(secret=True)
    token = strip_disclosure(response["receipt"]["token"])
    receipt = {"id": compute_receipt_id(token), "token": token}
    sealed_fields = {
        "receipt": receipt,
        "rolls": [],
        "outcome": None,
        "summary": response["notice"],
    }
    return httpx.Response(200, json=response | sealed_fields)


def edit_character(send):
    response = send()
    response["characters"][0]["combatant"]["level"] = 1
    return httpx.Response(200, json=response)


@pytest.mark.parametrize(
    ("tamper", "expected_check"),
    [
        (seal_entry, Check.DISCLOSURE),
        (edit_character, Check.REPLAY),
        (replace_request_id, Check.REQUEST_ID),
        (lambda send: httpx.Response(200, json=[]), Check.FORMAT),
    ],
)
def test_tampered_response_is_detected(server, client, tamper, expected_check):
    owner = client.open(characters=PARTY)
    token = owner.manage(
        "invitePlayer", name="Bo", characters=["belorgt"], operations=["resolveHit"]
    ).token
    http = create_plain_http_client(transport=TamperingTransport("/v1/resolve-hit", tamper))
    with Client(server.url, http=http) as proxied_client, pytest.raises(ProofError) as raised:
        proxied_client.join(owner.id, token).play(HitInput, character="belorgt")
    assert raised.value.check is expected_check


def test_tampered_snapshot_is_detected(server, client):
    def edit_snapshot(send):
        session = send()
        session["characters"][1]["combatant"]["conPoints"] = 1
        return httpx.Response(200, json=session)

    owner = client.open(characters=PARTY)
    http = create_plain_http_client(transport=TamperingTransport("/v1/session", edit_snapshot))
    with Client(server.url, http=http) as proxied_client, pytest.raises(ProofError) as raised:
        proxied_client.join(owner.id, owner.token).play(HitInput, character="belorgt")
    assert raised.value.check is Check.STATE
