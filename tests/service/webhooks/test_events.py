"""The content of webhook events, and the validation of webhook settings."""

import pytest

from rollproof.core import limits as rule_limits
from rollproof_service import limits
from rollproof_service.settings import SettingError, read_settings
from tests.helpers.servers import Server
from tests.helpers.session_driver import OGRE, SessionDriver
from tests.helpers.signing_device import SigningDevice, play_with_throws
from tests.helpers.webhook_receiver import SECRET, Receiver, get_sequences

KEY = "k" * 32


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module")
def server(receiver, tmp_path_factory):
    settings = {"admin_keys": f"backend:{KEY}", **receiver.settings}
    with Server(tmp_path_factory.mktemp("hooks"), **settings) as running:
        yield running
    assert "Traceback" not in running.log


def wait_for_last_event(receiver, driver):
    return receiver.wait_for_events(driver, driver.get_state()["sequence"])[-1]["data"]


def test_events_match_viewer_entries(server, receiver):
    driver = SessionDriver(server)
    driver.play_format_1_operations()
    play_with_throws(driver)
    driver.perform("set-character", OGRE)
    driver.perform("resolve-hit", {"character": "ogre", "label": "Classified"})
    driver.perform("add-note", {"text": "Classified"}, secret=True)
    driver.perform("close-session", {"reveal": False})
    entries = server.post_ok("session-entries", driver.viewer, id=driver.id)
    events = receiver.wait_for_events(driver, len(entries) - 1)
    assert [event["data"]["entry"] for event in events] == entries
    assert [event["id"] for event in events] == [entry["receipt"]["id"] for entry in entries]
    assert [(event["type"], event["timestamp"]) for event in events] == [
        ("session.entry", entry["at"]) for entry in entries
    ]
    assert sum(entry["sealed"] for entry in entries) == 3
    all_bodies = b"".join(event["body"] for event in events).decode()
    assert not any(secret in all_bodies for secret in ("Classified", driver.owner, driver.viewer))


def test_due_reports_turn_and_throws(server, receiver):
    driver = SessionDriver(server)
    ada = SigningDevice.create_player(driver)
    assert wait_for_last_event(receiver, driver)["due"] == {"turn": None, "throws": []}
    driver.perform("set-turns", {"order": ["mira", "goblin"]})
    call = ada.receive_call(ask=True)
    mira = {"character": "mira", "round": 1, "players": ["Ada"]}
    assert wait_for_last_event(receiver, driver)["due"] == {"turn": mira, "throws": [call]}
    ada.throw(call)
    driver.perform("end-turn")
    goblin = {"character": "goblin", "round": 1, "players": []}
    assert wait_for_last_event(receiver, driver)["due"] == {"turn": goblin, "throws": []}
    ada.receive_call()
    driver.perform("close-session")
    assert wait_for_last_event(receiver, driver)["due"] == {"turn": None, "throws": []}


@pytest.mark.parametrize(
    ("headers", "name"),
    [({"X-API-Key": KEY}, "backend"), ({}, None), ({"Origin": "https://far.example"}, None)],
)
def test_event_has_key_name_and_metadata(server, receiver, headers, name):
    opening = {"name": "Keep", "metadata": [{"key": "account", "value": "Zoë 7"}]}
    opened = server.http.post("/v1/open-session", json={"input": opening}, headers=headers).json()
    driver = SessionDriver(server)
    driver.id, driver.owner = opened["session"]["id"], opened["ownerToken"]
    driver.roll()
    assert receiver.wait_for_events(driver, 1)[-1]["data"]["session"] == {
        "id": driver.id,
        "name": "Keep",
        "keyName": name,
        "metadata": {"account": "Zoë 7"},
        "sequence": 1,
        "closed": False,
    }


def test_retries_and_rejections_send_nothing(server, receiver):
    driver = SessionDriver(server)
    driver.roll(requestId="once")
    receiver.wait_for_events(driver, 1)
    driver.roll(requestId="once")
    assert driver.send("resolve-cast", {"character": "mira", "cost": 99}).is_error
    driver.roll()
    assert get_sequences(receiver.wait_for_events(driver, 2)) == [0, 1, 2]


def test_large_entry_omits_fetchable_fields(server, receiver):
    driver = SessionDriver(server)
    driver.perform("roll-dice", {"notation": "500d6"})
    small, large = receiver.wait_for_events(driver, 1)
    assert len(large["body"]) < 20_000
    assert small["data"]["omitted"] == []
    assert sorted(large["data"]["omitted"]) == ["entry.outcome", "entry.receipt.token"]
    (entry,) = server.post_ok("session-entries", driver.viewer, id=driver.id, after=0, first=1)
    assert entry["outcome"]["total"] == sum(roll["face"] for roll in entry["rolls"])
    receipt = entry["receipt"] | {"token": None}
    assert large["data"]["entry"] == entry | {"outcome": None, "receipt": receipt}


@pytest.mark.slow
def test_largest_session_fits_size_limit(server, receiver):
    def make_name(index):
        return f"{index:03}".ljust(rule_limits.NAME_LENGTH, "🎲")

    text = "🎲" * rule_limits.TEXT_LENGTH
    metadata = [{"key": make_name(n), "value": text} for n in range(limits.METADATA_ITEMS)]
    characters = [{"id": f"{n}", "name": make_name(n)} for n in range(rule_limits.CHARACTERS)]
    driver = SessionDriver(server, name=make_name(0), metadata=metadata, characters=characters)
    for n in range(rule_limits.PLAYERS - 1):
        driver.invite(make_name(n), ["0"], ["rollDice"])
    device = SigningDevice.create_player(driver, make_name(999), ["0"])
    driver.perform("set-turns", {"order": ["0"]})
    for _ in range(rule_limits.CALLS // 2):
        device.receive_call(ask=True)
    driver.perform("roll-dice", {"notation": "1000d1000"}, requestId=text)
    events = receiver.wait_for_events(driver, driver.get_state()["sequence"])
    assert max(len(event["body"]) for event in events) < 20_000
    omitted = {path for event in events for path in event["data"]["omitted"]}
    assert omitted >= {"due.throws", "due.turn.players", "entry.characters"}
    assert all(len(event["data"]["session"]["metadata"]) == len(metadata) for event in events)


URL = "https://backend.example/hook"


@pytest.mark.parametrize(
    ("url", "secret", "message"),
    [
        (URL, "", "SECRET: use what this prints"),
        ("", SECRET, "SECRET: set ROLLPROOF_WEBHOOK_URL too"),
        ("backend.example/hook", SECRET, "URL: use a URL like"),
        ("ftp://user:hunter2@backend.example", SECRET, "URL: use a URL like"),
        (URL, "whsec_hunter22", "SECRET: use what this prints"),
        (URL, "hunter2 is a pass phrase, and no base64", "SECRET: use what this prints"),
        (URL, f"{SECRET},whsec_hunter22", "SECRET: use what this prints"),
        (URL, " , ", "SECRET: use what this prints"),
        (URL, "whsec_" + "A" * 88, "SECRET: use what this prints"),
    ],
)
def test_invalid_setting_is_rejected(monkeypatch, url, secret, message):
    monkeypatch.setenv("ROLLPROOF_WEBHOOK_URL", url)
    monkeypatch.setenv("ROLLPROOF_WEBHOOK_SECRET", secret)
    with pytest.raises(SettingError, match=message) as raised:
        read_settings()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("secret", [f" {SECRET}\n", "A" * 32, "whsec_" + "A" * 86 + "=="])
def test_valid_secret_forms_are_accepted(monkeypatch, secret):
    monkeypatch.setenv("ROLLPROOF_WEBHOOK_URL", f" {URL}\n")
    monkeypatch.setenv("ROLLPROOF_WEBHOOK_SECRET", secret)
    settings = read_settings()
    assert settings.webhook_url.get_secret_value() == URL
    assert settings.webhook_secret.get_secret_value() == secret.strip()
