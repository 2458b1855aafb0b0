"""Trait rolls, the Wild Die and Bennies."""

import pytest

from rollproof import (
    Caster,
    CastInput,
    Refusal,
    ScriptedDice,
    SeededDice,
    TraitInput,
    play,
    validate,
)


def play_trait(*faces, die="D8", **fields):
    return play(TraitInput(die=die, **fields), ScriptedDice(faces))


def build_cast(cost, **skill):
    return CastInput(caster=Caster(die="D12"), cost=cost, skill={"die": "D4", **skill})


def test_trait_roll_matches_skill_roll():
    for seed in map(str, range(50)):
        fields = {"die": "D4", "wild_die": "D8", "bennies": 2, "target_number": 7}
        trait_result = play(TraitInput(**fields), SeededDice(seed))
        cast_result = play(build_cast(0, **fields), SeededDice(seed))
        assert trait_result.rolls == cast_result.rolls
        assert trait_result.outcome.as_output() == cast_result.outcome.skill.as_output()


def test_wild_and_confirm_dice():
    assert play_trait(2, 6, wild_die="D10").outcome.total == 6
    assert play_trait(2, 10, 3, wild_die="D10").outcome.total == 13
    extra = play_trait(1, 1, wild_card=False, edition="ADVENTURE")
    assert [(roll.sides, roll.purpose) for roll in extra.rolls] == [(8, "SKILL"), (6, "CONFIRM")]


@pytest.mark.parametrize(
    ("edition", "faces", "total", "spent", "critical", "backlash"),
    [
        ("DELUXE", [4, 1], 4, 0, False, False),
        ("DELUXE", [1, 3, 5, 1], 5, 1, False, False),
        ("DELUXE", [2, 2, 1, 3, 2, 1], 3, 2, False, True),
        ("DELUXE", [3, 1, 1, 3, 1, 3], 3, 2, False, False),
        ("DELUXE", [1, 3, 3, 1, 3, 1], 3, 2, False, True),
        ("DELUXE", [1, 1, 2, 2, 1, 1], 2, 2, False, False),
        ("DELUXE", [1, 1, 1, 1, 1, 1], 1, 2, True, True),
        ("ADVENTURE", [1, 1], 1, 0, True, True),
        ("ADVENTURE", [3, 3, 1, 1], 1, 1, True, True),
    ],
)
def test_kept_roll_after_rerolls(edition, faces, total, spent, critical, backlash):
    roll = play_trait(*faces, edition=edition, bennies=2).outcome
    assert (roll.total, roll.bennies_spent) == (total, spent)
    assert (roll.success, roll.critical_failure, roll.backlash) == (total >= 4, critical, backlash)


def test_benny_rerolls_critical_failure():
    roll = play_trait(1, 1, 1, 2, modifier=5, bennies=3).outcome
    assert (roll.success, roll.bennies_spent) == (True, 1)


def test_cast_pays_by_kept_roll():
    result = play(build_cast(3, bennies=5, edge="WIZARD"), ScriptedDice([1, 2, 2, 6, 2, 1]))
    assert result.summary == (
        "The caster spends 1 Benny, succeeds with 8 (1 raise), pays 2 PP and rolls 1 on a d12:"
        " the Power Die drops to a d10."
    )


def test_trait_summaries():
    assert play_trait(1, 3).summary == "The character rolls a d8 against 4 and fails with 3."
    assert play_trait(
        *[1] * 6, character="Mira", modifier=10, bennies=2, label="Climb"
    ).summary == ("Climb: Mira rolls a d8+10 against 4, spends 2 Bennies and fails critically.")


class AlwaysAcingDice(SeededDice):
    """Each die aces until one more ace would reach 2,000."""

    run = 0

    def next_face(self, sides, purpose):
        self.run = self.run + sides if self.rolls and self.rolls[-1].purpose is purpose else sides
        return sides if self.run < 2000 else 1


@pytest.mark.parametrize(
    "skill",
    [{"wild_die": "D4"}, {"bennies": 1}, {"bennies": 10}, {"bennies": 10, "wild_die": "D4"}],
)
def test_aces_reserve_dice_for_rerolls(skill):
    action = build_cast(3, target_number=1000, modifier=-1000, edge="WIZARD", **skill)
    result = play(action, AlwaysAcingDice("any"))
    assert (len(result.rolls), result.rolls[-1].purpose) == (1000, "POWER")
    assert result.outcome.skill.bennies_spent == action.skill.bennies


def test_most_dice_includes_rerolls():
    for action in (TraitInput(die="D4", bennies=10), build_cast(1, bennies=10)):
        assert len(play(action, ScriptedDice([2] * action.most_dice)).rolls) >= 22


@pytest.mark.parametrize(
    ("die", "expected_suffix"),
    [
        ("d12+1", "as D12, and add 1 to modifier."),
        ("D4-2", "as D4, and take 2 off modifier."),
        ("1d4 \u2212 2", "as D4, and take 2 off modifier."),
        ("d20+1", 'must be D4, D6, D8, D10 or D12, got "d20+1".'),
        (12, "must be D4, D6, D8, D10 or D12, got 12."),
    ],
)
def test_die_with_modifier_is_rejected(die, expected_suffix):
    for model, fields, field in [
        (TraitInput, {"die": die}, ("die",)),
        (TraitInput, {"die": "D4", "wildDie": die}, ("wildDie",)),
        (CastInput, {"caster": {"die": "D4"}, "cost": 1, "skill": {"die": die}}, ("skill", "die")),
    ]:
        with pytest.raises(Refusal) as raised:
            validate(model, fields, "input")
        assert (raised.value.code, raised.value.field) == ("INVALID_INPUT", ("input", *field))
        assert raised.value.message.endswith(expected_suffix)


def test_bennies_limit():
    with pytest.raises(Refusal, match="bennies is over the limit: use 10 or less"):
        validate(TraitInput, {"die": "D4", "bennies": 11})
