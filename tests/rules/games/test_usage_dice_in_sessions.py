"""Usage Dice in a session: attackers, notices and corrections."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollproof import (
    AreaHitInput,
    Combatant,
    HealingInput,
    HitInput,
    Refusal,
    ScriptedDice,
    SeededDice,
    play,
)
from rollproof.core.type_info import get_field_types
from rollproof.core.validation import validate
from rollproof.core.versioning import strip_unused_fields
from rollproof.games.usage_dice.system import USAGE_DICE

FIGHTER = Combatant(character_class="FIGHTER", level=7)
HURT, OUT = FIGHTER.replace(wounds=1), FIGHTER.replace(wounds=4)
GOBLIN = Combatant(character_class="MONSTER", level=1)
THIEF = Combatant(character_class="THIEF", level=4)
WORN = FIGHTER.replace(target_shift=2)
D8, D6 = {"die": "D8", "target": 6}, {"die": "D6", "target": 4}
CUSTOM = Combatant(custom_track=[D8, D6], target_shift=2)


def build_hit(combatant=FIGHTER, character="Orc", **fields):
    return HitInput(combatant=combatant, character=character, **fields)


def build_healing(combatant=HURT, character="Orc", **fields):
    return HealingInput(combatant=combatant, character=character, **fields)


def build_area_hit(**fields):
    targets = [
        build_hit(),
        build_hit(GOBLIN, None, label="runt", by="Bel"),
        build_hit(OUT, "Elf", by="Mira"),
    ]
    return AreaHitInput(targets=targets, **fields)


def get_notice(action, dice):
    (operation,) = (
        candidate for candidate in USAGE_DICE.actions if candidate.input is type(action)
    )
    return operation.notice(action, play(action, dice).outcome)


@pytest.mark.parametrize(
    ("action", "faces", "summary", "expected_notice"),
    [
        (build_hit(), [6], "Orc rolls 6 on a d8, needing 6: averted.", "Orc is hit: unhurt."),
        (
            build_hit(by="Bel", label="Axe"),
            [1],
            "Axe: Bel hits Orc, who rolls 1 on a d8, needing 6: wounded, now a d6 needing 4.",
            "Bel hits Orc: wounded.",
        ),
        (
            build_hit(GOBLIN, None, by="Bel", hits=2),
            [4, 1],
            "Bel hits the combatant, who saves against 2 hits, rolling 4 and 1: 1 wound, now out.",
            "Bel hits the combatant: out.",
        ),
        (
            build_area_hit(by="Mira", label="Blast"),
            [1, 4],
            "Blast by Mira: Orc takes 1 wound; runt, hit by Bel, is unhurt; Elf was already out.",
            "An area attack by Mira: Orc is wounded; target 2, hit by Bel, is unhurt; Elf is out.",
        ),
        (
            build_healing(by="Mira", label="Potion"),
            [1],
            "Potion: Mira heals Orc, who regains 1 step from 1 Hit Die of healing, rolling 1:"
            " now a d8 needing 6.",
            "Mira heals Orc: better.",
        ),
        (
            build_healing(by="Orc"),
            [6],
            "Orc heals themselves and regains no step from 1 Hit Die of healing, rolling 6:"
            " still a d6 needing 4.",
            "Orc heals themselves: no better.",
        ),
        (
            build_healing(OUT, method="FULL"),
            [],
            "Orc is healed in full: now a d8 needing 6.",
            "Orc is healed: back up.",
        ),
        (
            build_healing(OUT, None),
            [2],
            "The combatant regains no step from 1 Hit Die of healing, rolling 2: still out.",
            "The combatant is healed: still out.",
        ),
    ],
)
def test_summary_and_notice(action, faces, summary, expected_notice):
    assert play(action, ScriptedDice(faces)).summary == summary
    assert get_notice(action, ScriptedDice(faces)) == expected_notice


@pytest.mark.parametrize("seed", range(20))
def test_notice_omits_numbers_and_label(seed):
    strike = build_hit(label="SECRET", damage="3d6", by="Bel")
    for action in (
        strike,
        AreaHitInput(label="SECRET", targets=[strike, strike]),
        build_healing(label="SECRET", hit_dice=3),
    ):
        assert not re.search(r"\d|SECRET", get_notice(action, SeededDice(str(seed))))


def test_character_is_target():
    for model in (HitInput, HealingInput):
        assert get_field_types(model)["character"].is_target
        assert not get_field_types(model)["by"].is_target


@pytest.mark.parametrize(
    ("action", "is_new"),
    [
        (build_hit(label="Axe"), False),
        (build_healing(), False),
        (build_hit(by="Bel"), True),
        (build_area_hit(), True),
        (AreaHitInput(targets=[build_hit()], by="Bel"), True),
        (build_healing(by="Bel"), True),
        (build_healing(label="Potion"), True),
    ],
)
def test_new_fields_require_version_2(action, is_new):
    used_versions = {}
    strip_unused_fields(type(action), action.as_input(), used_versions)
    assert set(used_versions.values()) == ({2} if is_new else set())


def test_area_dice_name_their_character():
    class RecordingDice(SeededDice):
        def next_face(self, sides, purpose):
            owners.append(self.character)
            return sides

    owners = []
    play(
        AreaHitInput(
            targets=[
                build_hit(hits=2),
                build_hit(character=None),
                build_hit(OUT),
                build_hit(HURT, "Elf"),
            ]
        ),
        RecordingDice("a"),
    )
    assert owners == ["Orc", "Orc", None, "Elf"]


@pytest.mark.parametrize(
    ("before", "changes", "implied"),
    [
        (WORN, {"wounds": 2}, {"targetShift": 0}),
        (WORN, {"wounds": 4}, {"targetShift": 0}),
        (WORN, {"wounds": 2, "targetShift": 1}, {}),
        (WORN, {"wounds": 0, "level": 7, "conPoints": 0}, {}),
        (WORN, {"level": 8}, {"targetShift": 0}),
        (WORN, {"levelBump": 1}, {"targetShift": 0}),
        (WORN, {"characterClass": "CLERIC"}, {"targetShift": 0}),
        (WORN, {"characterClass": "MONSTER"}, {}),
        (WORN, {"level": 6, "levelBump": 1}, {}),
        (THIEF.replace(target_shift=1), {"fortitudeDie": True}, {}),
        (THIEF.replace(wounds=2), {"level": 5}, {"wounds": 3}),
        (THIEF.replace(wounds=2), {"level": 5, "wounds": 2}, {}),
        (THIEF.replace(wounds=2), {"fortitudeDie": True}, {"wounds": 3}),
        (THIEF.replace(wounds=2, fortitude_die=True), {"fortitudeDie": False}, {"wounds": 1}),
        (OUT, {"level": 1}, {"wounds": 1}),
        (FIGHTER.replace(wounds=2, target_shift=1), {"level": 2}, {"wounds": 1, "targetShift": 0}),
        (CUSTOM, {"customTrack": [D8]}, {}),
        (CUSTOM, {"customTrack": [D6]}, {"targetShift": 0}),
        (CUSTOM, {"characterClass": "FIGHTER", "level": 7}, {"customTrack": None}),
        (
            OUT.replace(level_bump=1),
            {"customTrack": [D6]},
            {"characterClass": None, "level": None, "levelBump": 0, "wounds": 1},
        ),
    ],
)
def test_correction_implied_changes(before, changes, implied):
    assert before.implied_by(changes) == implied
    validate(Combatant, before.as_output() | implied | changes)


@pytest.mark.parametrize(
    ("before", "changes", "field"),
    [
        (WORN, {"wounds": 9}, "wounds"),
        (WORN, {"wounds": "two"}, "wounds"),
        (WORN, {"level": 99, "wounds": 2}, "level"),
        (OUT, {"level": [1]}, "level"),
        (OUT, {"level": 1, "wounds": 4}, "wounds"),
        (OUT, {"customTrack": [D6], "level": 3}, "level"),
        (OUT, {"customTrack": []}, "customTrack"),
        (CUSTOM, {"level": 3}, "level"),
    ],
)
def test_invalid_correction_names_its_field(before, changes, field):
    corrected = before.as_output() | before.implied_by(changes) | changes
    with pytest.raises(Refusal) as raised:
        validate(Combatant, corrected)
    assert [error.field for error in raised.value.errors] == [(field,)]


ROWS = {
    "characterClass": st.sampled_from(["FIGHTER", "CLERIC", "THIEF", "MAGIC_USER", "MONSTER"]),
    "level": st.integers(1, 20),
    "levelBump": st.integers(0, 3),
    "fortitudeDie": st.booleans(),
}


@given(st.fixed_dictionaries(ROWS), st.fixed_dictionaries({}, optional=ROWS), st.data())
def test_new_track_preserves_out(row, changes, data):
    before = validate(Combatant, row)
    before = before.replace(wounds=data.draw(st.integers(0, len(before.track))))
    if step := before.condition.get_step_for_next_save(before.track):
        before = before.replace(target_shift=step.die.sides - step.target)
    after = validate(Combatant, before.as_output() | before.implied_by(changes) | changes)
    assert after.out == before.out
