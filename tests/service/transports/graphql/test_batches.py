"""Persisted queries and batches, as Apollo and urql send them."""

import json
from hashlib import sha256

import pytest

from rollproof_service import limits
from rollproof_service.transports.graphql.parameters import (
    PersistedQueries,
    PersistedQueryNotFoundError,
)
from tests.helpers.oversized_requests import INTROSPECTION, repeat_text
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver
from tests.helpers.subscriptions import ENTRIES_SUBSCRIPTION, get_error_reason, open_websocket

ACCEPT_GRAPHQL_RESPONSE = {"Accept": "application/graphql-response+json"}
CASTER = {"query": "{ newCaster { die } }"}
D6 = {"data": {"newCaster": {"die": "D6"}}}


def hash_query(text):
    return sha256(text.encode()).hexdigest()


def build_persisted_request(text):
    return {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": hash_query(text)}}}


def post_graphql(server, body, token=None):
    return server.http.post(
        "/graphql", json=body, headers=ACCEPT_GRAPHQL_RESPONSE | build_auth_header(token)
    )


@pytest.mark.slow
def test_persisted_query_resolves_by_hash(server):
    text = "query Persisted { newCaster { die } }"
    unknown = post_graphql(server, build_persisted_request(text))
    assert unknown.status_code == 200
    assert unknown.json()["errors"] == [
        {"message": "PersistedQueryNotFound", "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"}}
    ]
    assert post_graphql(server, build_persisted_request(text) | {"query": text}).json() == D6
    assert post_graphql(server, build_persisted_request(text)).json() == D6
    url_parameters = {"extensions": json.dumps(build_persisted_request(text)["extensions"])}
    assert server.http.get("/graphql", params=url_parameters).json() == D6


def test_mismatched_hash_is_rejected(server):
    text = "query Honest { newCaster { die } }"
    response = post_graphql(server, build_persisted_request(text) | CASTER)
    assert (response.status_code, get_error_reason(response.json())) == (400, "INVALID_INPUT")
    assert "PersistedQueryNotFound" in post_graphql(server, build_persisted_request(text)).text


@pytest.mark.parametrize(
    "persisted", [7, {}, {"version": 2, "sha256Hash": "a" * 64}, {"version": 1, "sha256Hash": 7}]
)
def test_malformed_hash_is_rejected(server, persisted):
    response = post_graphql(server, CASTER | {"extensions": {"persistedQuery": persisted}})
    assert (response.status_code, "64 hex digits" in response.text) == (400, True)


def test_persisted_mutation_rejects_get(server):
    text = 'mutation { rollDice(input: {notation: "d6"}) { summary } }'
    post_graphql(server, build_persisted_request(text) | {"query": text})
    url_parameters = {"extensions": json.dumps(build_persisted_request(text)["extensions"])}
    assert server.http.get("/graphql", params=url_parameters).status_code == 405


def test_persisted_subscription(server):
    driver = SessionDriver(server)
    with open_websocket(server, build_auth_header(driver.viewer)) as connection:
        for name, extra_fields in ("text", {"query": ENTRIES_SUBSCRIPTION}), ("hash", {}):
            payload = (
                build_persisted_request(ENTRIES_SUBSCRIPTION)
                | extra_fields
                | {"variables": {"id": driver.id}}
            )
            connection.send(json.dumps({"type": "subscribe", "id": name, "payload": payload}))
            assert json.loads(connection.recv(30))["type"] == "next"


def test_persisted_query_cache_is_bounded():
    queries = PersistedQueries()
    texts = [f"{n:30000}" for n in range(limits.PERSISTED_BYTES // 30_000 + 1)]
    too_long = "x" * (limits.PERSISTED_CHARS + 1)
    for text in [*texts, too_long]:
        assert queries.resolve_query_text(hash_query(text), text) == text
    assert queries.resolve_query_text(hash_query(texts[-1]), None) == texts[-1]
    for text in texts[0], too_long:
        with pytest.raises(PersistedQueryNotFoundError):
            queries.resolve_query_text(hash_query(text), None)


def test_batch_keeps_order_after_failure(server):
    driver = SessionDriver(server)
    roll = (
        'mutation ($s: SessionInput) { rollDice(input: {notation: "d1"}, session: $s) { summary } }'
    )
    batch = [
        {"query": roll, "variables": {"s": {"id": driver.id}}},
        {"query": "{ nothing }"},
        build_persisted_request("never sent"),
        {"query": ENTRIES_SUBSCRIPTION, "variables": {"id": driver.id}},
        {"query": f'{{ session(id: "{driver.id}") {{ sequence }} }}'},
    ]
    response = post_graphql(server, batch, driver.owner)
    roll_result, invalid, unknown, subscription, session = response.json()
    assert response.status_code == 200
    assert roll_result["data"]["rollDice"]["summary"]
    assert "Cannot query field" in invalid["errors"][0]["message"]
    assert unknown["errors"][0]["message"] == "PersistedQueryNotFound"
    assert "Send it alone" in subscription["errors"][0]["message"]
    assert session == {"data": {"session": {"sequence": 1}}}


def test_full_batch_fits_budget(server):
    assert post_graphql(server, [CASTER] * limits.BATCH).json() == [D6] * limits.BATCH


@pytest.mark.parametrize(
    ("query", "max_successes"),
    [
        ('mutation { rollDice(input: {notation: "1000d6"}) { errors { code } } }', 7),
        (INTROSPECTION, 8),
        ("{ nothing }", 5),
        ("{ __typename } " + repeat_text("fragment F# on Query { a }", 20), 5),
    ],
    ids=["dice", "introspection", "invalid", "unused fragments"],
)
def test_batch_shares_one_budget(server, query, max_successes):
    results = post_graphql(server, [{"query": query}] * 20).json()
    rejected = ["LIMIT_EXCEEDED" in json.dumps(result.get("errors")) for result in results]
    assert rejected == sorted(rejected)
    assert 1 <= rejected.count(False) <= max_successes


@pytest.mark.parametrize(
    ("batch", "code"),
    [
        ([], "INVALID_INPUT"),
        ([CASTER, 7], "INVALID_INPUT"),
        ([[CASTER]], "INVALID_INPUT"),
        ([CASTER] * (limits.BATCH + 1), "LIMIT_EXCEEDED"),
    ],
)
def test_malformed_batch_is_rejected(server, batch, code):
    response = post_graphql(server, batch)
    assert (response.status_code, get_error_reason(response.json())) == (400, code)
