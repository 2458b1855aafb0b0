"""Session metadata, and listing sessions by it."""

import json
from secrets import token_hex

import pytest

from rollproof.receipts.claims import decode_unverified_claims
from rollproof_service.stores.copier import SessionCopier
from rollproof_service.stores.factory import create_store
from rollproof_service.stores.protocol import TAG_PREFIX
from rollproof_service.stores.redis.index import BY_OWNER_KEY, OWNERS_KEY
from tests.clients.python.clients import create_sync_client
from tests.helpers.stores import build_first_append, run_store

KEYS = {"ours": "a" * 32, "theirs": "b" * 32}
ACCOUNT = {"key": "account", "value": "u-7"}


@pytest.fixture(scope="module")
def server(store):
    with store.create_server(admin_keys=",".join(map(":".join, KEYS.items()))) as admin_server:
        yield admin_server


def send_as_admin(server, route, name="ours", **body):
    return server.http.post(f"/v1/{route}", json=body, headers={"X-API-Key": KEYS[name]}).json()


def test_admin_lists_sessions_by_metadata(server):
    def open_session(name="ours", **metadata):
        with create_sync_client(server.url, api_key=KEYS[name]) as client:
            return client.open(metadata=metadata).id

    account = token_hex(4)
    expected_ids = sorted(open_session(account=account, mode=f"{index}") for index in range(13))
    open_session("theirs", account=account)
    for other_metadata in ({}, {"account": account + "0"}, {"friend": account}):
        open_session(**other_metadata)
    send_as_admin(server, "delete-session", session={"id": expected_ids.pop(3)})

    item = {"key": "account", "value": account}
    first_page = send_as_admin(server, "sessions", metadata=item, first=11)
    second_page = send_as_admin(server, "sessions", metadata=item, after=first_page[-1]["id"])
    assert (
        [session["id"] for session in first_page],
        [session["id"] for session in second_page],
    ) == (
        expected_ids[:11],
        expected_ids[11:],
    )
    assert [pair["key"] for pair in second_page[0]["metadata"]] == ["account", "mode"]


def test_metadata_is_hidden_from_token_holders(server):
    opened = send_as_admin(server, "open-session", input={"metadata": [ACCOUNT]})
    session = server.post_ok("session", opened["ownerToken"], id=opened["session"]["id"])
    assert "u-7" not in json.dumps(
        [opened, session, decode_unverified_claims(opened["receipt"]["token"])]
    )


def test_opening_retry_requires_same_metadata(server):
    opening = {"ownerToken": token_hex(16), "metadata": [ACCOUNT]}
    assert send_as_admin(server, "open-session", input=opening) == send_as_admin(
        server, "open-session", input=opening
    )
    response = send_as_admin(server, "open-session", input=opening | {"metadata": []})
    assert response["errors"][0]["code"] == "REQUEST_ID_REUSED"


@pytest.mark.parametrize(
    ("metadata", "expected_message"),
    [
        ([ACCOUNT, ACCOUNT], 'input.metadata: The key "account" is there twice: remove one.'),
        (
            [{"key": f"{index}", "value": "x"} for index in range(9)],
            "input.metadata is over the limit",
        ),
        ([{"key": "account", "value": 7}], "input.metadata.0.value must be text, got 7."),
        ({"account": "u-7"}, "input.metadata must be a list, got an object."),
    ],
)
def test_invalid_metadata_message(server, metadata, expected_message):
    response = send_as_admin(server, "open-session", input={"metadata": metadata})
    assert response["errors"][0]["message"].startswith(expected_message)


def test_tags_follow_copy_and_deletion(store, tmp_path):
    first = build_first_append(token_hex(4), fields={f"{TAG_PREFIX}x": b"1"})
    with run_store("sqlite" if store.nodes else "redis", tmp_path) as other:
        other.run(lambda backend: backend.append_entry(first))

        async def scenario(target):
            source = create_store(other.build_settings())
            assert (await SessionCopier(source, target).copy_session(first.session_id)).is_complete
            await source.close()
            tagged_sessions = await target.list_owner_sessions(first.owner, "", 9, f"{TAG_PREFIX}x")
            assert [session.id for session in tagged_sessions] == [first.session_id]
            assert await target.list_owner_sessions(first.owner, "", 9) == tagged_sessions
            assert await target.list_owner_sessions(first.owner, "", 9, f"{TAG_PREFIX}y") == []
            await target.delete_session(first.session_id, first.head_id)

        store.run(scenario)
    for node in store.nodes:
        index_contents = node.client.zrange(BY_OWNER_KEY, 0, -1), node.client.hkeys(OWNERS_KEY)
        assert first.session_id not in str(index_contents)
