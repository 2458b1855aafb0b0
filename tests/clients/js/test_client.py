"""The JavaScript client against real servers. The assertions are in clients/js/test."""

import json
import re
import sqlite3
import time
from contextlib import closing
from signal import SIGCONT, SIGSTOP

import pytest

from rollproof import ACTIONS
from rollproof.receipts.claims import decode_unverified_claims
from rollproof.receipts.signing import PlayerSigningKey, decode_base64url
from rollproof.registry.rulebook import EXAMPLES
from rollproof.sessions.calls import compute_fingerprint
from rollproof_client import new_signing_key
from tests.clients.js.node_runner import run_node_tests, start_node_script
from tests.e2e.plugins.installation import TESTS, create_plugin_site
from tests.helpers.blocking_proxies import (
    BLOCK_PAGES,
    REJECTION_MODES,
    run_blocking_proxy,
    run_redirecting_proxy,
    run_rejecting_proxy,
    run_throttling_proxy,
)
from tests.helpers.endpoints import ENDPOINTS
from tests.helpers.external_tools import wait_until
from tests.helpers.faulty_proxy import FAULTS, SUBSCRIPTION_FAULTS, run_faulty_proxy
from tests.helpers.malicious_proxy import run_malicious_proxy
from tests.helpers.servers import COMMAND, KEY, OTHER_KEY, Server
from tests.helpers.session_driver import EVERY_ACTION, PARTY, SessionDriver

pytestmark = pytest.mark.slow


def test_stateless_actions(server):
    run_node_tests(
        "actions.js",
        url=server.url,
        endpoints=[*ENDPOINTS],
        examples={name: EXAMPLES[name] for name in ACTIONS},
        keys=KEY.public.as_jwks(),
        otherKeys=OTHER_KEY.public.as_jwks(),
    )


def test_sessions(server):
    actions = [
        (re.sub("-(.)", lambda letter: letter[1].upper(), route), action)
        for route, action in EVERY_ACTION
    ]
    key = KEY.as_pem().decode()
    run_node_tests("sessions.js", url=server.url, party=PARTY, actions=actions, signingKey=key)


def test_throws(server):
    secret = new_signing_key()
    fingerprint = compute_fingerprint(PlayerSigningKey(decode_base64url(secret)).public_key)
    run_node_tests("throws.js", url=server.url, secret=secret, fingerprint=fingerprint)


def test_caller_request_ids(server):
    run_node_tests("request-ids.js", url=server.url)


def test_character_edits(server):
    run_node_tests("character-edits.js", url=server.url)


def test_apollo_and_urql(server):
    run_node_tests("graphql-libraries.js", url=server.url)


@pytest.mark.parametrize(
    ("attack", "check", "stateless_check"),
    [
        ("another seed", "THROW", "COMMITMENT"),
        ("chosen faces", "SOURCE", "SOURCE"),
        ("edited answer", "ANSWER", "ANSWER"),
        ("edited outcome", "ANSWER", "ANSWER"),
        ("another input", "INPUT", "INPUT"),
        ("fork", "CHAIN", None),
        ("broken chain", "CHAIN", None),
    ],
)
def test_malicious_response_is_detected(server, attack, check, stateless_check):
    with run_malicious_proxy(server, attack) as url:
        run_node_tests(
            "server-scenarios.js",
            "a malicious response",
            url=url,
            check=check,
            statelessCheck=stateless_check,
        )


@pytest.mark.parametrize(
    ("attack", "check"),
    [("another seed", "THROW"), ("chosen faces", "COMMITMENT"), ("broken chain", "CHAIN")],
)
def test_malicious_entry_reaches_no_listener(server, attack, check):
    with run_malicious_proxy(server, attack) as url:
        run_node_tests(
            "server-scenarios.js",
            "a malicious subscription",
            url=url,
            directUrl=server.url,
            check=check,
        )


def test_restored_backup_is_a_fork(tmp_path):
    with (
        Server(tmp_path) as server,
        closing(sqlite3.connect(tmp_path / "sessions.sqlite3")) as store,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        callbacks = {
            "back up": lambda: store.backup(backup),
            "restore": lambda: backup.backup(store),
        }
        run_node_tests("server-scenarios.js", "a restored backup", callbacks, url=server.url)


@pytest.mark.parametrize(
    ("strategy", "rejection_count", "test_name"),
    [
        *((strategy, 2, "rejected attempts") for strategy in REJECTION_MODES),
        ("filler", 1, "a rejected attempt before a restart"),
    ],
)
def test_rejected_roll_is_not_committed(server, strategy, rejection_count, test_name):
    session = SessionDriver(server)
    with run_rejecting_proxy(session, strategy, rejection_count) as url:
        run_node_tests(
            "server-scenarios.js", test_name, url=url, id=session.id, token=session.owner
        )


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize(
    ("path", "request_type"), [("/v1/new-caster", "request"), ("/graphql", "subscription")]
)
def test_redirect_is_never_followed(server, status, path, request_type):
    with run_redirecting_proxy(server, status, path) as url:
        run_node_tests(
            "server-scenarios.js",
            f"a blocked {request_type}",
            url=url,
            expectedMessage=f"redirects to {server.url}{path}.",
        )
    assert url.intervention_counts == {"POST": 1}


@pytest.mark.parametrize("page", BLOCK_PAGES)
def test_proxy_page_ends_subscription(server, page):
    with run_blocking_proxy(server, page, "/graphql") as url:
        run_node_tests(
            "server-scenarios.js",
            "a blocked subscription",
            url=url,
            expectedMessage=f"returned status {BLOCK_PAGES[page][0]}",
        )
    assert url.intervention_counts == {"POST": 1}


def test_slow_log_download_completes(server):
    with run_throttling_proxy(server, pieces=40, gap=0.1) as url:
        run_node_tests("server-scenarios.js", "a slow log", url=url)


def test_idle_subscription_reconnects(server):
    run_node_tests("server-scenarios.js", "an idle subscription", url=server.url)


def test_retry_after_is_honoured(tmp_path):
    with Server(tmp_path, rate_limit="5 per 3 seconds") as server:
        run_node_tests("server-scenarios.js", "a rate limit", url=server.url)


def test_api_keys_and_admin_keys(tmp_path):
    keys = {"api_keys": "vtt:open-sesame", "admin_keys": "vtt:the-admins-own-secret"}
    with Server(tmp_path, **keys) as server:
        run_node_tests("server-scenarios.js", "API keys", url=server.url)


def test_plugin_operations(tmp_path):
    site = create_plugin_site(tmp_path / "site", nerve="rollproof_nerve:NERVE", vows="vows:VOWS")
    with Server(tmp_path, command=["env", f"PYTHONPATH={site}:{TESTS}", *COMMAND]) as server:
        run_node_tests("server-scenarios.js", "a plug-in", url=server.url)
        run_node_tests("server-scenarios.js", "a plug-in that normalizes its input", url=server.url)


def test_sheets_attacks_and_class_table(server):
    run_node_tests("server-scenarios.js", "sheets, attacks and a class table", url=server.url)


@pytest.mark.waits
def test_exactly_once_despite_faults_and_restarts(tmp_path):
    with Server(tmp_path) as server, run_faulty_proxy(server) as url:
        session, store = SessionDriver(server), tmp_path / "pending"
        tokens = {name: session.invite(name, operations=["rollDice"]) for name in ("A", "B")}

        def wait_for_sequence(sequence):
            def has_reached_sequence():
                assert players.poll() is None, players.stdout.read()
                return session.get_state()["sequence"] >= sequence

            wait_until(has_reached_sequence, timeout=300)

        parameters = {
            "url": url,
            "id": session.id,
            "tokens": tokens,
            "rollCount": 250,
            "store": str(store),
        }
        parameters["signingKey"] = new_signing_key()
        with start_node_script("concurrent-players.js", **parameters) as players:
            try:
                wait_for_sequence(100)
                server.kill()
                server.start()
                wait_for_sequence(200)
                while not (players.send_signal(SIGSTOP) or [*store.glob("*.json")]):
                    players.send_signal(SIGCONT)
                    time.sleep(0.01)
            finally:
                players.kill()
        with start_node_script("concurrent-players.js", **parameters) as players:
            try:
                wait_for_sequence(504)
                session.perform("close-session")
                output = players.stdout.read()
            finally:
                players.kill()

        claims = map(decode_unverified_claims, session.export_log())
        labels = [entry["input"]["label"] for entry in claims if entry["operation"] == "rollDice"]
        session.verify_log()
    for name in tokens:
        assert [label for label in labels if label[0] == name] == [
            f"{name} {n}" for n in range(250)
        ]
    assert json.loads(output) == [[*range(506)]] * 2
    assert not [*store.glob("*.json")]
    assert url.intervention_counts.keys() >= {*FAULTS, *SUBSCRIPTION_FAULTS}
