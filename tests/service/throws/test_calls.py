"""Calls, and the events that can occur while one is open."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollproof import ACTIONS, verify_log
from rollproof.core import limits
from rollproof.receipts.claims import decode_unverified_claims
from tests.helpers.external_tools import wait_until
from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import get_rest_error
from tests.helpers.session_driver import EVERY_ACTION, OGRE, SessionDriver
from tests.helpers.signing_device import D20, SigningDevice
from tests.helpers.store_rollback import create_restore_point
from tests.helpers.stores import run_store
from tests.helpers.subscriptions import get_error_reason, subscribe_sse

CAST = {"character": "mira", "cost": 3}
THROWER_SUBSCRIPTION = """subscription ($id: ID!, $key: String) {
  sessionEntries(id: $id, publicKey: $key) { sequence }
}"""


def get_not_proved_text(session, token=None):
    report = verify_log(session.export_log(token=token), session.server.keys)
    assert report.problems == ()
    return " ".join(report.not_proved)


def test_every_action_can_be_called(session, ada):
    played = set()
    for route, action in EVERY_ACTION:
        if route.endswith("character"):
            session.perform(route, action)
            continue
        before = session.get_state()["characters"]
        call_response = session.perform(route, action, call={"thrower": "Ada"})
        assert (call_response["outcome"], call_response["rolls"], call_response["characters"]) == (
            None,
            [],
            [],
        )
        assert (session.get_state()["calls"], session.get_state()["characters"]) == (
            [call_response["call"]],
            before,
        )
        response = ada.throw(call_response["call"])
        played.add(response["operation"])
        assert response["outcome"] and session.get_state()["calls"] == []
    assert played == ACTIONS.keys()
    assert "call" not in get_not_proved_text(session)


def test_call_over_graphql(server, session, ada):
    selector = {"id": session.id}
    arguments = {"input": CAST, "session": selector, "call": {"thrower": "Ada", "ask": True}}
    call_response = server.post_graphql(build_document("resolveCast"), session.owner, **arguments)[
        "data"
    ]["resolveCast"]
    assert (call_response["call"]["id"], call_response["call"]["ask"]) == (
        call_response["receipt"]["id"],
        True,
    )
    thrown = server.post_graphql(
        build_document("throwDice"),
        ada.token,
        session=selector,
        **ada.build_throw_arguments(call_response["call"]),
    )
    assert thrown["data"]["throwDice"]["outcome"] == {"__typename": "CastOutcome"}
    entries = server.post_ok("session-entries", session.viewer, id=session.id)[-2:]
    assert [(item["actor"], item["call"], item["answers"]) for item in entries] == [
        ("owner", call_response["call"], None),
        ("Ada", None, call_response["call"]["sequence"]),
    ]


def test_retried_call_and_throw_deduplicate(session, ada):
    first, retry = (ada.receive_call(requestId="once") for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        responses = [*pool.map(ada.throw, [first] * 4)]
    assert responses == responses[:1] * 4
    assert first == retry == ada.receive_call(requestId="once")
    assert session.get_state()["sequence"] == first["sequence"] + 1


def test_throw_requires_called_key(session, ada):
    phone, ben, call = (
        ada.create_second_device(),
        SigningDevice.create_player(session, "Ben"),
        ada.receive_call(),
    )
    before = session.get_state()
    assert get_rest_error(session.send("throw-dice", **phone.build_throw_arguments(call))) == (
        422,
        "BAD_SIGNATURE",
    )
    for token in (ben.token, session.owner, session.viewer):
        sent = session.send("throw-dice", **ada.build_throw_arguments(call) | {"token": token})
        assert get_rest_error(sent) == (403, "FORBIDDEN")
    assert session.get_state() == before


def test_invalid_call_is_explained(session, ada):
    session.invite("Late")
    before = session.get_state()
    for thrower, expected_text in (
        ("ada", 'names: "Ada"'),
        ("owner", "no player"),
        ("Late", "no key yet"),
    ):
        assert (
            expected_text
            in session.send("roll-dice", D20, call={"thrower": thrower}).json()["detail"]
        )
    call = {"thrower": "Ada"}
    assert (
        get_rest_error(session.send("roll-dice", D20, call=call, token=ada.token))[1] == "FORBIDDEN"
    )
    assert (
        get_rest_error(session.send("resolve-cast", CAST | {"cost": 99}, call=call))[1]
        == "COST_TOO_HIGH"
    )
    assert session.get_state() == before


def test_open_calls_are_limited(session, ada):
    calls = [ada.receive_call() for _ in range(limits.CALLS)]
    assert (
        get_rest_error(session.send("roll-dice", D20, call={"thrower": "Ada"}))[1]
        == "LIMIT_EXCEEDED"
    )
    ada.throw(calls[0])
    ada.receive_call()
    assert f"no throw is logged for {limits.CALLS} calls (entries 4, 5," in get_not_proved_text(
        session
    )


@pytest.mark.parametrize(
    ("route", "arguments", "code", "expected_text"),
    [
        ("cancel-call", {"call": 3, "reason": "No need"}, "CALL_NOT_FOUND", "cancelled 1 call"),
        ("revoke-player", {"name": "Ada"}, "SESSION_NOT_FOUND", "cancelled 1 call"),
        ("close-session", None, "SESSION_CLOSED", "no throw is logged for 1 call"),
    ],
)
def test_unthrown_call_is_reported(session, ada, route, arguments, code, expected_text):
    call = ada.receive_call()
    session.perform(route, arguments)
    assert session.get_state()["calls"] == []
    assert get_rest_error(session.send("throw-dice", **ada.build_throw_arguments(call)))[1] == code
    assert f"{expected_text} (entry 3)" in get_not_proved_text(session)


@pytest.mark.parametrize(
    ("route", "change", "code"),
    [
        ("remove-character", {}, "CHARACTER_NOT_FOUND"),
        ("correct-character", {"reason": "Drained", "caster": {"die": "SPENT"}}, "NO_POWER_DIE"),
    ],
)
def test_rejected_call_is_logged(session, ada, route, change, code):
    call = ada.receive_call("resolve-cast", CAST)
    session.perform(route, {"character": "mira"} | change)
    response = ada.throw(call)
    assert (response["operation"], response["outcome"]["code"]) == ("refuseCall", code)
    assert (ada.throw(call), session.get_state()["calls"]) == (response, [])
    assert "the rules refused 1 call (entry 3)" in get_not_proved_text(session)


def test_throw_uses_current_state(session, ada):
    call = ada.receive_call("resolve-cast", CAST)
    session.perform(
        "correct-character", {"character": "mira", "reason": "r", "caster": {"die": "D6"}}
    )
    assert ada.throw(call)["rolls"][0]["sides"] == 6
    assert "characters changed during 1 call (entry 3)" in get_not_proved_text(session)


def test_throw_can_be_reverted(session, ada):
    before = session.get_state()["characters"]
    response = ada.throw(ada.receive_call("resolve-cast", CAST | {"cost": 12}))
    session.perform(
        "revert-entry", {"sequence": response["receipt"]["sequence"], "reason": "A slip"}
    )
    assert session.get_state()["characters"] == before
    session.verify_log()


@pytest.mark.parametrize("ending", ["played", "refused"])
@pytest.mark.parametrize("secret", [True, False])
def test_sealed_call_reveals_nothing(server, session, ada, secret, ending):
    session.perform("set-character", OGRE | {"hidden": not secret})
    call = ada.receive_call("resolve-hit", {"character": "ogre", "label": "Ambush"}, secret=secret)
    if ending == "refused":
        session.perform("remove-character", {"character": "ogre"})
    response = ada.throw(call)
    assert (response["operation"], response["outcome"], response["rolls"]) == ("sealed", None, [])
    entries = server.post_ok(
        "session-entries", ada.token, id=session.id, after=call["sequence"] - 1
    )
    claims = [
        decode_unverified_claims(item["receipt"]["token"]) for item in entries if item["sealed"]
    ]
    visible_text = json.dumps([response, ada.get_session()["calls"], entries, claims])
    assert not any(
        word in visible_text for word in ("Ambush", "resolveHit", "serverSeed", "NOT_FOUND")
    )
    assert "2 sealed entries" in get_not_proved_text(session, ada.token) or not secret
    session.perform("reveal-entries", {"through": response["receipt"]["sequence"]})
    assert "sealed" not in get_not_proved_text(session, ada.token)


@pytest.mark.slow
@pytest.mark.parametrize("store_type", ["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def test_only_restore_replaces_seeds(store_type, tmp_path):
    with run_store(store_type, tmp_path) as store, store.create_server() as server:
        session = SessionDriver(server)
        ada = SigningDevice.create_player(session)
        first_call, call, signed = (
            ada.receive_call(),
            ada.receive_call(),
            ada.build_signed_arguments(),
        )
        server.kill()
        server.start()
        assert ada.throw(first_call)["receipt"]["sequence"] == call["sequence"] + 1
        restore = create_restore_point(store, session.id)
        ada.throw(call)  # She now knows its seed.
        restore()
        for node in store.nodes:  # As in a failover.
            node.client.execute_command("REPLICAOF", "127.0.0.1", server.port)
            node.client.execute_command("REPLICAOF", "NO", "ONE")

        assert (
            get_rest_error(session.send("throw-dice", **ada.build_throw_arguments(call)))[1]
            == "BAD_SIGNATURE"
        )
        assert get_rest_error(session.send("roll-dice", D20, **signed))[1] == "BAD_SIGNATURE"
        (open_call,) = session.get_state()["calls"]
        assert open_call == call | {"commitment": open_call["commitment"]} != call
        ada.throw(open_call)
        ada.play_signed()
        assert "replaced a seed" in get_not_proved_text(session)


@pytest.mark.slow
@pytest.mark.parametrize("store_type", ["sqlite", "redis"])
def test_replicas_share_connected_throwers(store_type, tmp_path):
    with (
        run_store(store_type, tmp_path) as store,
        store.create_server() as replica,
        store.create_server() as other_replica,
    ):
        session = SessionDriver(replica)
        ada = SigningDevice.create_player(session)
        phone = ada.create_second_device()

        def list_connected():
            return replica.post_ok("session-throwers", session.viewer, id=session.id)

        def get_called_key():
            return session.perform("roll-dice", D20, call={"thrower": "Ada"})["call"]["key"]

        with subscribe_sse(
            other_replica, ada.token, THROWER_SUBSCRIPTION, id=session.id, key=ada.key
        ) as subscription:
            next(subscription)
            assert wait_until(list_connected) == [{"name": "Ada", "key": ada.key}]
            assert get_called_key() == ada.key
        wait_until(lambda: not list_connected())
        assert get_called_key() == phone.key
        with subscribe_sse(
            other_replica, session.viewer, THROWER_SUBSCRIPTION, id=session.id, key=ada.key
        ) as subscription:
            assert get_error_reason(next(subscription)) == "INVALID_INPUT"
