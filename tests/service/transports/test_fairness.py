"""An oversized request does not stall other clients. The tests count calls, and never time them.

A worker serves other clients only between event loop iterations, so the most function calls in one
iteration bounds their delay. benchmarks/expensive_requests.py measures the same in milliseconds.
"""

import asyncio
import sys
import threading
from contextlib import contextmanager
from itertools import count
from selectors import DefaultSelector

import httpx
import pytest

from rollproof_service.app import create_app
from rollproof_service.settings import Settings
from rollproof_service.transports.graphql.documents import run_in_executor_if_heavy
from tests.helpers.oversized_requests import REJECTED_REQUESTS, create_largest_session
from tests.helpers.servers import build_auth_header

# Parsing most of these documents takes more calls than this, so it must run off the event loop.
MAX_CALLS_PER_ITERATION = 40_000
aliases = (f"a{number}" for number in count())


class CallCountingSelector(DefaultSelector):
    """Counts the function calls on the event loop's thread between two calls of `select`."""

    call_count = max_call_count = 0

    def select(self, timeout=None):
        self.max_call_count, self.call_count = max(self.max_call_count, self.call_count), 0
        return super().select(timeout)

    def count_call(self, frame, event, argument):
        self.call_count += 1

    @contextmanager
    def trace_calls(self):
        self.call_count = self.max_call_count = 0
        previous_trace = sys.gettrace()
        sys.settrace(self.count_call)
        try:
            yield
        finally:
            sys.settrace(previous_trace)


@pytest.fixture(scope="module")
def largest_session(server):
    return create_largest_session(server)


@pytest.fixture(scope="module")
def replica(server):
    """The service in this process, sharing the real server's store."""
    selector, app = CallCountingSelector(), create_app(Settings(**server.settings))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://replica")
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
        yield runner, selector, client
        runner.run(app.service.store.close())


async def roll_concurrently(client, oversized_request):
    """Roll by REST and by an uncached document, while the executor for heavy work is blocked."""
    served, alias = threading.Event(), next(aliases)
    blocked = asyncio.create_task(run_in_executor_if_heavy(True, served.wait))
    response = asyncio.create_task(oversized_request)
    query = f'mutation {{ {alias}: rollDice(input: {{notation: "d1"}}) {{ outcome {{ total }} }} }}'
    try:
        async with asyncio.timeout(60):  # Only so that a failing test ends.
            rest_response = await client.post("/v1/roll-dice", json={"input": {"notation": "d1"}})
            graphql_response = await client.post("/graphql", json={"query": query})
    finally:
        served.set()
        await asyncio.wait([blocked, response])
    assert rest_response.json()["outcome"]["total"] == 1
    assert graphql_response.json() == {"data": {alias: {"outcome": {"total": 1}}}}
    return response.result()


@pytest.mark.slow
@pytest.mark.parametrize("name", REJECTED_REQUESTS)
def test_oversized_request_does_not_block_others(replica, largest_session, name):
    (runner, selector, client), (route, body) = replica, REJECTED_REQUESTS[name]
    headers = build_auth_header(largest_session.owner) | {"Content-Type": "application/json"}
    oversized_request = client.post(
        route, content=body.replace("SESSION", largest_session.id), headers=headers
    )
    with selector.trace_calls():
        response = runner.run(roll_concurrently(client, oversized_request))
    assert response.status_code < 500
    assert "LIMIT_EXCEEDED" in response.text
    assert 0 < selector.max_call_count < MAX_CALLS_PER_ITERATION
