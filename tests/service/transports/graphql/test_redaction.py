"""GraphQL errors do not echo input values, which may be tokens or seeds."""

import json

import httpx
import pytest
from websockets.sync.client import connect

SECRET = "7391582046"
OPEN = "mutation($i: OpenSessionInput!) { openSession(input: $i) { ownerToken } }"
SUBSCRIBE = (
    'subscription($token: String) { sessionEntries(id: "id", token: $token) { __typename } }'
)
ROLL = 'mutation { rollDice(input: {notation: "d6"}, dice: DICE) { __typename } }'
LITERALS = {
    '{seed: "SECRET", face: [1]}': "unknown field 'face'. Did you mean 'faces'?",
    '{seed: "SECRET", zzzzzz: 1}': "unknown field 'zzzzzz'.",
    '"SECRET"': "to be an object.",
    "{seed: SECRET}": "String cannot represent a non string value.",
    '{seed: ["SECRET"]}': "String cannot represent a non string value.",
    '{faces: [{seed: "SECRET"}]}': "Int cannot represent non-integer value.",
    '{seed "SECRET"}': "Expected ':', found String.",
    '{seed """a\nSECRET"""}': "Expected ':', found BlockString.",
    "{seed SECRET}": "Expected ':', found Int.",
}
VARIABLES = [
    ({"ownerToken": SECRET, "nam": "x"}, "unknown field 'nam'. Did you mean 'name'?"),
    ({"ownerToken": [SECRET]}, "ownerToken: String cannot represent a non string value."),
    ({"ownerToken": int(SECRET)}, "ownerToken: String cannot represent a non string value."),
    ({"ownerToken": SECRET, "x" * 2_000: 1}, "xxx'."),
    (SECRET, "to be an object."),
]


def post_graphql(server, query, variables=None, **headers):
    body = {"query": query, "variables": variables}
    return httpx.post(f"{server.url}/graphql", json=body, headers=headers).text


@pytest.mark.parametrize(("literal", "expected"), LITERALS.items())
def test_literals_are_redacted(server, literal, expected):
    response = post_graphql(server, ROLL.replace("DICE", literal.replace("SECRET", SECRET)))
    assert SECRET not in response + server.log
    assert json.loads(response)["errors"][0]["message"].endswith(expected)


@pytest.mark.parametrize(("value", "expected"), VARIABLES)
def test_variables_are_redacted(server, value, expected):
    response = post_graphql(server, OPEN, {"i": value})
    assert SECRET not in response + server.log
    assert json.loads(response)["errors"][0]["message"].endswith(expected)


def test_enum_error_keeps_suggestion(server):
    query = 'mutation { resolveCast(input: {caster: {die: "D8"}, cost: 1}) { __typename } }'
    assert "non-enum value. Did you mean the enum value 'D8'" in post_graphql(server, query)


def test_event_stream_is_redacted(server):
    response = post_graphql(server, SUBSCRIBE, {"token": [SECRET]}, accept="text/event-stream")
    assert "String cannot represent" in response
    assert SECRET not in response


def test_websocket_is_redacted(server):
    url = f"{server.url.replace('http', 'ws')}/graphql"
    with connect(url, subprotocols=["graphql-transport-ws"]) as websocket:
        websocket.send(json.dumps({"type": "connection_init"}))
        websocket.recv(30)
        payload = {"query": SUBSCRIBE, "variables": {"token": [SECRET]}}
        websocket.send(json.dumps({"type": "subscribe", "id": "1", "payload": payload}))
        response = websocket.recv(30)
    assert "String cannot represent" in response
    assert SECRET not in response
