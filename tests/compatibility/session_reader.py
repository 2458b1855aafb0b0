"""Reads every field of a session over GraphQL, and continues a session that was stored earlier."""

from hashlib import sha256
from itertools import islice
from pathlib import Path
from secrets import token_hex

from graphql import build_schema, get_named_type

from rollproof import verify_log
from tests.helpers.graphql_documents import SCHEMA, select_all_fields
from tests.helpers.node_process import NodeProcess
from tests.helpers.session_driver import MULE, OGRE, PARTY, SessionDriver
from tests.helpers.signing_device import SigningDevice
from tests.helpers.subscriptions import subscribe_sse

RELEASED_SCHEMA = build_schema(Path(__file__).with_name("schema-0.2.0.graphql").read_text("utf-8"))


class RecordingSession(SessionDriver):
    """A session that assigns each request an id, and records it with its response in `sent`."""

    def __init__(self, server, **opening):
        self.opening, self.sent = {"characters": PARTY, "ownerToken": token_hex(32), **opening}, []
        super().__init__(server, **self.opening)

    def perform(self, route, input=None, *, token=None, **arguments):
        defaults = {} if route == "throw-dice" else {"requestId": f"{len(self.sent)}"}
        arguments = defaults | {"input": input} | arguments
        response = super().perform(route, token=token, **arguments)
        self.sent.append((route, token or self.owner, arguments, response))
        return response


def verify_in_node(directory, jwks, receipts=(), logs=()):
    expression = (
        "[...a[1].map((r) => m.verifyReceipt(r, a[0])), ...a[2].map((l) => m.verifyLog(l, a[0]))]"
    )
    with NodeProcess(directory) as node:
        reports = node.run(f"Promise.all({expression})", [jwks, [*receipts], [*logs]])
    return [report["valid"] for report in reports]


def get_data(response):
    assert "errors" not in response, response["errors"]
    return response["data"]


def hash_log(log):
    return sha256("\n".join(log).encode()).hexdigest()


def get_outcome_types(schema):
    return get_named_type(schema.type_map["SessionEntry"].fields["outcome"].type).types


def read_all_fields(server, session_id, token, schema=SCHEMA):
    """Return every field of `schema` for a session and its entries. The subscription must match."""

    def query_session(selection):
        text = f"query ($id: ID!) {{ session(id: $id) {selection} }}"
        return get_data(server.post_graphql(text, token, id=session_id))["session"]

    def read_entries(selection):
        page = query_session(f"{{ entries {selection} }}")["entries"]
        subscription = f"subscription ($id: ID!) {{ sessionEntries(id: $id) {selection} }}"
        with subscribe_sse(server, token, subscription, id=session_id) as results:
            assert [
                get_data(result)["sessionEntries"] for result in islice(results, len(page))
            ] == page
        return page

    session = query_session(select_all_fields(schema.type_map["Session"]))
    log = read_entries(select_all_fields(schema.type_map["SessionEntry"]))
    assert len(log) == session["sequence"] + 1
    # One type at a time, since two may give one name to fields of different types.
    type_names = {entry["outcome"]["__typename"] for entry in log}
    for outcome_type in get_outcome_types(schema):
        if outcome_type.name in type_names:
            page = read_entries(
                f"{{ outcome {{ ... on {outcome_type.name} {select_all_fields(outcome_type)} }} }}"
            )
            for entry, typed_entry in zip(log, page, strict=True):
                entry["outcome"] |= typed_entry["outcome"]
    return session | {"entries": log}


def continue_playing(session, player):
    """Use the current features with old characters and tokens. `player` may cast for mira."""
    original_log = session.export_log(token=session.owner)
    session.perform("resolve-cast", {"character": "mira", "cost": 1}, token=player, secret=True)
    session.perform(
        "correct-character", {"character": "mira", "reason": "r", "caster": {"die": "D10"}}
    )
    belorgt = next(item for item in session.get_state()["characters"] if item["id"] == "belorgt")
    session.perform("set-character", belorgt | {"pack": MULE["pack"]})
    response = session.perform("use-supply", {"character": "belorgt", "supply": "torches"})
    assert response["characters"] == [belorgt | {"pack": response["outcome"]["pack"]}]
    session.perform(
        "revert-entry", {"sequence": response["receipt"]["sequence"], "reason": "It is day"}
    )
    session.perform("set-character", OGRE)
    session.perform("resolve-area-hit", {"targets": [{"character": "ogre"}, {"character": "wolf"}]})
    device = SigningDevice(session, player)
    device.play_signed("resolve-cast", {"character": "mira", "cost": 1})
    signers = {item["keys"][-1]: item["name"] for item in session.get_state()["signers"]}
    device.name = signers[device.key]
    device.throw(device.receive_call())
    for token in (session.owner, session.viewer, player):
        assert (
            verify_log(
                session.export_log(token=token), session.server.keys, holds=original_log
            ).problems
            == ()
        )
    assert session.export_log(token=session.owner)[: len(original_log)] == original_log
