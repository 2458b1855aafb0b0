"""Labels, notices and corrections in the Power Die and in Play, Energy and Mind."""

import pytest

from rollproof import (
    ACTIONS,
    PLAY_ENERGY_MIND,
    POWER_DIE,
    Adventurer,
    AssistantInput,
    Refusal,
    ScenarioInput,
    ScriptedDice,
    SeededDice,
    play,
    validate,
)
from rollproof.core.type_info import get_field_types

EXAMPLES = {**POWER_DIE.examples, **PLAY_ENERGY_MIND.examples}
ACTION_NAMES = [action.name for action in (*POWER_DIE.actions, *PLAY_ENERGY_MIND.actions)]
AXE = [{"name": "axe"}]


def build_example(name, **fields):
    return validate(ACTIONS[name].input, EXAMPLES[name] | {"character": "Mira"} | fields)


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_label_only_prefixes_summary(name):
    unlabelled = play(build_example(name, label=None), SeededDice("a"))
    labelled = play(build_example(name, label="Dusk"), SeededDice("a"))
    assert (labelled.outcome, labelled.summary) == (
        unlabelled.outcome,
        f"Dusk: {unlabelled.summary}",
    )


@pytest.mark.parametrize("name", ACTION_NAMES)
def test_notice_omits_numbers_and_label(name):
    action = build_example(name, label="Dusk")
    for seed in range(40):
        notice = ACTIONS[name].notice(action, play(action, SeededDice(str(seed))).outcome)
        assert notice.startswith("Mira ")
        assert not any(map(str.isdigit, notice))
        assert "Dusk" not in notice


@pytest.mark.parametrize(
    ("name", "fields", "faces", "notice"),
    [
        ("resolveCast", {}, [1, 5, 1], "Mira casts a power: succeeds."),
        ("resolveCast", {"skill": None, "purpose": "EDGE"}, [1], "Mira uses an Edge."),
        ("wakeUp", {}, [4, 4], "Mira wakes."),
        ("wakeUp", {}, [4, 5], "Mira is still out cold."),
        ("resolveScenario", {"adventurer": {"play": 1}, "riskPlay": True}, [2], "Mira collapses."),
        (
            "resolveScenario",
            {"assistants": [{"character": "Tam", "adventurer": {"energy": 3}, "factors": AXE}]},
            [1, 9, 9, 1, 3],
            "Mira fights: fails. Tam helps, and is incapacitated. Mira must now defend.",
        ),
    ],
)
def test_notice_text(name, fields, faces, notice):
    action = build_example(name, **fields)
    assert ACTIONS[name].notice(action, play(action, ScriptedDice(faces)).outcome) == notice


def test_only_assistant_is_target():
    assert get_field_types(AssistantInput)["character"].is_target
    assert not get_field_types(ScenarioInput)["character"].is_target


def test_scenario_dice_name_their_character():
    owners = []

    class RecordingDice(SeededDice):
        def next_face(self, sides, purpose):
            owners.append(self.character)
            return super().next_face(sides, purpose)

    team = [{"character": name, "adventurer": {}, "factors": AXE} for name in ("Tam", None, "Bo")]
    play(build_example("resolveScenario", assistants=team), RecordingDice("a"))
    assert owners == ["Mira"] * 4 + ["Tam", None, "Bo"]


def test_play_error_explains_handover():
    with pytest.raises(Refusal, match="Hand over: a teammate's player or the game master sends"):
        play(build_example("resolveScenario", adventurer={"play": 0}), SeededDice("a"))


@pytest.mark.parametrize(
    ("state", "changes", "out", "attempts"),
    [
        ({"energy": 0}, {"energy": 5}, False, 0),
        ({"energy": 0, "mind": 0}, {"energy": 5, "mind": 5}, False, 0),
        ({"energy": 0}, {"energy": 5, "wakeAttempts": 1}, False, 1),
        ({"energy": 0}, {"energy": 5, "incapacitated": True}, True, 2),
        ({"energy": 0, "mind": 0}, {"mind": 5}, True, 2),
        ({"energy": 0}, {"energy": 5, "mind": 0}, True, 2),
        ({"energy": 0}, {"play": 5}, True, 2),
        ({"play": 0, "energy": 9, "incapacitated": True}, {"energy": 50}, True, 2),
    ],
)
def test_refilling_pools_wakes_adventurer(state, changes, out, attempts):
    before = Adventurer(wake_attempts=2, **state)
    after = validate(Adventurer, before.as_output() | before.implied_by(changes) | changes)
    assert (after.incapacitated, after.wake_attempts) == (out, attempts)
