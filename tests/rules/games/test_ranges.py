"""Boundary values of every input range."""

from copy import deepcopy

import pytest

from rollproof import ACTIONS, Refusal, validate

STEP, FACTOR = {"die": "D6", "target": 3}, {"name": "f"}
FIGHTER = {"characterClass": "FIGHTER", "level": 7}
ASSISTANT = {"adventurer": {}, "factors": [FACTOR]}
VALID_INPUTS = {
    "resolveCast": {"caster": {"die": "D8"}, "cost": 1, "skill": {"die": "D6"}},
    "recoverPower": {"caster": {"die": "D8"}, "minutes": 1},
    "resolveHit": {"combatant": FIGHTER},
    "resolveAreaHit": {"targets": [{"combatant": {"customTrack": [STEP]}}]},
    "resolveHealing": {"combatant": FIGHTER},
    "resolveScenario": {
        "adventurer": {},
        "kind": "COMBAT",
        "factors": [FACTOR | {"skill": {"name": "s", "rating": 1}}],
        "assistants": [ASSISTANT],
    },
    "finishRest": {"adventurer": {}},
    "rollDice": {"notation": "d6"},
}


def get_errors(operation, path, value):
    action = parent = deepcopy(VALID_INPUTS[operation])
    *keys, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in keys:
        parent = parent.setdefault(key, {}) if isinstance(key, str) else parent[key]
    parent[last] = value
    try:
        validate(ACTIONS[operation].input, action)
    except Refusal as refusal:
        return [(error.code, ".".join(error.field)) for error in refusal.errors]
    return []


@pytest.mark.parametrize(
    ("operation", "path", "minimum", "maximum", "build_value"),
    [
        ("resolveCast", "cost", 0, 100, int),
        ("resolveCast", "caster.minutesBanked", 0, 59, int),
        ("resolveCast", "skill.modifier", -1000, 1000, int),
        ("resolveCast", "skill.targetNumber", -1000, 1000, int),
        ("resolveCast", "label", 1, 100, "🎲".__mul__),
        ("resolveCast", "character", 1, 100, "x".__mul__),
        ("recoverPower", "minutes", 0, 10_080, int),
        ("resolveHit", "hits", 1, 100, int),
        ("resolveHit", "combatant.level", 1, 20, int),
        ("resolveHit", "combatant.levelBump", 0, 19, int),
        ("resolveHit", "combatant.conPoints", 0, 2, int),
        ("resolveHit", "combatant.maxConPoints", 0, 2, int),
        ("resolveAreaHit", "targets", 1, 50, [{"combatant": FIGHTER}].__mul__),
        ("resolveAreaHit", "targets.0.combatant.customTrack", 1, 20, [STEP].__mul__),
        ("resolveHealing", "hitDice", 1, 100, int),
        ("resolveScenario", "energyLossOnFailure", 0, 100, int),
        ("resolveScenario", "check.chance", -1000, 1000, int),
        ("resolveScenario", "factors.0.rating", -1000, 1000, int),
        ("resolveScenario", "factors.0.skill.rating", -1000, 1000, int),
        ("resolveScenario", "factors", 1, 20, [FACTOR].__mul__),
        ("resolveScenario", "assistants.0.factors", 1, 20, [FACTOR].__mul__),
        ("resolveScenario", "assistants", None, 10, [ASSISTANT].__mul__),
        ("resolveScenario", "megaspell", 1, 20, [FACTOR].__mul__),
        ("finishRest", "toEnergy", 0, 100, int),
        ("finishRest", "adventurer.restPoints", 0, 20, int),
        ("finishRest", "adventurer.wakeAttempts", 0, 3, int),
        ("rollDice", "notation", 2, 256, lambda length: "d6".ljust(length)[:length]),
    ],
)
def test_range_boundaries(operation, path, minimum, maximum, build_value):
    assert get_errors(operation, path, build_value(maximum)) == []
    assert get_errors(operation, path, build_value(maximum + 1)) == [("LIMIT_EXCEEDED", path)]
    if minimum is not None:
        assert get_errors(operation, path, build_value(minimum)) == []
        assert get_errors(operation, path, build_value(minimum - 1)) == [("INVALID_INPUT", path)]


@pytest.mark.parametrize(
    ("operation", "path", "value"),
    [
        ("finishRest", "adventurer.play", 101),
        ("finishRest", "adventurer.mind", -1),
        ("resolveHit", "combatant.wounds", 5),
        ("resolveHit", "combatant.targetShift", 3),
        ("resolveHit", "combatant.targetShift", -5),
        ("resolveAreaHit", "targets.0.combatant.customTrack.0.target", 7),
        ("resolveAreaHit", "targets.0.combatant.customTrack.0.target", 1),
        ("resolveCast", "caster.maxDie", "SPENT"),
        ("resolveCast", "cost", True),
        ("resolveCast", "lastGasp", 1),
        ("resolveScenario", "check", {}),
        *[
            ("resolveCast", "label", f"a{character}")
            for character in "\n\x00\x1b\x7f\x9b\u2028\u202e\ud800"
        ],
    ],
)
def test_invalid_value_is_rejected(operation, path, value):
    assert get_errors(operation, path, value) == [("INVALID_INPUT", path)]


@pytest.mark.parametrize(
    ("operation", "changes", "field_names"),
    [
        ("resolveCast", {"caster": {"die": "D8", "maxDie": "D6"}}, "die maxDie"),
        ("resolveHit", {"hits": 1, "damage": "d6"}, "hits damage"),
        ("resolveHit", {"combatant": {"level": 1}}, "characterClass customTrack"),
        (
            "resolveHit",
            {"combatant": FIGHTER | {"customTrack": [STEP]}},
            "characterClass customTrack",
        ),
        (
            "resolveHit",
            {"combatant": {"customTrack": [STEP], "levelBump": 1}},
            "levelBump customTrack",
        ),
        (
            "resolveHit",
            {"combatant": FIGHTER | {"wounds": 4, "targetShift": 1}},
            "wounds targetShift",
        ),
        (
            "resolveHit",
            {"combatant": FIGHTER | {"conPoints": 2, "maxConPoints": 1}},
            "conPoints maxCon",
        ),
        ("resolveScenario", {"check": {"passed": True}, "megaspell": [FACTOR]}, "check megaspell"),
        ("resolveScenario", {"check": {"passed": True, "chance": 1}}, "chance passed"),
        ("finishRest", {"adventurer": {"mind": 0, "restPoints": 1}}, "restPoints incapacitated"),
    ],
)
def test_conflict_names_both_fields(operation, changes, field_names):
    with pytest.raises(Refusal) as raised:
        validate(ACTIONS[operation].input, VALID_INPUTS[operation] | changes)
    assert raised.value.code == "INVALID_INPUT"
    assert all(field in raised.value.message for field in field_names.split())
