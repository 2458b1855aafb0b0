"""The `sessionEntries` subscription, over WebSocket and server-sent events."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from rollproof.receipts.claims import compute_receipt_id
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.stores import on_stores
from tests.helpers.subscriptions import (
    ENTRIES_SUBSCRIPTION,
    get_error_reason,
    open_websocket,
    read_entries,
    subscribe_sse,
    subscribe_websocket,
)

pytestmark = on_stores("sqlite", "redis", "cluster")
on_each_transport = pytest.mark.parametrize("subscribe", [subscribe_websocket, subscribe_sse])


@on_each_transport
def test_entries_arrive_once_across_reconnect(driver, servers, subscribe):
    with ThreadPoolExecutor(4) as writers:
        writes = [writers.submit(driver.roll) for _ in range(60)]
        with subscribe(servers[1], driver.viewer, id=driver.id) as results:
            received = read_entries(results, 20)
        with subscribe(
            servers[1], driver.viewer, id=driver.id, after=received[-1]["sequence"]
        ) as results:
            received += read_entries(results, 41)
            assert all(write.result() for write in writes)
            driver.perform("close-session")
            received += [result["data"]["sessionEntries"] for result in results]
    assert [entry["sequence"] for entry in received] == list(range(62))
    assert [entry["receipt"]["id"] for entry in received] == [
        *map(compute_receipt_id, driver.export_log())
    ]


@on_each_transport
def test_revocation_and_deletion_end_subscription(driver, servers, subscribe):
    player = driver.invite("p")
    with (
        subscribe(servers[1], player, id=driver.id) as player_results,
        subscribe(servers[1], driver.viewer, id=driver.id) as viewer_results,
    ):
        read_entries(player_results, 2)
        driver.perform("revoke-player", {"name": "p"})
        driver.roll()
        assert [*map(get_error_reason, player_results)] == ["SESSION_NOT_FOUND"]
        read_entries(viewer_results, 4)
        driver.perform("delete-session")
        assert [*map(get_error_reason, viewer_results)] == ["SESSION_NOT_FOUND"]


@on_each_transport
@pytest.mark.parametrize(("token", "code"), [(None, "UNAUTHENTICATED"), ("x", "SESSION_NOT_FOUND")])
def test_subscription_requires_token(driver, subscribe, token, code):
    with subscribe(driver.server, token, id=driver.id) as results:
        assert [*map(get_error_reason, results)] == [code]


def test_entries_include_characters_and_outcomes(driver):
    query = """subscription ($id: ID!) { sessionEntries(id: $id, after: 0) {
        characters { id caster { die } }
        outcome { __typename ... on CastOutcome { stepsLost } ... on RemovalOutcome { removed } }
    } }"""
    driver.perform("resolve-cast", {"character": "mira", "cost": 12})
    driver.perform("remove-character", {"character": "goblin"})
    with subscribe_websocket(driver.server, driver.viewer, query, id=driver.id) as results:
        cast, removal = read_entries(results, 2)
    assert cast["characters"] == [{"id": "mira", "caster": {"die": "D10"}}]
    assert cast["outcome"] == {"__typename": "CastOutcome", "stepsLost": 1}
    assert removal["outcome"] == {"__typename": "RemovalOutcome", "removed": "goblin"}


@pytest.mark.slow
def test_idle_subscribers_do_not_starve_writers(driver, servers):
    idle_drivers = [SessionDriver(servers[0]) for _ in range(100)]
    with ExitStack() as stack:
        sockets = []
        for subscriber in [*idle_drivers, *[driver] * 100]:
            sockets.append(
                stack.enter_context(
                    open_websocket(servers[0], build_auth_header(subscriber.viewer), max_queue=None)
                )
            )
            payload = {"query": ENTRIES_SUBSCRIPTION, "variables": {"id": subscriber.id}}
            sockets[-1].send(json.dumps({"type": "subscribe", "id": "1", "payload": payload}))
            assert json.loads(sockets[-1].recv(30))["type"] == "next"
        # A write that waited two seconds would time out, which fails the test.
        with ThreadPoolExecutor(8) as writers:
            assert len(list(writers.map(lambda _: driver.roll(), range(24)))) == 24
        last_results = [json.loads(sockets[-1].recv(30))["payload"] for _ in range(24)]
    assert [entry["sequence"] for entry in read_entries(iter(last_results), 24)] == list(
        range(1, 25)
    )


@pytest.mark.slow
def test_stalled_subscriber_blocks_no_other(driver):
    large_query = (
        "subscription ($id: ID!) { sessionEntries(id: $id) { receipt { token again: token } } }"
    )
    with (
        subscribe_sse(driver.server, driver.viewer, large_query, id=driver.id),
        subscribe_websocket(driver.server, driver.viewer, id=driver.id) as results,
    ):
        for _ in range(50):  # About 12 MB, which exceeds the socket buffers.
            driver.perform("roll-dice", {"notation": "1000d1000"})
        assert read_entries(results, 51)[-1]["sequence"] == 50
