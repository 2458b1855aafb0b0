"""The quotas of anonymous clients, and the origin check."""

import pytest

from rollproof_service.settings import Settings
from rollproof_service.transports.http import origins
from rollproof_service.transports.http.auth import Authenticator
from tests.helpers.servers import Server, build_auth_header, get_rest_error

ROLL = {"input": {"notation": "20d6"}}


def post_rest(server, route, headers, token=None, **body):
    return server.http.post(f"/v1/{route}", json=body, headers=headers | build_auth_header(token))


def build_forwarded_header(address):
    """Return the header by which a local proxy reports the client's `address`."""
    return {"X-Forwarded-For": address}


@pytest.mark.slow
def test_default_session_quotas(tmp_path):
    aliases = " ".join(
        f"a{n}: openSession(input: {{}}) {{ errors {{ message }} }}" for n in range(50)
    )

    def open_sessions(headers):
        response = server.http.post(
            "/graphql", json={"query": f"mutation {{ {aliases} }}"}, headers=headers
        )
        return sum(not payload["errors"] for payload in response.json()["data"].values())

    with Server(tmp_path) as server:
        flood_headers = build_forwarded_header("203.0.113.7")
        assert [open_sessions(flood_headers) for _ in range(3)] == [50, 50, 0]
        response = post_rest(server, "open-session", flood_headers, input={})
        assert get_rest_error(response) == (422, "LIMIT_EXCEEDED")
        assert "ROLLPROOF_MAX_SESSIONS_PER_ADDRESS" in response.text
        assert open_sessions(build_forwarded_header("203.0.113.8")) == 50
        assert sum(open_sessions({}) for _ in range(40)) == 2_000
    assert b"203.0.113" not in (tmp_path / "sessions.sqlite3").read_bytes()


@pytest.fixture(scope="module")
def small_quota_server(tmp_path_factory):
    settings = {"max_sessions_per_address": 1, "max_log_bytes_without_key": 10_000}
    with Server(tmp_path_factory.mktemp("strict"), admin_keys="app:right", **settings) as server:
        yield server


def test_session_opening_is_rate_limited(small_quota_server):
    client_headers = build_forwarded_header("198.51.100.1")
    for _ in range(10):
        opened = post_rest(small_quota_server, "open-session", client_headers, input={}).json()
        session = {"id": opened["session"]["id"]}
        assert post_rest(
            small_quota_server,
            "delete-session",
            client_headers,
            opened["ownerToken"],
            session=session,
        ).is_success
    assert get_rest_error(
        post_rest(small_quota_server, "open-session", client_headers, input={})
    ) == (429, "RATE_LIMITED")
    assert post_rest(
        small_quota_server, "open-session", client_headers | {"X-API-Key": "right"}, input={}
    ).is_success


def test_full_log_allows_rotation_and_close(small_quota_server):
    client_headers = build_forwarded_header("198.51.100.2")
    opened = post_rest(small_quota_server, "open-session", client_headers, input={}).json()
    session = {"id": opened["session"]["id"]}

    def send(route, headers=client_headers, **body):
        return post_rest(
            small_quota_server, route, headers, opened["ownerToken"], session=session, **body
        )

    responses = (send("roll-dice", **ROLL) for _ in range(20))
    rejection = next(response for response in responses if not response.is_success)
    assert get_rest_error(rejection) == (422, "LIMIT_EXCEEDED")
    assert "ROLLPROOF_MAX_LOG_BYTES_WITHOUT_KEY" in rejection.text
    assert send("rotate-token", input={"role": "VIEWER"}).is_success
    assert send("roll-dice", {}, **ROLL).is_success
    assert send("close-session", input={}).is_success


def test_invalid_optional_key_is_rejected(small_quota_server):
    assert get_rest_error(
        post_rest(small_quota_server, "roll-dice", {"X-API-Key": "wrong"}, **ROLL)
    ) == (
        401,
        "UNAUTHENTICATED",
    )
    for headers in {}, {"X-API-Key": ""}, {"X-API-Key": "right"}:
        assert post_rest(small_quota_server, "roll-dice", headers, **ROLL).is_success


def get_client_quota(address, origin=""):
    scope = {"client": (address, 1), "server": ("192.0.2.1", 8000)}
    client = (
        Authenticator(Settings(), "a secret").authenticate(scope, "", "", origin).anonymous_client
    )
    return client.name, client.max_sessions


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "127.0.0.2", "::1", "::ffff:127.0.0.1", "192.0.2.1"]
)
def test_localhost_is_one_client(address):
    for origin in "", "http://localhost:30000", "http://127.0.0.1", "http://[::1]:8000":
        assert get_client_quota(address, origin) == ("address:local", 5_000)
    for origin in (
        "https://site.example",
        "null",
        "http://localhost.example",
        "http://127.0.0.1.example",
    ):
        assert get_client_quota(address, origin) == ("address:local", 100)


def test_ipv6_prefix_is_one_client():
    assert (
        get_client_quota("2001:db8::1")
        == get_client_quota("2001:db8::ffff:1")
        != get_client_quota("2001:db8:0:1::1")
    )
    assert (
        get_client_quota("::ffff:192.0.2.7")
        == get_client_quota("192.0.2.7")
        != get_client_quota("::ffff:192.0.2.8")
    )


def test_forbidden_origin_has_no_effect(tmp_path):
    with Server(tmp_path, cors_origins="https://vtt.example") as server:

        def open_session(origin):
            headers = {"Origin": origin, "Content-Type": "text/plain"}
            return server.http.post("/v1/open-session", content='{"input": {}}', headers=headers)

        for origin in "https://other.example", "null", "http://vtt.example", "http://127.0.0.1:1":
            assert get_rest_error(open_session(origin)) == (403, "FORBIDDEN")
            response = server.http.get("/graphql?query={__typename}", headers={"Origin": origin})
            assert response.status_code == 403
        assert "rollproof_stored_sessions 0.0" in server.http.get("/metrics").text
        assert open_session("https://vtt.example").is_success
        assert open_session(server.url).is_success


@pytest.mark.parametrize(
    ("host", "allowed"),
    [(b"dice.example", True), (b"dice.example:443", True), (b"dice.example:8000", False)],
)
def test_same_origin_behind_proxy(host, allowed):
    assert (
        origins.is_origin_allowed([], {b"origin": b"https://dice.example", b"host": host})
        == allowed
    )
