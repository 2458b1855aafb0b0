"""Odds whose expected values can be derived on paper."""

from fractions import Fraction

import pytest

from tests.rules.odds.queries import (
    as_distribution,
    as_fraction,
    build_factors,
    build_fighter,
    run_query,
)

DICE = ["D4", "D6", "D8", "D10", "D12"]


def test_mean_casts_of_d6():
    assert run_query("castOdds", caster={"die": "D6"}, cost=2).expected_casts.fraction == "5"


@pytest.mark.parametrize("cost", [1, 2, 3, 4])
def test_cost_times_casts_equals_worth(cost):
    casts = [run_query("castOdds", caster={"die": die}, cost=cost).expected_casts for die in DICE]
    assert [cost * as_fraction(result) for result in casts] == [4, 10, 18, 28, 40]


@pytest.mark.parametrize(("die", "worth"), list(zip(DICE, [4, 10, 18, 28, 40], strict=True)))
def test_payment_lowers_mean_worth_by_cost(die, worth):
    for cost in range(worth + 1):
        after = as_distribution(run_query("castOdds", caster={"die": die}, cost=cost).die_after)
        assert sum(die.worth * chance for die, chance in after.items()) == worth - cost


def test_free_cast_has_no_mean():
    odds = run_query("castOdds", caster={"die": "D4"}, cost=0)
    assert odds.as_output() == {
        "dieAfter": [{"die": "D4", "chance": {"fraction": "1", "value": 1.0}}],
        "success": None,
        "expectedCasts": None,
        "expectedBenniesSpent": None,
    }


def test_raises_can_make_cast_free():
    skill = {"die": "D4", "wildCard": False, "modifier": 11, "edge": "WIZARD"}
    assert run_query("castOdds", caster={"die": "D4"}, cost=2, skill=skill).expected_casts is None
    # At cost 3 only an ace makes it free, so 3 casts in 4 pay 1 PP of the die's 4.
    costlier = run_query("castOdds", caster={"die": "D4"}, cost=3, skill=skill)
    assert as_fraction(costlier.expected_casts) == 4 / Fraction(3, 4)


def test_mean_hours_to_full_recovery():
    odds = [
        run_query("recoveryOdds", caster={"die": "SPENT", "maxDie": die}, minutes=0) for die in DICE
    ]
    assert [as_fraction(result.expected_minutes_to_full) / 60 for result in odds] == [
        2,
        6,
        12,
        20,
        30,
    ]


@pytest.mark.parametrize(
    ("recharge", "minutes"),
    # With 50 banked, a RAPID caster has had one roll at a d2 and an IMPROVED_RAPID one three.
    [
        ("NORMAL", 120 - 50),
        ("RAPID", Fraction(60 - 20, 2)),
        ("IMPROVED_RAPID", Fraction(30 - 5, 8)),
    ],
)
def test_banked_minutes_shorten_recovery(recharge, minutes):
    caster = {"die": "SPENT", "maxDie": "D4", "recharge": recharge, "minutesBanked": 50}
    assert (
        as_fraction(run_query("recoveryOdds", caster=caster, minutes=0).expected_minutes_to_full)
        == minutes
    )


def test_wild_card_success_chance():
    odds = [run_query("castOdds", caster={"die": "D6"}, cost=1, skill={"die": die}) for die in DICE]
    assert [result.success.fraction for result in odds] == ["5/8", "3/4", "13/16", "17/20", "7/8"]


@pytest.mark.parametrize(
    ("level", "wear", "hits"), [(1, False, "2"), (7, False, "48/5"), (7, True, "2081/280")]
)
def test_fighter_mean_hits_to_fall(level, wear, hits):
    assert (
        run_query(
            "hitOdds", combatant=build_fighter(level), wear=wear
        ).expected_hits_to_fall.fraction
        == hits
    )


def test_fighter_out_after_four_hits():
    odds = run_query("hitOdds", combatant=build_fighter(7), hits=4)
    assert odds.out.as_output() == {"fraction": "5/128", "value": 0.0390625}
    assert run_query("hitOdds", combatant=build_fighter(7), damage="4d6+2") == odds


@pytest.mark.parametrize(("play", "chance"), [(1, "3/4"), (2, "1/2"), (3, "1/4"), (4, "0")])
def test_risk_collapse_chance(play, chance):
    odds = run_query(
        "scenarioOdds",
        adventurer={"play": play},
        kind="COMBAT",
        factors=build_factors(1),
        riskPlay=True,
    )
    assert odds.collapse.fraction == odds.incapacitated.fraction == chance


def test_mean_cost_of_three_factors():
    odds = run_query("scenarioOdds", adventurer={}, kind="COMBAT", factors=build_factors(3))
    assert (odds.expected_energy_cost.fraction, odds.expected_mind_cost.fraction) == ("33/2", "0")
    assert odds.success is None


def test_rest_gamble_is_capped_by_pools():
    tired = run_query("restOdds", adventurer={"energy": 50, "restPoints": 10})
    fresh = run_query("restOdds", adventurer={"energy": 90, "restPoints": 10})
    assert tired.gamble_won.fraction == "51/100"
    assert tired.expected_points_taking.value == fresh.expected_points_taking.value == 10
    assert tired.expected_points_gambling.fraction == "51/5"
    assert fresh.expected_points_gambling.fraction == "51/10"


def test_waking_within_three_attempts():
    odds = run_query("wakeOdds", adventurer={"energy": 0})
    assert (odds.awake.fraction, odds.awake_in_attempts_left.fraction) == ("1/10", "271/1000")


def test_best_three_of_4d6():
    odds = run_query("rollOdds", notation="4D6 kh3")
    assert (odds.notation, odds.expected_total.fraction) == ("4d6kh3", "15869/1296")
    assert as_distribution(odds.totals)[18] == Fraction(21, 1296)
