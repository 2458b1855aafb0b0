"""A usage error names the parameter and the expected value, and echoes no secret."""

import pytest

from rollproof import Refusal, play
from rollproof.games.power_die.casting import CastInput
from rollproof_client import AsyncClient, Client, Unanswered
from tests.helpers.blocking_proxies import run_redirecting_proxy

SECRET = "hunter2"


@pytest.mark.parametrize("client_class", [Client, AsyncClient])
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"http://127.0.0.1/#table=ID&token={SECRET}", "got a session link"),
        (f"127.0.0.1/#table=ID&token={SECRET}", "got a session link"),
        (f"http://127.0.0.1/?key={SECRET}", "without a query or a fragment"),
        (f"ftp://user:{SECRET}@127.0.0.1", "http://"),
        (f"http://user:{SECRET}/@127.0.0.1", "http://"),
    ],
)
def test_invalid_url_is_not_echoed(client_class, url, expected):
    with pytest.raises(ValueError, match=expected) as raised:
        client_class(url)
    assert SECRET not in str(raised.value)


def test_url_password_is_not_echoed(server):
    with run_redirecting_proxy(server, 308) as proxy_url:
        for url in (f"{server.url}/wrong", proxy_url):
            with (
                Client(url.replace("//", f"//user:{SECRET}@"), patience=0) as client,
                pytest.raises(Unanswered, match=r"127\.0\.0\.1") as raised,
            ):
                client.call("rules")
            assert SECRET not in str(raised.value)


@pytest.mark.parametrize("client_class", [Client, AsyncClient])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"retries": 3}, '^Unknown option "retries". Use api_key, .*patience'),
        ({"timeout": "5"}, "^timeout must be a number of seconds, got str"),
        ({"patience": "5"}, "^patience must be a number of seconds, got str"),
    ],
)
def test_invalid_option_is_named(server, client_class, options, expected):
    with pytest.raises(TypeError, match=expected):
        client_class(server.url, **options)


def test_invalid_action_is_described(server):
    with Client(server.url) as client:
        with pytest.raises(TypeError, match=r"^action must be .* got the class CastInput"):
            client.play(CastInput)
        with pytest.raises(TypeError, match=r"^action must be .* got a value of type str"):
            client.open().play("resolveCast")
    with pytest.raises(KeyError, match=r"action must be .* got the class CastInput"):
        play(CastInput, None)


def test_unknown_question_is_named(server):
    with (
        Client(server.url) as client,
        pytest.raises(Refusal, match=r'^question must be .* "castOds". Did you mean castOdds\?'),
    ):
        client.ask("castOds")
