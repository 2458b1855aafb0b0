"""Admin keys, and rotating a session's tokens."""

import json
from contextlib import contextmanager
from datetime import datetime
from secrets import token_hex

import pytest

from rollproof import verify_log
from rollproof.receipts.claims import decode_unverified_claims
from rollproof_service.settings import SettingError, read_settings
from tests.helpers.servers import build_auth_header, get_rest_error
from tests.helpers.session_driver import PARTY, SessionDriver
from tests.helpers.stores import run_store
from tests.helpers.subscriptions import get_error_reason, read_entries, subscribe_websocket

API_KEYS = "north:north-key,south:south-key,few:few-key"
ADMIN_KEYS = "north:north-admin,south:south-admin,paged:paged-admin"
ROTATE_VIEWER, ROTATE_OWNER = {"role": "VIEWER"}, {"role": "OWNER"}


@pytest.fixture(scope="module")
def keyed_server(store):
    with store.create_server(api_keys=API_KEYS, admin_keys=ADMIN_KEYS) as server:
        yield server
    assert "Traceback" not in server.log


@contextmanager
def use_api_key(server, key):
    server.http.headers["X-API-Key"] = key
    try:
        yield server
    finally:
        del server.http.headers["X-API-Key"]


def get_error_code(response):
    return None if response.status_code == 200 else get_rest_error(response)[1]


UNAUTHENTICATED, FORBIDDEN, NOT_FOUND = "UNAUTHENTICATED", "FORBIDDEN", "SESSION_NOT_FOUND"
# The error codes, on a session that "north" opened, for: listing; reading and acting; rotating and
# deleting. None means that access is allowed.
EXPECTED = {
    ("north-admin", None): (None, UNAUTHENTICATED, None),
    ("north-admin", "viewer"): (None, (None, FORBIDDEN), FORBIDDEN),
    ("north-admin", "wrong"): (None, NOT_FOUND, NOT_FOUND),
    ("south-admin", None): (None, UNAUTHENTICATED, NOT_FOUND),
    ("south-admin", "owner"): (None, None, None),
    ("north-key", None): (FORBIDDEN, UNAUTHENTICATED, UNAUTHENTICATED),
    ("north-key", "owner"): (FORBIDDEN, None, None),
    ("north-key", "player"): (FORBIDDEN, None, FORBIDDEN),
    ("south-key", None): (FORBIDDEN, UNAUTHENTICATED, UNAUTHENTICATED),
    ("guess", "owner"): (UNAUTHENTICATED, UNAUTHENTICATED, UNAUTHENTICATED),
}


@pytest.mark.parametrize(("key", "holder"), EXPECTED)
def test_credential_permissions(keyed_server, key, holder):
    with use_api_key(keyed_server, "north-key"):
        driver = SessionDriver(keyed_server)
        player = driver.invite(operations=["rollDice"])
    tokens = {"owner": driver.owner, "viewer": driver.viewer, "player": player, "wrong": "x" * 40}
    token, session = tokens.get(holder), {"id": driver.id}
    list_error, access_errors, manage_error = EXPECTED[key, holder]
    read_error, action_error = (
        access_errors if isinstance(access_errors, tuple) else (access_errors, access_errors)
    )
    with use_api_key(keyed_server, key):
        list_response = keyed_server.post_rest("sessions", token, first=1000)
        assert get_error_code(list_response) == list_error
        assert (driver.id in list_response.text) == (key == "north-admin")
        assert get_error_code(keyed_server.post_rest("session", token, **session)) == read_error
        assert (
            get_error_code(
                keyed_server.http.get(
                    f"/v1/sessions/{driver.id}/log", headers=build_auth_header(token)
                )
            )
            == read_error
        )
        assert (
            get_error_code(
                keyed_server.post_rest(
                    "roll-dice", token, input={"notation": "d6"}, session=session
                )
            )
            == action_error
        )
        assert (
            get_error_code(
                keyed_server.post_rest("rotate-token", token, input=ROTATE_VIEWER, session=session)
            )
            == manage_error
        )
        assert (
            get_error_code(keyed_server.post_rest("delete-session", token, session=session))
            == manage_error
        )


def test_admin_lists_own_sessions(keyed_server):
    with use_api_key(keyed_server, "paged-admin"):
        drivers = {
            driver.id: driver
            for driver in (
                SessionDriver(keyed_server, name=f"Table {index}") for index in range(13)
            )
        }
        closed, deleted, *_ = drivers.values()
        closed_at = decode_unverified_claims(closed.perform("close-session")["receipt"]["token"])[
            "iat"
        ]
        keyed_server.post_ok("delete-session", session={"id": deleted.id})
        first_page = keyed_server.post_ok("sessions", first=11)
        rows = first_page + keyed_server.post_ok("sessions", after=first_page[-1]["id"])
        assert keyed_server.post_ok("sessions", after=rows[-1]["id"]) == []
        fields = "id name sequence closed lastActivity metadata { key value }"
        graphql_response = keyed_server.post_graphql(f"{{ sessions {{ {fields} }} }}")
    assert len(first_page) == 11
    assert [row["id"] for row in rows] == sorted(drivers.keys() - {deleted.id})
    assert graphql_response == {"data": {"sessions": rows}}
    (row,) = (row for row in rows if row["closed"])
    assert (row["id"], row["name"], row["sequence"]) == (closed.id, "Table 0", 1)
    assert 0 <= datetime.fromisoformat(row["lastActivity"]).timestamp() - closed_at < 60


def test_admin_recovers_lost_owner_token(keyed_server):
    with use_api_key(keyed_server, "north-admin"):
        driver = SessionDriver(keyed_server)
        result = keyed_server.post_ok("rotate-token", input=ROTATE_OWNER, session={"id": driver.id})
        assert get_error_code(driver.send("roll-dice", {"notation": "d6"})) == NOT_FOUND
        driver.owner, driver.viewer = result["token"], result["viewerToken"]
        driver.roll()
        driver.verify_log(holds=[result["receipt"]["token"]])
    assert result["summary"] == "An admin changes the owner's token, which ends every other."
    assert decode_unverified_claims(result["receipt"]["token"])["input"]["byAdmin"] is True


def test_viewer_rotation_revokes_old_token(driver, servers):
    player, old_token = driver.invite(), driver.viewer
    with subscribe_websocket(servers[1], old_token, id=driver.id) as results:
        read_entries(results, 2)
        result = driver.perform("rotate-token", ROTATE_VIEWER, requestId="leaked")
        assert get_error_reason(next(results)) == NOT_FOUND
    assert (
        driver.perform("rotate-token", ROTATE_VIEWER, requestId="leaked", via=servers[1]) == result
    )
    assert get_error_code(driver.server.post_rest("session", old_token, id=driver.id)) == NOT_FOUND
    driver.viewer = result["token"]
    driver.perform("resolve-cast", {"character": "mira", "cost": 1}, token=player)
    driver.verify_log()
    assert SessionDriver(driver.server, ownerToken=driver.owner).viewer is None

    assert driver.perform("rotate-token", ROTATE_VIEWER)["token"] not in (
        old_token,
        result["token"],
    )
    assert driver.perform("rotate-token", ROTATE_VIEWER, requestId="leaked")["token"] is None


@pytest.mark.parametrize("retry", [{}, {"requestId": "leaked"}])
def test_owner_rotation_revokes_all_tokens(driver, servers, store, retry):
    old_tokens, new_token = [driver.owner, driver.viewer, driver.invite()], token_hex(20)
    rotation = ROTATE_OWNER | {"ownerToken": new_token}
    with subscribe_websocket(servers[1], old_tokens[2], id=driver.id) as results:
        read_entries(results, 2)
        result = driver.perform("rotate-token", rotation, **retry)
        assert get_error_reason(next(results)) == NOT_FOUND
    assert driver.perform("rotate-token", rotation, via=servers[1], **retry) == result
    assert result["token"] == new_token
    assert {
        get_error_code(driver.server.post_rest("session", token, id=driver.id))
        for token in old_tokens
    } == {NOT_FOUND}
    assert (
        get_error_code(driver.send("rotate-token", ROTATE_OWNER | {"ownerToken": "y" * 40}))
        == NOT_FOUND
    )
    reopening = driver.server.post_rest(
        "open-session", input={"characters": PARTY, "ownerToken": old_tokens[0]}
    )
    assert get_rest_error(reopening) == (403, FORBIDDEN)

    driver.owner, driver.viewer = new_token, result["viewerToken"]
    assert (driver.get_state()["sequence"], driver.get_state()["players"]) == (2, [])
    assert (
        get_error_code(driver.send("rotate-token", ROTATE_OWNER | {"ownerToken": old_tokens[0]}))
        == "INVALID_INPUT"
    )
    player = driver.invite()
    assert player not in old_tokens
    driver.perform("resolve-cast", {"character": "mira", "cost": 1}, token=player)
    assert verify_log(driver.export_log(), driver.server.keys).problems == ()
    assert (
        new_token
        not in json.dumps([*map(decode_unverified_claims, driver.export_log())]) + servers[0].log
    )
    assert new_token.encode() not in store.read_raw_bytes()


def test_viewer_rotation_rejects_owner_token(driver):
    response = driver.send("rotate-token", ROTATE_VIEWER | {"ownerToken": "y" * 40})
    assert response.json()["errors"][0]["field"] == ["input", "ownerToken"]


def test_session_limit_per_key(tmp_path):
    settings = {"api_keys": API_KEYS, "max_sessions_per_key": 1}
    with run_store("sqlite", tmp_path) as store, store.create_server(**settings) as server:
        with use_api_key(server, "few-key"):
            driver = SessionDriver(server)
            response = server.post_rest("open-session", input={})
            assert get_rest_error(response) == (422, "LIMIT_EXCEEDED")
            assert "ROLLPROOF_MAX_SESSIONS_PER_KEY" in response.text
            assert SessionDriver(server, ownerToken=driver.owner).id == driver.id
        with use_api_key(server, "south-key"):
            assert SessionDriver(server).id != driver.id


def test_api_key_cannot_be_admin_key(monkeypatch):
    monkeypatch.setenv("ROLLPROOF_API_KEYS", "north:secret")
    monkeypatch.setenv("ROLLPROOF_ADMIN_KEYS", "south:secret")
    with pytest.raises(SettingError, match="ROLLPROOF_ADMIN_KEYS: use other secrets"):
        read_settings()
