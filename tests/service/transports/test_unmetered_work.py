"""Work that the cost limit does not cover stays small, whatever a client sends."""

import asyncio
import json
import threading
from importlib import import_module
from random import Random

import pytest

from rollproof.core.errors import Refusal
from rollproof.core.text import find_closest_matches
from rollproof_service import limits
from rollproof_service.request_context import RequestContext
from rollproof_service.settings import Settings
from rollproof_service.transports.graphql.documents import DocumentCache
from rollproof_service.transports.graphql.errors import (
    MAX_MESSAGE_LENGTH,
    MAX_SUGGESTIONS,
    GraphqlRequestError,
)
from rollproof_service.transports.graphql.execution import execute_document
from rollproof_service.transports.http.auth import Authenticator
from rollproof_service.transports.http.quotas import RateLimiter
from tests.helpers.call_counter import count_function_calls
from tests.helpers.endpoints import SCHEMA
from tests.helpers.oversized_requests import repeat_text
from tests.helpers.subscriptions import get_error_reason, open_websocket, subscribe

CAST = "query ($i: CastInput!) { castOdds(input: $i) { __typename } }"
INVALID_REQUESTS = {
    "types": lambda n: ("{" + repeat_text("... on Quer# { __typename }", n) + "}", {}),
    "fields": lambda n: ("{" + repeat_text("newCaste# { die }", n) + "}", {}),
    "arguments": lambda n: ("{ newCaster(" + repeat_text("recharg#: 1", n) + ") { die } }", {}),
    "variables": lambda n: (CAST, {"i": {"cost": 1} | {f"caste{k}": 1 for k in range(n)}}),
}


def get_request_errors(text, variables):
    async def run():
        await execute_document(
            await DocumentCache(SCHEMA).get(text, None), variables, None, RequestContext()
        )

    with pytest.raises(GraphqlRequestError) as raised:
        asyncio.run(run())
    return raised.value.errors


def test_suggestion_cost_is_bounded():
    rng = Random(1)
    ids = ["".join(rng.choices("ab", k=100)) for _ in range(200)]
    mistyped = ids[7][:90] + "x" + ids[7][91:]
    assert find_closest_matches(mistyped, ids, 3)[0] == ids[7]
    assert count_function_calls(lambda: find_closest_matches(mistyped * 1000, ids, 3)) < 3 * len(
        ids
    )


def test_suggestion_ignores_case():
    assert find_closest_matches("MIRRA", ["goblin", "Mira", "mira"], 2) == ["Mira", "mira"]
    assert find_closest_matches("zzz", ["goblin"], 1, cutoff=0.6) == []


@pytest.mark.parametrize("build_request", INVALID_REQUESTS.values(), ids=INVALID_REQUESTS)
def test_suggestions_only_for_few_errors(monkeypatch, build_request):
    module, suggestions = import_module("graphql.pyutils.suggestion_list"), []
    distance = module.LexicalDistance
    monkeypatch.setattr(
        module, "LexicalDistance", lambda word: suggestions.append(word) or distance(word)
    )
    assert all(
        "Did you mean" in error["message"]
        for error in get_request_errors(*build_request(MAX_SUGGESTIONS))
    )
    assert len(suggestions) == MAX_SUGGESTIONS
    assert len(get_request_errors(*build_request(40))) == 40
    assert len(suggestions) == MAX_SUGGESTIONS


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
def test_document_line_limit(server, line_end):
    assert server.post_graphql(line_end * limits.DOCUMENT_LINES + "{ __typename }")["data"]
    assert (
        get_error_reason(server.post_graphql(line_end * 50_000 + "{ a b c }")) == "LIMIT_EXCEEDED"
    )


def test_errors_truncate_long_names():
    text = f"query {'x' * 100_000} {{ {repeat_text('a#: commitment(requestIdHash: $v#)', 90)} }}"
    assert len(json.dumps(get_request_errors(text, {}))) < 90 * 1.2 * MAX_MESSAGE_LENGTH


def test_variables_are_serialized_once(monkeypatch):
    serialized, dumps = [], json.dumps
    monkeypatch.setattr(
        json, "dumps", lambda value, **options: serialized.append(value) or dumps(value, **options)
    )
    text = "query ($n: String!) { __type(name: $n) { name } commitment(requestIdHash: $n) }"

    async def run():
        document = await DocumentCache(SCHEMA).get(text, None)
        await execute_document(
            document, {"n": "Roll", "unused": 1}, None, RequestContext(remaining_budget=0)
        )

    with pytest.raises(Refusal, match="budget"):
        asyncio.run(run())
    assert serialized == ["Roll"]


@pytest.mark.parametrize(
    "invalid_input", [{"\x1b[2J\u202e": 1}, {"caster": {"die": "\x1b[2J\u202e"}}]
)
def test_error_escapes_control_characters(server, invalid_input):
    (error,) = server.post_graphql(CAST, i={"cost": 1} | invalid_input)["errors"]
    assert error["message"].isprintable()
    assert "[2J" in error["message"]


def test_websocket_error_escapes_control_characters(server):
    with open_websocket(server) as connection:
        (result,) = subscribe(connection, 'subscription { "\x1b[2J\u202e" }')
    assert result["errors"][0]["message"].isprintable()


def test_rate_limit_cost_is_constant(monkeypatch):
    monkeypatch.setattr(
        threading.Thread, "start", lambda _: pytest.fail("The rate limiter started a thread.")
    )
    auth = Authenticator(Settings(rate_limit="5/hour"), "a secret")

    def authenticate_address(number):
        auth.authenticate({"client": (f"2001:db8::{number:x}", 0)}, "", "")

    authenticate_address(0)
    baseline_calls = count_function_calls(lambda: authenticate_address(1))
    for number in range(2, 20_000):
        authenticate_address(number)
    assert count_function_calls(lambda: authenticate_address(20_000)) == baseline_calls


def test_rate_limiter_evicts_least_recent(monkeypatch):
    monkeypatch.setattr(limits, "RATE_LIMITED_CALLERS", 10)
    limiter = RateLimiter("1/hour")
    limiter.count_request(("key", "busy"))
    for number in range(50):
        limiter.count_request(("address", str(number)))
        with pytest.raises(Refusal, match="rate limit"):
            limiter.count_request(("key", "busy"))
    limiter.count_request(("address", "0"))
