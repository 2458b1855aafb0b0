"""The stateless `correctedCharacter` applies the same rules as `correctCharacter`."""

import pytest

from tests.helpers.session_driver import SessionDriver

FIGHTER = {"characterClass": "FIGHTER", "level": 7}


@pytest.mark.parametrize(
    ("role", "state", "changes", "implied"),
    [
        ("combatant", FIGHTER | {"wounds": 1, "targetShift": 1}, {"wounds": 0}, {"targetShift": 0}),
        ("combatant", FIGHTER | {"wounds": 4}, {"level": 1}, {"wounds": 1}),
        ("adventurer", {"energy": 0, "wakeAttempts": 2}, {"energy": 9}, {"incapacitated": False}),
        ("caster", {"die": "D4", "maxDie": "D8"}, {"recharge": "RAPID"}, {"die": "D4"}),
    ],
)
def test_matches_session_correction(server, role, state, changes, implied):
    character, correction = {"id": "c", role: state}, {"name": "New", role: changes}
    stateless = server.post_ok("corrected-character", input={"character": character, **correction})
    driver = SessionDriver(server, characters=[character])
    stored = driver.perform("correct-character", {"character": "c", "reason": "r", **correction})
    assert [stateless] == stored["characters"]
    assert stateless[role].items() >= (changes | implied).items()


def test_empty_correction_fills_defaults(server):
    character = {"id": "c", "caster": {"die": "D8"}}
    filled = server.post_ok("corrected-character", input={"character": character})
    assert (filled["caster"]["maxDie"], filled["combatant"]) == ("D8", None)


def test_invalid_change_reports_field(server):
    correction = {"character": {"id": "c", "caster": {"die": "D8"}}, "caster": {"die": "D12"}}
    (error,) = server.post_rest("corrected-character", input=correction).json()["errors"]
    assert (error["code"], error["field"]) == ("INVALID_INPUT", ["input", "caster", "die"])
