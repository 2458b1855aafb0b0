"""The CPU and memory cost of subscriptions, and many subscriptions on one WebSocket."""

import asyncio
import json
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode

import pytest
from graphql import get_named_type, is_leaf_type, is_union_type

from rollproof.core.errors import Refusal
from rollproof_service import limits
from rollproof_service.app import create_app
from rollproof_service.request_context import RequestContext
from rollproof_service.service_factory import create_api_service
from rollproof_service.sessions.subscriptions import SharedEntry
from rollproof_service.settings import Settings
from rollproof_service.transports.graphql.documents import DocumentCache
from rollproof_service.transports.graphql.execution import format_result
from rollproof_service.transports.graphql.schema.builder import ResolverContext
from rollproof_service.transports.graphql.subscriptions import manager
from rollproof_service.transports.graphql.subscriptions.manager import SubscriptionManager
from tests.helpers.call_counter import count_function_calls
from tests.helpers.endpoints import SCHEMA
from tests.helpers.external_tools import wait_until
from tests.helpers.raw_sockets import count_open_subscriptions, get_memory_megabytes
from tests.helpers.servers import KEY, Server, build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import (
    ENTRIES_SUBSCRIPTION,
    get_error_reason,
    open_websocket,
    read_entries,
    subscribe,
    subscribe_sse,
    subscribe_websocket,
)

ENTRY = SCHEMA.core.type_map["SessionEntry"]
API_KEY = {"X-API-Key": "secret"}
WITH_TOKEN = (
    "subscription ($id: ID!, $t: String) { sessionEntries(id: $id, token: $t) { summary } }"
)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("feeds")


@pytest.fixture(scope="module")
def isolated_server(data_directory):
    with Server(data_directory) as server:
        yield server
    assert "Traceback" not in server.log


@pytest.fixture
def local_service(isolated_server, data_directory):
    """An event loop, and an `ApiService` in this process that shares the server's store."""
    settings = Settings(data_dir=data_directory, signing_key=KEY.as_pem().decode())
    service = create_api_service(settings)
    with asyncio.Runner() as runner:
        yield runner, service
        runner.run(service.store.close())


def build_subscription(selection, driver):
    return f'subscription {{ sessionEntries(id: "{driver.id}") {{ {selection} }} }}'


async def prepare_subscription(subscription_manager, text, token=None):
    return await subscription_manager.prepare(
        await DocumentCache(SCHEMA).get(text, None), {}, RequestContext(token=token)
    )


def select_all_fields(graphql_type, prefix=""):
    graphql_type = get_named_type(graphql_type)
    if is_leaf_type(graphql_type):
        return ""
    if is_union_type(graphql_type):
        parts = (
            f"... on {member.name} {select_all_fields(member, member.name)}"
            for member in graphql_type.types
        )
    else:
        parts = (
            f"{prefix}{name}: " * bool(prefix) + name + select_all_fields(field.type)
            for name, field in graphql_type.fields.items()
        )
    return f"{{ {' '.join(parts)} }}"


@pytest.mark.slow
def test_subscription_matches_strawberry(isolated_server, local_service):
    runner, service = local_service
    driver = SessionDriver(isolated_server)
    driver.play_every_operation()
    driver.perform("close-session")
    members = get_named_type(ENTRY.fields["outcome"].type).types
    head = "subscription ($id: ID!, $no: Boolean = false) { e: sessionEntries(id: $id) "
    # Three outcomes at a time, since a subscription may select a field name only three times.
    for first in range(0, len(members), 3):
        outcomes = [
            f"... on {member.name} {select_all_fields(member, member.name)}"
            for member in members[first : first + 3]
        ]
        others = [
            n + select_all_fields(field.type) for n, field in ENTRY.fields.items() if n != "outcome"
        ]
        text = (
            f"{head} {{ ...F no: at @include(if: $no) outcome {{ __typename {' '.join(outcomes)} }}"
            f" }} }} fragment F on SessionEntry {{ {' '.join(others if first == 0 else ['at'])} }}"
        )

        async def run_strawberry(text=text):
            context = ResolverContext(service, RequestContext(token=driver.viewer))
            results = await SCHEMA.subscribe(text, {"id": driver.id}, context)
            return [format_result(result) async for result in results]

        with subscribe_sse(isolated_server, driver.viewer, text, id=driver.id) as results:
            actual = list(results)
        assert len(actual) == len(driver.export_log())
        assert json.dumps(actual) == json.dumps(runner.run(run_strawberry()))


def test_identical_selections_render_once(isolated_server, local_service):
    runner, service = local_service
    track = {"customTrack": [{"die": "D20", "target": 2}] * 20}
    driver = SessionDriver(
        isolated_server, characters=[{"id": str(n), "combatant": track} for n in range(200)]
    )
    driver.perform("close-session")
    fields = "characters " + select_all_fields(ENTRY.fields["characters"].type)
    subscription_manager, sent = SubscriptionManager(service.feed), []

    async def send(result):
        sent.append(result)

    def count_relay_calls(subscriber_count, fields):
        texts = (f"# {n}\n" + build_subscription(fields, driver) for n in range(subscriber_count))
        subscriptions = [
            runner.run(prepare_subscription(subscription_manager, text, driver.viewer))
            for text in texts
        ]

        async def relay():
            await asyncio.gather(*(item.relay_results(send) for item in subscriptions))

        sent.clear()
        return count_function_calls(lambda: runner.run(relay()))

    startup_calls = count_relay_calls(11, "sequence") - count_relay_calls(1, "sequence")
    single_subscriber_calls = count_relay_calls(1, fields)
    assert (count_relay_calls(11, fields) - single_subscriber_calls - startup_calls) / 10 < 100
    openings = [result for result in sent if len(result) > 50_000]
    assert len(openings) == 11
    assert all(item is openings[0] for item in openings)


@pytest.mark.parametrize("size", [1, 400_000])
def test_render_cache_is_bounded(size):
    entry, subscription_manager = SharedEntry({"summary": "x" * size}), SubscriptionManager(None)
    for n in range(40):
        text = f'subscription {{ sessionEntries(id: "x") {{ a{n}: summary }} }}'
        result = asyncio.run(prepare_subscription(subscription_manager, text)).selection.render(
            entry
        )
        assert json.loads(result) == {"data": {"sessionEntries": {f"a{n}": "x" * size}}}
        assert len(entry.render_cache) <= manager.CACHED_RESULTS
        assert sum(map(len, entry.render_cache.values())) < manager.CACHED_RESULT_BYTES + size + 99


def test_large_selections_share_one_quota(monkeypatch):
    monkeypatch.setattr(limits, "FEED_CHARS_ON_A_WORKER", 10_000)
    subscription_manager, fields = (
        SubscriptionManager(None),
        ["at", "actor", "summary", "sequence", "operation", "requestId"],
    )

    def prepare_large_selection(n, alias_length=60):
        aliases = (
            f"{'x' * alias_length}{copy}{n}{name}: {name}" for name in fields for copy in "ab"
        )
        text = f'subscription {{ sessionEntries(id: "x") {{ {" ".join(aliases)} }} }}'
        return asyncio.run(prepare_subscription(subscription_manager, text))

    monkeypatch.setattr(limits, "FEED_SELECTION_CHARS", 800)
    subscriptions = []
    with pytest.raises(Refusal, match="large selections"):
        for n in range(20):
            subscriptions.append(prepare_large_selection(n, 50))
    assert prepare_large_selection(0, 50).selection is subscriptions[0].selection
    assert prepare_large_selection(0, 1)
    subscriptions.clear()
    assert prepare_large_selection(99, 50)


@contextmanager
def subscribe_active_websocket(server, token, query=ENTRIES_SUBSCRIPTION, **variables):
    """Subscribe and send one more frame, since `websockets` retains a connection's last frame."""
    with open_websocket(server, build_auth_header(token)) as connection:
        results = subscribe(connection, query, **variables)
        connection.send(json.dumps({"type": "pong"}))
        yield results


@pytest.mark.slow
@pytest.mark.parametrize("subscribe_function", [subscribe_active_websocket, subscribe_sse])
@pytest.mark.parametrize("padding", ["a variable", "comments"])
def test_subscription_does_not_retain_request(isolated_server, subscribe_function, padding):
    driver = SessionDriver(isolated_server)

    def open_subscription(n):
        if padding == "comments":
            return subscribe_function(
                isolated_server,
                driver.viewer,
                f"# {n:40}\n" * 4_900 + ENTRIES_SUBSCRIPTION,
                id=driver.id,
            )
        return subscribe_function(
            isolated_server, driver.viewer, id=driver.id, unused=["🎲" + "x" * 24] * 5_000
        )

    with ExitStack() as stack:
        subscriptions = []
        for n in range(50):
            if n == 10:
                before = get_memory_megabytes(isolated_server)
            subscriptions.append(stack.enter_context(open_subscription(n)))
            read_entries(subscriptions[-1], 1)
        assert count_open_subscriptions(isolated_server) == 50
        assert (
            get_memory_megabytes(isolated_server) - before < 6
        )  # One copy of each request would be more.
    wait_until(lambda: count_open_subscriptions(isolated_server) == 0)


def test_send_error_counts_as_disconnect(isolated_server, data_directory, caplog):
    driver = SessionDriver(isolated_server)
    app = create_app(Settings(data_dir=data_directory, signing_key=KEY.as_pem().decode()))
    headers = {
        b"accept": b"text/event-stream",
        b"authorization": f"Bearer {driver.viewer}".encode(),
    }
    query = urlencode({"query": build_subscription("at", driver)}).encode()
    scope = {"type": "http", "method": "GET", "path": "/graphql", "query_string": query}
    failed_messages = []

    async def send(message):
        if b"event:" in message.get("body", b""):
            failed_messages.append(message)
            raise ConnectionResetError

    async def serve():
        await app(scope | {"headers": list(headers.items())}, asyncio.Event().wait, send)
        await app.service.store.close()

    asyncio.run(serve())
    assert (len(failed_messages), caplog.text) == (1, "")


def start_subscriptions(connection, drivers):
    for n, driver in enumerate(drivers):
        payload = {"query": WITH_TOKEN, "variables": {"id": driver.id, "t": driver.viewer}}
        connection.send(json.dumps({"type": "subscribe", "id": str(n), "payload": payload}))
    messages = [json.loads(connection.recv(30)) for _ in drivers]
    return {int(message["id"]): message for message in messages}


@pytest.mark.slow
def test_api_key_allows_many_subscriptions(tmp_path):
    with Server(tmp_path, api_keys="app:secret") as server:
        server.http.headers.update(API_KEY)
        drivers = [SessionDriver(server) for _ in range(3)]
        with open_websocket(server, API_KEY) as connection:
            messages = start_subscriptions(connection, drivers * 100)
            assert [message["type"] for message in messages.values()] == ["next"] * 300
            summary = drivers[1].roll()["summary"]
            messages = [json.loads(connection.recv(30)) for _ in range(100)]
    assert sorted(int(message["id"]) for message in messages) == list(range(1, 300, 3))
    assert {message["payload"]["data"]["sessionEntries"]["summary"] for message in messages} == {
        summary
    }


def test_anonymous_subscription_limit(isolated_server):
    driver, limit = SessionDriver(isolated_server), limits.FEEDS_ON_A_SOCKET
    with open_websocket(isolated_server) as connection:
        messages = start_subscriptions(connection, [driver] * (limit + 1))
        assert get_error_reason({"errors": messages.pop(limit)["payload"]}) == "LIMIT_EXCEEDED"
        assert {message["type"] for message in messages.values()} == {"next"}
        connection.send(json.dumps({"type": "complete", "id": "1"}))
        assert read_entries(subscribe(connection, WITH_TOKEN, id=driver.id, t=driver.viewer), 1)


@pytest.mark.parametrize("subscribe_function", [subscribe_websocket, subscribe_sse])
def test_token_argument_overrides_connection(isolated_server, subscribe_function):
    driver, other = SessionDriver(isolated_server), SessionDriver(isolated_server)
    with subscribe_function(
        isolated_server, other.owner, WITH_TOKEN, id=driver.id, t=driver.viewer
    ) as results:
        assert read_entries(results, 1)
    with subscribe_function(
        isolated_server, driver.owner, WITH_TOKEN, id=driver.id, t=other.viewer
    ) as results:
        assert [*map(get_error_reason, results)] == ["SESSION_NOT_FOUND"]


def test_token_argument_applies_once(isolated_server):
    driver = SessionDriver(isolated_server)
    driver.perform("close-session")
    with open_websocket(isolated_server, build_auth_header(None)) as connection:
        assert len(list(subscribe(connection, WITH_TOKEN, id=driver.id, t=driver.viewer))) == 2
        assert [
            *map(get_error_reason, subscribe(connection, ENTRIES_SUBSCRIPTION, id=driver.id))
        ] == ["UNAUTHENTICATED"]
