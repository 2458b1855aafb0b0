"""The usage die of a supply, and its odds."""

import pytest

from rollproof import (
    ACTIONS,
    Pack,
    Refusal,
    ScriptedDice,
    SupplyDie,
    UseSupplyInput,
    play,
    supply_odds,
    use_supply,
    validate,
)
from tests.rules.odds.enumeration import Outcomes
from tests.rules.odds.queries import as_distribution


def build_pack(**dice):
    return {"supplies": [{"name": name, "die": die} for name, die in dice.items()]}


def build_use(die, **fields):
    return UseSupplyInput(
        **{"pack": build_pack(rope="D8", torches=die), "supply": "torches", **fields}
    )


def catch_error(action):
    with pytest.raises(Refusal) as action_error:
        play(action, ScriptedDice([]))
    with pytest.raises(Refusal) as odds_error:
        supply_odds(action)
    assert odds_error.value.errors == action_error.value.errors
    return action_error.value


def test_die_steps_down_until_spent():
    result = play(build_use("D20", uses=100), ScriptedDice([3, 2, 1, 2, 1, 3, 2, 1]))
    assert [roll.sides for roll in result.rolls] == [20, 20, 12, 10, 8, 6, 6, 4]
    assert {roll.purpose for roll in result.rolls} == {"USAGE"}
    assert result.outcome.as_output() == {
        "pack": build_pack(rope="D8", torches="SPENT"),
        "die": "SPENT",
        "usesMade": 8,
        "stepsLost": 6,
    }


@pytest.mark.parametrize(
    ("fields", "faces", "summary", "notice"),
    [
        ({}, [3], "Mira uses torches and rolls 3 on a d6: the supply stays a d6.", "a supply"),
        (
            {"uses": 2, "label": "The crypt"},
            [1, 4],
            "The crypt: Mira uses torches 2 times: the supply drops to a d4.",
            "a supply",
        ),
        (
            {"uses": 3},
            [1, 1],
            "Mira uses torches 2 of 3 times: the supply is spent.",
            "the last of a supply",
        ),
    ],
)
def test_summaries_and_notices(fields, faces, summary, notice):
    use = build_use("D6", character="Mira", **fields)
    result = play(use, ScriptedDice(faces))
    assert result.summary == summary
    assert ACTIONS["useSupply"].notice(use, result.outcome) == f"Mira uses {notice}."


def test_spent_supply_is_rejected():
    error = catch_error(build_use("SPENT"))
    assert error.code == "SUPPLY_SPENT"
    assert error.field == ("input", "pack", "supplies", "1", "die")


def test_missing_supply_suggests_names():
    error = catch_error(build_use("D6", supply="torch", character="Mira"))
    assert (error.code, error.field) == ("INVALID_INPUT", ("input", "supply"))
    assert error.message == (
        'There is no "torch" in Mira\'s pack. Did you mean "torches" or "rope"?'
    )
    assert catch_error(build_use("D6", pack={})).message.endswith("in the pack. It is empty.")


@pytest.mark.parametrize("typed", ["Rosé wine", "ROSÉ WINE", " rose\u0301\u00a0 wine "])
def test_names_are_normalized_and_unique(typed):
    pack_fields = build_pack(**{"Rosé wine": "D6"})
    outcome = use_supply(UseSupplyInput(pack=pack_fields, supply=typed), ScriptedDice([1]))
    assert outcome.pack.as_output() == build_pack(**{"Rosé wine": "D4"})

    pack_fields["supplies"].append({"name": typed, "die": "D4"})
    with pytest.raises(Refusal, match="two supplies named") as raised:
        validate(Pack, pack_fields, "pack")
    assert raised.value.field == ("pack", "supplies", "1", "name")


def test_mean_uses_match_rulebook():
    dice = ["D20", "D12", "D10", "D8", "D6", "D4"]
    means = [str(supply_odds(build_use(die, uses=7)).expected_uses) for die in dice]
    assert means == ["30", "20", "14", "9", "5", "2"]


@pytest.mark.parametrize(("die", "uses"), [*((die, 2) for die in [*SupplyDie][1:]), ("D6", 4)])
def test_odds_match_enumeration(die, uses):
    use = build_use(die, uses=uses)
    enumerated = Outcomes(use_supply, use).get_distribution(lambda outcome: outcome.die)
    assert as_distribution(supply_odds(use).die_after) == enumerated
