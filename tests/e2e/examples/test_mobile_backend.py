"""examples/mobile_backend, including through a proxy that drops responses."""

import hmac
import json
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from examples.mobile_backend.game import HERO, Game, derive_signing_key
from examples.mobile_backend.pushes import PushNotifier
from rollproof_client import Client, Refusal, Unanswered
from tests.clients.python.clients import create_plain_http_client, create_sync_client
from tests.helpers.external_tools import ROOT
from tests.helpers.faulty_proxy import run_faulty_proxy
from tests.helpers.redis_servers import RedisServer
from tests.helpers.servers import Server, build_environment
from tests.helpers.webhook_receiver import SECRET as WEBHOOK_SECRET
from tests.helpers.webhook_receiver import Receiver

SECRET = b"the backend's own secret"
OPEN, QUEST = "/v1/open-session", "/v1/resolve-scenario"


@pytest.fixture
def account():
    return str(uuid4())


@pytest.fixture
def client(server):
    with create_sync_client(server.url, signing_key=derive_signing_key(SECRET)) as client:
        yield client


def open_account_session(client, account, generation=0):
    token = hmac.new(SECRET, f"{generation}:{account}".encode(), "sha256").hexdigest()
    return client.open(owner_token=token, characters=[HERO])


def get_receipts(client, account, generation=0):
    session = open_account_session(client, account, generation)
    session.verify()
    entries = client.call("sessionEntries", session.token, id=session.id, after=0)
    assert entries[0]["operation"] == "registerKey"
    return [entry["receipt"]["token"] for entry in entries[1:]]


def test_lost_responses_play_quest_once(server, client, account, monkeypatch):
    monkeypatch.setattr("rollproof_client.transport.BACKOFF_BASE_SECONDS", 0.001)
    script = {OPEN: ["lost reply"] * 2, QUEST: ["cut reply", "stalled reply", "bad gateway"]}
    with (
        run_faulty_proxy(server, script=script, stall=0.1) as url,
        create_sync_client(url) as proxied_client,
    ):
        screen = Game(proxied_client, SECRET, {}).attempt_quest(account, "climb", uuid4())
    assert url.intervention_counts.total() == 5
    assert get_receipts(client, account) == [screen["receipt"]]


def test_repeated_tap_gets_stored_response(server, client, account):
    tap_id = uuid4()
    with (
        run_faulty_proxy(server, script={QUEST: ["lost reply"]}) as url,
        create_sync_client(
            url, patience=0, signing_key=derive_signing_key(SECRET)
        ) as proxied_client,
        pytest.raises(Unanswered),
    ):
        Game(proxied_client, SECRET, {}).attempt_quest(account, "haggle", tap_id)
    (stored,) = get_receipts(client, account)

    another_replica = Game(client, SECRET, {})
    assert another_replica.rest_overnight(account, uuid4())["receipt"] != stored
    assert another_replica.attempt_quest(account, "haggle", tap_id)["receipt"] == stored
    assert len(get_receipts(client, account)) == 2


def test_reused_tap_id_is_rejected(client, account):
    game, tap_id = Game(client, SECRET, {}), uuid4()
    game.rest_overnight(account, tap_id)
    with pytest.raises(Refusal) as rejection:
        game.attempt_quest(account, "climb", tap_id)
    assert rejection.value.code == "REQUEST_ID_REUSED"


def test_ended_session_is_replaced(client, account):
    generations = {}
    game = Game(client, SECRET, generations)
    game.attempt_quest(account, "climb", uuid4())
    open_account_session(client, account).delete()
    screen = game.attempt_quest(account, "climb", uuid4())
    assert get_receipts(client, account, generation=1) == [screen["receipt"]]

    open_account_session(client, account, generation=1).manage("closeSession")
    screen = game.rest_overnight(account, uuid4())
    assert get_receipts(client, account, generation=2) == [screen["receipt"]]
    assert generations == {account: 2}


@pytest.mark.slow
def test_retries_outage_but_not_rate_limit(tmp_path, account):
    store, statuses = RedisServer(tmp_path / "redis"), []
    with Server(tmp_path, redis_url=store.url, rate_limit="5/hour") as server, ExitStack() as stack:

        def start_store_after_first_response(response):
            if not statuses:
                stack.enter_context(store)
            if response.request.method == "POST":
                statuses.append(response.status_code)

        http = create_plain_http_client(
            event_hooks={"response": [start_store_after_first_response]}
        )
        game = Game(stack.enter_context(Client(server.url, http=http)), SECRET, {})
        game.attempt_quest(account, "climb", uuid4())
        with pytest.raises(Refusal) as rejection:
            game.rest_overnight(account, uuid4())
    assert rejection.value.code == "RATE_LIMITED"
    assert statuses == [503, 200, 200, 200, 200, 429]


@pytest.mark.slow
def test_demo_runs(server):
    command = [sys.executable, "-m", "examples.mobile_backend", server.url]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    assert output.count("Sent again: the same response.") == 2


@pytest.mark.slow
def test_push_messages_drive_raid(tmp_path):
    settings = {"admin_keys": f"raids:{'k' * 32}", **Receiver().settings}
    with Server(tmp_path, **settings) as server:
        command = [sys.executable, "-m", "examples.mobile_backend.raid_demo", server.url]
        output = subprocess.check_output(
            command, cwd=ROOT, text=True, env=build_environment(**settings)
        )
    assert output.splitlines()[::2] == [
        f"Push to account-{n}: {text}" for n in (1, 2) for text in ("Your turn", "Roll a save")
    ]
    assert output.count("against 11") == 2


def test_only_authentic_events_push_once():
    def build_event(key_name, secret=WEBHOOK_SECRET):
        session = {"keyName": key_name, "metadata": {"raid": "r", "Scout": "account-1"}}
        due = {"turn": {"round": 1, "players": ["Scout"]}, "throws": []}
        body, now = json.dumps({"data": {"session": session, "due": due}}), datetime.now(UTC)
        headers = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
        return body.encode(), headers | {"webhook-signature": Webhook(secret).sign("1", now, body)}

    sent = []
    notifier = PushNotifier(WEBHOOK_SECRET, "raids", sent.append, set())
    with pytest.raises(WebhookVerificationError):
        notifier.handle_webhook(*build_event("raids", secret="A" * 32))
    notifier.handle_webhook(*build_event(None))
    assert sent == []
    notifier.handle_webhook(*build_event("raids"))
    notifier.handle_webhook(*build_event("raids"))
    assert [(push.account, push.text) for push in sent] == [("account-1", "Your turn")]
