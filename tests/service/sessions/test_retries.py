"""Retried secret actions, reveals, reverts and token rotations are applied exactly once."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from rollproof import verify_log
from rollproof_service.stores.redis.scripts import APPEND_ENTRY, APPEND_URGENT_ENTRY
from tests.helpers.servers import build_auth_header, get_rest_error
from tests.helpers.session_driver import MULE, OGRE, SessionDriver
from tests.helpers.stores import run_store
from tests.helpers.tcp_proxy import run_lossy_proxy

# (actor, route, body). The opening and the invitation come first, so these start at entry 2.
STEPS = [
    ("owner", "set-character", {"input": MULE}),
    ("owner", "use-supply", {"input": {"character": "mule", "supply": "torches"}, "secret": True}),
    ("owner", "revert-entry", {"input": {"sequence": 3, "reason": "It is day"}}),
    ("owner", "set-character", {"input": OGRE}),
    ("player", "resolve-hit", {"input": {"character": "ogre", "by": "mira"}}),
    ("player", "roll-trait", {"input": {"die": "D8", "bennies": 1}, "secret": True}),
    ("owner", "recover-power", {"input": {"character": "mira", "minutes": 7}}),
    ("owner", "revert-entry", {"input": {"sequence": 8, "reason": "No time"}}),
    ("owner", "reveal-entries", {"input": {"sequences": [4, 7]}}),
    ("owner", "reveal-entries", {"input": {"through": 3}}),
    ("owner", "rotate-token", {"input": {"role": "VIEWER"}}),
    ("owner", "close-session", {"input": {"reveal": True}}),
]


def run_steps(server, send):
    """Run `STEPS` in a new session. `send` makes a step's request, and returns its response."""
    driver = SessionDriver(server)
    player = driver.invite(operations=["resolveHit", "rollTrait"], targetsAnyone=True)
    receipt_tokens = []
    for index, (actor, route, body) in enumerate(STEPS):
        token = player if actor == "player" else driver.owner
        response = send(driver, route, token, body | {"requestId": f"{index}"})
        receipt, driver.viewer = response["receipt"], response.get("viewerToken", driver.viewer)
        assert receipt["sequence"] == driver.get_state()["sequence"] == index + 2
        receipt_tokens.append(receipt["token"])
    assert verify_log(driver.export_log(), server.keys, holds=receipt_tokens).problems == ()
    return driver, player


def get_last_sequence(driver, via):
    return via.post_ok("session", driver.owner, id=driver.id)["sequence"]


def test_retry_on_another_replica(servers):
    def send(driver, route, token, body):
        first = driver.perform(route, token=token, **body)
        assert driver.perform(route, token=token, via=servers[1], **body) == first
        return first

    run_steps(servers[0], send)


def test_concurrent_duplicates_on_both_replicas(servers):
    def send(driver, route, token, body):
        responses = pool.map(
            lambda via: driver.perform(route, token=token, via=via, **body), servers * 3
        )
        first, *others = responses
        assert others == [first] * 5
        return first

    with ThreadPoolExecutor(6) as pool:
        run_steps(servers[0], send)


def test_retry_after_lost_http_response(servers):
    def send(driver, route, token, body):
        initial_sequence = get_last_sequence(driver, servers[1])
        with pytest.raises(httpx.TransportError):
            request_body = body | {"session": {"id": driver.id}}
            lossy_client.post(f"/v1/{route}", json=request_body, headers=build_auth_header(token))
        assert get_last_sequence(driver, servers[1]) == initial_sequence + 1
        return driver.perform(route, token=token, via=servers[1], **body)

    with (
        run_lossy_proxy(servers[0].port, lambda data: True) as port,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False
        ) as lossy_client,
    ):
        run_steps(servers[0], send)


@pytest.mark.slow
def test_retry_after_lost_redis_reply(tmp_path):
    pending_drops = []

    def should_drop(data):
        return (
            (APPEND_ENTRY.sha in data or APPEND_URGENT_ENTRY.sha in data)
            and bool(pending_drops)
            and pending_drops.pop()
        )

    def send(driver, route, token, body):
        initial_sequence = get_last_sequence(driver, other)
        pending_drops.append(True)
        assert get_rest_error(driver.send(route, token=token, **body)) == (503, "STORE_UNAVAILABLE")
        assert get_last_sequence(driver, other) == initial_sequence + 1
        retried = driver.perform(route, token=token, via=other, **body)
        assert driver.perform(route, token=token, **body) == retried
        return retried

    with (
        run_store("redis", tmp_path) as store,
        run_lossy_proxy(store.nodes[0].port, should_drop) as port,
        store.create_server(redis_url=f"redis://127.0.0.1:{port}") as proxied_server,
        store.create_server() as other,
    ):
        # Load the scripts first, or the dropped reply would only be a NOSCRIPT error.
        SessionDriver(other).perform("close-session")
        run_steps(proxied_server, send)


def test_late_retry_returns_revealed_entry(servers):
    responses = []

    def send(driver, route, token, body):
        responses.append(driver.perform(route, token=token, **body))
        return responses[-1]

    driver, player = run_steps(servers[0], send)
    for index, (actor, route, body) in enumerate(STEPS):
        token = player if actor == "player" else driver.owner
        retried = driver.perform(route, token=token, via=servers[1], requestId=f"{index}", **body)
        if route == "resolve-hit":
            assert (responses[index]["sealed"], retried["sealed"]) == (True, False)
            assert retried["receipt"]["id"] == responses[index]["receipt"]["id"]
        else:
            assert retried == responses[index]


def test_retry_cannot_change_secrecy(driver, servers):
    for is_secret in (True, False):
        driver.roll(secret=is_secret, requestId=f"{is_secret}")
        retry_options = {"secret": not is_secret, "requestId": f"{is_secret}", "via": servers[1]}
        response = driver.send("roll-dice", {"notation": "1d20"}, **retry_options)
        assert get_rest_error(response) == (409, "REQUEST_ID_REUSED")


def test_concurrent_reverts_apply_once(driver, servers):
    def send_revert(via, sequence):
        return driver.send("revert-entry", {"sequence": sequence, "reason": "r"}, via=via)

    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            sequence = driver.roll()["receipt"]["sequence"]
            responses = pool.map(send_revert, servers, [sequence] * 2)
            assert sorted(response.status_code for response in responses) == [200, 422]
    driver.verify_log()
