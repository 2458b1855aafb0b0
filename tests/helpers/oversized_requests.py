"""The most expensive requests: those that must be rejected, and those that must be accepted."""

import json

from graphql import get_introspection_query

from tests.helpers.graphql_documents import build_document
from tests.helpers.servers import build_auth_header
from tests.helpers.session_driver import SessionDriver

INTROSPECTION = get_introspection_query(
    specified_by_url=True,
    directive_is_repeatable=True,
    schema_description=True,
    input_value_deprecation=True,
    one_of=True,
)
MONSTER = {"customTrack": [{"die": "D20", "target": 2}] * 20}
FIREBALL = {"targets": [{"combatant": MONSTER, "hits": 20, "label": "x" * 100}] * 50}
LARGE_ROLL = 'rollDice(input: {notation: "1000d1000"})'
ERRORS = "errors { code }"


def repeat_text(text, count):
    """Return `count` copies of `text`, each with "#" replaced by its index."""
    return " ".join(text.replace("#", str(number)) for number in range(count))


def build_graphql_request(query, **variables):
    """Return the route and JSON body of a request for `query` with `variables`."""
    return "/graphql", json.dumps({"query": query, "variables": variables})


def build_doubling_fragments(levels):
    """Return `levels` fragments, each of which spreads the next twice."""
    return (
        " ".join(
            f"fragment F{n} on __Type {{ a: ofType {{ ...F{n + 1} }} b: ofType {{ ...F{n + 1} }} }}"
            for n in range(levels)
        )
        + f" fragment F{levels} on __Type {{ name }}"
    )


REJECTED_REQUESTS = {
    "100 root fields of 1,000 dice": build_graphql_request(
        f"mutation {{ {repeat_text(f'a#: {LARGE_ROLL} {{ rolls {{ face }} {ERRORS} }}', 100)} }}"
    ),
    "101 root fields": build_graphql_request(f"{{ {repeat_text('a#: __typename', 101)} }}"),
    "one large variable used 100 times": build_graphql_request(
        "mutation ($v: AreaHitInput!) {"
        + repeat_text("a#: resolveAreaHit(input: $v) { summary }", 100)
        + "}",
        v=FIREBALL,
    ),
    "100 of the costliest odds": build_graphql_request(
        "{" + repeat_text('a#: rollOdds(input: {notation: "140d20"}) { __typename }', 100) + "}"
    ),
    "aliased rolls": build_graphql_request(
        f"mutation {{ {LARGE_ROLL} {{ {repeat_text('a#: rolls { face }', 90)} {ERRORS} }} }}"
    ),
    "one long alias": build_graphql_request(
        f"mutation {{ {LARGE_ROLL} {{ rolls {{ {'a' * 200_000}: face }} {ERRORS} }} }}"
    ),
    "aliased introspection": build_graphql_request(
        INTROSPECTION.replace(
            "__schema {", repeat_text("a#: __schema { types { ...FullType } }", 50) + " __schema {"
        )
    ),
    "circular introspection": build_graphql_request(
        "{ __schema { types { fields { type { ofType { fields { "
        + repeat_text("a#: description b#: name c#: isDeprecated", 100)
        + " } } } } } } }"
    ),
    "aliased pages of entries": build_graphql_request(
        "query ($id: ID!) { session(id: $id) { "
        + repeat_text("a#: entries(first: 1000) { receipt { token } }", 50)
        + " } }",
        id="SESSION",
    ),
    "a page in each of 100 root fields": build_graphql_request(
        "query ($id: ID!) { "
        + repeat_text("a#: session(id: $id) { entries(first: 1000) { receipt { token } } }", 100)
        + " }",
        id="SESSION",
    ),
    "one stored response of 1,000 dice, retried 100 times": build_graphql_request(
        "mutation ($s: SessionInput) {"
        + repeat_text(f'a#: {LARGE_ROLL[:-1]}, requestId: "again", session: $s) {{ ...P }}', 100)
        + f"}} fragment P on Payload {{ receipt {{ {repeat_text('t#: token', 4)} }} {ERRORS} }}",
        s={"id": "SESSION"},
    ),
    "one field 2,000 times": build_graphql_request(f"{{ newCaster {{ {'die ' * 2000} }} }}"),
    "one field with large arguments 60 times": build_graphql_request(
        "mutation {"
        + repeat_text(
            f'rollDice(input: {{notation: "d6"}}, dice: {{faces: {[1] * 50}}}) {{ summary }}', 60
        )
        + "}"
    ),
    "fragments that double": build_graphql_request(
        '{ __type(name: "Roll") { ...F0 } } ' + build_doubling_fragments(13)
    ),
    "a chain of fragments": build_graphql_request(
        "{ ...F0 } " + " ".join(f"fragment F{n} on Query {{ ...F{n + 1} }}" for n in range(600))
    ),
    "a recursive fragment": build_graphql_request(
        '{ __type(name: "Roll") { ...F } } fragment F on __Type { ofType { ...F } }'
    ),
    "too many tokens": build_graphql_request("{ " + "a " * 100_000 + "}"),
    "selections nested 1,600 deep": build_graphql_request("{ a " * 1600 + "}" * 1600),
    "a GraphQL value nested 2,000 deep": build_graphql_request(
        f"{{ commitment(requestIdHash: {'[' * 2000}{']' * 2000}) }}"
    ),
    "variables nested 50,000 deep": (
        "/graphql",
        '{"query": "{__typename}", "variables": ' + '{"a":' * 25_000 + "[" * 25_000,
    ),
    "JSON nested 100,000 deep": ("/v1/roll-dice", "[" * 100_000 + "]" * 100_000),
    "80,000 empty objects": (
        "/v1/resolve-area-hit",
        '{"input":{"targets":[' + "{}," * 80_000 + "{}]}}",
    ),
    "12,000 targets": ("/v1/resolve-area-hit", '{"input":{"targets":[' + "{}," * 12_000 + "{}]}}"),
}

ACCEPTED_REQUESTS = {
    "introspection": build_graphql_request(INTROSPECTION),
    "1,000 dice": build_graphql_request(
        build_document("rollDice"), input={"notation": "1000d1000"}
    ),
    "1,000 saves by 50 targets": build_graphql_request(
        build_document("resolveAreaHit"), input=FIREBALL
    ),
    "100 ordinary actions": build_graphql_request(
        "mutation {"
        + repeat_text(
            "a#: resolveHit(input: {combatant: {characterClass: THIEF, level: 9}}) { ...P }",
            100,
        )
        + f"}} fragment P on Payload {{ summary receipt {{ token }} {ERRORS} }}"
    ),
    "the costliest odds": build_graphql_request(
        build_document("rollOdds"), input={"notation": "140d20"}
    ),
    "the class table": build_graphql_request(build_document("classTable")),
    "a full page of entries": build_graphql_request(
        "query ($id: ID!) { session(id: $id) { entries(first: 1000) { receipt { token } } } }",
        id="SESSION",
    ),
    "opening with 200 characters": (
        "/v1/open-session",
        json.dumps(
            {"input": {"characters": [{"id": str(n), "combatant": MONSTER} for n in range(200)]}}
        ),
    ),
}


def create_largest_session(server):
    """Return a session on `server` with 1,000 rolls, which fill a page of entries."""
    session = SessionDriver(server)
    rolls = repeat_text('a#: rollDice(input: {notation: "6d6"}, session: $s) { summary }', 100)
    for _ in range(10):
        server.post_graphql(
            f"mutation ($s: SessionInput) {{ {rolls} }}", session.owner, s={"id": session.id}
        )
    assert session.get_state()["sequence"] == 1000
    return session


def send_request(session, request):
    """Send `request`, a route and a body, as the owner of `session`, and return the response."""
    route, body = request
    headers = build_auth_header(session.owner) | {"Content-Type": "application/json"}
    return session.server.http.post(
        route, content=body.replace("SESSION", session.id), headers=headers
    )
